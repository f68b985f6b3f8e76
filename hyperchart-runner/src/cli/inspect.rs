//! The other commands that only look: `log`, `list`, `branches`, `describe`, `graph` and `check`.

use super::commands::LogArgs;
use super::context::{CliContext, REFUSED, tell, write_out, write_while_read};
use super::status::first_few;
use super::words::{account, count, shortened, span, table, timestamp};
use crate::run::{RunFilter, RunState, StopCause, Summary};
use crate::text::{printable, printable_json};
use crate::{Error, NextStep, Result, Run, Runnable, clock};
use hyperchart::Value;
use hyperchart::log::{BranchOp, Line, Logged, MAIN, Record};
use hyperchart::model::value::write_json;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

impl CliContext {
    /// Under `--json` the one value is an array of records, written as they are read.
    pub(super) fn log(&self, args: &LogArgs) -> Result<()> {
        const BUFFER_BYTES: usize = 64 << 10;
        let run = self.find(&args.run.name)?;
        // Verified first, so that a damaged log prints its error and nothing else.
        let mut verified = run.log();
        verified.refresh(|_| {})?;
        let index = verified.index();
        let head = args.branch.as_ref().map(|branch| index.branch(branch).map(|branch| branch.head)).transpose()?;
        let is_shown = |line: &Line, record: &Record| match head {
            None => true,
            Some(head) if record.seq < index.next_seq() => index.in_history(head, record.seq),
            Some(_) => Some(line.branch()) == args.branch.as_ref(),
        };
        let mut log = run.log();
        let mut text = String::new();
        let mut separator = "[\n";
        let mut written = Ok(true);
        loop {
            let is_live = args.follow && (run.store().is_locked()? || run.stored.queued()?.is_some());
            log.refresh(|line| {
                let records = line.records().iter().filter(|record| is_shown(line, record));
                if self.wants_json() {
                    for record in records {
                        let mut json = Vec::new();
                        _ = write_json(&mut json, &Logged { branch: line.branch(), record });
                        text += std::mem::replace(&mut separator, ",\n");
                        text += &printable_json(&String::from_utf8_lossy(&json));
                    }
                } else if args.branch.is_none() || matches!(line, Line::Batch { .. }) {
                    text += &printable(&log_lines(line, records));
                }
                if text.len() > BUFFER_BYTES {
                    if matches!(written, Ok(true)) {
                        written = write_while_read(&text);
                    }
                    text.clear();
                }
            })?;
            if !std::mem::replace(&mut written, Ok(true))? || !write_while_read(&std::mem::take(&mut text))? {
                return Ok(());
            }
            match (is_live, self.wants_json()) {
                (true, _) => run.store().wait(Duration::from_secs(1)),
                (false, true) => return write_out(if separator == "[\n" { "[]\n" } else { "\n]\n" }),
                (false, false) => return Ok(()),
            }
        }
    }

    pub(super) fn list(&self, filter: &RunFilter) -> Result<()> {
        let runs = self.runner()?.list_where(filter)?;
        self.answer(&runs, || match filter {
            _ if !runs.is_empty() => listing(&runs),
            RunFilter { states, chart, .. } if !states.is_empty() || chart.is_some() => "No run matches.".into(),
            RunFilter { all_projects: true, .. } => "There are no runs yet.".into(),
            _ => "There are no runs yet in this project; --all lists those of every project.".into(),
        })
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
            table(["BRANCH", "STATE", "HEAD", "FORKED AT", "REASON"], rows)
        })
    }

    pub(super) fn describe(&self, chart: &Runnable) -> Result<()> {
        write_out(&printable_json(&crate::text::json_document(&chart.describe())))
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
            for warning in warnings.iter() {
                tell(&format!("warning: {warning}"));
            }
            let id = &chart.chart().id;
            let states = chart.chart().nodes.len() - 1;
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
            let source = source.to_string_lossy();
            let rewind = NextStep::RewindToFit { run: run.id().into(), branch: branch.into() };
            tell(&format!("{misfit}\n  try: {} --chart {}", self.suggest(&rewind), crate::text::quoted(&source)));
        }
        #[derive(serde::Serialize)]
        struct CheckReport<'a> {
            #[serde(skip_serializing_if = "Option::is_none")]
            misfit: Option<String>,
            #[serde(flatten)]
            verdict: &'a hyperchart::machine::ReplayVerdict,
        }
        // A rerouted last transition is refused although every record replays.
        let has_finding = verdict.broken.is_some() || !verdict.skipped.is_empty();
        let checked = CheckReport {
            misfit: if has_finding { None } else { misfit.as_ref().map(Error::to_string) },
            verdict: &verdict,
        };
        self.answer(&checked, || {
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
            std::iter::once(headline).chain(first_few(stale)).collect::<Vec<_>>().join("\n")
        })?;
        Ok(if misfit.is_some() { REFUSED.into() } else { ExitCode::SUCCESS })
    }
}

fn log_lines<'a>(line: &Line, records: impl Iterator<Item = &'a Record>) -> String {
    let branch = if line.branch() == MAIN { String::new() } else { format!("[{}] ", line.branch()) };
    let row = |seq: String, what: String| format!("{seq:>5}  {}  {branch}{what}\n", timestamp(line.time()));
    match line {
        Line::Batch { .. } => records.map(|record| row(record.seq.to_string(), account(&record.fact))).collect(),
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
    let row = |run: &Summary| {
        let place = if run.state == RunState::Complete { None } else { run.place.as_ref().map(ToString::to_string) };
        let asks = run.needs_answer.then(|| "needs an answer".to_owned());
        let branch = (run.branch != MAIN).then(|| format!("branch {}", run.branch));
        let key = run.key.as_ref().map(|key| format!("key {}", shortened(key, 40)));
        let note = key
            .into_iter()
            .chain(branch)
            .chain(place)
            .chain(asks)
            .chain(run.error.clone())
            .collect::<Vec<_>>()
            .join(": ");
        let age = (run.started_at > 0)
            .then(|| format!("{} ago", span(clock::now().saturating_sub(run.started_at).max(1000))));
        let chart = run.chart_id.as_deref().unwrap_or_default();
        vec![
            run.run_id.clone(),
            shortened(chart, 40),
            match (&run.waiting, run.stop_cause) {
                (Some(waiting), _) => waiting.awaited.to_string(),
                (_, Some(StopCause::LeftToWait)) => "stopped to wait".into(),
                _ => run.state.name().into(),
            },
            age.unwrap_or_default(),
            if run.cost_usd > 0.0 { format!("${:.2}", run.cost_usd.max(0.01)) } else { "-".into() },
            shortened(&note, 120),
        ]
    };
    table(["RUN", "CHART", "STATE", "STARTED", "COST", "AT"], runs.iter().map(row))
}
