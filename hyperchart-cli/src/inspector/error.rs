//! Why the inspector could not open, or could not answer.

/// Why the inspector could not open, or could not answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InspectorError {
    /// An operation on a run or a chart was refused or failed.
    #[error(transparent)]
    Run(#[from] hyperchart_runner::Error),
    /// `HYPERCHART_INSPECTOR_PORT` is not a port.
    #[error("HYPERCHART_INSPECTOR_PORT is {0:?}; set it to a number from 0 to 65535, or unset it")]
    BadPort(String),
    /// An allowed origin is not an origin.
    #[error("{0:?} is not an origin; write a scheme, a host and any port, as in http://localhost:3000")]
    BadOrigin(String),
    /// The address cannot be listened on.
    #[error(
        "listening on {host} failed: {source}; set HYPERCHART_INSPECTOR_HOST to an address of this machine, or unset it"
    )]
    Listen {
        /// The name or address.
        host: String,
        /// The system's error.
        source: std::io::Error,
    },
    /// The system refused.
    #[error("the inspector failed: {0}")]
    System(#[from] std::io::Error),
    /// A request names something that is not there.
    #[error("there is no {0}")]
    Missing(String),
    /// A request is malformed.
    #[error("the request is not valid: {0}")]
    BadRequest(String),
    /// What was typed into a form will not do.
    #[error("{message}")]
    BadDraft {
        /// What is wrong.
        message: String,
        /// The indexes that lead from the whole draft to the part that is wrong.
        path: Vec<usize>,
    },
    /// What a request is about is no longer as its sender saw it.
    #[error("{0}")]
    Outdated(String),
}

pub(super) type Result<T, E = InspectorError> = std::result::Result<T, E>;

macro_rules! through_runner {
    ($($source:ty),*) => {$(
        impl From<$source> for InspectorError {
            fn from(error: $source) -> Self {
                Self::Run(error.into())
            }
        }
    )*};
}

through_runner!(
    hyperchart_runner::store::StoreError,
    hyperchart_runner::history::HistoryError,
    hyperchart::log::LogFault,
    hyperchart_runner::SourceError
);

impl From<hyperchart_runner::internal::form::Problem> for InspectorError {
    fn from(problem: hyperchart_runner::internal::form::Problem) -> Self {
        Self::BadDraft { message: problem.to_string(), path: problem.path }
    }
}

impl From<InspectorError> for hyperchart_runner::Error {
    fn from(error: InspectorError) -> Self {
        match error {
            InspectorError::Run(error) => error,
            error => Self::System { doing: "open the inspector".into(), source: std::io::Error::other(error) },
        }
    }
}
