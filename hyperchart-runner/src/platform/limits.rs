//! The system's limits on open files, processes and arguments.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::sync::OnceLock;

/// The most bytes in one argument or one `NAME=value`, where the system limits them singly.
pub(crate) fn longest_argument() -> Option<usize> {
    // Linux allows 32 pages, the closing NUL included.
    cfg!(target_os = "linux").then(|| 32 * rustix::param::page_size() - 1)
}

/// The limit on open files that this process started with, which its children should have too.
pub(crate) fn original_open_files() -> u64 {
    static ORIGINAL: OnceLock<u64> = OnceLock::new();
    *ORIGINAL.get_or_init(|| current(Resource::Nofile))
}

/// Raises the limit on open files towards `wanted`, and returns what it is then.
pub(crate) fn raise_open_files(wanted: u64) -> u64 {
    if original_open_files() < wanted {
        set_open_files(wanted);
    }
    current(Resource::Nofile)
}

/// Sets the limit on open files, as far as the system allows.
pub(super) fn set_open_files(wanted: u64) {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted.min(maximum.unwrap_or(wanted))), maximum });
}

/// How many processes this user may have.
pub(crate) fn processes() -> u64 {
    current(Resource::Nproc)
}

fn current(resource: Resource) -> u64 {
    getrlimit(resource).current.unwrap_or(u64::MAX)
}
