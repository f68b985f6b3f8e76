//! Turns a second copy of the running program into a keeper, before its `main` starts.

use super::before_main::{self, Hook};
use super::limits;
use std::io;
use std::os::fd::{AsFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

/// Set only for a keeper. Its value is the limit on open files that actions get.
const MARKER: &str = "HYPERCHART_PROCESS_KEEPER";

/// Unlike the runner's name, so that killing the runner by name leaves the keepers to clean up.
const NAME: &std::ffi::CStr = c"process-keeper";

/// Where the SIGCHLD handler writes.
static CHILD_ENDED: AtomicI32 = AtomicI32::new(-1);

static HAD_SIGTERM: AtomicBool = AtomicBool::new(false);

/// In a keeper: whether it has been sent SIGTERM since this was last asked.
pub(crate) fn take_sigterm() -> bool {
    HAD_SIGTERM.swap(false, Ordering::Relaxed)
}

/// Starts a keeper that talks on `socket`, and in which `hook` takes over.
pub(crate) fn spawn(socket: UnixStream, hook: &'static Hook) -> io::Result<Child> {
    let (program, preload) = before_main::own_program(hook)?;
    Command::new(program)
        .envs(preload.map(|library| ("LD_PRELOAD", library)))
        .arg0(&*NAME.to_string_lossy())
        .env(MARKER, limits::original_open_files().to_string())
        .stdin(OwnedFd::from(socket))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}

/// If this process was started as a keeper, runs `serve` and exits.
pub(crate) fn serve_if_keeper(serve: fn(UnixStream, UnixStream) -> io::Result<()>) {
    let Some(open_files) = std::env::var(MARKER).ok().and_then(|limit| limit.parse().ok()) else { return };
    let served = become_keeper(open_files).and_then(|(runner, wake)| serve(runner, wake));
    before_main::exit(served.is_err().into())
}

/// Returns the socket to the runner, and one that becomes readable when a child ends.
fn become_keeper(open_files: u64) -> io::Result<(UnixStream, UnixStream)> {
    before_main::refuse_set_id()?;
    // In a new session, neither the terminal nor a signal to the runner's group can reach us or our children.
    rustix::process::setsid()?;
    rustix::process::chdir("/")?;
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        rustix::thread::set_name(NAME)?;
    }
    for fd in super::extra_descriptors() {
        // SAFETY: `main` never runs, so nothing in this process owns the descriptors that it inherited.
        unsafe { libc::close(fd) };
    }
    limits::set_open_files(open_files);
    let runner = io::stdin().as_fd().try_clone_to_owned()?.into();
    let (wake, waker) = UnixStream::pair()?;
    wake.set_nonblocking(true)?;
    waker.set_nonblocking(true)?;
    CHILD_ENDED.store(waker.into_raw_fd(), Ordering::Relaxed);
    reset_signals();
    Ok((runner, wake))
}

/// Children inherit what is ignored or blocked but not what is handled, so the keeper shields itself with handlers.
fn reset_signals() {
    use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    const HANDLED: [i32; 9] = [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2];
    for signal in 1..=64 {
        let handler = on_signal as extern "C" fn(i32) as libc::sighandler_t;
        // SAFETY: the handler is async-signal-safe, and a signal that cannot be set is just refused.
        unsafe { libc::signal(signal, if HANDLED.contains(&signal) { handler } else { libc::SIG_DFL }) };
    }
    let mut none = std::mem::MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initializes the set before `sigprocmask` reads it.
    unsafe {
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
}

extern "C" fn on_signal(signal: i32) {
    HAD_SIGTERM.fetch_or(signal == libc::SIGTERM, Ordering::Relaxed);
    if signal == libc::SIGCHLD {
        // SAFETY: `write` is async-signal-safe, the byte is static, and the descriptor is never closed.
        unsafe { libc::write(CHILD_ENDED.load(Ordering::Relaxed), b"!".as_ptr().cast(), 1) };
    }
}
