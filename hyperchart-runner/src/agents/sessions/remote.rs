//! An agent that works on another machine, whose progress and steering still pass through the run's writer.

use super::{LiveSessions, SessionProgress, SessionStatus};
use crate::agents::Agents;
use crate::clock;
use std::sync::Arc;
use tokio::sync::mpsc::UnboundedReceiver;

/// Shows such an agent as at work, and takes people's messages for it, until it is dropped.
pub(crate) struct RemoteSession {
    live_sessions: Arc<LiveSessions>,
    key: String,
    steers: UnboundedReceiver<String>,
}

impl RemoteSession {
    /// The next message for the agent. With no session, this never returns.
    pub async fn next_steer(session: &mut Option<Self>) -> Option<String> {
        match session {
            Some(session) => session.steers.recv().await,
            None => std::future::pending().await,
        }
    }
}

impl Drop for RemoteSession {
    fn drop(&mut self) {
        self.live_sessions.end_steering(&self.key);
        self.live_sessions.update(&self.key, |session| {
            if session.status.is_live() {
                session.end(SessionStatus::Cancelled, clock::now());
            }
        });
        self.live_sessions.retire(&self.key);
    }
}

impl Agents {
    /// Shows the `progress` that another worker has sent. `session` is set for as long as that agent is at work.
    pub fn show_remote(&self, session: &mut Option<RemoteSession>, progress: SessionProgress) {
        let Some(pool) = &self.0 else { return };
        let (key, is_live) = (progress.key(), progress.status.is_live());
        let counted = pool.live_sessions.update(&key, |shown| shown.denial_count).unwrap_or(0);
        pool.live_sessions.add_denials(&progress.branch_id, progress.denial_count.saturating_sub(counted));
        match session {
            Some(_) => _ = pool.live_sessions.update(&key, |shown| *shown = progress),
            None => {
                let steers = pool.live_sessions.register(progress);
                *session = Some(RemoteSession { live_sessions: pool.live_sessions.clone(), key, steers });
            }
        }
        session.take_if(|_| !is_live);
    }

    /// What the run has spent, as far as this process knows.
    pub fn spent_usd(&self) -> f64 {
        self.0.as_ref().map_or(0.0, |pool| pool.limits.spent_usd())
    }

    /// Counts what an agent has spent on another machine.
    pub fn spend(&self, usd: f64) {
        if let Some(pool) = &self.0 {
            pool.limits.spend(usd);
        }
    }
}

#[cfg(feature = "postgres")]
impl Agents {
    /// Notes that the whole run has spent at least this much.
    pub fn note_spent(&self, total_usd: f64) {
        if let Some(pool) = &self.0 {
            pool.limits.raise_spent(total_usd);
        }
    }

    /// How the agent of the visit that began at `invoke` stands, with no secret in it.
    pub fn progress_of(&self, invoke: hyperchart::log::Seq) -> Option<SessionProgress> {
        self.0.as_ref()?.live_sessions.shown_for(invoke)
    }

    /// Passes a message that the run's writer has taken on to that agent. Says whether it was still at work.
    pub fn pass_steering(&self, invoke: hyperchart::log::Seq, text: String) -> bool {
        self.0.as_ref().is_some_and(|pool| pool.live_sessions.pass(invoke, text))
    }
}
