//! Turns a second copy of the running program into a keeper, before its `main` starts.
//!
//! Executing the program afresh needs no helper binary. Unlike a fork, it costs the same whatever the
//! size of our heap, and inherits no locks from our other threads.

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

/// A function that the loader calls before `main`.
pub(crate) type Hook = extern "C" fn();

/// Defines the static [`Hook`] `$name`. In a keeper it runs `$serve` and exits; in any other process it does nothing.
macro_rules! keeper_hook {
    ($name:ident, $serve:path) => {
        // SAFETY: the loader calls each pointer in these sections as a C function that returns nothing.
        #[allow(unsafe_code)]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array.00200"))]
        #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
        #[used]
        pub(super) static $name: $crate::platform::keeper::Hook = {
            extern "C" fn before_main() {
                $crate::platform::keeper::serve_if_keeper($serve);
            }
            before_main
        };
    };
}
pub(crate) use keeper_hook;

/// Where the SIGCHLD handler writes.
static CHILD_ENDED: AtomicI32 = AtomicI32::new(-1);

static HAD_SIGTERM: AtomicBool = AtomicBool::new(false);

/// In a keeper: whether it has been sent SIGTERM since this was last asked.
pub(crate) fn take_sigterm() -> bool {
    HAD_SIGTERM.swap(false, Ordering::Relaxed)
}

/// Starts a keeper that talks on `socket`, and in which `hook` takes over.
pub(crate) fn spawn(socket: UnixStream, hook: &'static Hook) -> io::Result<Child> {
    // Using the hook here keeps the linker from dropping it.
    std::hint::black_box(hook);
    // This link works even after the program has been rebuilt or deleted.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    #[cfg(target_os = "linux")]
    command.envs(shared_library(*hook)?.map(|library| ("LD_PRELOAD", library)));
    command
        .arg0(&*NAME.to_string_lossy())
        .env(MARKER, limits::original_open_files().to_string())
        .stdin(OwnedFd::from(socket))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}

/// The shared library that holds this code, if the program itself does not. The keeper must load it to be one.
#[cfg(target_os = "linux")]
fn shared_library(hook: Hook) -> io::Result<Option<std::path::PathBuf>> {
    use std::os::unix::ffi::OsStrExt;
    let object_at = |address: usize| {
        let mut about = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` does not read the address, and fills in `about` whenever it succeeds.
        unsafe { (libc::dladdr(address as _, about.as_mut_ptr()) != 0).then(|| about.assume_init()) }
    };
    // SAFETY: `getauxval` has no preconditions.
    let program = object_at(unsafe { libc::getauxval(libc::AT_PHDR) } as usize);
    let ours = match object_at(hook as usize).zip(program) {
        Some((ours, program)) if ours.dli_fbase != program.dli_fbase => ours,
        _ => return Ok(None),
    };
    // SAFETY: the name is a C string that lasts for as long as this code is loaded.
    let name = unsafe { std::ffi::CStr::from_ptr(ours.dli_fname) };
    let library = std::fs::canonicalize(std::ffi::OsStr::from_bytes(name.to_bytes()))?;
    // The loader would skip such a path, and the program's own `main` would run again.
    if library.to_string_lossy().contains([' ', ':']) {
        return Err(io::Error::other(format!("move {} to a path with no space or colon", library.display())));
    }
    Ok(Some(library))
}

/// If this process was started as a keeper, runs `serve` and exits.
pub(crate) fn serve_if_keeper(serve: fn(UnixStream, UnixStream) -> io::Result<()>) {
    let Some(open_files) = std::env::var(MARKER).ok().and_then(|limit| limit.parse().ok()) else { return };
    let served = become_keeper(open_files).and_then(|(runner, wake)| serve(runner, wake));
    // SAFETY: ends the process, without running the exit handlers of a program that never started.
    unsafe { libc::_exit(served.is_err().into()) }
}

/// Returns the socket to the runner, and one that becomes readable when a child ends.
fn become_keeper(open_files: u64) -> io::Result<(UnixStream, UnixStream)> {
    use rustix::process::{getegid, geteuid, getgid, getuid};
    // A set-id program must not run commands for whoever sets the marker.
    if getuid() != geteuid() || getgid() != getegid() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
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
