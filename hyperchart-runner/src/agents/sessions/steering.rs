//! Messages for an agent that is at work, which travel through `sessions/steering/`.
//!
//! Whoever first makes a message's receipt decides its fate: the runner, by delivering or refusing it,
//! or the sender, by giving up. So the sender is always told the truth.

use super::SessionProgress;
use crate::run::Run;
use crate::store::Durability;
use crate::{Result, clock};
use hyperchart::Str;
use hyperchart::log::{Millis, Seq};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

/// The longest message that can be sent to an agent at work.
pub const MAX_STEER_BYTES: usize = 1 << 20;

pub(super) const STEERING: &str = "sessions/steering";
pub(super) const DELIVERED: &[u8] = b"delivered";

/// How long a runner may take to pick a message up.
const PATIENCE: Duration = Duration::from_secs(10);

/// `progress.json` may lag this far behind a session that has just begun.
const LAG: Duration = Duration::from_millis(600);

const GLANCE: Duration = Duration::from_millis(20);

/// How many states an error lists.
const LISTED: usize = 10;

/// Why a message reached no agent.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SteerError {
    /// There is nothing to say.
    #[error("the message is empty")]
    Empty,
    /// There is too much.
    #[error("the message is longer than the limit of {} MiB; put it in a file, and name the file", MAX_STEER_BYTES >> 20)]
    TooLong,
    /// The run has no runner.
    #[error("run {0} is not running, so none of its agents is at work")]
    NotRunning(String),
    /// No live session on the branch has that name.
    #[error("no agent is at work in `{target}` on branch {branch}; {}", match &live[..] {
        [] => "none is at work there now".into(),
        live => format!("at work now: {}", listed(live)),
    })]
    NoSession {
        /// What was given.
        target: String,
        /// The branch.
        branch: Str,
        /// The states whose agents are at work on it.
        live: Vec<String>,
    },
    /// Several have.
    #[error("several agents are at work in `{target}`; name one of {}", listed(states))]
    Ambiguous {
        /// What was given.
        target: String,
        /// Their states.
        states: Vec<String>,
    },
    /// The session ended first.
    #[error("the agent in `{0}` ended before the message reached it")]
    Ended(String),
    /// The runner did not look.
    #[error("the runner of {0} did not take the message, so it was withdrawn; try again")]
    NotTaken(String),
}

fn listed(states: &[String]) -> String {
    let more = if states.len() > LISTED { format!(" and {} more", states.len() - LISTED) } else { String::new() };
    states[..states.len().min(LISTED)].join(", ") + &more
}

/// A file in `sessions/steering/`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    pub branch_id: Str,
    pub action_key: String,
    pub invoke_seq_id: Seq,
    pub message: String,
    #[serde(default)]
    pub created_at: Millis,
}

pub(super) fn receipt_name(file: &str) -> String {
    format!("{STEERING}-receipts/{file}")
}

impl Run {
    /// Sends `message` to the one agent that is at work in `target` on `branch`, and returns once the
    /// runner has passed it on. The agent reads it after its current tool call.
    ///
    /// `target` is a state's instance (`fix#parse.edit`), its action key, or a state or container that
    /// holds just one such agent (`fix.edit`).
    pub fn steer(&self, branch: &str, target: &str, message: &str) -> Result<SessionProgress> {
        match message.len() {
            _ if message.trim().is_empty() => return Err(SteerError::Empty.into()),
            length if length > MAX_STEER_BYTES => return Err(SteerError::TooLong.into()),
            _ => {}
        }
        let session = self.live_session(branch, target)?;
        let request = Request {
            branch_id: session.branch_id.clone(),
            action_key: session.action_key.clone(),
            invoke_seq_id: session.invoke_seq_id,
            message: message.into(),
            created_at: clock::now(),
        };
        let file = format!("{}-{:016x}.json", request.created_at, fastrand::u64(..));
        let (name, receipt, sent) = (format!("{STEERING}/{file}"), receipt_name(&file), Instant::now());
        self.write(&name, &request, Durability::Cached)?;
        self.ring(None)?;
        loop {
            if let Some(fate) = self.store().get(&receipt, 0)? {
                self.store().remove(&name)?;
                self.store().remove(&receipt)?;
                let ended = || SteerError::Ended(session.state.to_string()).into();
                return if fate == DELIVERED { Ok(session) } else { Err(ended()) };
            }
            let is_hopeless = sent.elapsed() > PATIENCE || !self.store().is_locked()?;
            if is_hopeless && self.store().put_new(&receipt, b"withdrawn")? {
                self.store().remove(&name)?;
                return Err(SteerError::NotTaken(self.id().into()).into());
            }
            self.store().wait(GLANCE);
        }
    }

    fn live_session(&self, branch: &str, target: &str) -> Result<SessionProgress> {
        let states = |sessions: &[&SessionProgress]| sessions.iter().map(|session| session.state.to_string()).collect();
        let asked = Instant::now();
        while self.store().is_locked()? {
            let progress = self.progress()?;
            let live: Vec<_> = progress.live().filter(|session| session.branch_id == branch).collect();
            let is_meant = |session: &&SessionProgress| {
                session.state.is_under(target) || session.action_key == target || session.key() == target
            };
            match live.iter().copied().filter(is_meant).collect::<Vec<_>>()[..] {
                [session] => return Ok(session.clone()),
                [] if asked.elapsed() < LAG => std::thread::sleep(GLANCE),
                [] => {
                    let (target, branch) = (target.into(), branch.into());
                    return Err(SteerError::NoSession { target, branch, live: states(&live) }.into());
                }
                ref many => return Err(SteerError::Ambiguous { target: target.into(), states: states(many) }.into()),
            }
        }
        Err(SteerError::NotRunning(self.id().into()).into())
    }
}
