//! The record of what a chart's Rust expressions gave.

use super::StatePath;
use crate::{Object, Str, Value};
use std::fmt;

/// What a state's expressions gave as it was entered or left. With it, a replay needs no code.
#[derive(Clone, Debug, PartialEq)]
pub struct Computed {
    /// The state.
    pub state: StatePath,
    /// Where it leads; absent if it is being entered.
    pub choice: Option<Choice>,
    /// The value of each expression in braces, by its name in `chart.json`.
    pub values: Object,
    /// The text of all the state's expressions, the first time and whenever that has changed.
    pub definition: Option<Value>,
}

/// The arm that a state was left by.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// `trigger`: why it was left.
    pub cause: Cause,
    /// The arm's place among those for that cause, from 0.
    pub arm: usize,
    /// The name of the sibling that the arm leads to.
    pub target: Str,
}

/// Why a state is left. It is written as in a chart: `on DONE`, `catch`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// An event, a signal, a message, a named reply or a script's status.
    On(Str),
    /// It has finished.
    Done,
    /// Its deadline has passed.
    After,
    /// It has failed.
    Catch,
    /// It has been entered too often.
    Limit,
}

impl Cause {
    pub(super) fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "done" => Self::Done,
            "after" => Self::After,
            "catch" => Self::Catch,
            "limit" => Self::Limit,
            _ => Self::On(text.strip_prefix("on ")?.into()),
        })
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::On(event) => write!(out, "on {event}"),
            Self::Done => out.write_str("done"),
            Self::After => out.write_str("after"),
            Self::Catch => out.write_str("catch"),
            Self::Limit => out.write_str("limit"),
        }
    }
}
