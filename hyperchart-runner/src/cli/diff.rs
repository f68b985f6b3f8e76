//! `diff` and `apply`, and the diffs that gates show.

use super::commands::{BranchArg, RunArg};
use super::context::{CliContext, tell};
use super::words::count;
use crate::run::{ChangesOf, DiffOptions, FileChange, Gate, UnappliedWork};
use crate::text::printable;
use crate::{Error, NextStep, Result, Run, SourceError};
use clap::Args;
use hyperchart::Str;
use hyperchart::log::{ChangeCounts, CheckoutId, Seq};
use hyperchart::machine::Machine;
use serde::Serialize;
use std::io::{BufRead, BufReader, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;

/// How much of each patch a gate shows in a terminal.
const SHOWN_LINES: usize = 200;

#[derive(Args)]
pub struct DiffArgs {
    #[command(flatten)]
    run: RunArg,
    /// Only what the last visit to this state, container or item changed
    #[arg(long, value_name = "PATH", conflicts_with = "at")]
    state: Option<String>,
    /// What had been changed as of this record
    #[arg(long, value_name = "SEQ")]
    at: Option<Seq>,
    #[command(flatten)]
    branch: BranchArg,
    /// Show how the files differ from those of this branch
    #[arg(long, value_name = "BRANCH")]
    against: Option<Str>,
    /// List the files, with their counts of lines
    #[arg(long)]
    stat: bool,
}

#[derive(Args)]
pub struct ApplyArgs {
    #[command(flatten)]
    run: RunArg,
    #[command(flatten)]
    branch: BranchArg,
}

/// What `diff --json` prints.
#[derive(Serialize)]
struct Files<'a> {
    files: &'a [FileChange],
}

fn total(files: &[FileChange]) -> ChangeCounts {
    ChangeCounts {
        files: files.len() as u64,
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
    }
}

/// A line for each file, and one for all of them.
fn stat(files: &[FileChange]) -> String {
    let rows = files.iter().map(|file| {
        let lines = if file.binary { "binary".into() } else { format!("+{} -{}", file.added, file.removed) };
        vec![file.change.to_string(), file.path.escape_debug().to_string(), lines]
    });
    format!("{}{}", super::words::table(["CHANGE", "FILE", "LINES"], rows), total(files))
}

/// How much a branch has changed, if anything, and the command that shows it or brings it home.
pub(super) fn changes_of(run: &Run, branch: &Str, machine: &Machine) -> Option<(ChangeCounts, NextStep)> {
    machine.source(&CheckoutId::default()).filter(|source| source.origin != source.latest)?;
    let files = run.diff(branch, &DiffOptions { at: machine.head(), ..DiffOptions::default() }).ok()?.files().ok()?;
    let has_checkout = branch != hyperchart::log::MAIN || run.meta().ok()?.checkout_dir.is_some();
    let (run, branch) = (run.id().into(), branch.clone());
    let next = if has_checkout { NextStep::Apply { run, branch } } else { NextStep::Diff { run, branch } };
    (!files.is_empty()).then(|| (total(&files), next))
}

/// The start of each patch that a gate's question names.
pub(super) fn shown_at(gate: &Gate) -> Vec<String> {
    let mut shown = Vec::new();
    for path in &gate.patches {
        let Ok(patch) = std::fs::File::open(path.as_str()) else { continue };
        let mut lines = BufReader::new(patch).split(b'\n').map_while(Result::ok).peekable();
        if lines.peek().is_none() {
            shown.push("    (no changes)".into());
        }
        shown.extend(lines.by_ref().take(SHOWN_LINES).map(|line| format!("    {}", String::from_utf8_lossy(&line))));
        let more = lines.count();
        if more > 0 {
            shown.push(format!("    … and {} in {path}", count(more, "more line")));
        }
    }
    shown
}

/// The files that a person may edit for a gate. Those in a checkout come with its directory.
pub(super) fn files_of(gate: &Gate, run: &Run) -> Vec<PathBuf> {
    if gate.artifacts.is_empty() {
        return Vec::new();
    }
    let dir = run.checkout_dir(&gate.branch_id, &gate.checkout).ok().flatten().unwrap_or_default();
    gate.artifacts.iter().map(|path| dir.join(path.as_str())).collect()
}

impl CliContext {
    pub(super) fn diff(&self, args: DiffArgs) -> Result<()> {
        let run = self.find(&args.run.name)?;
        let options = DiffOptions {
            of: args.state.map_or(ChangesOf::Branch, ChangesOf::State),
            at: args.at,
            against: args.against,
        };
        let diff = run.diff(&args.branch.name, &options)?;
        if diff.is_empty() && options == DiffOptions::default() {
            for work in run.unapplied_work()? {
                if let UnappliedWork::Checkout { branch, owner } = work
                    && branch == args.branch.name
                {
                    tell(&format!("note: `{owner}` has changes that have not been merged; --state {owner} shows them"));
                }
            }
        }
        if self.wants_json() || args.stat {
            let files = diff.files()?;
            return self.answer(&Files { files: &files }, || stat(&files));
        }
        let mut out = std::io::stdout().lock();
        // A pipe gets the exact bytes, which `git apply` needs. A terminal must not get a file's escape sequences.
        let written = if out.is_terminal() {
            let mut patch = Vec::new();
            diff.write_patch(&mut patch)?;
            let shown = out.write_all(printable(&String::from_utf8_lossy(&patch)).as_bytes());
            shown.map_err(SourceError::io("write", "the patch"))
        } else {
            diff.write_patch(&mut out)
        };
        match written.and_then(|()| out.flush().map_err(SourceError::io("write", "the patch"))) {
            Err(SourceError::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(Error::from),
        }
    }

    pub(super) fn apply(&self, args: &ApplyArgs) -> Result<()> {
        let applied = self.find(&args.run.name)?.apply(&args.branch.name)?;
        for note in &applied.notes {
            tell(&format!("note: {note}"));
        }
        let dir = applied.work_dir.display();
        self.answer(&applied, || match (applied.files.is_empty(), applied.commits) {
            (true, 0) => format!("{dir} has all of the work of `{}` already", args.branch.name),
            (_, 0) => format!("applied `{}` to {dir}\n{}", args.branch.name, stat(&applied.files)),
            (_, commits) => format!(
                "applied `{}` to {dir}, with {}\n{}",
                args.branch.name,
                count(commits, "commit"),
                stat(&applied.files)
            ),
        })
    }
}
