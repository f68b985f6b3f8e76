//! The run on the screen, as plain data of a bounded size.

use crate::label::label_around;
use hyperchart::log::{Millis, Seq, StatePath};
use hyperchart::machine::{ActorStatus, Focus, Machine, MapView, Notice, PendingView, StateStatus};
use hyperchart::model::chart::NodeKind;
use hyperchart::{Object, Str, Value};
use hyperchart_runner::Result;
use hyperchart_runner::agents::{Entry, Progress, SessionProgress};
use hyperchart_runner::cli::words::{account, count, map_progress, shortened};
use hyperchart_runner::run::{Follower, Gate, Summary};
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
    pub branches: Vec<Str>,
    pub args: Object,
    pub output: Option<Value>,
    pub notice: Option<Notice>,
    pub stop_reason: Option<String>,
    pub can_retry: bool,
    /// The state tree, in order. The first row is the chart.
    pub rows: Vec<Row>,
    /// The newest facts, in words.
    pub facts: VecDeque<(Millis, String)>,
    pub transcript: Option<(Visit, Vec<Entry>)>,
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
    pub standing: Option<StateStatus>,
    /// How many are where, if it has many instances.
    pub counts: String,
    pub pending: Option<PendingView>,
    pub gate: Option<Gate>,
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

/// Makes a new [`Detail`] whenever there is something new to show.
pub(super) struct Observer {
    run: String,
    seen: Option<(Arc<Summary>, Progress, Option<Visit>)>,
    facts: VecDeque<(Millis, String)>,
    last_fact: Seq,
}

impl Observer {
    pub fn new(run: &str) -> Self {
        Self { run: run.into(), seen: None, facts: VecDeque::new(), last_fact: 0 }
    }

    pub fn run(&self) -> &str {
        &self.run
    }

    pub fn look(
        &mut self,
        follower: &Follower,
        summary: &Arc<Summary>,
        visit: Option<&Visit>,
    ) -> Result<Option<Detail>> {
        let (run, machine, index) = (follower.run(), follower.machine(), follower.log().index());
        let progress = run.progress()?;
        if self
            .seen
            .as_ref()
            .is_some_and(|seen| Arc::ptr_eq(&seen.0, summary) && seen.1 == progress && seen.2.as_ref() == visit)
        {
            return Ok(None);
        }
        self.read_facts(follower)?;
        let transcript = visit.map(|visit| {
            let read = run.transcript(follower.branch(), &visit.0, visit.1, TRANSCRIPT_ENTRIES, None);
            read.map(|transcript| (visit.clone(), transcript.entries))
        });
        let detail = Detail {
            summary: summary.clone(),
            branches: index.branches().iter().map(|branch| branch.name.clone()).collect(),
            args: machine.args(),
            output: machine.output().cloned(),
            notice: machine.notice(),
            stop_reason: run.runner_status().and_then(|status| status.reason),
            can_retry: machine.can_retry().is_ok(),
            rows: rows(follower, &progress),
            facts: self.facts.clone(),
            transcript: transcript.transpose()?,
        };
        self.seen = Some((summary.clone(), progress, visit.cloned()));
        Ok(Some(detail))
    }

    /// Fetches only the few records that are shown, however many have been written.
    fn read_facts(&mut self, follower: &Follower) -> Result<()> {
        let (log, Some(head)) = (follower.log(), follower.machine().head()) else { return Ok(()) };
        if head > self.last_fact {
            let records = log.records(self.last_fact.max(head.saturating_sub(FACTS as Seq)) + 1..=head)?;
            let ours = records.iter().map(|it| &it.record).filter(|it| log.index().in_history(Some(head), it.seq));
            self.facts.extend(ours.map(|record| (record.time, account(&record.fact))));
            self.facts.drain(..self.facts.len().saturating_sub(FACTS));
            self.last_fact = head;
        }
        Ok(())
    }
}

fn rows(follower: &Follower, progress: &Progress) -> Vec<Row> {
    let machine = follower.machine();
    let places: Vec<_> = machine.program().nodes().collect();
    let mut children = vec![Vec::new(); places.len()];
    let mut states: Vec<Row> = Vec::new();
    for (number, place) in places.iter().enumerate() {
        place.parent.iter().for_each(|&parent| children[parent].push(number));
        let (node, above) = (place.node, place.parent.map(|parent| &states[parent]));
        let name = format!("{}{}", if matches!(node.kind, NodeKind::Actor(_)) { "@" } else { "" }, node.id);
        let (path, depth, name) = match (above, &node.kind) {
            (None, _) => (StatePath::default(), 0, place.chart.id.to_string()),
            // An inner chart shares the row of the state that embeds it.
            (Some(above), NodeKind::Root { .. }) => (above.path.clone(), above.depth, String::new()),
            (Some(above), _) => (above.path.child(&name), above.depth + 1, name),
        };
        let doc = if above.is_some() { &node.doc } else { &place.chart.doc }.clone();
        states.push(Row { path, depth, name, kind: node.keyword(), doc, ..Row::default() });
    }
    let mut instances = fill_in(follower, progress, &mut states);
    count_instances(machine, &mut states);
    for (number, place) in places.iter().enumerate().rev() {
        let standing = states[number].standing;
        place.parent.iter().for_each(|&parent| states[parent].standing = states[parent].standing.max(standing));
    }
    let (mut rows, mut next) = (Vec::new(), vec![0]);
    while let Some(number) = next.pop() {
        rows.extend(Some(std::mem::take(&mut states[number])).filter(|row| !row.name.is_empty()));
        rows.append(&mut instances[number]);
        next.extend(children[number].iter().rev());
    }
    rows
}

/// Says what each state is doing or has done, and gives each state's rows for its instances.
fn fill_in(follower: &Follower, progress: &Progress, states: &mut [Row]) -> Vec<Vec<Row>> {
    let machine = follower.machine();
    let mut sessions: Vec<_> = progress.sessions.values().filter(|it| it.branch_id == *follower.branch()).collect();
    sessions.retain(|session| follower.log().index().in_history(machine.head(), session.invoke_seq_id));
    sessions.sort_by_key(|session| session.invoke_seq_id);
    let sessions: HashMap<_, _> = sessions.into_iter().map(|session| (&session.state, session)).collect();
    let complete = |row: &mut Row| {
        row.result = machine.result(&row.path).cloned();
        let is_current =
            |session: &&&SessionProgress| row.pending.as_ref().is_none_or(|it| it.invoke == session.invoke_seq_id);
        row.session = sessions.get(&row.path).filter(is_current).map(|&session| session.clone());
    };

    let mut instances: Vec<Vec<Row>> = states.iter().map(|_| Vec::new()).collect();
    let mut note = |path: &StatePath, standing, change: &mut dyn FnMut(&mut Row)| {
        let place = machine.instance(path).map_or(0, |instance| instance.node_number());
        let (state, own) = (&mut states[place], &mut instances[place]);
        if state.path == *path || place == 0 {
            return change(state);
        }
        let name = instance_name(path, &state.path);
        let about = label_around(machine, path);
        let name = about.map_or(name.clone(), |label| format!("{name} · {}", shortened(&label, LABEL_CHARS)));
        let mut row =
            Row { path: path.clone(), depth: state.depth + 1, name, standing: Some(standing), ..Row::default() };
        change(&mut row);
        complete(&mut row);
        own.push(Row { doc: state.doc.clone(), ..row });
    };
    if let Some(failure) = machine.failure() {
        note(&failure.origin, StateStatus::Failed, &mut |row| row.failure = Some(failure.message()));
    }
    for gate in follower.oldest_gates(INSTANCES) {
        note(&gate.state, StateStatus::Asking, &mut |row| row.gate = Some(gate.clone()));
    }
    for pending in machine.pending_views(INSTANCES).into_iter().filter(|pending| pending.gate.is_none()) {
        note(&pending.state, StateStatus::Running, &mut |row| row.pending = Some(pending.clone()));
    }
    states.iter_mut().for_each(complete);
    instances
}

/// `intro`, of `book#intro.write` under `book.write`.
fn instance_name(path: &StatePath, state: &StatePath) -> String {
    let segments = path.as_str().split('.').filter(|segment| !state.as_str().split('.').any(|it| it == *segment));
    let keys = segments.map(|segment| segment.split_once('#').map_or(segment.trim_start_matches('$'), |(_, key)| key));
    keys.map(|key| percent_encoding::percent_decode_str(key).decode_utf8_lossy()).collect::<Vec<_>>().join(" / ")
}

/// Gives each state its standing and its counts.
fn count_instances(machine: &Machine, states: &mut [Row]) {
    for place in machine.visited_nodes() {
        states[place].standing = Some(StateStatus::Done);
    }
    let mut tallies = HashMap::<usize, [usize; 2]>::new();
    for (instance, standing) in machine.leaf_statuses() {
        let state = &mut states[instance.node_number()];
        state.standing = state.standing.max(Some(standing));
        if instance.scope() != 0 && matches!(standing, StateStatus::Running | StateStatus::Asking) {
            tallies.entry(instance.node_number()).or_default()[usize::from(standing == StateStatus::Asking)] += 1;
        }
    }
    for (place, [running, asking]) in tallies {
        states[place].counts = if asking > 0 { format!("{asking} asking") } else { format!("{running} running") };
    }
    let everything = Focus::default();
    for (place, state) in states.iter_mut().enumerate().filter(|(_, it)| it.kind == "map" && it.standing.is_some()) {
        let mut sum = MapView::default();
        for item in machine.items(place, &everything) {
            *match item.status {
                StateStatus::Done => &mut sum.done,
                StateStatus::Running | StateStatus::Asking => &mut sum.running,
                StateStatus::Idle => &mut sum.waiting,
                StateStatus::Failed => &mut sum.failed,
                StateStatus::Cancelled => continue,
            } += 1;
        }
        state.counts = map_progress(&sum);
    }
    let mut mail = HashMap::<usize, usize>::new();
    for mailbox in machine.mailboxes(0).filter(|mailbox| mailbox.status != ActorStatus::Stopped) {
        *mail.entry(mailbox.actor.node_number()).or_default() += mailbox.queued;
    }
    mail.iter().for_each(|(&place, &waiting)| states[place].counts = format!("{} waiting", count(waiting, "message")));
}
