//! Runs and charts as short JSON for a model. None of it grows with the run.

use hyperchart::machine::{KeptSignal, Machine, MapView, PendingView, WaitView};
use hyperchart::model::chart::{Const, Node, Param};
use hyperchart::{Str, Value};
use hyperchart_runner::Runnable;
use hyperchart_runner::cli::words::{map_progress, shortened, signal_name, timestamp};
use hyperchart_runner::run::{Condition, Follower, Gate, LiveCheckout, Overview, Summary};
use hyperchart_runner::schedule::Schedule;
use serde::Serialize;
use std::path::Path;

/// How many things of one kind a digest lists.
pub(super) const LISTED: usize = 8;
const STATES_LISTED: usize = 60;

/// In characters: a name or a line, a value or a failure, and a question.
pub(super) const LINE: usize = 200;
pub(super) const PASSAGE: usize = 1500;
const QUESTION: usize = 4000;

/// A JSON object in the making. Fields with nothing to say are left out.
#[derive(Default)]
pub(crate) struct Fields(Vec<(Str, Value)>);

impl Fields {
    pub fn with(mut self, key: &str, content: impl Serialize) -> Self {
        let value = Value::encode(&content).unwrap_or_default();
        if value != Value::Null && value.as_str() != Some("") && value.as_array().is_none_or(|all| !all.is_empty()) {
            self.0.push((key.into(), value));
        }
        self
    }

    /// The first `most` of `items`, and under `KEYOmitted` how many more there are.
    pub fn with_some<T, S: Serialize>(self, key: &str, items: &[T], most: usize, show: impl Fn(&T) -> S) -> Self {
        self.with(key, items.iter().take(most).map(show).collect::<Vec<_>>())
            .with_count(&format!("{key}Omitted"), items.len().saturating_sub(most))
    }

    /// A count, unless it is 0.
    pub fn with_count(self, key: &str, count: usize) -> Self {
        self.with(key, Some(count).filter(|count| *count > 0))
    }

    /// Gives `key` this value, even an empty one, unless it has one already.
    pub fn or(mut self, key: &str, value: impl Into<Option<Value>>) -> Self {
        if let Some(value) = value.into()
            && self.0.iter().all(|(name, _)| name != key)
        {
            self.0.push((key.into(), value));
        }
        self
    }

    pub fn done(self) -> Value {
        Value::object(self.0)
    }
}

/// `text`, or its two ends if it is longer than `most` characters.
pub(super) fn clipped(text: &str, most: usize) -> String {
    match text.chars().count() {
        length if length <= most => text.into(),
        length => {
            let start: String = text.chars().take(most / 2).collect();
            let end: String = text.chars().skip(length - most / 2).collect();
            format!("{start}[… {} characters left out …]{end}", length - most / 2 * 2)
        }
    }
}

fn clipped_value(value: &Value, most: usize) -> Value {
    let text = value.to_text();
    if text.chars().count() <= most { value.clone() } else { clipped(&text, most).into() }
}

pub(super) fn path(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// A question, and the answers that it takes.
pub(super) fn gate(gate: &Gate) -> Value {
    (Fields::default().with("runId", &gate.run_id).with("branchId", &gate.branch_id).with("seqId", gate.seq_id))
        .with("state", clipped(gate.state.as_str(), LINE))
        .with("prompt", clipped(&gate.prompt, QUESTION))
        .with("lastAnswerRejected", gate.rejection.as_ref().map(|reason| clipped(reason, PASSAGE)))
        .with("choices", &gate.choices)
        .with_some("filesToEditFirst", &gate.artifacts, LISTED, |file| clipped(file, LINE))
        .done()
}

/// Enough of a question to find it again.
pub(super) fn gate_in_brief(gate: &Gate) -> Value {
    (Fields::default().with("runId", &gate.run_id).with("branchId", &gate.branch_id).with("seqId", gate.seq_id))
        .with("prompt", shortened(&gate.prompt, LINE))
        .done()
}

/// Which run and branch this is, and whether it is running.
pub(super) fn heading(overview: &Overview) -> Fields {
    (Fields::default().with("runId", &overview.run_id).with("branchId", &overview.branch))
        .with("chartId", &overview.chart_id)
        .with("state", overview.condition.state)
        .with("needsAnswer", overview.condition.needs_answer.then_some(true))
        .with("waiting", waiting(&overview.condition))
}

/// What a branch that is left to workers waits for.
fn waiting(condition: &Condition) -> Option<String> {
    let waiting = condition.waiting.as_ref()?;
    Some(match &waiting.problem {
        Some(problem) => format!("{waiting}: {}", clipped(problem, PASSAGE)),
        None => waiting.to_string(),
    })
}

/// How a branch stands, and what it has come to.
pub(super) fn result(overview: &Overview, machine: &Machine) -> Fields {
    let failure = overview.failure.as_ref().and_then(|failure| {
        let place = Fields::default().with("state", clipped(failure.state.as_str(), LINE));
        Some(place.with("message", clipped(failure.message.as_ref()?, PASSAGE)).done())
    });
    let notice = overview.notice.as_ref();
    let run_cost = overview.run_usage.cost_usd;
    (heading(overview).with("seqId", machine.head()))
        .with_some("active", &machine.active(), LISTED, |state| clipped(state.as_str(), LINE))
        .with("error", failure)
        .with("stopCause", overview.condition.stop_cause)
        .with("stopReason", overview.condition.stop_reason.as_ref().map(|reason| clipped(reason, PASSAGE)))
        .or("output", overview.output.as_ref().map(|output| clipped_value(output, PASSAGE)))
        .with("notice", notice.and_then(|notice| notice.text.as_ref()).map(|text| clipped(text, PASSAGE)))
        .with_some("files", notice.map_or(&[], |notice| &notice.artifacts), LISTED, |file| clipped(file, LINE))
        .with("costUsd", Some(run_cost).filter(|cost| *cost > 0.0))
        .with("branchCostUsd", Some(overview.usage.cost_usd).filter(|cost| *cost != run_cost))
        .with("workDir", path(&overview.work_dir))
        .with("misfit", overview.misfit.as_ref().map(|why| clipped(why, PASSAGE)))
}

/// The same, with what is under way and the oldest open question.
pub(super) fn run(overview: &Overview, follower: &Follower) -> Fields {
    let machine = follower.machine();
    let map = |map: &MapView| format!("{}: {}", clipped(map.state.as_str(), LINE), map_progress(map));
    let kept = |signal: &KeptSignal| signal_name(&signal.name, signal.subject.as_deref());
    let question = follower.questions(overview.condition.state, 1).pop();
    (result(overview, machine).with("runDir", path(&overview.run_dir)))
        .with("pending", machine.pending_views(LISTED).iter().map(|it| pending(machine, it)).collect::<Vec<_>>())
        .with_some("maps", &machine.maps(), LISTED, map)
        .with_some("checkouts", &overview.checkouts, LISTED, checkout)
        .with_some("mergeQueue", &machine.merge_queue(), LISTED, |merge| clipped(merge.state.as_str(), LINE))
        .with_some("waits", &machine.waits(), LISTED, |it| wait(machine, it))
        .with_some("keptSignals", &machine.kept_signals().collect::<Vec<_>>(), LISTED, kept)
        .with("gate", question.as_ref().map(|question| gate(&question.gate)))
        .with("gateTakesNoAnswer", question.and_then(|question| question.why_closed()))
        .with_some("laterGates", machine.gate_numbers().get(1..).unwrap_or_default(), LISTED, |gate| *gate)
}

fn checkout(checkout: &LiveCheckout) -> Value {
    (Fields::default().with("state", clipped(checkout.view.id.owner.as_str(), LINE)))
        .with("workDir", checkout.work_dir.as_deref().map(path))
        .with("worker", checkout.worker.as_ref().map(|worker| clipped(worker, LINE)))
        .done()
}

/// A state that waits, and the signals that it takes.
fn wait(machine: &Machine, wait: &WaitView) -> Value {
    let declared = machine.program().signals().filter(|declared| wait.signals.contains(&declared.name));
    let signals = declared.map(|it| {
        Fields::default().with("name", &it.name).with("schema", it.payload.as_ref().map(|ty| ty.schema())).done()
    });
    (Fields::default().with("state", clipped(wait.state.as_str(), LINE)).with("signals", signals.collect::<Vec<_>>()))
        .with("subject", wait.subject.as_ref().map(|subject| clipped(subject, PASSAGE)))
        .with("until", wait.deadline.map(timestamp))
        .done()
}

fn pending(machine: &Machine, pending: &PendingView) -> Value {
    let key = format!("{}:{}:{}", machine.program().chart().id, pending.state, pending.kind.name());
    (Fields::default().with("actionKey", clipped(&key, PASSAGE)).with("phase", pending.phase))
        .with("seqId", pending.invoke)
        .with("startedAt", timestamp(pending.started_at))
        .done()
}

/// A run's line in a listing.
pub(super) fn listed_run(run: &Summary) -> Value {
    (Fields::default().with("runId", &run.run_id).with("branchId", &run.branch))
        .with("chartId", &run.chart_id)
        .with("key", run.key.as_ref().map(|key| clipped(key, LINE)))
        .with("state", run.state)
        .with("needsAnswer", run.needs_answer.then_some(true))
        .with("stopCause", run.stop_cause)
        .with("at", run.place.as_ref().map(|state| clipped(state.as_str(), LINE)))
        .with_some("gates", &run.gates, LISTED, |gate| *gate)
        .with("error", run.error.as_ref().map(|error| shortened(error, LINE)))
        .done()
}

/// A schedule's line in a listing.
pub(super) fn schedule(schedule: &Schedule) -> Value {
    (Fields::default().with("name", &schedule.name).with("chart", clipped(&schedule.chart, LINE)))
        .with("cron", clipped(&schedule.cron, LINE))
        .with("nextTick", schedule.next_tick.map_or("paused".into(), |tick| schedule.local_time(tick)))
        .with("last", schedule.last.as_ref().map(|last| shortened(&last.to_string(), LINE)))
        .done()
}

/// A chart's arguments and the outline of its graph.
pub(super) fn chart(runnable: &Runnable) -> Fields {
    let chart = runnable.chart();
    let argument = |param: &Param| {
        (Fields::default().with("name", &param.name).with("doc", clipped(&param.doc, LINE)))
            .with("schema", param.ty.as_ref().map(|ty| ty.schema()))
            .with("required", param.default.is_none() && !chart.open_args)
            .or("default", param.default.as_ref().map(Const::value).map(|value| clipped_value(&value, LINE)))
            .done()
    };
    let state = |node: &Node| {
        let ways = node
            .edges()
            .map(|(way, target)| format!(" [{} => {}]", chart.spell_trigger(way), chart.nodes[target.node.index()].id));
        clipped(&format!("{} {}{}", node.keyword(), node.path, ways.collect::<String>()), LINE * 2)
    };
    (Fields::default().with("chartId", &chart.id).with("doc", clipped(&chart.doc, PASSAGE)))
        .with_some("args", &chart.args, STATES_LISTED, argument)
        .with_some("states", &chart.nodes[1..], STATES_LISTED, state)
}

/// JSON on one line, in which no text can end the line, hide itself, or open or close a host's tag.
pub(super) fn inert(value: &Value) -> String {
    let is_active = |c: char| {
        c.is_control()
            || matches!(c, '<' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    let mut line = String::new();
    // Outside strings, compact JSON has none of these characters.
    for c in value.to_string().chars() {
        match is_active(c) {
            true => line.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
            false => line.push(c),
        }
    }
    line
}
