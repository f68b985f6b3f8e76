//! Why a key starts no run, or names none.

use hyperchart::Str;

/// The most bytes that a key can have.
pub const MAX_KEY_BYTES: usize = 1024;

/// Why a key starts no run, or names none.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "`run` is the id of the run that has the `key`")]
pub enum KeyError {
    /// It is blank, too long, or has a control character.
    #[error("a key must not be blank, longer than {MAX_KEY_BYTES} bytes, or have a control character in it")]
    Invalid,
    /// The same run has been started before. For a caller that only wants it started, this is success.
    #[error("run {run} has already been started with the key `{key}`")]
    Started { run: String, key: String },
    /// Another process has made the run, and has not set it going in time. It may yet be killed, so this is no success.
    #[error(
        "the process that is starting run {run} with the key `{key}` has not finished, and may be frozen; try again"
    )]
    Unconfirmed { run: String, key: String },
    /// A run has been started with this key and another value of `argument`.
    #[error(
        "run {run} was started with the key `{key}` and another `{argument}`; give the same arguments, or another key"
    )]
    OtherArguments { run: String, key: String, argument: Str },
    /// No run has it.
    #[error("no run of this project has the key `{0}`")]
    Unknown(String),
    /// Runs of several charts have it.
    #[error("runs of several charts have the key `{key}`; name one by its id: {}", runs.join(", "))]
    Ambiguous { key: String, runs: Vec<String> },
}
