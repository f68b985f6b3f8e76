//! The tools for a run's source: `diff` and `apply`.

use super::params::{Apply, Diff};
use super::{Answer, Caller};
use crate::hosts::digest::{self, Fields, LINE, LISTED, PASSAGE, clipped};
use hyperchart::Value;
use hyperchart_runner::Error;
use hyperchart_runner::run::{ChangesOf, DiffOptions, FileChange, UnappliedWork};
use std::path::Path;

/// How many changed files an answer names.
pub(super) const FILES_LISTED: usize = 50;

/// How much of a patch an answer holds, in characters.
const PATCH: usize = 20_000;

const CONTEXT_LINES: u32 = 3;

fn with_files(answer: Fields, files: &[FileChange]) -> Fields {
    let file = |file: &FileChange| {
        (Fields::default().with("path", clipped(&file.path, LINE)).with("change", file.change))
            .with("added", file.added)
            .with("removed", file.removed)
            .done()
    };
    answer.with_some("files", files, FILES_LISTED, file).or("files", Value::from_iter([]))
}

impl Caller {
    pub(super) fn diff(&self, params: Diff) -> Answer {
        let run = self.find(&params.run_dir)?;
        let of = params.state.map_or(ChangesOf::Branch, ChangesOf::State);
        let options = DiffOptions { of, at: params.seq_id, against: params.against.map(Into::into) };
        let diff = run.diff(&params.branch_id, &options)?;
        let mut files = diff.files().map_err(Error::from)?;
        files.retain(|file| params.path.as_ref().is_none_or(|wanted| Path::new(&file.path).starts_with(wanted)));

        let mut patch = String::new();
        let mut shown = 0;
        while shown < files.len().min(FILES_LISTED) && patch.len() < PATCH {
            patch += &String::from_utf8_lossy(&diff.patch_of(&files[shown], CONTEXT_LINES).map_err(Error::from)?);
            shown += 1;
        }
        let mut unmerged = Vec::new();
        for work in if options == DiffOptions::default() { run.unapplied_work()? } else { Vec::new() } {
            match work {
                UnappliedWork::Checkout { branch, owner } if branch == params.branch_id.as_str() => {
                    unmerged.push(owner)
                }
                _ => {}
            }
        }
        let next = if shown < files.len() || patch.len() > PATCH {
            "The patch is cut short. Call diff with a path to see more of it."
        } else if !unmerged.is_empty() {
            "Each of `unmerged` has changes that are only in its own checkout. Call diff with it as state to see them."
        } else {
            "This is the whole patch."
        };
        Ok(with_files(Fields::default().with("runId", run.id()).with("branchId", &params.branch_id), &files)
            .with("patch", clipped(&patch, PATCH))
            .with_some("unmerged", &unmerged, LISTED, |owner| clipped(owner.as_str(), LINE))
            .with("next", next))
    }

    pub(super) fn apply(&self, params: Apply) -> Answer {
        let run = self.find(&params.run_dir)?;
        let applied = run.apply(&params.branch_id)?;
        Ok(with_files(Fields::default().with("runId", run.id()).with("branchId", &params.branch_id), &applied.files)
            .with("commits", applied.commits)
            .with("workDir", digest::path(&applied.work_dir))
            .with_some("notes", &applied.notes, LISTED, |note| clipped(note, PASSAGE))
            .with("next", "The person's directory has all of the branch's work now. Tell them what has changed."))
    }
}
