//! Lets a second copy of the running program do another job, before its `main` starts.
//!
//! Executing the program afresh needs no helper binary. Unlike a fork, it costs the same whatever the
//! size of our heap, and inherits no locks from our other threads.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering};

/// A function that the loader calls before `main`.
pub(crate) type Hook = extern "C" fn();

/// Defines the static [`Hook`] `$name`, which calls `$run` in every process of this program.
macro_rules! hook {
    ($name:ident, $run:expr) => {
        // SAFETY: the loader calls each pointer in these sections as a C function that returns nothing.
        #[allow(unsafe_code)]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array.00200"))]
        #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
        #[used]
        pub(super) static $name: $crate::platform::before_main::Hook = {
            extern "C" fn before_main() {
                $run();
            }
            before_main
        };
    };
}
pub(crate) use hook;

/// What to execute so that `hook` runs, and a library that has to be in `LD_PRELOAD` for that.
pub(crate) fn own_program(hook: &'static Hook) -> io::Result<(PathBuf, Option<PathBuf>)> {
    // Using the hook here keeps the linker from dropping it.
    std::hint::black_box(hook);
    // This link works even after the program has been rebuilt or deleted.
    #[cfg(target_os = "linux")]
    return Ok(("/proc/self/exe".into(), shared_library(*hook)?));
    #[cfg(not(target_os = "linux"))]
    Ok((std::env::current_exe()?, None))
}

/// The shared library that holds this code, if the program itself does not. The copy must load it too.
#[cfg(target_os = "linux")]
fn shared_library(hook: Hook) -> io::Result<Option<PathBuf>> {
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

/// A set-id program must not run commands for whoever sets a variable.
pub(super) fn refuse_set_id() -> io::Result<()> {
    use rustix::process::{getegid, geteuid, getgid, getuid};
    if getuid() == geteuid() && getgid() == getegid() { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

/// In a hook: the arguments after the program's name, as a command to run.
pub(crate) fn arguments() -> io::Result<Vec<OsString>> {
    refuse_set_id()?;
    if !cfg!(target_os = "linux") {
        return Ok(std::env::args_os().skip(1).collect());
    }
    // With some C libraries, the standard library learns them only in `main`.
    let line = std::fs::read("/proc/self/cmdline")?;
    let words = line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0).skip(1);
    Ok(words.map(|word| std::ffi::OsStr::from_bytes(word).into()).collect())
}

/// Ends the process, without running the exit handlers of a program that never started.
pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Makes this process the parent of what its children leave behind, where the system can.
pub(crate) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Has the signals that would end this process end its `child`, so that it can tidy up after that.
pub(crate) fn forward_signals_to(child: u32) {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn forward(signal: i32) {
        // SAFETY: `kill` is async-signal-safe.
        unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
    }
    CHILD.store(child.cast_signed(), Ordering::Relaxed);
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        // SAFETY: the handler is async-signal-safe.
        unsafe { libc::signal(signal, forward as extern "C" fn(i32) as libc::sighandler_t) };
    }
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}
