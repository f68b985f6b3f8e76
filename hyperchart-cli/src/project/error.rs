//! Why a chart could not be found, built or made.

use super::KnownChart;
use hyperchart::model::check::suggest;
use std::path::{Path, PathBuf};

/// How many names an error lists.
const LISTED: usize = 30;

/// Why a chart could not be found, built or made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProjectError {
    /// No chart or file has the name.
    #[error("there is no chart or file named `{name}`; {advice}")]
    Unknown {
        /// The name.
        name: String,
        /// The names that there are, or how to make one.
        advice: String,
    },
    /// Cargo refused.
    #[error("cannot build the chart `{name}` ({}):\n\n{report}", path.display())]
    Build {
        /// The chart.
        name: String,
        /// Its source file.
        path: PathBuf,
        /// Everything that the compiler and Cargo said against it.
        report: String,
    },
    /// A new chart cannot have the name.
    #[error("cannot name a chart `{name}`: {problem}")]
    BadName {
        /// The name.
        name: String,
        /// What would do.
        problem: String,
    },
    /// A chart has the name already.
    #[error("the chart `{name}` exists, in {}; edit it, or choose another name", path.display())]
    Exists {
        /// The chart.
        name: String,
        /// Its file.
        path: PathBuf,
    },
    /// The package would not take a new file for a program.
    #[error("Cargo would not build {}; remove `autobins = false` from the package's Cargo.toml", .0.display())]
    Undiscovered(PathBuf),
    /// A new package would break the workspace around it.
    #[error("the `members` of {} would take in the charts' package; add \"{}\" to `exclude` under [workspace] there, and try again", manifest.display(), folder.display())]
    InWorkspace {
        /// The workspace's manifest.
        manifest: PathBuf,
        /// The package, from there.
        folder: PathBuf,
    },
    /// The checkout that a new package would depend on is gone.
    #[error("this hyperchart was built from {}, which charts depend on and which is gone; put it back, or install hyperchart again", .0.display())]
    SourceGone(PathBuf),
    /// There is no place for the user's charts.
    #[error("cannot find your home directory; set HYPERCHART_HOME to where your charts should be kept")]
    NoHome,
    /// Cargo is not installed.
    #[error("cannot start cargo, which builds charts: {0}; install Rust, or put cargo on PATH")]
    NoCargo(std::io::Error),
    /// The system refused.
    #[error("cannot {doing} {}: {source}", path.display())]
    File {
        /// What was being done.
        doing: &'static str,
        /// To what.
        path: PathBuf,
        /// The system's error.
        source: std::io::Error,
    },
}

impl ProjectError {
    pub(super) fn unknown(name: &str, known: &[KnownChart]) -> Self {
        let names: Vec<_> = known.iter().map(|chart| chart.name.as_str()).collect();
        let more = if names.len() > LISTED { ", and more" } else { "" };
        let all = format!("{}{more}", names[..names.len().min(LISTED)].join(", "));
        let ready: Vec<_> = crate::ready_made::ALL.iter().map(|chart| chart.name).collect();
        let near = suggest(name, names.iter().chain(&ready).copied());
        let guess = near.map(|near| format!("did you mean `{near}`? ")).unwrap_or_default();
        let own = match names.is_empty() {
            true => "this project has no charts yet, and `hyperchart new NAME` makes one".into(),
            false => format!("the charts are: {all}"),
        };
        let advice = format!("{guess}{own}. These are ready-made: {}", ready.join(", "));
        Self::Unknown { name: name.into(), advice }
    }

    /// For `map_err`: says what was being done.
    pub(super) fn file(doing: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::File { doing, path: path.into(), source }
    }
}

impl From<ProjectError> for hyperchart_runner::Error {
    fn from(error: ProjectError) -> Self {
        Self::Project(Box::new(error))
    }
}
