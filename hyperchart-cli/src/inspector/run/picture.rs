//! What a snapshot draws over the chart: each state's status and counts, and the edges taken.

use super::story::Ending;
use super::{LISTED, Moment};
use crate::inspector::json::{encoded, merged, object};
use hyperchart::machine::{ActorStatus, StateStatus};
use hyperchart::{Str, Value};
use hyperchart_runner::cli::words::shortened;
use hyperchart_runner::run::RunState;
use std::collections::BTreeMap;

const MESSAGE_CHARS: usize = 300;

/// What has happened at one state.
#[derive(Clone, Default)]
struct Tally {
    entries: usize,
    /// Its last entry, among the story's steps.
    last_step: Option<usize>,
    standing: Option<StateStatus>,
    /// Instances that are running or asking.
    active: usize,
    /// How its last visit ended, if not with an answer.
    setback: Option<&'static str>,
}

impl Moment<'_> {
    pub(super) fn picture(&self) -> Value {
        let tree = &self.story.tree;
        let (mut tallies, mut edges) = (vec![Tally::default(); tree.states.len()], vec![0_usize; tree.edges.len()]);
        let steps = self.story.steps.iter().take_while(|step| step.seq <= self.at);
        for (number, step) in steps.enumerate().filter(|(_, step)| self.focus.shows(step.instance)) {
            tallies[step.instance.node_number()].last_step = Some(number);
            match (step.edge, tree.states[step.instance.node_number()].keyword) {
                (Some(edge), _) => edges[edge] += 1,
                // Every item enters its first state at once, but an action counts only when it starts.
                (None, "agent" | "script" | "user" | "fn") => {}
                (None, _) => tallies[step.instance.node_number()].entries += 1,
            }
        }
        for visit in self.story.visits_until(self.at) {
            let Some(instance) = visit.instance.filter(|&instance| self.focus.shows(instance)) else { continue };
            let tally = &mut tallies[instance.node_number()];
            tally.entries += 1;
            tally.setback = visit
                .end
                .as_ref()
                .filter(|end| end.seq <= self.at && !matches!(end.how, Ending::Answered(_)))
                .map(|end| end.how.word());
        }
        for (instance, standing) in
            self.machine.leaf_statuses().into_iter().filter(|(instance, _)| self.focus.shows(*instance))
        {
            tallies[instance.node_number()].active +=
                usize::from(matches!(standing, StateStatus::Running | StateStatus::Asking));
            for state in tree.ancestry(instance.node_number()) {
                tallies[state].standing = tallies[state].standing.max(Some(standing));
            }
        }
        let actors = self.actors();
        for mailbox in self.machine.mailboxes(0).filter(|mailbox| self.focus.shows(mailbox.actor)) {
            tallies[mailbox.actor.node_number()].entries += 1;
        }
        let states = tree.drawn().filter_map(|state| self.state_json(state, &tallies, actors.get(&state)));
        object! { "states": states.collect::<Value>(), "edges": edges }
    }

    fn state_json(&self, state: usize, tallies: &[Tally], actors: Option<&(usize, Vec<Value>)>) -> Option<Value> {
        let (tally, keyword) = (&tallies[state], self.story.tree.states[state].keyword);
        let items = (keyword == "map").then(|| self.item_counts(state));
        let status = match tally.standing {
            Some(standing) => self.word(standing),
            None if tally.entries == 0 => return None,
            None if keyword == "failed" || items.as_ref().is_some_and(|counts| counts.contains_key("failed")) => {
                "failed"
            }
            None if items.as_ref().is_some_and(|counts| counts.contains_key("cancelled")) => "cancelled",
            None if !self.has_finished(state, tallies) => "cancelled",
            None => tally.setback.unwrap_or("done"),
        };
        Some(object! {
            "id": state,
            "status": status,
            "entries": tally.entries,
            "active": tally.active,
            "items": items.map(|counts| Value::object(counts.into_iter().map(|(word, count)| (word, count.into())))),
            "queued": actors.map(|(queued, _)| *queued),
            "actors": actors.map(|(_, listed)| listed.clone()),
        })
    }

    /// Whether a container that has been left got to its end first.
    fn has_finished(&self, state: usize, tallies: &[Tally]) -> bool {
        let states = &self.story.tree.states;
        let mut children = states[state].children.iter().copied();
        let is_reached =
            |end: usize| states[end].keyword == "final" && tallies[end].last_step > tallies[state].last_step;
        match states[state].keyword {
            "compound" | "chart" => children.any(is_reached),
            "parallel" => children.all(|region| self.has_finished(region, tallies)),
            _ => true,
        }
    }

    /// By declaration: how many messages wait, and the newest occurrences, living ones first.
    fn actors(&self) -> BTreeMap<usize, (usize, Vec<Value>)> {
        let mut mailboxes: Vec<_> =
            self.machine.mailboxes(LISTED).rev().filter(|mailbox| self.focus.shows(mailbox.actor)).collect();
        mailboxes.sort_by_key(|mailbox| mailbox.status == ActorStatus::Stopped);
        let message = |name: &Str, input: &Value| object! { "name": name, "content": shortened(&input.to_string(), MESSAGE_CHARS) };
        let mut actors = BTreeMap::<_, (usize, Vec<_>)>::new();
        for mailbox in mailboxes {
            let (queued, listed) = actors.entry(mailbox.actor.node_number()).or_default();
            *queued += mailbox.queued;
            let in_hand = mailbox
                .in_hand
                .iter()
                .map(|(state, name, input)| merged(&message(name, input), &object! { "state": state }));
            listed.extend((listed.len() < LISTED).then(|| {
                object! {
                    "path": mailbox.path,
                    "status": encoded(&mailbox.status),
                    "queued": mailbox.queued,
                    "mailbox": mailbox.next.iter().map(|(name, input)| message(name, input)).collect::<Value>(),
                    "inHand": in_hand.collect::<Value>(),
                }
            }));
        }
        actors
    }

    /// The API's word for a standing. Nothing runs in a run that has no runner.
    pub(super) fn word(&self, standing: StateStatus) -> &'static str {
        match standing {
            StateStatus::Done => "done",
            StateStatus::Cancelled => "cancelled",
            StateStatus::Idle => "waiting",
            StateStatus::Running if self.is_driven() => "running",
            StateStatus::Running if self.now == Some(RunState::Waiting) => "waiting",
            StateStatus::Running => "stopped",
            StateStatus::Asking => "asking",
            StateStatus::Failed => "failed",
        }
    }
}

impl Ending {
    pub(super) fn word(&self) -> &'static str {
        match self {
            Self::Answered(_) => "done",
            Self::TimedOut => "timeout",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}
