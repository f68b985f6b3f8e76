//! Work that the machine hands to its host.

use super::contract::Contract;
use super::eval::{dotted, select};
use super::program::{Program, Site};
use super::tree::Inst;
use crate::log::{Event, Millis, Pin, Pins, Seq, StatePath};
use crate::{Str, Value};
use hyperchart_model::chart::{Const, Step};
use hyperchart_model::value::ValueError;
use serde::Serialize;
use std::sync::Arc;

/// One start of an action or a guard. A report under an id that has been cancelled changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId {
    pub(super) serial: u64,
    pub(super) inst: Inst,
}

/// An action or a guard to run, with every template rendered. What few jobs have is boxed, to keep it small.
#[derive(Clone)]
pub struct Job {
    /// What to report under.
    pub id: JobId,
    /// The action state's instance.
    pub state: StatePath,
    /// The record that began this visit.
    pub invoke: Seq,
    /// The record that asked for this attempt: the invoke, a rejection or a retry. It numbers a gate.
    pub attempt: Seq,
    /// Counts the state's visits from 1.
    pub visit: u32,
    /// What to do.
    pub order: Order,
    /// The path of each artifact that the contract's task declares.
    pub artifacts: Vec<Str>,
    /// The pinned files that the order names, to restore if they are missing.
    pub needs: Pins,
    /// For a guard: what it judges.
    pub claim: Option<Box<Claim>>,
    /// The last rejection in this visit.
    pub rejection: Option<Box<Rejection>>,
    /// Why the attempt before this one ended, if it failed or was parked.
    pub backoff: Option<Box<Backoff>>,
    /// What it must deliver.
    pub contract: Contract,
}

/// What a job is to do. Settings that need no rendering are in [`Contract::task`].
#[derive(Clone)]
pub enum Order {
    /// For a coding agent.
    Agent {
        /// The task; absent if the definition says it all.
        task: Option<String>,
        /// Paths, and content selected from files.
        reads: Vec<Operand>,
        /// The message that continues an earlier visit's conversation.
        resume: Option<String>,
        /// The state's latest conversation, from this visit or an earlier one.
        session: Option<Box<Session>>,
    },
    /// For a program.
    Script {
        /// The program and its arguments.
        run: Vec<String>,
        /// Variables to add.
        env: Vec<(Str, Operand)>,
        /// Its standard input.
        stdin: Option<String>,
    },
    /// For a person.
    User {
        /// The question.
        prompt: String,
    },
    /// For a Rust function.
    Function {
        /// Its arguments.
        args: Vec<Operand>,
    },
}

/// A value, or a file's content that the host must fetch.
#[derive(Clone)]
pub enum Operand {
    /// Ready to use.
    Value(Value),
    /// From `read(…)`.
    Read(Box<Read>),
}

/// Part of an artifact's content.
#[derive(Clone)]
pub struct Read {
    /// The artifact's path.
    pub path: Str,
    /// Its accepted content; absent only if the artifact was declared after it was made.
    pub pin: Option<Pin>,
    pub(super) program: Arc<Program>,
    pub(super) producer: Site,
    pub(super) index: usize,
    pub(super) steps: Vec<Step>,
    pub(super) or: Option<Const>,
}

impl Read {
    /// The way into the content, such as `tags.0`; empty for all of it.
    pub fn field(&self) -> String {
        dotted(&self.steps)
    }

    /// The selected part of the file's `content`, once that has been checked against its shape.
    pub fn select(&self, content: &Value) -> Result<Value, ValueError> {
        let artifact = self.program.node(self.producer).action().and_then(|action| action.artifacts().nth(self.index));
        let content = match artifact.and_then(|artifact| artifact.shape.as_ref()) {
            Some(shape) => self.program.fit(shape, content)?,
            None => content.clone(),
        };
        select(&content, &self.steps, self.or.as_ref()).map_err(ValueError::new)
    }
}

/// A completion that waits for its guard.
#[derive(Clone, Debug)]
pub struct Claim {
    /// The action's answer.
    pub event: Event,
    /// The files that it left.
    pub artifacts: Pins,
}

/// A guard's refusal of a claim.
#[derive(Clone, Debug)]
pub struct Rejection {
    /// Rejections so far in this visit.
    pub count: u32,
    /// Why, if the guard said.
    pub reason: Option<Str>,
    /// Whether an agent should start a new conversation.
    pub restart: bool,
    /// The verdict's record.
    pub at: Seq,
}

/// A wait before the next attempt.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Backoff {
    /// Failed attempts so far.
    pub failures: u32,
    /// When the next attempt is due.
    pub until: Millis,
    /// What went wrong.
    pub error: Str,
    /// Whether it only waits out a rate limit or a quota.
    pub parked: bool,
}

/// An agent's conversation.
#[derive(Clone, Debug)]
pub struct Session {
    /// What its driver recorded.
    pub value: Value,
    /// That record.
    pub at: Seq,
}
