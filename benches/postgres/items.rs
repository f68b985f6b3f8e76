//! How much sooner more workers finish one run's items, and how long a warm worker takes to start one.

use super::Worker;
use hyperchart::log::Fact;
use hyperchart::{Object, Value, chart};
use hyperchart_runner::{Options, Run, Runnable, Runner, Session};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

chart! {
    pub chart Items(names: Vec<String>, seconds: String, width: u32) {
        map items for name in names {
            concurrency: width,
            checkout: own,
            script work { run: ["sh", "-ec", "date +%s%3N; sleep $1; echo done > $0", name, seconds], on DONE => land }
            merge land { commit: "Add {name}", match { Merged => landed, Conflict { .. } => landed } }
            final landed;
        } => done
        final done;
    }
}

/// Gives a run of `items` in a new repository of `files` to `workers`, each with one slot and a home of its own.
/// Gives it once it is complete, with how long that took.
fn work(url: &str, files: usize, items: usize, seconds: &str, workers: usize) -> (Run, Duration) {
    let home = std::env::var_os("HYPERCHART_HOME").expect("a home");
    std::fs::create_dir_all(&home).expect("a home");
    let scratch = tempfile::tempdir_in(home).expect("a directory");
    let project = scratch.path().join("project");
    make_project(&project, files);
    let url = format!("{url}&schema=items_{files}_{items}_{workers}");
    let start = |number: usize| {
        let mut command = Worker::command(&url, "items");
        command.arg("--slots=1").env("HYPERCHART_HOME", scratch.path().join(number.to_string()));
        Worker::of(command)
    };
    let _workers: Vec<_> = (0..workers).map(start).collect();

    let names: Value = (0..items).map(|number| Value::from(format!("item-{number}"))).collect();
    // Alone, an item waits for no slot, so that the time until its script begins is all the worker's.
    let width = if seconds == "0" { 1 } else { 2 * workers as u64 };
    let args: Object = [("names", names), ("seconds", seconds.into()), ("width", width.into())].into_iter().collect();
    let options = Options { work_dir: Some(project), own_checkout: true, ..Options::default() };
    let (runner, began) = (Runner::connect(&url).expect("a store"), Instant::now());
    let run =
        Session::create(&runner, &Runnable::of::<Items>(), &args, options).and_then(Session::detach).expect("a run");
    let mut follower = run.follow("main", None).expect("a log");
    while follower.machine().outcome().is_none() {
        std::thread::sleep(Duration::from_millis(100));
        follower.refresh(|_, _| {}).expect("a log");
    }
    let took = began.elapsed();
    assert_eq!(run.diff("main", &Default::default()).expect("a diff").files().expect("its files").len(), items);
    (run, took)
}

fn make_project(dir: &Path, files: usize) {
    for number in 0..files {
        let folder = dir.join((number / 25).to_string());
        std::fs::create_dir_all(&folder).expect("a folder");
        std::fs::write(folder.join(number.to_string()), format!("line of file {number}\n").repeat(100))
            .expect("a file");
    }
    let commit = "git init -q; git config user.name Dev; git config user.email dev@example.com; git config gc.auto 0
        git add .; git commit -qm first --no-gpg-sign; git repack -qad";
    assert!(Command::new("sh").args(["-ec", commit]).current_dir(dir).status().expect("sh").success());
}

pub fn speedup(url: &str, items: usize, seconds: &str) {
    let [one, eight] = [1, 8].map(|workers| work(url, 100, items, seconds, workers).1.as_secs_f64());
    println!("\n| {items} items that wait {seconds} s | Seconds | Times as fast |\n|---|---|---|");
    println!("| 1 worker | {one:.1} | 1.0 |\n| 8 workers | {eight:.1} | {:.1} |", one / eight);
}

pub fn warm_start(url: &str, files: usize) {
    const ITEMS: usize = 12;
    let (run, _) = work(url, files, ITEMS, "0", 1);
    let (mut log, mut waits) = (run.log(), Vec::new());
    log.refresh(|_| {}).expect("a log");
    for record in log.records(..).expect("its records").into_iter().map(|found| found.record) {
        let Fact::Invoked { action, .. } = &record.fact else { continue };
        let outputs = run.visit_files("main", &action.state, record.seq).expect("its files");
        for name in outputs.iter().filter(|name| name.ends_with("stdout.log")) {
            let printed = run.store().get(name, 0).expect("its output").unwrap_or_default();
            waits.push(String::from_utf8_lossy(&printed).trim().parse::<u64>().expect("a time") - record.time);
        }
    }
    // The first two may each have had to make a directory.
    let mut warm = waits.split_off(2);
    warm.sort();
    let mut sizes: Vec<_> = run.store().objects().expect("its objects").iter().map(|pin| pin.size).collect();
    sizes.sort();
    let first = sizes.pop().unwrap_or(0);
    println!("\n| A tree of {files} files | Measured |\n|---|---|");
    println!("| From an item's start until its script's, on a cold worker | {} ms |", waits[0]);
    println!("| The same on a warm one, the median | {} ms |", warm[warm.len() / 2]);
    println!("| Bytes stored for the project | {first} |");
    println!("| Bytes stored for each item | {} |", sizes.iter().sum::<u64>() / ITEMS as u64);
}
