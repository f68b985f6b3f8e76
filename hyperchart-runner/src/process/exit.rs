//! How a process ended.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// How an action's main process ended. Exactly one of the fields is set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    /// The code that it exited with.
    pub code: Option<i32>,
    /// The signal that ended it, such as `SIGKILL`.
    pub signal: Option<String>,
}

impl Exit {
    /// Whether it exited with code 0.
    pub fn success(&self) -> bool {
        self.code == Some(0)
    }

    pub(super) fn from_wait_status(status: i32) -> Self {
        let status = ExitStatus::from_raw(status);
        Self { code: status.code(), signal: status.signal().map(signal_name) }
    }
}

/// Writes `exit 3` or `exit SIGKILL`.
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.signal, self.code) {
            (Some(signal), _) => write!(f, "exit {signal}"),
            (None, code) => write!(f, "exit {}", code.unwrap_or_default()),
        }
    }
}

fn signal_name(signal: i32) -> String {
    macro_rules! named {
        ($($name:ident)*) => {
            match signal {
                $(libc::$name => stringify!($name).into(),)*
                _ => format!("SIG{signal}"),
            }
        };
    }
    named!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2
        SIGPIPE SIGALRM SIGTERM SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGIO SIGSYS)
}
