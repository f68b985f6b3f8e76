//! What a conversation learns as it begins: the open gates of its project.

use super::{Conversation, WatchedRun, wording};
use crate::hosts::digest::{self, Fields, LISTED};
use crate::hosts::runs::project_runs;
use hyperchart_runner::run::RunState;
use hyperchart_runner::{Result, Runner};
use std::path::Path;
use std::time::{Duration, Instant};

/// A conversation's start waits for the greeting, so runs that a slow store cannot list in this time are left out.
const PATIENCE: Duration = Duration::from_secs(15);

/// The open gates of the project, if it has any.
pub(crate) fn greeting(runner: &Runner, conversation: &Conversation, cwd: &Path) -> Result<Option<String>> {
    let mut gates = Vec::new();
    let mut open = 0;
    let mut unread = 0;
    let began = Instant::now();
    for (seen, meta) in project_runs(runner, conversation, cwd)?.take_while(|_| began.elapsed() < PATIENCE) {
        if meta.owner.as_ref() == Some(&conversation.name) {
            // Its host may have died between starting the run and noting that.
            conversation.follow(seen.run())?;
        }
        if seen.runner_status().is_some_and(|status| matches!(status.state, RunState::Complete | RunState::Failed)) {
            continue;
        }
        let mut watch = WatchedRun::new(seen.run().clone());
        unread += usize::from(watch.refresh(true).is_err());
        for branch in &watch.branches {
            open += branch.follower.machine().gate_numbers().len();
            gates.extend(branch.follower.oldest_gates(LISTED));
        }
    }
    gates.sort_by(|a, b| (&a.run_id, a.seq_id).cmp(&(&b.run_id, b.seq_id)));
    let listed: Vec<_> = gates.iter().take(LISTED).map(digest::gate_in_brief).collect();
    let facts = Fields::default().with("gates", &listed).with_count("gatesOmitted", open - listed.len());
    let facts = facts.with_count("runsThatCouldNotBeRead", unread).done();
    Ok((!gates.is_empty())
        .then(|| format!("{}\n\n{}\n{}", wording::PREAMBLE, wording::GREETING, digest::inert(&facts))))
}
