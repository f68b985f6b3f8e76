//! The state of a run as plain data: what `status --json` prints and every client shows.

use super::job::{Backoff, Job, JobId, MergeCommit, Operand, WorkSpec};
use super::render::flattened;
use super::tree::{Activity, Inst, Pending, Phase, Progress};
use super::{ActorStatus, KeptSignal, Machine, Outcome, QueuedMerge, WaitView};
use crate::log::{Failure, Millis, Seq, StatePath, Usage};
use crate::{Object, Str, Value};
use hyperchart_model::chart::{ActionKind, NodeKind};
use serde::Serialize;
use std::collections::BTreeMap;

/// One branch at one record.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    /// The last record; 0 if there is none.
    pub at: Seq,
    /// The branch.
    pub branch: Str,
    /// How the run ended, if it has.
    pub outcome: Option<Outcome>,
    /// The active leaves, sorted. Actors' states are not among them.
    pub active: Vec<StatePath>,
    /// The latest result of each state.
    pub results: Object,
    /// Actions that have begun and not ended, sorted; none once there is an outcome.
    pub pending: Vec<PendingView>,
    /// Every occurrence, if the chart has actors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actors: Option<BTreeMap<StatePath, ActorView>>,
    /// The notice of the final state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notify: Option<Notice>,
    /// The failure that ended the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<FailureView>,
    /// The value that the final state gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// The active maps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maps: Vec<MapView>,
    /// The merges that have begun and not ended, in their order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub merges: Vec<QueuedMerge>,
    /// The states that wait for a signal or for time to pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<WaitView>,
    /// The signals that no state has taken yet, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<KeptSignal>,
    /// What agents have spent, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<UsageView>,
}

/// An action that has begun and not ended.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingView {
    /// Its instance.
    pub state: StatePath,
    /// Who does it.
    pub kind: ActionKind,
    /// How far it has come.
    pub phase: PhaseView,
    /// What it was given; absent if that cannot be rendered.
    #[serde(flatten)]
    pub rendered: Option<RenderedView>,
    /// Whether what it was given cannot be rendered.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub render_error: bool,
    /// The record that began this visit.
    pub invoke: Seq,
    /// When that was.
    pub started_at: Millis,
    /// The owner of the checkout that it works in, unless that is the branch's own directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<StatePath>,
    /// For a person's turn: the number to answer under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Seq>,
    /// When its deadline passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Millis>,
    /// The last failed or parked attempt, and the time of the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Backoff>,
}

/// How far a pending action has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PhaseView {
    /// It has not answered yet.
    Running,
    /// Its guard is judging its answer.
    Validating,
    /// It runs again after a rejection.
    Rejected,
}

/// What a pending action was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RenderedView {
    /// An agent's task, a person's question or a merge's commit message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// A script's variables. Content from a file is `{path, select}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<Object>,
    /// The path of each artifact.
    pub artifacts: Object,
    /// An agent's files, each `{path, select?}`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Value>,
    /// The message that continues an earlier visit's conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume: Option<String>,
    /// The guard's variables, while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard_env: Option<Object>,
    /// The rejection that this attempt answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejection: Option<RejectionView>,
}

/// A guard's refusal.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RejectionView {
    /// Rejections so far in this visit.
    pub count: u32,
    /// `resume` or `restart`.
    pub on_reject: &'static str,
    /// Why, if the guard said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Str>,
}

/// One occurrence of an actor.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ActorView {
    /// Where it is in its life.
    pub status: ActorStatus,
    /// The ids of the messages that wait, in order.
    pub mailbox: Vec<Str>,
    /// Its workers; a plain actor has one.
    pub workers: Vec<WorkerView>,
}

/// One worker of an actor.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WorkerView {
    /// The name of the state that it is in.
    pub state: Str,
    /// The id of the message in its hands.
    pub message: Option<Str>,
}

/// What a final state tells the person.
#[derive(Clone, Debug, PartialEq, Serialize, serde::Deserialize)]
pub struct Notice {
    /// Its text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Paths in the working directory, or of [exports](super::Export).
    pub artifacts: Vec<String>,
}

/// The failure that ended a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FailureView {
    /// The state, and the error as it was recorded.
    #[serde(flatten)]
    pub failure: Failure,
    /// The error as a person would read it.
    pub message: String,
}

/// How far a map has come. The four counts add up to its items.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct MapView {
    /// The map's instance.
    pub state: StatePath,
    /// Items that have finished.
    pub done: usize,
    /// Items with an action under way.
    pub running: usize,
    /// Items that wait for a slot, or that a failure elsewhere stopped.
    pub waiting: usize,
    /// The item whose failure ended the run, and those that have dropped out of a race.
    pub failed: usize,
}

/// What agents have spent.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UsageView {
    /// In the whole run. A machine knows only its own history; see [`View::with_run_usage`].
    #[serde(flatten)]
    pub total: Usage,
    /// The share of the branch's history, if other branches or rewound work have spent too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<Usage>,
    /// The branch's spending by state.
    pub states: BTreeMap<StatePath, Usage>,
}

impl View {
    /// The same view in a run that has spent `total`, as [`Index::usage`](crate::log::Index::usage) gives it.
    pub fn with_run_usage(mut self, total: Usage) -> Self {
        let own = self.usage.as_ref().map(|usage| usage.total).unwrap_or_default();
        if total != own {
            let states = self.usage.map(|usage| usage.states).unwrap_or_default();
            self.usage = Some(UsageView { total, branch: Some(own), states });
        }
        self
    }
}

impl Machine {
    /// Everything about the run. This costs as much as the run is wide.
    pub fn view(&self, branch: &str) -> View {
        let has_actors = self.program.sites().any(|site| self.program.actor(site).is_some());
        let results = self.named_slots().filter_map(|(path, slot)| Some((path.as_str(), slot.result()?.clone())));
        let spent = self.named_slots().filter_map(|(path, slot)| Some((path.clone(), **slot.extra()?.usage.as_ref()?)));
        let mut active = self.active();
        active.sort();
        View {
            at: self.head.unwrap_or(0),
            branch: branch.into(),
            outcome: self.outcome(),
            active,
            results: results.collect(),
            pending: self.pending_views(usize::MAX),
            actors: has_actors.then(|| self.actor_views()),
            notify: self.notice(),
            error: self.failure.clone().map(|failure| FailureView { message: failure.message(), failure }),
            output: self.output.clone(),
            maps: self.maps(),
            merges: self.merge_queue(),
            waits: self.waits(),
            signals: self.kept_signals().collect(),
            usage: (self.usage != Usage::default()).then(|| UsageView {
                total: self.usage,
                branch: None,
                states: spent.collect(),
            }),
        }
    }

    /// The active leaves, in the chart's order.
    pub fn active(&self) -> Vec<StatePath> {
        self.leaves().into_iter().map(|leaf| self.path(leaf)).collect()
    }

    /// The first `most` pending actions, sorted by state.
    pub fn pending_views(&self, most: usize) -> Vec<PendingView> {
        let mut pendings = if self.outcome().is_none() { self.pendings() } else { Vec::new() };
        pendings.sort_by_cached_key(|&(inst, _)| self.path(inst));
        pendings.into_iter().take(most).map(|(inst, pending)| self.pending_view(inst, pending)).collect()
    }

    /// The questions that wait for a person, oldest first.
    pub fn gates(&self) -> Vec<Job> {
        self.oldest_gates(usize::MAX)
    }

    /// The first `most` of them. No other's prompt is rendered.
    pub fn oldest_gates(&self, most: usize) -> Vec<Job> {
        let open = self.open_gates().into_iter();
        open.filter_map(|(inst, pending)| self.render_for_show(inst, pending, false)).take(most).collect()
    }

    /// The number of each, oldest first.
    pub fn gate_numbers(&self) -> Vec<Seq> {
        self.open_gates().into_iter().map(|(_, pending)| pending.attempt).collect()
    }

    fn open_gates(&self) -> Vec<(Inst, &Pending)> {
        let mut open = self.pendings();
        open.retain(|&(inst, pending)| self.gate_of(inst, pending).is_some());
        open.sort_by_key(|(_, pending)| pending.attempt);
        open
    }

    fn gate_of(&self, inst: Inst, pending: &Pending) -> Option<Seq> {
        (self.is_gate(inst) && self.outcome().is_none()).then_some(pending.attempt)
    }

    /// Whether a question to a person is pending at `inst`.
    pub(super) fn is_gate(&self, inst: Inst) -> bool {
        let asks = self.node(inst).action().is_some_and(|action| action.task.work.kind() == ActionKind::User);
        asks && self.pending(inst).is_some_and(|pending| pending.claim().is_none())
    }

    /// What a pending action was given, for those who show or check it rather than run it.
    pub fn job_of(&self, state: &StatePath) -> Option<Job> {
        let inst = *self.named.get(state)?;
        self.render_for_show(inst, self.pending(inst)?, false)
    }

    /// The values of a state's inputs on its latest entry.
    pub fn inputs_of(&self, state: &StatePath) -> Object {
        let named = |&inst: &Inst| self.node(inst).inputs.iter().zip(self.slot(inst).inputs());
        self.named
            .get(state)
            .into_iter()
            .flat_map(named)
            .map(|(input, value)| (input.name.clone(), value.clone()))
            .collect()
    }

    fn render_for_show(&self, inst: Inst, pending: &Pending, guard: bool) -> Option<Job> {
        self.render(JobId { serial: pending.job.unwrap_or(u64::MAX), inst }, pending, guard).ok().map(|job| *job)
    }

    fn pending_view(&self, inst: Inst, pending: &Pending) -> PendingView {
        let action = self.action_uid(inst);
        let rendered = self.rendered_view(inst, pending);
        let checkout = &self.checkouts[self.checkout_around(inst)].id;
        PendingView {
            state: action.state,
            kind: action.kind,
            phase: match pending.phase {
                Phase::Running => PhaseView::Running,
                Phase::Validating(_) => PhaseView::Validating,
                Phase::Rejected => PhaseView::Rejected,
            },
            render_error: rendered.is_none(),
            rendered,
            invoke: pending.invoke,
            started_at: pending.started,
            checkout: (!checkout.is_root()).then(|| checkout.owner.clone()),
            gate: self.gate_of(inst, pending),
            deadline: self.deadline(inst),
            retry: pending.backoff.as_deref().cloned(),
        }
    }

    fn rendered_view(&self, inst: Inst, pending: &Pending) -> Option<RenderedView> {
        if self.node(inst).wait().is_some() {
            return Some(RenderedView::default());
        }
        let job = self.render_for_show(inst, pending, false)?;
        let names = job.contract.task().artifacts.iter().map(|artifact| artifact.name.clone());
        let mut view = RenderedView {
            artifacts: names.zip(job.artifacts.iter().cloned().map(Value::from)).collect(),
            ..RenderedView::default()
        };
        match job.spec.work {
            WorkSpec::Agent { task, reads, resume, .. } => {
                (view.text, view.resume) = (task, resume);
                view.reads =
                    reads.iter().map(|read| shown(read, |path| Value::object([("path", path.clone())]))).collect();
            }
            WorkSpec::Script { env, .. } => view.env = Some(shown_env(&env)),
            WorkSpec::User { prompt } => view.text = Some(prompt),
            WorkSpec::Function { .. } => {}
            WorkSpec::Merge(merge) => {
                if let MergeCommit::One(message) = merge.commit {
                    view.text = Some(message);
                }
            }
        }
        match (&pending.phase, job.spec.rejection) {
            (Phase::Validating(_), _) => {
                if let WorkSpec::Script { env, .. } = self.render_for_show(inst, pending, true)?.spec.work {
                    view.guard_env = (!env.is_empty()).then(|| shown_env(&env));
                }
            }
            (Phase::Rejected, Some(last)) => {
                let on_reject = if last.restart { "restart" } else { "resume" };
                view.rejection = Some(RejectionView { count: last.count, on_reject, reason: last.reason });
            }
            _ => {}
        }
        Some(view)
    }

    fn actor_views(&self) -> BTreeMap<StatePath, ActorView> {
        let views = self.actors.all().iter().map(|occurrence| {
            let workers = occurrence.workers.iter().map(|worker| WorkerView {
                state: self.state_of(worker.frame).map(|state| self.node(state).id.clone()).unwrap_or_default(),
                message: worker.mail.as_ref().map(|mail| mail.id.clone()),
            });
            let mailbox = occurrence.mailbox.iter().map(|mail| mail.id.clone()).collect();
            (occurrence.path.clone(), ActorView { status: occurrence.status, mailbox, workers: workers.collect() })
        });
        views.collect()
    }

    /// The notice of the final state that ended the run.
    pub fn notice(&self) -> Option<Notice> {
        match &self.failure {
            Some(failure) => self.notice_of(*self.named.get(&failure.origin)?),
            None => self.notice_of(self.final_of(Inst::ROOT).filter(|_| self.ended.is_some())?.0),
        }
    }

    pub(super) fn notice_of(&self, end: Inst) -> Option<Notice> {
        let NodeKind::Final(state) = &self.node(end).kind else { return None };
        let notify = state.notify.as_ref()?;
        let mut scope = self.scope(notify.scope.and_then(|scope| self.locate(end, scope)).unwrap_or(end));
        scope.is_for_person = true;
        let text = notify.text.as_ref().map(|text| scope.text(text).unwrap_or_else(|error| error.0));
        let mut artifacts: Vec<_> = notify
            .files
            .iter()
            .filter_map(|file| scope.selected(file).ok())
            .flat_map(|paths| flattened(&paths))
            .collect();
        let mut seen = foldhash::HashSet::default();
        artifacts.retain(|path| seen.insert(path.clone()));
        Some(Notice { text, artifacts })
    }

    /// The active maps, outermost first.
    pub fn maps(&self) -> Vec<MapView> {
        let mut maps = Vec::new();
        let origin = self.failure.as_ref().and_then(|failure| self.named.get(&failure.origin));
        let failing: Vec<_> = origin.into_iter().flat_map(|&origin| self.ancestry(origin)).collect();
        self.survey(Inst::ROOT, &failing, &mut maps);
        maps
    }

    /// Says whether anything is under way at or under `inst`.
    fn survey(&self, inst: Inst, failing: &[Inst], maps: &mut Vec<MapView>) -> bool {
        match self.slot(inst).activity {
            Activity::Pending(_) | Activity::Calling(_) => self.failure.is_none(),
            Activity::Items => {
                let (place, mut counts) = (maps.len(), MapView { state: self.path(inst), ..MapView::default() });
                maps.push(MapView::default());
                for &frame in self.spawn(inst).into_iter().flat_map(|spawn| &spawn.items) {
                    let (item, progress) = (self.body(frame), self.item(frame).map(|item| item.progress));
                    let is_busy = progress != Some(Progress::Finished) && self.survey(item, failing, maps);
                    let count = match progress {
                        Some(Progress::Finished) => &mut counts.done,
                        Some(Progress::DroppedOut) => &mut counts.failed,
                        _ if failing.contains(&item) => &mut counts.failed,
                        _ if is_busy => &mut counts.running,
                        _ => &mut counts.waiting,
                    };
                    *count += 1;
                }
                maps[place] = counts;
                maps[place].running > 0
            }
            _ => self.children(inst).fold(false, |busy, child| self.survey(child, failing, maps) | busy),
        }
    }
}

fn shown(operand: &Operand, plain: impl Fn(&Value) -> Value) -> Value {
    match operand {
        Operand::Value(value) => plain(value),
        Operand::Changed(changed) => Value::object([("changed", changed.patch.clone().into())]),
        Operand::Read(read) => {
            let select = Some(read.field()).filter(|field| !field.is_empty()).map(|field| ("select", field.into()));
            Value::object([("path", read.path.clone().into())].into_iter().chain(select))
        }
    }
}

fn shown_env(env: &[(Str, Operand)]) -> Object {
    env.iter().map(|(name, operand)| (name.clone(), shown(operand, |value| value.to_text().into()))).collect()
}
