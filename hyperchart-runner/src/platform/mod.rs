//! What differs between Linux and macOS, and all of the crate's unsafe code.

#![allow(unsafe_code)]

pub(crate) mod before_main;
pub(crate) mod descriptors;
mod detached;
pub(crate) mod keeper;
pub(crate) mod landlock;
pub(crate) mod limits;
pub(crate) mod processes;

pub(crate) mod tree;
pub(crate) mod wakeup;

pub use detached::{Detached, spawn_detached};

use rustix::process::Pid;
use std::os::fd::RawFd;

/// This machine's host name.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The process that `number` names. Zero and negative numbers name none.
pub(crate) fn pid_of(number: impl TryInto<i32>) -> Option<Pid> {
    number.try_into().ok().filter(|&number| number > 0).and_then(Pid::from_raw)
}

/// The same for a number as `/proc` writes it.
fn parse_pid(text: &str) -> Option<Pid> {
    pid_of(text.parse::<i32>().ok()?)
}

/// Whether no process has this id.
pub(crate) fn is_gone(pid: u32) -> bool {
    pid_of(pid).is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
}

/// Asks a process to end.
pub(crate) fn terminate(pid: u32) {
    if let Some(pid) = pid_of(pid) {
        _ = rustix::process::kill_process(pid, rustix::process::Signal::TERM);
    }
}

/// Whether the machine is on its way down, which is when it sends SIGTERM to every process.
pub(crate) fn is_shutting_down() -> bool {
    let (program, args, answer): (_, &[_], _) = if cfg!(target_os = "macos") {
        ("/usr/sbin/sysctl", &["-n", "kern.willshutdown"], "1")
    } else {
        ("systemctl", &["is-system-running"], "stopping")
    };
    let asked = std::process::Command::new(program).args(args).output();
    asked.is_ok_and(|said| said.stdout.trim_ascii() == answer.as_bytes())
}

/// Has large blocks go back to the system when they are freed. Otherwise glibc keeps some for each thread.
pub(crate) fn release_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this only sets a number in the allocator, which takes its own lock to do so.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

/// This process's open descriptors other than stdin, stdout and stderr. The last may be closed already.
fn extra_descriptors() -> Vec<RawFd> {
    let listing = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    numbered_entries(listing).filter(|&fd| fd > 2).collect()
}

/// The names in `dir` that are numbers; none if it cannot be read.
fn numbered_entries(dir: &str) -> impl Iterator<Item = i32> + use<> {
    std::fs::read_dir(dir).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Waits until all that has been written to the file system of `dir` is on its disk.
pub(crate) fn sync_file_system(dir: &std::path::Path) -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::syncfs(std::fs::File::open(dir)?)?);
    #[cfg(not(target_os = "linux"))]
    dir.metadata().map(|_| rustix::fs::sync())
}
