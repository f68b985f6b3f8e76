//! The run on the screen, as plain data of a bounded size. Its statuses are the inspector's.

use super::dialog::Choice;
use super::patch::{PatchOf, read_patch};
use super::watcher::Selection;
use crate::inspector::run::{BranchView, StateProgress, Status};
use crate::label::label_around;
use hyperchart::log::{Millis, Seq, StatePath};
use hyperchart::machine::{KeptSignal, PendingView, QueuedMerge, WaitView};
use hyperchart::model::chart::{ActionKind, NodeKind};
use hyperchart::{Object, Str, Value};
use hyperchart_runner::agents::{Entry, Progress, SessionProgress};
use hyperchart_runner::cli::words::{account, count, shortened};
use hyperchart_runner::run::{Overview, Question, Summary};
use hyperchart_runner::{Result, Run};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// The most questions, and the most other actions, that get a row of their own.
const INSTANCES: usize = 200;
const LABEL_CHARS: usize = 28;
const FACTS: usize = 100;
const TRANSCRIPT_ENTRIES: usize = 120;

/// An agent's state, and the record that began its visit there.
pub(super) type Visit = (StatePath, Seq);

/// One branch of one run.
pub(super) struct Detail {
    pub summary: Arc<Summary>,
    pub overview: Overview,
    pub branches: Vec<Str>,
    pub args: Object,
    /// Whether its changes to the source can be shown.
    pub has_source: bool,
    pub merges: Vec<QueuedMerge>,
    pub waits: Vec<WaitView>,
    /// The signals that no state has taken yet.
    pub signals: Vec<KeptSignal>,
    /// The signals that can be sent, those that a state waits for first.
    pub sendable: Vec<Choice>,
    /// The state tree, in order. The first row is the chart.
    pub rows: Vec<Row>,
    /// The newest facts, in words.
    pub facts: VecDeque<(Millis, String)>,
    pub transcript: Option<(Visit, Vec<Entry>)>,
    pub patch: Option<(PatchOf, Arc<str>)>,
}

/// A state, or one instance of a state that is in a map or an actor.
#[derive(Default)]
pub(super) struct Row {
    pub path: StatePath,
    pub depth: usize,
    pub name: String,
    pub kind: &'static str,
    pub doc: Str,
    /// None if it has not been reached.
    pub status: Option<Status>,
    /// How many are where, if it has many instances.
    pub counts: String,
    pub pending: Option<PendingView>,
    pub question: Option<Question>,
    pub session: Option<SessionProgress>,
    pub result: Option<Value>,
    pub failure: Option<String>,
}

impl Row {
    pub fn visit(&self) -> Option<Visit> {
        self.session.as_ref().map(|session| (session.state.clone(), session.invoke_seq_id))
    }

    pub fn live_session(&self) -> Option<&SessionProgress> {
        self.session.as_ref().filter(|session| session.status.is_live())
    }
}

/// Makes a new [`Detail`] of one branch whenever there is something new to show.
pub(super) struct DetailReader {
    view: BranchView,
    /// What the last detail was made from.
    seen: Option<(Arc<Summary>, u64, Selection)>,
    facts: VecDeque<(Millis, String)>,
    last_fact: Seq,
    /// The last patch, and the head at which it was read.
    patch: Option<(PatchOf, Option<Seq>, Arc<str>)>,
}

impl DetailReader {
    pub fn open(run: &Run, branch: &str) -> Result<Self> {
        Ok(Self { view: BranchView::open(run, branch)?, seen: None, facts: VecDeque::new(), last_fact: 0, patch: None })
    }

    pub fn is_of(&self, summary: &Summary) -> bool {
        self.view.follower().run().id() == summary.run_id && *self.view.follower().branch() == summary.branch
    }

    pub fn read(&mut self, summary: &Arc<Summary>, selection: &Selection) -> Result<Option<Detail>> {
        if self.view.refresh()? {
            self.facts.clear();
            self.last_fact = 0;
        }
        let version = self.view.version()?;
        if self
            .seen
            .as_ref()
            .is_some_and(|seen| Arc::ptr_eq(&seen.0, summary) && seen.1 == version && seen.2 == *selection)
        {
            return Ok(None);
        }

        let states = self.view.states()?;
        self.read_facts()?;
        let patch = selection.patch.as_ref().map(|wanted| (wanted.clone(), self.patch(wanted)));
        let follower = self.view.follower();
        let run = follower.run();
        let machine = follower.machine();
        let overview = follower.overview()?;
        let transcript = match &selection.visit {
            Some(visit @ (state, invoke)) => Some((
                visit.clone(),
                run.transcript(follower.branch(), state, *invoke, TRANSCRIPT_ENTRIES, None)?.entries,
            )),
            None => None,
        };
        let waits: Vec<_> = machine.waits().into_iter().take(INSTANCES).collect();
        let detail = Detail {
            sendable: if overview.outcome.is_none() { sendable(machine.program(), &waits) } else { Vec::new() },
            summary: summary.clone(),
            branches: follower.log().index().branches().iter().map(|branch| branch.name.clone()).collect(),
            args: machine.args(),
            has_source: run.has_snapshots(),
            merges: machine.merge_queue().into_iter().take(INSTANCES).collect(),
            waits,
            signals: machine.kept_signals().take(INSTANCES).collect(),
            rows: rows(&self.view, &overview, &states, &run.progress()?),
            facts: self.facts.clone(),
            overview,
            transcript,
            patch,
        };
        self.seen = Some((summary.clone(), version, selection.clone()));
        Ok(Some(detail))
    }

    fn patch(&mut self, wanted: &PatchOf) -> Arc<str> {
        let head = self.view.follower().machine().head();
        self.patch.take_if(|(known, at, _)| known != wanted || *at != head);
        self.patch.get_or_insert_with(|| (wanted.clone(), head, read_patch(&self.view, wanted).into())).2.clone()
    }

    /// Fetches only the few records that are shown, however many have been written.
    fn read_facts(&mut self) -> Result<()> {
        let log = self.view.follower().log();
        let Some(head) = self.view.follower().machine().head().filter(|&head| head > self.last_fact) else {
            return Ok(());
        };
        let records = log.records(self.last_fact.max(head.saturating_sub(FACTS as Seq)) + 1..=head)?;
        let ours = records.iter().map(|found| &found.record).filter(|it| log.index().in_history(Some(head), it.seq));
        self.facts.extend(ours.map(|record| (record.time, account(&record.fact))));
        self.facts.drain(..self.facts.len().saturating_sub(FACTS));
        self.last_fact = head;
        Ok(())
    }
}

fn sendable(program: &hyperchart::machine::Program, waits: &[WaitView]) -> Vec<Choice> {
    let mut listening: Vec<_> = waits.iter().collect();
    listening.sort_by_key(|wait| wait.is_container);
    let awaited = listening.into_iter().flat_map(|wait| wait.signals.iter().map(|name| (name, wait.subject.clone())));
    let mut choices: Vec<Choice> = Vec::new();
    for (name, subject) in awaited.chain(program.signals().map(|signal| (&signal.name, None))) {
        if !choices.iter().any(|known| known.name == *name && (subject.is_none() || known.subject == subject)) {
            let payload =
                program.signals().find(|signal| signal.name == *name).and_then(|signal| signal.payload.as_ref());
            choices.push(Choice { name: name.clone(), subject, schema: payload.map(|payload| payload.schema()) });
        }
    }
    choices
}

fn rows(view: &BranchView, overview: &Overview, progress: &[StateProgress], agents: &Progress) -> Vec<Row> {
    let nodes: Vec<_> = view.follower().machine().program().nodes().collect();
    let mut children = vec![Vec::new(); nodes.len()];
    let mut states: Vec<Row> = Vec::new();
    for (number, place) in nodes.iter().enumerate() {
        let node = place.node;
        let mut row = Row { kind: node.keyword(), doc: node.doc.clone(), ..Row::default() };
        if let Some(parent) = place.parent {
            children[parent].push(number);
            row.path = states[parent].path.clone();
            row.depth = states[parent].depth;
            // An inner chart has no name, and shares the row of the state that embeds it.
            if !matches!(node.kind, NodeKind::Root { .. }) {
                row.name = format!("{}{}", if matches!(node.kind, NodeKind::Actor(_)) { "@" } else { "" }, node.id);
                row.path = row.path.child(&row.name);
                row.depth += 1;
            }
        } else {
            row.name = place.chart.id.to_string();
            row.doc = place.chart.doc.clone();
        }
        states.push(row);
    }

    let mut instances = add_work(view, overview, agents, &mut states);
    for state in progress {
        states[state.id].status = Some(state.status);
        states[state.id].counts = counts(state, !instances[state.id].is_empty());
    }

    let mut rows = Vec::new();
    let mut next = vec![0];
    while let Some(number) = next.pop() {
        if !states[number].name.is_empty() {
            rows.push(std::mem::take(&mut states[number]));
        }
        rows.append(&mut instances[number]);
        next.extend(children[number].iter().rev());
    }
    rows
}

fn counts(state: &StateProgress, has_instances: bool) -> String {
    match (&state.items, state.queued) {
        (Some(items), _) => {
            let others = items.iter().filter(|(status, _)| **status != Status::Done);
            let others: String = others.map(|(status, number)| format!(", {number} {}", status.words())).collect();
            format!("{}/{} done{others}", items.get(&Status::Done).unwrap_or(&0), items.values().sum::<usize>())
        }
        (_, Some(queued)) if queued > 0 || state.status != Status::Done => {
            format!("{} waiting", count(queued, "message"))
        }
        _ if has_instances && state.active > 0 => format!("{} {}", state.active, state.status.words()),
        _ => String::new(),
    }
}

/// Says what each state is doing or has done, and gives each state's rows for its instances.
fn add_work(view: &BranchView, overview: &Overview, agents: &Progress, states: &mut [Row]) -> Vec<Vec<Row>> {
    let follower = view.follower();
    let machine = follower.machine();
    let mut sessions: Vec<_> = agents.sessions.values().filter(|it| it.branch_id == *follower.branch()).collect();
    sessions.retain(|session| follower.log().index().in_history(machine.head(), session.invoke_seq_id));
    sessions.sort_by_key(|session| session.invoke_seq_id);
    let sessions: HashMap<_, _> = sessions.into_iter().map(|session| (&session.state, session)).collect();

    let mut instances: Vec<Vec<Row>> = states.iter().map(|_| Vec::new()).collect();
    let mut note = |path: &StatePath, kind: Option<ActionKind>, change: &dyn Fn(&mut Row)| {
        let number = machine.instance(path).map_or(0, |instance| instance.node_number());
        let state = &mut states[number];
        if state.path == *path || number == 0 {
            return change(state);
        }
        let mut row = Row {
            path: path.clone(),
            depth: state.depth + 1,
            name: instance_name(path, &state.path),
            doc: state.doc.clone(),
            status: Some(
                kind.map_or(Status::Failed, |kind| Status::of_open_action(kind, &overview.condition, machine)),
            ),
            ..Row::default()
        };
        if let Some(label) = label_around(machine, path) {
            row.name += &format!(" · {}", shortened(&label, LABEL_CHARS));
        }
        change(&mut row);
        instances[number].push(row);
    };
    if let Some(failure) = machine.failure() {
        note(&failure.origin, None, &|row| row.failure = Some(failure.message()));
    }
    for question in follower.questions(overview.condition.state, INSTANCES) {
        note(&question.gate.state, Some(ActionKind::User), &|row| row.question = Some(question.clone()));
    }
    for pending in machine.pending_views(INSTANCES).into_iter().filter(|pending| pending.gate.is_none()) {
        note(&pending.state, Some(pending.kind), &|row| row.pending = Some(pending.clone()));
    }

    for row in states.iter_mut().chain(instances.iter_mut().flatten()) {
        row.result = machine.result(&row.path).cloned();
        let session = sessions.get(&row.path).copied();
        let is_current =
            |session: &&SessionProgress| row.pending.as_ref().is_none_or(|it| it.invoke == session.invoke_seq_id);
        row.session = session.filter(is_current).cloned();
    }
    instances
}

/// `intro`, of `book#intro.write` under `book.write`.
fn instance_name(path: &StatePath, state: &StatePath) -> String {
    let segments = path.as_str().split('.').filter(|segment| !state.as_str().split('.').any(|it| it == *segment));
    let keys = segments.map(|segment| segment.split_once('#').map_or(segment.trim_start_matches('$'), |(_, key)| key));
    keys.map(|key| percent_encoding::percent_decode_str(key).decode_utf8_lossy()).collect::<Vec<_>>().join(" / ")
}
