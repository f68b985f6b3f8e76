//! What a snapshot draws over the chart: each state's status and counts, and the edges taken.

use super::index::Ending;
use super::{BranchView, LISTED, Moment, Status};
use crate::inspector::error::Result;
use crate::inspector::query::Query;
use hyperchart::log::{Seq, StatePath};
use hyperchart::machine::{ActorStatus, StateStatus};
use hyperchart::{Str, Value};
use hyperchart_runner::cli::words::shortened;
use serde::Serialize;
use std::collections::BTreeMap;

const MESSAGE_CHARS: usize = 300;

/// How far a run has come in one state of its chart.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct StateProgress {
    /// The state's number in the chart.
    pub id: usize,
    pub status: Status,
    /// How often it has been entered.
    pub entries: usize,
    /// How many of its instances are at work or asking.
    pub active: usize,
    /// For a map, how many items have each status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<BTreeMap<Status, usize>>,
    /// For an actor, how many messages wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued: Option<usize>,
    /// For an actor, its newest lives, those that go on first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actors: Option<Vec<ActorProgress>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct ActorProgress {
    path: StatePath,
    status: ActorStatus,
    queued: usize,
    mailbox: Vec<PendingMessage>,
    in_hand: Vec<PendingMessage>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct PendingMessage {
    name: Str,
    content: String,
    /// The state of the worker that has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<StatePath>,
}

impl PendingMessage {
    fn new(name: &Str, input: &Value, state: Option<&StatePath>) -> Self {
        Self { name: name.clone(), content: shortened(&input.to_string(), MESSAGE_CHARS), state: state.cloned() }
    }
}

/// What has happened at one state.
#[derive(Clone, Default)]
struct Tally {
    entries: usize,
    /// The record that entered it last, and that step's number.
    last_entry: Option<(Seq, usize)>,
    /// The most urgent status among its active instances.
    status: Option<StateStatus>,
    active: usize,
    /// The record that last ended a visit to it, and how.
    last_end: Option<(Seq, Status)>,
    /// The last record at which a failure in it was caught.
    last_failure: Option<Seq>,
    /// The last record at which any action in it began.
    last_start: Option<Seq>,
}

#[derive(Default)]
struct Mailboxes {
    queued: usize,
    listed: Vec<ActorProgress>,
}

impl BranchView {
    /// How far the branch has come in each state that it has reached.
    pub(crate) fn states(&mut self) -> Result<Vec<StateProgress>> {
        Ok(self.moment(&Query::default())?.progress().0)
    }
}

impl Moment<'_> {
    /// The states that have been reached, and how often each of the chart's edges has been taken.
    pub(super) fn progress(&self) -> (Vec<StateProgress>, Vec<usize>) {
        let tree = &self.index.tree;
        let mut tallies = vec![Tally::default(); tree.states.len()];
        let edges = self.count_steps(&mut tallies);
        self.count_visits(&mut tallies);
        for (instance, status) in self.machine.leaf_statuses() {
            if self.focus.shows(instance) {
                let is_active = matches!(status, StateStatus::Running | StateStatus::Asking);
                tallies[instance.node_number()].active += usize::from(is_active);
                for state in tree.ancestry(instance.node_number()) {
                    tallies[state].status = tallies[state].status.max(Some(status));
                }
            }
        }
        for mailbox in self.machine.mailboxes(0).filter(|mailbox| self.focus.shows(mailbox.actor)) {
            tallies[mailbox.actor.node_number()].entries += 1;
        }

        let mut actors = self.actors();
        let states = tree.drawn().filter_map(|state| self.state_progress(state, &tallies, actors.remove(&state)));
        (states.collect(), edges)
    }

    fn count_steps(&self, tallies: &mut [Tally]) -> Vec<usize> {
        let tree = &self.index.tree;
        let is_action: Vec<_> = self.machine.program().nodes().map(|place| place.node.action().is_some()).collect();
        let mut edges = vec![0; tree.edges.len()];
        let steps = self.index.steps.iter().take_while(|step| step.seq <= self.at);
        for (number, step) in steps.enumerate().filter(|(_, step)| self.focus.shows(step.instance)) {
            let state = step.instance.node_number();
            tallies[state].last_entry = Some((step.seq, number));
            match step.edge {
                Some(edge) => edges[edge] += 1,
                // Every item enters its first state at once, but an action counts only when it starts.
                None if is_action.get(state) == Some(&true) => {}
                None => tallies[state].entries += 1,
            }
        }
        edges
    }

    fn count_visits(&self, tallies: &mut [Tally]) {
        for visit in self.index.visits_until(self.at) {
            let Some(instance) = visit.instance.filter(|&instance| self.focus.shows(instance)) else { continue };
            let tally = &mut tallies[instance.node_number()];
            tally.entries += 1;
            tally.last_start = Some(visit.invoke);
            let Some(end) = visit.end_by(self.at) else { continue };
            // The record that catches one item's failure also cancels the others, and the failure is what counts.
            let has_failed = matches!(end.how, Ending::Failed);
            if tally.last_end.is_none_or(|(seq, _)| seq < end.seq || seq == end.seq && has_failed) {
                tally.last_end = Some((end.seq, end.how.status()));
            }
            if has_failed {
                tally.last_failure = tally.last_failure.max(Some(end.seq));
            }
        }
        for (state, place) in self.index.tree.states.iter().enumerate().rev() {
            if let Some(parent) = place.parent {
                tallies[parent].last_failure = tallies[parent].last_failure.max(tallies[state].last_failure);
                tallies[parent].last_start = tallies[parent].last_start.max(tallies[state].last_start);
            }
        }
    }

    fn state_progress(&self, state: usize, tallies: &[Tally], actors: Option<Mailboxes>) -> Option<StateProgress> {
        let tally = &tallies[state];
        if tally.status.is_none() && tally.entries == 0 {
            return None;
        }
        let place = &self.index.tree.states[state];
        let items = place.has_items.then(|| self.item_counts(state));
        let has_items = |status| items.as_ref().is_some_and(|counts| counts.contains_key(&status));
        let was_left_by_failure = tally.last_failure > tally.last_start;
        let status = match tally.status {
            Some(status) => self.status(status),
            // A race is won by one item, whatever became of the others.
            None if place.keyword == "race" && has_items(Status::Done) => Status::Done,
            None if place.keyword == "failed" || has_items(Status::Failed) => Status::Failed,
            None if has_items(Status::Cancelled) => Status::Cancelled,
            None if self.has_finished(state, tallies) => tally.last_end.map_or(Status::Done, |(_, status)| status),
            None if was_left_by_failure => Status::Failed,
            None => Status::Cancelled,
        };
        Some(StateProgress {
            id: state,
            status,
            entries: tally.entries,
            active: tally.active,
            items,
            queued: actors.as_ref().map(|actors| actors.queued),
            actors: actors.map(|actors| actors.listed),
        })
    }

    /// Whether a container that has been left got to its end first.
    fn has_finished(&self, state: usize, tallies: &[Tally]) -> bool {
        let states = &self.index.tree.states;
        let mut children = states[state].children.iter().copied();
        let is_reached =
            |end: usize| states[end].keyword == "final" && tallies[end].last_entry > tallies[state].last_entry;
        match states[state].keyword {
            "compound" | "chart" => children.any(is_reached),
            "parallel" => children.all(|region| self.has_finished(region, tallies)),
            _ => true,
        }
    }

    /// The mailboxes of each actor of the chart, by its number.
    fn actors(&self) -> BTreeMap<usize, Mailboxes> {
        let newest_first = self.machine.mailboxes(LISTED).rev();
        let mut mailboxes: Vec<_> = newest_first.filter(|mailbox| self.focus.shows(mailbox.actor)).collect();
        mailboxes.sort_by_key(|mailbox| mailbox.status == ActorStatus::Stopped);

        let mut actors = BTreeMap::<_, Mailboxes>::new();
        for mailbox in mailboxes {
            let actor = actors.entry(mailbox.actor.node_number()).or_default();
            actor.queued += mailbox.queued;
            if actor.listed.len() < LISTED {
                let in_hand = mailbox.in_hand.iter();
                actor.listed.push(ActorProgress {
                    path: mailbox.path.clone(),
                    status: mailbox.status,
                    queued: mailbox.queued,
                    mailbox: mailbox.next.iter().map(|(name, input)| PendingMessage::new(name, input, None)).collect(),
                    in_hand: in_hand
                        .map(|(state, name, input)| PendingMessage::new(name, input, Some(state)))
                        .collect(),
                });
            }
        }
        actors
    }
}
