//! Why an operation was refused or could not finish, and what would help.
//!
//! Messages name no command and no flag. Each front end words an error's [`NextStep`] and [`RunOption`] in its own way.

mod agent;
mod key;
mod next_step;
mod run;
pub(crate) mod schedule;
mod signal;
pub(crate) mod source;
mod workspace;

pub use agent::{AgentError, MAX_STEER_BYTES, SteerError};
pub use key::{KeyError, MAX_KEY_BYTES};
pub use next_step::{NextStep, RunOption};
pub use run::{EnvironmentError, GateError, MoveError, RewindError};
pub use schedule::ScheduleError;
pub use signal::SignalError;
pub use source::{NoSnapshots, SourceError};
pub use workspace::{SharedFileError, WorkspaceError};

use crate::events::{Ending, Stand};
use crate::history::HistoryError;
use crate::process::ProcessError;
use crate::store::StoreError;
use crate::text::FileError;
use hyperchart::Str;
use hyperchart::log::{LogFault, StatePath};
use hyperchart::machine::{ArgsError, Conflict, RetryRefused};
use hyperchart::model::json::LoadError;
use hyperchart::model::value::ValueError;
use std::path::PathBuf;

/// The outcome of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused or could not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store failed, or the run is locked or missing.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The log is damaged, or has no such branch or record.
    #[error(transparent)]
    History(HistoryError),
    /// A file that a person wrote cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// An artifact cannot be kept or put back.
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    /// The source tree cannot be saved, restored or merged.
    #[error(transparent)]
    Source(SourceError),
    /// A fork or a rewind cannot give a file its pinned content.
    #[error("cannot put back {}: {source}", path.display())]
    Restore {
        /// The file.
        path: PathBuf,
        /// Why not.
        source: WorkspaceError,
    },
    /// The arguments do not fit the chart.
    #[error(transparent)]
    Args(#[from] ArgsError),
    /// An agent cannot be set up.
    #[error(transparent)]
    Agent(#[from] AgentError),
    /// A message reached no agent.
    #[error(transparent)]
    Steer(#[from] SteerError),
    /// An answer was not taken.
    #[error(transparent)]
    Gate(#[from] GateError),
    /// A signal was not recorded.
    #[error(transparent)]
    Signal(#[from] SignalError),
    /// A schedule cannot be added, found or started.
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    /// A key starts no run, or names none.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// A move between stores was refused, or is unfinished.
    #[error(transparent)]
    Move(#[from] MoveError),
    /// A rewind has nowhere to go.
    #[error(transparent)]
    Rewind(#[from] RewindError),
    /// A `chart.json` does not pass its checks.
    #[error("cannot load {what}: {error}")]
    Chart {
        /// The file.
        what: String,
        /// Its mistakes.
        error: LoadError,
    },
    /// Some JSON has the wrong shape.
    #[error("{what} is not valid: {error}")]
    Invalid {
        /// The file or value.
        what: String,
        /// The place, and what is wrong there.
        error: ValueError,
    },
    /// A script's program is known to be missing.
    #[error("`{state}` cannot run: {error}")]
    MissingProgram {
        /// The state.
        state: Str,
        /// What is missing.
        error: ProcessError,
    },
    /// A step has to be confined, and the machine has no way to do that.
    #[error(
        "`{state}` has to run in a sandbox, and there is none: {why}. Install bubblewrap, free the state with `sandbox: off`, or free the whole run"
    )]
    NoSandbox {
        /// The state.
        state: Str,
        /// What was tried.
        why: String,
    },
    /// A loaded chart has a step that exists only as code.
    #[error("`{state}` calls `{function}`, which chart.json only names; run the chart's own program instead")]
    NeedsCode {
        /// The state.
        state: Str,
        /// The function.
        function: Str,
    },
    /// The working directory is not there.
    #[error("cannot use the working directory {}: {source}; make it, or choose another", dir.display())]
    WorkDir {
        /// The directory.
        dir: PathBuf,
        /// The system's error.
        source: std::io::Error,
    },
    /// More than one run starts with the given text.
    #[error("`{prefix}` could be any of {count} runs; give more of the id")]
    AmbiguousRun {
        /// What was given.
        prefix: String,
        /// How many ids start with it.
        count: usize,
    },
    /// A state names no agent that has worked, or several.
    #[error("{}{}", match is_ambiguous {
        true => format!("several agents have worked in `{target}`"),
        false => format!("no agent has worked in `{target}`"),
    }, choices.as_ref().map(|states| format!("; choose one of {states}")).unwrap_or_default())]
    NoAgent {
        /// What was asked for.
        target: String,
        /// Whether it names several.
        is_ambiguous: bool,
        /// Some that could be asked for, in words.
        choices: Option<String>,
    },
    /// `last` was asked for, and there is none.
    #[error("there are no runs yet in the project at {}, so none is `last`", .0.display())]
    NoRuns(PathBuf),
    /// A new run's directory would hold its project.
    #[error("{} cannot be the run's directory, because the project is in it; choose a folder of its own", .0.display())]
    RunDirHoldsProject(PathBuf),
    /// Another run in the same folder has one of this run's files.
    #[error(transparent)]
    SharedFile(#[from] SharedFileError),
    /// A variable cannot go with the run.
    #[error(transparent)]
    Environment(#[from] EnvironmentError),
    /// A runner of TypeScript Hyperchart is at work on the run.
    #[error("run {run} is being run by TypeScript Hyperchart (process {pid})")]
    ForeignRunner {
        /// The run.
        run: String,
        /// The runner's process.
        pid: u32,
    },
    /// Deleting the run would lose the only copy of files that it replaced.
    #[error("run {run} holds the only copy of what it replaced:{}", files.iter().take(20).map(|(path, copy)| format!("\n  {} is saved as {}", path.display(), copy.display())).collect::<String>())]
    HoldsSavedFiles {
        /// The run.
        run: String,
        /// Where each file was, and where its copy is.
        files: Vec<(PathBuf, PathBuf)>,
    },
    /// Deleting the run would lose work that is only in its checkouts.
    #[error("run {run} holds work that was never applied: {}", crate::text::first_few(work, 10).unwrap_or_default())]
    HoldsUnappliedWork {
        /// The run.
        run: String,
        /// Each piece of it, in words.
        work: Vec<String>,
    },
    /// The run's directory has no chart.
    #[error("run {0} has no chart.json; put the chart beside its log, or name the chart")]
    NoChart(String),
    /// The run belongs to another chart.
    #[error("run {run} is a run of the chart `{theirs}`, not of `{ours}`")]
    OtherChart {
        /// The run.
        run: String,
        /// Its chart.
        theirs: Str,
        /// The chart that was offered.
        ours: Str,
    },
    /// The program that has the run's types cannot be found.
    #[error("only the program of its chart can go on with run {run}, and {}", match program {
        Some(path) => format!("{} is gone; build it again, or name it", path.display()),
        None => "that program has no command line; resume the run from it".into(),
    })]
    NoProgram {
        /// The run.
        run: String,
        /// Where the program was.
        program: Option<PathBuf>,
    },
    /// A chart could not be found by its name, or could not be built.
    #[error(transparent)]
    Project(Box<dyn std::error::Error + Send + Sync>),
    /// The chart was edited so that the log means something else.
    #[error("the chart has changed so that run {run} cannot go on: {conflict}")]
    Incompatible {
        /// The run.
        run: String,
        /// The branch.
        branch: Str,
        /// The first record that does not fit.
        conflict: Box<Conflict>,
    },
    /// There is no failure that a retry would clear.
    #[error("cannot retry run {run}: {reason}")]
    Retry {
        /// The run.
        run: String,
        /// Why.
        reason: RetryRefused,
    },
    /// The run's process did not stop when asked.
    #[error("run {run} has not stopped; its process may be frozen{}", pid.map(|pid| format!(", and `kill -9 {pid}` loses no recorded work")).unwrap_or_default())]
    Unresponsive {
        /// The run.
        run: String,
        /// The process, if it is on this machine.
        pid: Option<u32>,
    },
    /// A person was asked first, and said no.
    #[error("nothing was changed")]
    Declined,
    /// The run is no longer being driven by this [`Execution`](crate::Execution).
    #[error("the run is no longer running here")]
    Over,
    /// The run did not complete, so it has no output.
    #[error("{}", incomplete(.0))]
    Incomplete(Box<Ending>),
    /// Another process did the work, and said no.
    #[error("{message}")]
    Delegated {
        /// Its error.
        message: String,
        /// What it suggested.
        next: Option<Box<NextStep>>,
    },
    /// Another process did the work, and refused [its input](Self::is_unfit_input).
    #[error("{0}")]
    InputRefused(String),
    /// The system refused.
    #[error("cannot {doing}: {source}")]
    System {
        /// What was being done.
        doing: String,
        /// The system's error.
        source: std::io::Error,
    },
}

fn incomplete(ending: &Ending) -> String {
    match (&ending.stand, ending.machine.failure()) {
        (Stand::Failed, Some(failure)) => format!("the run failed at `{}`: {}", failure.origin, failure.message()),
        (Stand::Failed, None) => {
            format!("the run ended in `{}`", ending.machine.active().first().unwrap_or(&StatePath::default()))
        }
        (Stand::Stopped(Some(reason)), _) => format!("the run was stopped: {reason}"),
        (Stand::Stopped(None), _) => "the run was stopped".into(),
        _ => "the run is waiting".into(),
    }
}

impl Error {
    /// Whether a run's arguments, a key or a signal are at fault, so that sending the same again cannot help.
    pub fn is_unfit_input(&self) -> bool {
        matches!(
            self,
            Self::Args(_)
                | Self::InputRefused(_)
                | Self::Signal(SignalError::Invalid(_))
                | Self::Key(KeyError::Invalid | KeyError::OtherArguments { .. } | KeyError::Ambiguous { .. })
        )
    }

    /// For `map_err`: says what was being done.
    pub(crate) fn system(doing: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        |source| Self::System { doing: doing.into(), source }
    }

    /// For `map_err`: says what has the wrong shape.
    pub(crate) fn invalid(what: impl Into<String>) -> impl FnOnce(ValueError) -> Self {
        |error| Self::Invalid { what: what.into(), error }
    }
}

impl From<HistoryError> for Error {
    fn from(error: HistoryError) -> Self {
        match error {
            HistoryError::Store(error) => Self::Store(error),
            error => Self::History(error),
        }
    }
}

impl From<LogFault> for Error {
    fn from(fault: LogFault) -> Self {
        Self::History(fault.into())
    }
}
