//! Which runs are a project's.

use super::delivery::Conversation;
use hyperchart_runner::internal::PrefetchedRun;
use hyperchart_runner::internal::Project;
use hyperchart_runner::run::Meta;
use hyperchart_runner::{Result, Runner};
use std::path::Path;

/// The runs that work in the project that `cwd` is in, or that `conversation` started, newest first. No log is read.
pub(super) fn project_runs<'a>(
    runner: &Runner,
    conversation: &'a Conversation,
    cwd: &Path,
) -> Result<impl Iterator<Item = (PrefetchedRun, Meta)> + use<'a>> {
    let prefetched = PrefetchedRun::of_all(runner.runs_newest_first()?)?;
    let mut project = Project::around(cwd);
    let runs = prefetched.into_iter().filter_map(|seen| seen.meta().ok().map(|meta| (seen, meta)));
    Ok(runs.filter(move |(_, meta)| meta.owner.as_ref() == Some(&conversation.name) || project.has(meta)))
}
