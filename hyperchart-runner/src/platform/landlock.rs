//! Linux's Landlock, with which a process takes rights away from itself. Elsewhere its version is 0.

use rustix::fs::{Mode, OFlags};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

/// The versions that brought each thing.
const WITH_TRUNCATE: u32 = 3;
pub(crate) const WITH_TCP: u32 = 4;
const WITH_SCOPES: u32 = 6;
pub(crate) const WITH_UNIX_SOCKETS: u32 = 9;

// The numbers and layouts of `linux/landlock.h`.
const CREATE_RULESET: libc::c_long = 444;
const ADD_RULE: libc::c_long = 445;
const RESTRICT_SELF: libc::c_long = 446;
const EXECUTE: u64 = 1;
const WRITE_FILE: u64 = 1 << 1;
const READ_FILE: u64 = 1 << 2;
const READ_DIR: u64 = 1 << 3;
const UP_TO_REFER: u64 = (1 << 14) - 1;
const TRUNCATE: u64 = 1 << 14;
const RESOLVE_UNIX: u64 = 1 << 16;
const BIND_AND_CONNECT_TCP: u64 = 0b11;
const SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS: u64 = 0b11;

#[repr(C, packed)]
struct PathBeneath {
    allowed_access: u64,
    parent_fd: i32,
}

/// What a rule allows at and below a path.
#[derive(Clone, Copy)]
pub(crate) enum Grant {
    List,
    Read,
    Write,
}

/// # Safety
///
/// Each argument that the call takes as a pointer must point to what it expects.
unsafe fn call(number: libc::c_long, [first, second, third]: [usize; 3]) -> io::Result<i32> {
    #[cfg(target_os = "linux")]
    // SAFETY: the caller vouches for the arguments.
    return match unsafe { libc::syscall(number, first, second, third, 0usize) } {
        ..0 => Err(io::Error::last_os_error()),
        result => Ok(result as i32),
    };
    #[cfg(not(target_os = "linux"))]
    {
        _ = (number, first, second, third);
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// 0 if the kernel has none.
pub(crate) fn version() -> u32 {
    // SAFETY: with this flag, the call takes no pointer.
    unsafe { call(CREATE_RULESET, [0, 0, 1]) }.map_or(0, i32::cast_unsigned)
}

/// Denies all access to files but what is then allowed.
pub(crate) struct Ruleset {
    fd: OwnedFd,
    handled: u64,
}

impl Ruleset {
    pub fn new(version: u32, denies_tcp: bool) -> io::Result<Self> {
        let since = |first, rights| if version >= first { rights } else { 0 };
        let handled = UP_TO_REFER | since(WITH_TRUNCATE, TRUNCATE) | since(WITH_UNIX_SOCKETS, RESOLVE_UNIX);
        let network = if denies_tcp { since(WITH_TCP, BIND_AND_CONNECT_TCP) } else { 0 };
        let attributes = [handled, network, since(WITH_SCOPES, SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS)];
        // SAFETY: the attributes have the size that is given, and the call returns a new descriptor.
        let fd = unsafe {
            OwnedFd::from_raw_fd(call(CREATE_RULESET, [attributes.as_ptr() as usize, size_of_val(&attributes), 0])?)
        };
        Ok(Self { fd, handled })
    }

    /// Allows nothing if `path` is missing or is a link, which counts as the file that it leads to.
    pub fn allow(&self, path: &Path, grant: Grant) {
        #[cfg(target_os = "linux")]
        let flags = OFlags::PATH;
        #[cfg(not(target_os = "linux"))]
        let flags = OFlags::RDONLY;
        let Ok(file) = rustix::fs::open(path, flags | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) else {
            return;
        };
        let rights = match grant {
            Grant::List => READ_DIR,
            Grant::Read => EXECUTE | READ_FILE,
            Grant::Write if path.is_dir() => self.handled,
            Grant::Write => self.handled & (EXECUTE | READ_FILE | WRITE_FILE | TRUNCATE | RESOLVE_UNIX),
        };
        let rule = PathBeneath { allowed_access: rights, parent_fd: file.as_raw_fd() };
        // SAFETY: rules of type 1 have this layout.
        _ = unsafe { call(ADD_RULE, [self.fd.as_raw_fd() as usize, 1, &raw const rule as usize]) };
    }

    /// Confines this thread for good, and all that it starts.
    pub fn enforce(self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            use rustix::thread::{self, CapabilitySet, CapabilitySets};
            thread::set_no_new_privs(true)?;
            // Root keeps only what it needs in a project that another user owns.
            let needed = CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER | CapabilitySet::CHOWN;
            let kept = thread::capabilities(None)?.permitted & needed;
            let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
            thread::set_capabilities(None, sets)?;
        }
        // SAFETY: the call takes no pointer.
        unsafe { call(RESTRICT_SELF, [self.fd.as_raw_fd() as usize, 0, 0]) }.map(drop)
    }
}
