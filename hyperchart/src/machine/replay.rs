//! Whether a history still means the same under an edited chart.

use super::definitions::{Part, sender_definition};
use super::fold::Folded;
use super::program::Site;
use super::{Machine, Program};
use crate::Value;
use crate::log::{ActorFact, Fact, Record, Seq, StatePath};
use foldhash::HashMap;
use hyperchart_model::chart::{Action, NodeKind};
use hyperchart_model::json::describe_guard;
use serde::Serialize;
use std::sync::Arc;

/// A skipped record lists the active leaves, of which a wide map has many.
const MOST_LEAVES_LISTED: usize = 1_000;

const SOURCE_CHANGED: &str = "actor_message_source_changed";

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
#[derive(Clone)]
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
        let about = |state| Finding { index: self.verdict.prefix_end, seq_id: record.seq, state, ..Finding::default() };
        let (place, blamed) = (about(record.fact.state().cloned()), about(blamed_state(&record.fact)));
        let invoke_seq_id = invoke.map(|(seq, _)| seq);
        let compatible_head = invoke.map_or(record.parent, |(_, parent)| parent);
        let conflict = |problem| Conflict { seq: record.seq, state: place.state.clone(), problem, compatible_head };
        if let Some((state, reason)) = self.staleness(&record.fact) {
            self.verdict.stale.push(Finding {
                state: Some(state),
                reason: Some(reason),
                invoke_seq_id,
                ..place.clone()
            });
        }
        if self.is_unpinned(&record.fact) {
            self.verdict.unpinned.push(place.clone());
        }
        let mut misfit = if let Fact::Actor(fact) = &record.fact { self.machine.actor_misfit(fact) } else { None };
        let was = self.before.as_mut().and_then(|before| before.apply(record).ok());
        let folded = self.machine.apply(record).or_else(|error| {
            misfit = Some(error.0.clone());
            self.apply_untyped(record).ok_or(error)
        });
        match folded {
            Err(error) => {
                self.verdict.conflict.get_or_insert_with(|| conflict(error.0));
                self.verdict.broken = Some(Finding { invoke_seq_id, ..blamed });
                self.verdict.compatible_head = Some(compatible_head);
                return;
            }
            Ok(Folded::Skipped) => {
                let leaves = self.oldest_leaves();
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
            Ok(Folded::Applied) if self.verdict.conflict.is_none() => {
                self.verdict.conflict = misfit.or_else(|| was.and_then(|_| self.rerouting())).map(conflict);
            }
            Ok(Folded::Applied) => {}
        }
        (self.verdict.prefix_end, self.verdict.seq_id) = (self.verdict.prefix_end + 1, Some(record.seq));
    }

    /// TypeScript Hyperchart replays a value that no longer fits its schema, so for its charts the
    /// verdict goes on, though there is a conflict.
    fn apply_untyped(&mut self, record: &Record) -> Option<Folded> {
        self.machine.retype = !self.machine.program.chart().open_args;
        let folded = self.machine.apply(record).ok();
        self.machine.retype = true;
        folded
    }

    fn oldest_leaves(&self) -> Vec<StatePath> {
        let mut leaves = self.machine.leaves();
        leaves.sort_by_key(|&leaf| self.machine.slot(leaf).arrival);
        leaves.into_iter().take(MOST_LEAVES_LISTED).map(|leaf| self.machine.path(leaf)).collect()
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

    /// The node that `state` is an instance of, whether or not it has been entered.
    fn site_of(&self, state: &StatePath) -> Option<Site> {
        self.machine.named.get(state).map(|inst| inst.site).or_else(|| self.machine.program.site_at(state))
    }

    /// What has been reworded since `fact` was recorded, and how the verdict says so.
    fn staleness(&mut self, fact: &Fact) -> Option<(StatePath, &'static str)> {
        let (machine, state) = (&self.machine, fact.state()?.clone());
        let (site, copy, state, reason) = match fact {
            Fact::Validated { guard, .. } => {
                let site = self.site_of(&state)?;
                let claim = machine.named.get(&state).and_then(|&inst| machine.pending(inst)?.claim());
                let index = claim.map_or(0, |claim| claim.guard);
                let now = describe_guard(machine.program.chart_of(site), machine.program.id(site), index);
                return (now != Value::Null && now != *guard).then_some((state, "guard_changed"));
            }
            Fact::Computed(computed) => {
                (machine.active_leaf(&state)?.site, computed.definition.clone(), state, "expression_changed")
            }
            Fact::Invoked { definition, .. } => {
                // An actor's own definition covers its actions.
                let inst = machine.active_leaf(&state).filter(|&inst| machine.worker_at(inst).is_none())?;
                machine.node(inst).action()?;
                (inst.site, definition.clone(), state, "action_definition_changed")
            }
            Fact::Actor(fact) => match &**fact {
                ActorFact::Created { declaration, owner, definition, .. } => {
                    let placed = machine.placement(owner.as_ref(), declaration).map(|actor| actor.site);
                    let declaration = StatePath::from(declaration.clone());
                    let Some(site) = placed.or_else(|| machine.program.site_at(&declaration)) else {
                        return Some((declaration, "actor_placement_changed"));
                    };
                    (site, definition.clone(), declaration, "actor_definition_changed")
                }
                ActorFact::Enqueued { source, .. } => {
                    let Some(site) = self.site_of(&state) else { return Some((state, SOURCE_CHANGED)) };
                    (site, sender_definition(source), state, SOURCE_CHANGED)
                }
                ActorFact::Replied { handling, schema, .. } => {
                    let worker = machine.actors.worker_named(&handling.occurrence, handling.worker)?;
                    let at =
                        machine.state_of(worker).filter(|&at| matches!(machine.node(at).kind, NodeKind::Reply(_)))?;
                    (at.site, schema.clone(), state, "actor_reply_contract_changed")
                }
                _ => return None,
            },
            _ => return None,
        };
        let part = if matches!(fact, Fact::Computed(_)) { Part::Expressions } else { Part::Work };
        self.machine.definitions.record(site, part, copy.as_ref());
        self.machine.is_reworded(site, part).then_some((state, reason))
    }

    fn is_unpinned(&self, fact: &Fact) -> bool {
        let Fact::Completed { action, artifacts, event } = fact else { return false };
        let state = self.site_of(&action.state).and_then(|site| self.machine.program.node(site).action());
        let owes_files =
            |action: &Action| action.artifacts().next().is_some() && action.exit_for(&event.name).is_none();
        artifacts.is_empty() && state.is_some_and(owes_files)
    }
}

/// The state that the verdict names when replay breaks at `fact`.
fn blamed_state(fact: &Fact) -> Option<StatePath> {
    match fact {
        Fact::Actor(fact) if let ActorFact::Enqueued { occurrence, .. } = &**fact => Some(occurrence.clone()),
        _ => fact.state().cloned(),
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
