//! What the tests of several crates share.

pub mod hosts;
pub mod stored_runs;
pub mod stores;

use std::fmt::Display;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How long a test waits for an event before it fails. A slow machine must not reach it.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// What one look at the world gives: the awaited thing, or perhaps what was seen instead.
pub trait Look {
    type Found;

    fn found(self) -> Result<Self::Found, String>;
}

impl Look for bool {
    type Found = ();

    fn found(self) -> Result<(), String> {
        self.then_some(()).found()
    }
}

impl<T> Look for Option<T> {
    type Found = T;

    fn found(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: Display> Look for Result<T, E> {
    type Found = T;

    fn found(self) -> Result<T, String> {
        self.map_err(|seen| seen.to_string())
    }
}

/// How long to wait before the next look. Fails the test once it has waited too long.
#[track_caller]
fn pause(began: Instant, what: &str, seen: &str) -> Duration {
    assert!(began.elapsed() < PATIENCE, "gave up waiting for this: {what}\n{seen}");
    (began.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(100))
}

/// Looks until it finds `what` it waits for.
#[track_caller]
pub fn eventually<L: Look>(what: &str, mut look: impl FnMut() -> L) -> L::Found {
    let began = Instant::now();
    loop {
        match look().found() {
            Ok(found) => return found,
            Err(seen) => std::thread::sleep(pause(began, what, &seen)),
        }
    }
}

/// The same, while the test's own runtime goes on.
pub async fn eventually_async(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        tokio::time::sleep(pause(began, what, "")).await;
    }
}

/// A program that Cargo has built for the test that is running.
pub fn program(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.ancestors().nth(2).unwrap().join(name)
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text:.6000}");
}
