//! Whether a history still means the same under an edited chart.

use super::fold::Folded;
use super::program::Site;
use super::tree::Inst;
use super::{Machine, Program};
use crate::log::{ActorFact, Fact, Record, Seq, StatePath};
use foldhash::HashMap;
use hyperchart_model::json::describe_guard;
use serde::Serialize;
use std::sync::Arc;

/// A skipped record lists the active leaves, of which a wide map has many.
const MOST_LEAVES_LISTED: usize = 1_000;

/// What replaying a history under a chart showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplayVerdict {
    /// How many records were applied.
    pub prefix_end: usize,
    /// The last of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq_id: Option<Seq>,
    /// The record at which replay stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broken: Option<Finding>,
    /// Records whose state was not active.
    pub skipped: Vec<Finding>,
    /// Records of work that has since been reworded. They do not stop a resume.
    pub stale: Vec<Finding>,
    /// Completions with no pins, of states that now declare artifacts.
    pub unpinned: Vec<Finding>,
    /// If replay broke: the latest head that the chart can go on from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatible_head: Option<Option<Seq>>,
    /// The first thing that forbids a resume.
    #[serde(skip)]
    pub conflict: Option<Conflict>,
}

/// One record that the verdict remarks on.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// Its place in the branch's history, from 0.
    pub index: usize,
    /// Its number.
    pub seq_id: Seq,
    /// The state that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<StatePath>,
    /// Why it is skipped or stale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    /// The invoke of its action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invoke_seq_id: Option<Seq>,
    /// For a skipped record: what was active instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_leaves: Option<Vec<StatePath>>,
}

/// A record that means something else under the edited chart.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("record {seq}{} does not fit the chart: {problem}", state.as_ref().map(|state| format!(" at `{state}`")).unwrap_or_default())]
pub struct Conflict {
    /// The record.
    pub seq: Seq,
    /// The state that it is about.
    pub state: Option<StatePath>,
    /// What changed.
    pub problem: String,
    /// The latest head that the chart can go on from.
    pub compatible_head: Option<Seq>,
}

/// Replays a history one record at a time, and gathers the [`ReplayVerdict`].
pub struct Replay {
    machine: Machine,
    /// The same history under the chart that it last ran with.
    before: Option<Machine>,
    verdict: ReplayVerdict,
    /// Each action's latest invoke, and that record's parent.
    invokes: HashMap<StatePath, (Seq, Option<Seq>)>,
}

impl Replay {
    /// A replay under `edited`. With the chart from `before` the edit, it also finds transitions that
    /// now lead elsewhere though no later record shows it.
    pub fn new(edited: Arc<Program>, before: Option<Arc<Program>>) -> Self {
        let machine = Machine::new(edited).retyping();
        Self {
            machine,
            before: before.map(Machine::new),
            verdict: ReplayVerdict::default(),
            invokes: HashMap::default(),
        }
    }

    /// The machine after the records that were applied, and the verdict.
    pub fn finish(self) -> (Machine, ReplayVerdict) {
        (self.machine, self.verdict)
    }

    /// Takes the next record of the history.
    pub fn push(&mut self, record: &Record) {
        if self.verdict.broken.is_some() {
            return;
        }
        if let Fact::Invoked { action, .. } = &record.fact {
            self.invokes.insert(action.state.clone(), (record.seq, record.parent));
        }
        let invoke = record.fact.action().and_then(|action| self.invokes.get(&action.state)).copied();
        let place = Finding {
            index: self.verdict.prefix_end,
            seq_id: record.seq,
            state: record.fact.state().cloned(),
            ..Finding::default()
        };
        let with_invoke = Finding { invoke_seq_id: invoke.map(|(seq, _)| seq), ..place.clone() };
        let compatible_head = invoke.map_or(record.parent, |(_, parent)| parent);
        let conflict = |problem| Conflict { seq: record.seq, state: place.state.clone(), problem, compatible_head };
        let subject = self.subject(&record.fact);
        let was = self.before.as_mut().and_then(|before| before.apply(record).ok());
        match self.machine.apply(record) {
            Err(error) => {
                self.verdict.conflict.get_or_insert_with(|| conflict(error.0));
                (self.verdict.broken, self.verdict.compatible_head) = (Some(with_invoke), Some(compatible_head));
                return;
            }
            Ok(Folded::Skipped) => {
                let mut leaves = self.machine.active();
                leaves.truncate(MOST_LEAVES_LISTED);
                // TypeScript Hyperchart records the losers of a race, which no chart ever applied.
                if was != Some(Folded::Skipped) {
                    self.verdict
                        .conflict
                        .get_or_insert_with(|| conflict(format!("the run would be at {} instead", listed(&leaves))));
                }
                self.verdict.skipped.push(Finding {
                    reason: Some("inactive"),
                    active_leaves: Some(leaves),
                    ..place.clone()
                });
            }
            Ok(Folded::Applied) => {
                if self.verdict.conflict.is_none() {
                    self.verdict.conflict = was.and_then(|_| self.rerouting()).map(conflict);
                }
                let subject = subject.or_else(|| self.subject(&record.fact));
                if let Some(reason) = subject.and_then(|site| self.staleness(site, &record.fact)) {
                    self.verdict.stale.push(Finding { reason: Some(reason), ..with_invoke });
                }
                if subject.is_some_and(|site| self.is_unpinned(site, &record.fact)) {
                    self.verdict.unpinned.push(place);
                }
            }
        }
        (self.verdict.prefix_end, self.verdict.seq_id) = (self.verdict.prefix_end + 1, Some(record.seq));
    }

    fn rerouting(&self) -> Option<String> {
        let (was, now): (Vec<_>, Vec<_>) =
            (self.before.as_ref()?.entered().collect(), self.machine.entered().collect());
        let same = was.iter().zip(&now).take_while(|(was, now)| was == now).count();
        let kept = |path: &StatePath| now[same..].contains(path);
        // A region added beside the others takes nothing away from what the record did.
        let lost: Vec<_> = was[same..].iter().filter(|path| !kept(path)).take(3).cloned().collect();
        (!lost.is_empty()).then(|| format!("it led to {}, and now leads to {}", listed(&lost), listed(&now[same..])))
    }

    /// The node whose definition the record stands on.
    fn subject(&self, fact: &Fact) -> Option<Site> {
        let machine = &self.machine;
        let inst: Option<Inst> = match fact {
            Fact::Actor(fact) => match &**fact {
                ActorFact::Created { occurrence, .. } => machine.actors.actor_named(occurrence),
                ActorFact::Enqueued { source, .. } => machine.active_leaf(&source.producer_state),
                ActorFact::Replied { handling, .. } => {
                    machine.state_of(machine.actors.worker_named(&handling.occurrence, handling.worker)?)
                }
                _ => None,
            },
            _ => machine.active_leaf(&fact.action()?.state),
        };
        inst.map(|inst| inst.site)
    }

    fn staleness(&mut self, site: Site, fact: &Fact) -> Option<&'static str> {
        let program = self.machine.program.clone();
        let reason = match fact {
            Fact::Validated { guard, .. } => {
                return (*guard != describe_guard(program.chart_of(site), program.id(site))).then_some("guard_changed");
            }
            Fact::Invoked { .. } => "action_definition_changed",
            Fact::Actor(fact) => match **fact {
                ActorFact::Created { .. } => "actor_definition_changed",
                ActorFact::Enqueued { .. } => "actor_message_source_changed",
                _ => "actor_reply_contract_changed",
            },
            _ => return None,
        };
        self.machine.unrecorded_definition(site).and(self.machine.recorded_definition(site)).map(|_| reason)
    }

    fn is_unpinned(&self, site: Site, fact: &Fact) -> bool {
        let declares =
            self.machine.program.node(site).action().is_some_and(|action| action.artifacts().next().is_some());
        declares && matches!(fact, Fact::Completed { artifacts, .. } if artifacts.is_empty())
    }
}

fn listed(states: &[StatePath]) -> String {
    let named: Vec<_> = states.iter().take(3).map(|state| format!("`{state}`")).collect();
    match states.len() {
        0 => "no other state".into(),
        1..=3 => named.join(", "),
        all => format!("{} and {} more", named.join(", "), all - 3),
    }
}
