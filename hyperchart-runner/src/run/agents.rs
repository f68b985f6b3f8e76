//! Watching and steering a run's agents.

use super::Run;
use crate::agents::sessions::TranscriptFiles;
use crate::agents::{Entry, Progress, SessionProgress, Transcript};
use crate::clock;
use crate::error::{MAX_STEER_BYTES, Result, SteerError};
use crate::inbox::{Delivery, Inbox, Steering};
use hyperchart::log::{Seq, StatePath};
use std::time::{Duration, Instant};

/// `progress.json` may lag this far behind a session that has just begun.
const LAG: Duration = Duration::from_millis(600);

const POLL_INTERVAL: Duration = Duration::from_millis(20);

impl Run {
    /// What its agents are doing, at most a quarter of a second ago. If no runner has the run, none is live.
    pub fn progress(&self) -> Result<Progress> {
        let is_live = self.store().is_locked()?;
        let progress = Progress::read(&**self.store());
        Ok(if is_live { progress } else { progress.abandoned() })
    }

    /// The progress of one visit, however long ago it ended.
    pub fn session_progress(&self, branch: &str, state: &StatePath, invoke: Seq) -> Result<Option<SessionProgress>> {
        let mut recent = self.progress()?.sessions.into_values();
        let found = recent.find(|session| session.branch_id == branch && session.invoke_seq_id == invoke);
        Ok(found.or_else(|| SessionProgress::read(&**self.store(), branch, state, invoke)))
    }

    /// The newest `limit` entries of what an agent did on `branch` in the visit that record `invoke` began,
    /// or the `limit` that come before entry `before`. Long text is shortened.
    ///
    /// Work that a fork inherited is under the branch that did it. A visit with no agent has no entries.
    pub fn transcript(
        &self,
        branch: &str,
        state: &StatePath,
        invoke: Seq,
        limit: usize,
        before: Option<u64>,
    ) -> Result<Transcript> {
        TranscriptFiles::of(branch, state, invoke).read(&**self.store(), limit, before)
    }

    /// One entry of a [`transcript`](Self::transcript), with nothing left out.
    pub fn transcript_entry(&self, branch: &str, state: &StatePath, invoke: Seq, index: u64) -> Result<Option<Entry>> {
        TranscriptFiles::of(branch, state, invoke).entry(&**self.store(), index)
    }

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
        let steering = Steering {
            branch_id: session.branch_id.clone(),
            action_key: session.action_key.clone(),
            invoke_seq_id: session.invoke_seq_id,
            message: message.into(),
            created_at: clock::now(),
        };
        match Inbox::of(&self.stored).steer(&steering)? {
            Delivery::Delivered => Ok(session),
            Delivery::Ended => Err(SteerError::Ended(session.state.to_string()).into()),
            Delivery::Withdrawn => Err(SteerError::NotTaken(self.id().into()).into()),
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
                [] if asked.elapsed() < LAG => std::thread::sleep(POLL_INTERVAL),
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
