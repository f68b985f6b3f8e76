//! Which runs are a project's.

use super::delivery::Conversation;
use crate::project::root;
use hyperchart_runner::run::{Glimpse, Meta};
use hyperchart_runner::{Result, Runner};
use std::path::{Path, PathBuf};

/// Tells whether a run works in the project that `cwd` is in.
fn in_project(cwd: &Path) -> impl FnMut(&Meta) -> bool + use<> {
    let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.into());
    let ours = root(&cwd).map(PathBuf::from);
    let mut seen = std::collections::HashMap::new();
    move |meta| {
        let judge = |dir: &PathBuf| ours.as_deref().map_or(*dir == cwd, |ours| root(dir) == Some(ours));
        meta.work_dir.clone().is_some_and(|dir| *seen.entry(dir).or_insert_with_key(judge))
    }
}

/// The runs that work in the project that `cwd` is in, or that `conversation` started, newest first. No log is read.
pub(super) fn project_runs<'a>(
    runner: &Runner,
    conversation: &'a Conversation,
    cwd: &Path,
) -> Result<impl Iterator<Item = (Glimpse, Meta)> + use<'a>> {
    let (glimpses, mut is_here) = (Glimpse::of_all(runner.runs_newest_first()?)?, in_project(cwd));
    let runs = glimpses.into_iter().filter_map(|seen| seen.meta().ok().map(|meta| (seen, meta)));
    Ok(runs.filter(move |(_, meta)| meta.owner.as_ref() == Some(&conversation.name) || is_here(meta)))
}
