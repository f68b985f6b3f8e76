//! The commands that only look: `status`, `log`, `list`, `branches`, `describe`, `graph` and `check`.

use super::commands::{LogArgs, StatusArgs};
use super::front::{Front, REFUSED, tell, write_out};
use super::progress::doing;
use super::words::{account, count, shortened, span, spending, table, tally, timestamp};
use crate::error::branch_flag;
use crate::run::{Follower, RunState, Status, Summary};
use crate::text::{printable, printable_json};
use crate::{Error, Result, Run, Runnable, clock};
use hyperchart::Value;
use hyperchart::log::{BranchOp, Line, Logged, MAIN};
use hyperchart::model::value::write_json;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

/// How many of each kind of thing `status` lists.
const LISTED: usize = 20;

fn some(lines: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = lines.len().checked_sub(LISTED).filter(|more| *more > 0).map(|more| format!("  and {more} more"));
    lines.take(LISTED).chain(more)
}

impl Front {
    pub(super) fn status(&self, args: &StatusArgs) -> Result<()> {
        let mut follower = self.find(&args.run.name)?.follow(&args.branch.name, args.at)?;
        let status = follower.status()?;
        self.answer(&status, || self.standing(&follower, &status))
    }

    pub(super) fn standing(&self, follower: &Follower, status: &Status) -> String {
        let (view, id, flag, gates) =
            (&status.view, &status.run_id, branch_flag(&status.view.branch), follower.gates());
        let waits = if gates.is_empty() || status.waiting.is_some() { "" } else { ", waiting for an answer" };
        let mut lines = vec![format!(
            "{} is {}{waits} (run {id}, branch {}, record {})",
            status.chart_id,
            status.waiting.as_ref().map_or(status.state.name().into(), ToString::to_string),
            view.branch,
            view.at
        )];
        let problem = status.waiting.iter().flat_map(|waiting| &waiting.problem);
        lines.extend(
            status.warning.iter().chain(&status.stop_reason).chain(problem).map(|note| format!("  note: {note}")),
        );
        lines.extend(
            view.error.iter().map(|error| format!("  failed at `{}`: {}", error.failure.origin, error.message)),
        );
        lines.extend(some(view.maps.iter().map(|map| format!("  {}: {}", map.state, tally(map)))));
        let working: Vec<_> = view.pending.iter().filter(|pending| pending.gate.is_none()).collect();
        lines.extend(some(working.into_iter().map(|pending| format!("  {}", doing(pending)))));
        let busy: Vec<_> = view
            .actors
            .iter()
            .flatten()
            .filter(|(_, actor)| actor.status != hyperchart::machine::ActorStatus::Stopped)
            .collect();
        lines.extend(some(busy.into_iter().map(|(path, actor)| {
            format!(
                "  {path} is {}, with {} waiting",
                format!("{:?}", actor.status).to_lowercase(),
                count(actor.mailbox.len(), "message")
            )
        })));
        if view.pending.is_empty() && view.error.is_none() {
            lines.extend(some(view.active.iter().map(|state| format!("  at `{state}`"))));
        }
        lines.extend(some(gates.iter().map(|gate| self.posed(gate))));
        lines.extend(
            view.notify
                .iter()
                .flat_map(|notice| notice.text.iter().chain(&notice.artifacts))
                .map(|line| format!("  {line}")),
        );
        lines.extend(view.output.iter().map(|output| format!("  output: {}", shortened(&output.to_text(), 400))));
        if let Some(usage) = &view.usage {
            lines.push(format!("  spent: {}", spending(&usage.total)));
            lines.extend(some(usage.states.iter().map(|(state, usage)| format!("    {state}: {}", spending(usage)))));
        }
        lines.push(format!("  files: {}\n  run:   {}", status.work_dir.display(), status.run_dir.display()));
        let next = match status.state {
            RunState::Failed => Some(self.after_failure(id, &flag, follower.machine())),
            RunState::Stopped if gates.is_empty() => Some(format!("resume {id}{flag}")),
            _ => None,
        };
        lines.extend(next.map(|next| format!("  next:  {}", self.suggest(&next))));
        lines.join("\n")
    }

    /// Under `--json` the one value is an array of records, written as they are read.
    pub(super) fn log(&self, args: &LogArgs) -> Result<()> {
        const BUFFER_BYTES: usize = 64 << 10;
        let run = self.find(&args.run.name)?;
        // Verified first, so that a damaged log prints its error and nothing else.
        run.log().refresh(|_| {})?;
        let (mut log, mut text, mut separator, mut written) = (run.log(), String::new(), "[\n", Ok(()));
        loop {
            let is_live = args.follow && (run.store().is_locked()? || run.queued()?.is_some());
            log.refresh(|line| {
                if self.wants_json() {
                    for record in line.records() {
                        let mut json = Vec::new();
                        _ = write_json(&mut json, &Logged { branch: line.branch(), record });
                        text += std::mem::replace(&mut separator, ",\n");
                        text += &printable_json(&String::from_utf8_lossy(&json));
                    }
                } else {
                    text += &printable(&log_lines(line));
                }
                if text.len() > BUFFER_BYTES {
                    written = std::mem::replace(&mut written, Ok(())).and_then(|()| write_out(&text));
                    text.clear();
                }
            })?;
            std::mem::replace(&mut written, Ok(()))?;
            write_out(&std::mem::take(&mut text))?;
            match (is_live, self.wants_json()) {
                (true, _) => run.store().wait(Duration::from_secs(1)),
                (false, true) => return write_out(if separator == "[\n" { "[]\n" } else { "\n]\n" }),
                (false, false) => return Ok(()),
            }
        }
    }

    pub(super) fn list(&self) -> Result<()> {
        let runs = self.runner()?.list()?;
        self.answer(&runs, || listing(&runs))
    }

    pub(super) fn branches(&self, run: &Run) -> Result<()> {
        let branches = run.branches()?;
        self.answer(&branches, || {
            let rows = branches.iter().map(|branch| {
                let said = |key| {
                    branch
                        .metadata
                        .as_ref()
                        .and_then(|metadata| metadata.get(key))
                        .map(Value::to_text)
                        .unwrap_or_default()
                };
                let head = branch.head_seq_id.map(|head| head.to_string()).unwrap_or_default();
                vec![
                    branch.branch_id.to_string(),
                    branch.state.name().into(),
                    head,
                    said("sourceSeqId"),
                    shortened(&said("reason"), 60),
                ]
            });
            table(
                &[["BRANCH", "STATE", "HEAD", "FORKED AT", "REASON"].map(String::from).into()]
                    .into_iter()
                    .chain(rows)
                    .collect::<Vec<_>>(),
            )
        })
    }

    pub(super) fn describe(&self, chart: &Runnable) -> Result<()> {
        write_out(&printable_json(&format!("{:#}\n", chart.describe())))
    }

    pub(super) fn graph(&self, chart: &Runnable) -> Result<()> {
        let mermaid = hyperchart::model::graph::mermaid(chart.chart());
        self.answer(&Value::object([("mermaid", mermaid.as_str().into())]), || mermaid.clone())
    }

    pub(super) fn check(&self, chart: &Runnable, against: Option<&str>, branch: &str) -> Result<ExitCode> {
        let mut warnings: Vec<_> = chart.warnings().iter().map(ToString::to_string).collect();
        let Some(run) = against.map(|run| self.find(run)).transpose()? else {
            // The chart is sound, though this machine may not be the one to run it.
            warnings.extend(chart.require_programs(Path::new(".")).err().map(|missing| missing.to_string()));
            warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
            let (id, states) = (&chart.chart().id, chart.chart().nodes.len() - 1);
            let answer = Value::object([
                ("chartId", id.clone().into()),
                ("ok", true.into()),
                ("warnings", warnings.into_iter().map(Value::from).collect()),
            ]);
            return self
                .answer(&answer, || format!("{id} passes its checks ({})", count(states, "state")))
                .map(|()| ExitCode::SUCCESS);
        };
        let verdict = run.check(chart, branch)?;
        let misfit = verdict.conflict.clone().map(|conflict| Error::Incompatible {
            run: run.id().into(),
            branch: branch.into(),
            conflict: conflict.into(),
        });
        if let Some(misfit) = &misfit {
            // Checking leaves no trace in the run, so the rewind must be told of the chart.
            let source = chart.source.clone().or_else(|| std::env::current_exe().ok()).unwrap_or_default();
            let (rewind, source) = (misfit.next_command().unwrap_or_default(), source.to_string_lossy());
            tell(&format!("{misfit}\n  try: {} --chart {}", self.suggest(&rewind), crate::text::quoted(&source)));
        }
        self.answer(&verdict, || {
            let stale = verdict.stale.iter().map(|stale| {
                format!(
                    "  record {} at `{}`: {}",
                    stale.seq_id,
                    stale.state.clone().unwrap_or_default(),
                    stale.reason.unwrap_or_default().replace('_', " ")
                )
            });
            let headline =
                format!("run {} {} go on with this chart", run.id(), if misfit.is_some() { "cannot" } else { "can" });
            std::iter::once(headline).chain(some(stale)).collect::<Vec<_>>().join("\n")
        })?;
        Ok(if misfit.is_some() { REFUSED.into() } else { ExitCode::SUCCESS })
    }
}

fn log_lines(line: &Line) -> String {
    let branch = if line.branch() == MAIN { String::new() } else { format!("[{}] ", line.branch()) };
    let row = |seq: String, what: String| format!("{seq:>5}  {}  {branch}{what}\n", timestamp(line.time()));
    match line {
        Line::Batch { records, .. } => {
            records.iter().map(|record| row(record.seq.to_string(), account(&record.fact))).collect()
        }
        Line::Branch { op: BranchOp::Create, head: None, .. } => String::new(),
        Line::Branch { op: BranchOp::Create, head: Some(head), .. } => {
            row(String::new(), format!("forked at record {head}"))
        }
        Line::Branch { head, .. } => {
            row(String::new(), head.map_or("rewound to the start".into(), |head| format!("rewound to record {head}")))
        }
    }
}

fn listing(runs: &[Summary]) -> String {
    if runs.is_empty() {
        return "There are no runs yet.".into();
    }
    let row = |run: &Summary| {
        let place = run.place.as_ref().filter(|_| run.state != RunState::Complete).map(ToString::to_string);
        let asks = (!run.gates.is_empty()).then(|| "needs an answer".to_owned());
        let branch = (run.branch != MAIN).then(|| format!("branch {}", run.branch));
        let note = branch.into_iter().chain(place).chain(asks).chain(run.error.clone()).collect::<Vec<_>>().join(": ");
        let age = (run.started_at > 0)
            .then(|| format!("{} ago", span(clock::now().saturating_sub(run.started_at).max(1000))));
        let chart = run.chart_id.as_deref().unwrap_or_default();
        vec![
            run.run_id.clone(),
            shortened(chart, 40),
            run.waiting.as_ref().map_or(run.state.name().into(), |waiting| waiting.awaited.to_string()),
            age.unwrap_or_default(),
            shortened(&note, 120),
        ]
    };
    table(
        &[["RUN", "CHART", "STATE", "STARTED", "AT"].map(String::from).into()]
            .into_iter()
            .chain(runs.iter().map(row))
            .collect::<Vec<_>>(),
    )
}
