//! Runs Hyperchart charts, and works on their runs.
//!
//! A chart is written with [`hyperchart::chart!`]. This crate executes its steps and syncs each fact to the run's log
//! before it acts on it, so a run survives a crash and can be inspected, rewound and forked.
//!
//! ```
//! use hyperchart_runner::run::Answer;
//! use hyperchart_runner::{RunEvent, Runner};
//!
//! hyperchart::chart! {
//!     chart Greet(name: String) -> String {
//!         user confirm { prompt: "Greet {name}?", on YES => done }
//!         final done = name;
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let runs = tempfile::tempdir()?;
//!     let mut execution = Runner::in_dir(runs.path()).start::<Greet>(GreetArgs::new("world".into())).await?;
//!     while let Some(event) = execution.next_event().await {
//!         if let RunEvent::Gate(gate) = event {
//!             execution.respond(Answer::new("YES", None).to(&gate)).await?;
//!         }
//!     }
//!     assert_eq!(execution.output().await?, "world");
//!     Ok(())
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Give a chart its own command line | [`main`], as `fn main() -> ExitCode { hyperchart_runner::main::<Greet>() }` |
//! | Start and resume charts from your own async code | [`Runner`], with [`Options`], which gives an [`Execution`] |
//! | Look at a stored run, answer it, stop it, fork it or rewind it | [`Run`], from [`Runner::find`] |
//! | Run a `chart.json` | [`Runnable::load`] and [`Session`] |
//! | Connect another coding agent | [`agents::Driver`] |
//! | Keep runs somewhere else | [`store`] |

// The modules form layers, which `docs/architecture.md` describes and `tests/layers.rs` enforces.
pub mod agents;
mod blocking;
mod chart;
#[doc(hidden)]
pub mod cli;
mod clock;
#[cfg(any(feature = "postgres", feature = "otlp"))]
mod crypto;
mod engine;
mod error;
mod events;
mod form;
pub mod history;
mod inbox;
mod jobs;
mod notices;
mod options;
mod platform;
pub mod process;
mod project;
pub mod run;
mod sandbox;
#[cfg(feature = "server")]
pub mod schedule;
mod schema;
mod secrets;
#[cfg(feature = "server")]
mod server;
mod settings;
pub mod store;
mod stored;
mod telemetry;
mod text;
mod variables;
#[cfg(feature = "postgres")]
mod worker;
mod workspace;

pub use chart::Runnable;
#[doc(inline)]
pub use cli::{main, main_with};
pub use error::{Error, NextStep, NoSnapshots, Result, RunOption, ScheduleError, SourceError, WorkspaceError};
pub use events::{Ending, RunEvent, Stand};
pub use jobs::Replies;
pub use options::{Options, Patience};
#[doc(inline)]
pub use run::{Execution, Remote, Run, Runner, Session};
#[cfg(feature = "server")]
pub use server::Server;
pub use text::{FileError, TextError, check_unique_keys, read as read_text};
#[cfg(feature = "postgres")]
pub use worker::Worker;

/// What the `hyperchart` program and the tests need besides the API. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::agents::survey::{Finding, survey};
    pub use crate::history::writer::Writer;
    pub use crate::platform::{Detached, host_name, spawn_detached};
    pub use crate::process::supervisor::Supervisor;
    pub use crate::project::{Project, root as project_root};
    #[cfg(feature = "server")]
    pub use crate::run::launch::Launch;
    pub use crate::run::prefetch::PrefetchedRun;
    pub use crate::settings::webhook_settings;
    pub use crate::store::layout::safe_dir_name;
    pub use crate::store::memory::DiskFault;
    pub use crate::variables::WEBHOOK_SECRET_PREFIX;
    pub use crate::workspace::{Directory, lay_out_assets};

    /// What a JSON Schema asks a person for.
    pub mod form {
        pub use crate::form::*;
    }

    /// Reading what people and agents wrote, and showing it safely.
    pub mod text {
        pub use crate::text::*;
    }
}
