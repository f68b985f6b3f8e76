//! Finds and ends the processes of actions whose keeper was killed.
//!
//! A keeper marks each action in two ways: with a variable that every descendant inherits, and, for a program that
//! clears its environment, with a line in the run's `processes.lock`.

use crate::platform::processes::{self, ProcessInfo, file_id};
use crate::platform::tree;
use rustix::process::{Pid, Signal, getpid, kill_process};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::time::Duration;

const MARKER: &str = "HYPERCHART_ACTION";

fn run_marker(lock_file: &File) -> io::Result<String> {
    let (device, inode) = file_id(&lock_file.metadata()?);
    Ok(format!("{device}.{inode}."))
}

/// In a keeper: the variable for its next action, in the run that has `lock_file`.
pub(super) fn marker(lock_file: &File) -> io::Result<(&'static str, String)> {
    Ok((MARKER, format!("{}{}.", run_marker(lock_file)?, getpid().as_raw_pid())))
}

/// In a keeper: notes the main process of the action that it has started.
pub(super) fn note(mut lock_file: &File, main: Pid) {
    if let Some(process) = ProcessInfo::of(main) {
        // The variable still finds nearly every action.
        _ = lock_file.write_all(format!("{}\n", identity(&process)).as_bytes());
    }
}

fn identity(process: &ProcessInfo) -> String {
    format!("{} {}", process.pid.as_raw_pid(), process.started)
}

/// Ends what is left of a run's actions. No keeper of the run may be alive, which holding `lock_file` shows.
pub(super) fn end_all_of_run(mut lock_file: &File) -> io::Result<()> {
    let mut noted = String::new();
    lock_file.read_to_string(&mut noted)?;
    let noted: HashSet<_> = noted.lines().collect();
    let marker = format!("{MARKER}={}", run_marker(lock_file)?);
    end_all(|process| noted.contains(&*identity(process)) || process.has_variable(&marker));
    lock_file.set_len(0)
}

/// Ends what is left of the action of a `keeper` that has just died, in the run that has `lock_file`.
pub(super) fn end_all_of_keeper(lock_file: &File, keeper: Pid) -> io::Result<()> {
    let marker = format!("{MARKER}={}{}.", run_marker(lock_file)?, keeper.as_raw_pid());
    end_all(|process| process.session == Some(keeper) || process.has_variable(&marker));
    Ok(())
}

/// Kills the processes that are `marked`, with their sessions and descendants, and waits until they are gone.
fn end_all(is_marked: impl Fn(&ProcessInfo) -> bool) {
    // An action may itself have asked for the run to go on.
    let own_session = ProcessInfo::of(getpid()).and_then(|own| own.session);
    let mut sessions = HashSet::new();
    loop {
        let living: Vec<_> = processes::all().filter(|it| !it.is_zombie && it.session != own_session).collect();
        sessions.extend(living.iter().filter(|process| is_marked(process)).filter_map(|process| process.session));
        let members = living.iter().filter(|process| process.session.is_some_and(|id| sessions.contains(&id)));
        let mut doomed: Vec<_> = members.map(|process| process.pid).collect();
        let below: Vec<_> = doomed.iter().flat_map(|&pid| tree::descendants_of(pid)).collect();
        doomed.extend(below.into_iter().filter(|&pid| living.iter().any(|process| process.pid == pid)));
        // Another user's process cannot be ended, so it is not waited for.
        if doomed.into_iter().filter(|&pid| kill_process(pid, Signal::KILL).is_ok()).count() == 0 {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
