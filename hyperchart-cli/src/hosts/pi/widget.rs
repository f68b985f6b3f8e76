//! The lines above Pi's editor: one for each branch of this conversation's runs that is under way.

use crate::hosts::delivery::{Inbox, WatchedBranch};
use hyperchart::log::MAIN;
use hyperchart_runner::cli::words::{map_progress, shortened};
use hyperchart_runner::internal::text::printable;
use hyperchart_runner::run::RunState;

const MOST_LINES: usize = 5;
const WIDTH: usize = 140;

pub(super) fn lines(inbox: &Inbox) -> Vec<String> {
    let branches = inbox.watches().flat_map(|watch| &watch.branches);
    let going: Vec<_> =
        branches.filter(|branch| branch.condition.state.is_under_way() || branch.condition.needs_answer).collect();
    let more = (going.len() > MOST_LINES).then(|| format!("and {} more: /hyperchart status", going.len() - MOST_LINES));
    going.into_iter().take(MOST_LINES).map(line).chain(more).collect()
}

fn line(branch: &WatchedBranch) -> String {
    let run = branch.follower.run();
    let name = branch.follower.branch();
    let machine = branch.follower.machine();
    let agent = || {
        let progress = run.progress().ok()?;
        let latest = progress.live().filter(|it| it.branch_id == *name).max_by_key(|it| it.last_activity_at)?;
        Some(format!("{}: {}", latest.state, latest.activity()))
    };
    let doing = match &branch.gate {
        Some(gate) => Some(format!("asks: {}", gate.prompt)),
        None => agent().or_else(|| machine.active().first().map(|state| format!("at {state}"))),
    };
    let cost = branch.follower.spent().cost_usd;
    let parts = [
        Some(format!("{} {}", machine.program().chart().id, run.id())),
        (name != MAIN).then(|| name.to_string()),
        (branch.condition.state != RunState::Running).then(|| branch.condition.state.name().into()),
        machine.maps().first().map(map_progress),
        (cost > 0.0).then(|| format!("${cost:.2}")),
        doing,
    ];
    shortened(&printable(&parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")), WIDTH)
}
