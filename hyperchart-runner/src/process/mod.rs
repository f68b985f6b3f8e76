//! Child processes that never outlive their action.
//!
//! Each action is started by a *keeper*: a small process that adopts whatever the action orphans and
//! watches a socket to the runner. When the action's main process exits, or the socket closes because
//! the action was cancelled or the runner died, the keeper sends SIGTERM to all that is left, and
//! SIGKILL five seconds later. On Linux that is every descendant; on macOS, the process group. It does the same
//! when a runner whose lock can lapse has stopped renewing it.

mod child;
mod command;
mod error;
mod exit;
mod keeper;
mod lease;
mod leftovers;
mod pool;
mod strays;
pub(crate) mod supervisor;
mod wire;

pub(crate) use child::Dying;
pub use child::{Child, OutputSink, Stream};
pub(crate) use command::Inherited;
pub use command::{Command, find_program};
pub use error::ProcessError;
pub use exit::Exit;
pub use lease::Heartbeat;
pub(crate) use lease::Lease;

pub use leftovers::Leftover;
pub(crate) use supervisor::Supervisor;
