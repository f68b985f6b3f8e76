//! The tools that change a run without driving it: `stop`, `steer`, `fork` and `rewind`.

use super::launch::option;
use super::params::{Fork, Mode, Rewind, Steer, Stop, Target, chart_args};
use super::{Answer, Caller, Refusal};
use crate::hosts::digest::{self, Fields, LINE, LISTED, PASSAGE, clipped};
use hyperchart_runner::run::{self, Moved, RewindOptions, RewindTo, RewoundFile};
use hyperchart_runner::{Error, Run};

const TO_RESUME: &str = "Nothing is running. To go on, call run with this runId as runDir, and this branchId.";

impl Caller {
    pub(super) fn stop(&self, params: Stop) -> Answer {
        let runs = match (params.run_dir, params.all) {
            (Some(name), false) => vec![self.find(&name)?],
            (None, true) => {
                self.runs()?.filter(|seen| seen.is_under_way().unwrap_or(true)).map(|seen| seen.run().clone()).collect()
            }
            _ => return Err(Refusal::new("stop takes either runDir or all: true", "Call again with one of them.")),
        };
        // One run that will not stop must not keep the others going.
        let outcomes: Vec<_> = runs.iter().map(|run| self.stop_run(run)).collect();
        let mut stopped = Vec::new();
        for (run, was_running) in runs.iter().zip(outcomes) {
            stopped.extend(was_running?.then(|| run.id()));
        }
        let next = if stopped.is_empty() {
            "Nothing was running."
        } else {
            "To resume a run, call run with its id as runDir."
        };
        Ok(Fields::default()
            .with_some("stopped", &stopped, LISTED, |id| *id)
            .or("stopped", hyperchart::Value::from_iter([]))
            .with("next", next))
    }

    /// Stops a run, and says whether it was running. This conversation needs no notice of that.
    pub(crate) fn stop_run(&self, run: &Run) -> Result<bool, Error> {
        let hold = self.conversation.hold(run)?;
        let was_running = run.stop()?;
        if hold.is_some() {
            self.inbox().report_stop(run)?;
        }
        Ok(was_running)
    }

    pub(super) fn steer(&self, params: Steer) -> Answer {
        let run = self.find(&params.run_dir)?;
        let session = run.steer(&params.branch_id, &params.action_key, &params.message)?;
        Ok((Fields::default().with("runId", run.id()).with("branchId", session.branch_id))
            .with("deliveredTo", clipped(&session.action_key, LINE))
            .with("next", "The agent reads it after its current tool call."))
    }

    pub(super) fn fork(&self, params: Fork) -> Answer {
        if params.from_seq_id.is_some() == params.state.is_some() {
            return Err(Refusal::new("fork takes either fromSeqId or state", "Call again with one of them."));
        }
        let fork = run::Fork {
            name: params.branch_id.into(),
            at: params.from_seq_id.unwrap_or_default(),
            state: params.state,
            args: chart_args(params.args.as_ref())?,
            source: params.source_branch_id.map(Into::into),
            reason: params.reason,
            ..run::Fork::default()
        };
        let made = self.find(&params.run_dir)?.fork(&fork)?;
        let heading = Fields::default().with("runId", &made.run_id).with("branchId", &made.branch_id);
        Ok(moved(heading, &made).with("next", TO_RESUME))
    }

    pub(super) fn rewind(&self, params: Rewind) -> Answer {
        let run = self.find(&params.run_dir)?;
        let after = params.mode == Some(Mode::After);
        let to = match (params.state, params.seq_id, params.to) {
            (Some(path), None, None) => RewindTo::State { path, after },
            (None, Some(seq), None) => RewindTo::Record { seq, after },
            (None, None, Some(Target::Compatible)) => RewindTo::Compatible(None),
            _ => return Err(Refusal::new("rewind takes one of state, seqId and to", "Call again with just one.")),
        };
        let options = RewindOptions {
            keep_files: params.keep_files,
            dry_run: params.dry_run,
            args: chart_args(params.args.as_ref())?,
            work_dir: None,
        };
        if options.dry_run {
            let planned = run.rewind_with(&params.branch_id, to, &options)?;
            let next = "Nothing has been changed. An edit that the person made during a step looks like the step's, so \
                show them the files before you call rewind without dryRun.";
            return Ok(
                moved(Fields::default().with("runId", run.id()).with("dryRun", true), &planned).with("next", next)
            );
        }
        let hold = self.conversation.hold(&run)?;
        let rewound = run.rewind_with(&params.branch_id, to, &options)?;
        if hold.is_some() {
            self.inbox().report_stop(&run)?;
        }
        let answer = match params.start {
            true => self.resume_with("resume", &run, vec![option("branch", &params.branch_id)], false).map_err(
                |refusal| {
                    let problem = format!("the branch was rewound, but could not be resumed: {}", refusal.problem);
                    Refusal::new(problem, "Fix what the message names, then call run with this run as runDir.")
                },
            )?,
            false => {
                Fields::default().with("runId", run.id()).with("branchId", &params.branch_id).with("next", TO_RESUME)
            }
        };
        Ok(moved(answer, &rewound))
    }
}

fn rewound_file(file: &RewoundFile) -> hyperchart::Value {
    (Fields::default().with("path", clipped(&file.path, LINE)).with("change", file.change))
        .with("editedSince", file.edited.then_some(true))
        .done()
}

fn moved(answer: Fields, moved: &Moved) -> Fields {
    (answer.with("headSeqId", moved.head_seq_id).with("previousHeadSeqId", moved.previous_head_seq_id))
        .with("workDir", digest::path(&moved.work_dir))
        .with_some("sourceFiles", &moved.files, super::source::FILES_LISTED, rewound_file)
        .with("head", &moved.head)
        .with_some("droppedItems", &moved.items, LISTED, |item| clipped(item.as_str(), LINE))
        .with("droppedCostUsd", moved.spent.map(|spent| spent.cost_usd))
        .with_some("sourceNotes", &moved.notes, LISTED, |note| clipped(note, PASSAGE))
        .with_some("droppedSignals", &moved.signals, LISTED, |signal| signal.name.clone())
        .with_some("filesPutBack", &moved.displaced, LISTED, |file| clipped(&digest::path(&file.path), LINE))
}
