//! A policy as Landlock's rules, which can only allow a whole tree.

use super::policy::{Access, Policy};
use crate::platform::landlock::{Grant, Ruleset};
use std::io;
use std::path::Path;

/// All that is open of `/dev`, where root could otherwise read the disks.
const DEVICES: [&str; 9] = ["null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm"];

/// Confines this process, and all that it starts.
pub(super) fn enter(policy: &Policy, version: u32) -> io::Result<()> {
    let ruleset = Ruleset::new(version, policy.hosts.as_ref().is_some_and(Vec::is_empty))?;
    let hidden = policy.paths.iter().filter(|(_, access)| **access == Access::Hidden).map(|(path, _)| path.as_path());
    let hidden: Vec<_> = hidden.chain([Path::new("/dev")]).collect();
    ruleset.allow(Path::new("/"), Grant::List);
    allow_reading(&ruleset, Path::new("/"), &hidden);
    for (path, access) in &policy.paths {
        match access {
            Access::Read => allow_reading(&ruleset, path, &hidden),
            Access::Write => ruleset.allow(path, Grant::Write),
            Access::Hidden => {}
        }
    }
    DEVICES.iter().for_each(|name| ruleset.allow(&Path::new("/dev").join(name), Grant::Write));
    ruleset.enforce()
}

/// Allows `path` whole or, if something `hidden` is inside, each of its other entries.
fn allow_reading(ruleset: &Ruleset, path: &Path, hidden: &[&Path]) {
    if !hidden.iter().any(|inner| inner.starts_with(path)) {
        ruleset.allow(path, Grant::Read);
    } else if !hidden.contains(&path) {
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            allow_reading(ruleset, &entry.path(), hidden);
        }
    }
}
