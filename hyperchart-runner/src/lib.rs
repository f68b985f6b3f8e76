//! Runs Hyperchart charts, and works on their runs.
//!
//! - [`main`] gives a chart its own command line.
//! - [`Runner`] starts and resumes charts from your own async code.
//! - [`Run`] is one stored run: look at it, answer it, stop it, fork it or rewind it.

pub mod agents;
mod chart;
#[doc(hidden)]
pub mod cli;
mod clock;
#[cfg(any(feature = "postgres", feature = "otlp"))]
mod crypto;
mod engine;
mod error;
pub mod history;
mod jobs;
mod options;
#[doc(hidden)]
pub mod platform;
pub mod process;
pub mod run;
mod runner;
mod schema;
mod secrets;
pub mod store;
mod telemetry;
pub mod text;
#[cfg(feature = "postgres")]
mod worker;
pub mod workspace;

pub use chart::Runnable;
#[doc(inline)]
pub use cli::{main, main_with};
pub use engine::{Ending, Execution, Remote, RunEvent, Session, Stand};
pub use error::{Error, Result};
pub use jobs::Replies;
pub use options::{Options, Patience};
pub use run::Run;
pub use runner::Runner;
#[cfg(feature = "postgres")]
pub use worker::Worker;
