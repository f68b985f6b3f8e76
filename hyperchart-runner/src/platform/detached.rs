//! Background processes that outlive the one that starts them.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, OnceLock};

/// A process from [`spawn_detached`]. Dropping this leaves it running.
#[derive(Clone, Debug)]
pub struct Detached {
    pid: u32,
    status: Arc<OnceLock<ExitStatus>>,
}

impl Detached {
    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// How it ended, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        self.status.get().copied()
    }
}

/// Starts `command` in a session of its own, with no stdin and its output appended to the two files.
pub fn spawn_detached(mut command: Command, stdout: &Path, stderr: &Path) -> io::Result<Detached> {
    let append_to = |path| File::options().append(true).create(true).mode(0o600).open(path);
    command.stdin(Stdio::null()).stdout(append_to(stdout)?).stderr(append_to(stderr)?);
    let inherited = super::extra_descriptors();
    let detach = move || {
        // Whoever gave us a pipe would otherwise wait on it for as long as the new process runs.
        for &fd in &inherited {
            // SAFETY: this touches no memory, and fails harmlessly on a closed descriptor.
            unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        rustix::process::setsid()?;
        Ok(())
    };
    // SAFETY: `detach` makes only async-signal-safe calls and does not allocate.
    let mut child = unsafe { command.pre_exec(detach) }.spawn()?;
    let detached = Detached { pid: child.id(), status: Arc::default() };
    let status = detached.status.clone();
    std::thread::Builder::new().name("detached".into()).spawn(move || child.wait().map(|ended| status.set(ended)))?;
    Ok(detached)
}
