//! `fork` and `rewind`.

use super::arguments;
use super::commands::{ForkArgs, RewindArgs};
use super::context::{Charts, CliContext, tell};
use super::operate::{can_ask, confirms, describe_displaced};
use super::words::{count, signal_name, spending};
use crate::run::{ChangeKind, Fork, Moved, RewindOptions, RewindTo, RewoundFile};
use crate::text::first_few;
use crate::{Error, NextStep, Result, Run};
use hyperchart::Object;

/// How many files and items are named, unless the rewind is only being listed.
const LISTED: usize = 50;

fn file_line(file: &RewoundFile, is_done: bool) -> String {
    let verb = match (file.change, is_done) {
        (ChangeKind::Deleted, true) => "deleted",
        (ChangeKind::Deleted, false) => "delete",
        (_, true) => "restored",
        (_, false) => "restore",
    };
    let place = file.checkout.as_ref().map(|owner| format!(" in the checkout of `{owner}`")).unwrap_or_default();
    let edited = if file.edited { ", which has been edited since the run wrote it" } else { "" };
    format!("{verb} {}{place}{edited}", file.path.escape_debug())
}

/// The lines that say what a rewind drops, with at most `most` files.
fn dropped(moved: &Moved, most: usize) -> String {
    let is_done = !moved.dry_run;
    let mut lines: Vec<_> = moved.files.iter().take(most).map(|file| file_line(file, is_done)).collect();
    if moved.files.len() > most {
        lines.push(format!("and {}", count(moved.files.len() - most, "more file")));
    }
    if let Some(head) = &moved.head {
        let short = |commit: &Option<String>| {
            commit.as_ref().map_or("no commit".into(), |it| it.chars().take(10).collect::<String>())
        };
        lines.push(format!(
            "{} HEAD from {} to {}",
            if is_done { "moved" } else { "move" },
            short(&head.from),
            short(&head.to)
        ));
    }
    let drop = if is_done { "dropped" } else { "drop" };
    lines.extend(
        first_few(&moved.items, most)
            .map(|items| format!("{drop} {}: {items}", count(moved.items.len(), "finished item"))),
    );
    let signals = moved.signals.iter().map(|signal| signal_name(&signal.name, signal.subject.as_deref()));
    lines.extend(
        first_few(signals, most)
            .map(|signals| format!("{drop} {} that arrived later: {signals}", count(moved.signals.len(), "signal"))),
    );
    lines.extend(moved.spent.iter().map(|spent| format!("{drop} work that cost {}", spending(spent))));
    lines.extend(moved.notes.iter().map(|note| format!("note: {note}")));
    lines.iter().map(|line| format!("\n  {line}")).collect()
}

fn target(moved: &Moved) -> String {
    moved.head_seq_id.map_or("the start".into(), |head| format!("record {head}"))
}

fn preview(moved: &Moved, most: usize) -> String {
    match dropped(moved, most) {
        lines if lines.is_empty() => {
            format!("rewinding `{}` to {} would change no file", moved.branch_id, target(moved))
        }
        lines => format!("rewinding `{}` to {} would:{lines}", moved.branch_id, target(moved)),
    }
}

impl CliContext {
    /// The arguments that were typed as `name=value`.
    fn changed_args(&self, run: &Run, values: &[String]) -> Result<Object> {
        if values.is_empty() {
            return Ok(Object::default());
        }
        let chart = self.own.clone().map_or_else(|| run.chart(), Ok)?;
        arguments::gather(chart.chart(), None, values)
    }

    pub(super) fn fork(&self, args: ForkArgs) -> Result<()> {
        let run = self.find(&args.run.name)?;
        let moved = run.fork(&Fork {
            name: args.name,
            at: args.at.unwrap_or_default(),
            state: args.state,
            args: self.changed_args(&run, &args.values)?,
            work_dir: args.work_dir,
            source: args.branch,
            reason: args.reason,
        })?;
        self.answer(&moved, || {
            self.moved(&run, &moved, format!("made the branch `{}` at {}", moved.branch_id, target(&moved)))
        })
    }

    pub(super) fn rewind(&self, args: RewindArgs, charts: Charts<'_>) -> Result<()> {
        let run = self.find(&args.run.name)?;
        let to = match (args.state, args.at) {
            (Some(path), _) => RewindTo::State { path, after: args.after },
            (_, Some(seq)) => RewindTo::Record { seq, after: args.after },
            _ => {
                RewindTo::Compatible(args.chart.map(|edited| self.chart_for(&run, Some(&edited), charts)).transpose()?)
            }
        };
        let branch = &args.branch.name;
        let options = RewindOptions {
            keep_files: args.keep_files,
            dry_run: args.dry_run,
            args: self.changed_args(&run, &args.values)?,
            work_dir: args.work_dir,
        };
        // An edit that a person made during a step looks like the step's.
        if !args.yes && !args.dry_run && !args.keep_files && can_ask() && run.has_snapshots() {
            let planned = run.rewind_with(branch, to.clone(), &RewindOptions { dry_run: true, ..options.clone() })?;
            if !planned.files.is_empty() || planned.head.is_some() {
                tell(&preview(&planned, LISTED));
                if !confirms("Whatever it replaces is saved. Rewind?") {
                    return Err(Error::Declined);
                }
            }
        }
        // Going forward again would not bring the old chart back.
        let can_undo = !matches!(to, RewindTo::Compatible(_));
        let moved = run.rewind_with(branch, to, &options)?;
        self.answer(&moved, || {
            let undo = match moved.previous_head_seq_id {
                _ if moved.dry_run => return preview(&moved, usize::MAX),
                Some(head) if can_undo => {
                    let undo = NextStep::UndoRewind { run: run.id().into(), branch: moved.branch_id.clone(), head };
                    let keep_files = if args.keep_files { " --keep-files" } else { "" };
                    format!("\n  undo:  {}{keep_files}", self.suggest(&undo))
                }
                _ => String::new(),
            };
            self.moved(&run, &moved, format!("rewound `{}` to {}{undo}", moved.branch_id, target(&moved)))
        })
    }

    fn moved(&self, run: &Run, moved: &Moved, headline: String) -> String {
        let saved: String =
            moved.displaced.iter().map(|file| format!("\n  {}", describe_displaced(run, file))).collect();
        let next = self.suggest(&NextStep::resume(run.id(), &moved.branch_id));
        format!("{headline}{}{saved}\n  files: {}\n  next:  {next}", dropped(moved, LISTED), moved.work_dir.display())
    }
}
