//! Why a signal is not in a run's log.

use hyperchart::Str;
use hyperchart::machine::SignalRefused;
use serde::{Deserialize, Serialize};

/// Why a signal is not in a run's log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum SignalError {
    /// Its name, payload, subject, id or branch does not fit the run.
    #[error("{0}")]
    Invalid(String),
    /// The branch has completed or failed.
    #[error("{}", SignalRefused::Finished)]
    Finished,
    /// As many signals are kept as a run may keep.
    #[error("{}", SignalRefused::Full)]
    Full,
    /// Whoever has the run did not answer in time, and may yet record the signal with this id.
    #[error(
        "the run's process has not recorded the signal, and may be frozen; it may still do so, so send it again \
         only with the id `{0}`"
    )]
    Unconfirmed(Str),
}

impl From<SignalRefused> for SignalError {
    fn from(refused: SignalRefused) -> Self {
        match refused {
            SignalRefused::Finished => Self::Finished,
            SignalRefused::Full => Self::Full,
            other => Self::Invalid(other.to_string()),
        }
    }
}
