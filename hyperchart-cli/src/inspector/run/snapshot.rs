//! All that the page shows at once. It does not grow with the number of facts or items.

use super::story::{Ending, Revision};
use super::{Look, Moment, Watched};
use crate::inspector::error::Result;
use crate::inspector::json::{encoded, merged, object, plain};
use crate::label::label_around;
use hyperchart::machine::{ActorStatus, Instance, Outcome, Standing};
use hyperchart::{Str, Value};
use hyperchart_runner::cli::words::{account, shortened};
use hyperchart_runner::run::{Gate, RunState, Summary};
use std::collections::{BTreeMap, HashSet};

/// How many gates, agents, actors and messages are listed.
const LISTED: usize = 50;

const MESSAGE_CHARS: usize = 300;

/// What has happened at one state.
#[derive(Clone, Default)]
struct Tally {
    entries: usize,
    /// Its last entry, among the story's steps.
    last_step: Option<usize>,
    standing: Option<Standing>,
    /// Instances that are running or asking.
    active: usize,
    /// How its last visit ended, if not with an answer.
    setback: Option<&'static str>,
}

impl Watched {
    pub fn snapshot(&mut self, look: &Look) -> Result<Value> {
        let moment = self.moment(look)?;
        let snapshot = merged(&moment.heading()?, &moment.picture());
        let snapshot = merged(&snapshot, &moment.attention()?);
        Ok(merged(&snapshot, &object! { "chartVersion": self.drawing().version.as_str() }))
    }
}

impl Moment<'_> {
    /// Whose run it is, and where in its history this is.
    fn heading(&self) -> Result<Value> {
        let (run, index, marks) = (self.follower.run(), self.follower.log().index(), &self.story.marks);
        let (state, branch) = (self.follower.state()?, index.branch(self.follower.branch())?);
        let state = self.now.unwrap_or(state);
        let position = marks.partition_point(|mark| mark.seq <= self.at);
        let looked_back = self.now.is_none().then(|| self.follower.log().record(self.at)).transpose()?;
        Ok(object! {
            "runId": run.id(),
            "chartId": &self.machine.program().chart().id,
            "branch": &branch.name,
            "branches": index.branches().iter().map(|branch| &branch.name).collect::<Vec<_>>(),
            "state": state.name(),
            "locked": run.store().is_locked()?,
            "stopReason": run.runner_status().and_then(|status| status.reason).filter(|_| state == RunState::Stopped),
            "waiting": self.waiting(state)?,
            "warning": self.follower.misfit(),
            "workDir": run.work_dir(branch)?.to_string_lossy().into_owned(),
            "history": index.history(branch.head).into_iter().map(|seqs| vec![*seqs.start(), *seqs.end()]).collect::<Vec<_>>(),
            "logLines": index.end().lines,
            "head": branch.head.unwrap_or(0),
            "at": self.at,
            "fact": looked_back.map(|found| account(&found.record.fact)),
            "startedAt": marks.first().map_or(branch.created, |mark| mark.time),
            "updatedAt": marks.last().map_or(branch.created, |mark| mark.time),
            "time": marks[..position].last().map_or(branch.created, |mark| mark.time),
            "timeline": object! {
                "at": self.story.elapsed(self.at),
                "head": marks.last().map_or(0, |mark| mark.elapsed),
                "longestPause": self.story.longest_pause(),
            },
            "usage": encoded(&self.machine.usage()),
        })
    }

    /// What a run that is left to workers waits for.
    fn waiting(&self, state: RunState) -> Result<Option<Value>> {
        let mut summary = Summary { branch: self.follower.branch().clone(), ..Summary::default() };
        if state == RunState::Waiting {
            summary.catch_up(self.follower)?;
        }
        Ok(summary.waiting.as_ref().map(encoded))
    }

    /// What a person is asked, or should know first.
    fn attention(&self) -> Result<Value> {
        let (machine, branch) = (self.machine, self.follower.branch());
        let visits = self.story.visits_until(self.at);
        let failure = machine.failure().map(|failure| {
            let visit = visits.iter().rfind(|visit| visit.state == failure.origin);
            object! { "state": &failure.origin, "label": label_around(machine, &failure.origin), "message": plain(&failure.message()), "visit": visit.map(|visit| visit.invoke) }
        });
        let ended_badly = machine.outcome() == Some(Outcome::Failed);
        let failed_state = || ended_badly.then(|| object! { "state": machine.active().first() });
        let gates = self.now.map(|_| (self.follower.oldest_gates(LISTED), machine.gate_numbers().len()));
        let (gates, gate_count) = gates.unwrap_or_default();
        let progress = self.follower.run().progress()?;
        let agents = progress.live().filter(|session| self.now.is_some() && session.branch_id == *branch).take(LISTED).map(|session| {
            object! { "visit": session.invoke_seq_id, "activity": session.activity(), "lastActivityAt": session.last_activity_at }
        });
        let open = visits
            .iter()
            .filter(|visit| machine.outcome().is_none() && visit.end.as_ref().is_none_or(|end| end.seq > self.at));
        let pinned = |path: &String| {
            self.story.revisions.iter().rfind(|revision| revision.seq <= self.at && revision.path == *path)
        };
        let notice = machine.notice().map(|notice| {
            let file = |path| pinned(path).map_or_else(|| object! { "path": path.as_str() }, |revision| self.revision(revision));
            object! { "text": notice.text.as_deref(), "artifacts": notice.artifacts.iter().take(LISTED).map(file).collect::<Value>() }
        });
        Ok(object! {
            "outcome": machine.outcome().as_ref().map(encoded),
            "output": machine.output().cloned(),
            "notice": notice,
            "failure": failure.or_else(failed_state),
            "canRetry": machine.can_retry().is_ok(),
            "gateCount": gate_count,
            "gates": gates.iter().map(|gate| self.gate(gate)).collect::<Value>(),
            "visitCount": visits.len(),
            "pendingCount": open.clone().count(),
            "pending": open.take(LISTED).map(|visit| self.row(visit)).collect::<Value>(),
            "agents": agents.collect::<Value>(),
        })
    }

    /// A question, with those of the files pinned lately, or in its own item, that it names, to be read before answering.
    /// It stays the same while the gate is open, since the page would lose a half-written answer.
    pub(super) fn gate(&self, gate: &Gate) -> Value {
        let mut paths = HashSet::new();
        let before = self.story.revisions.partition_point(|revision| revision.seq <= gate.seq_id);
        let scope = self.machine.instance(&gate.state).map(Instance::scope);
        let is_near = |revision: &&Revision| {
            self.story.visits[revision.visit]
                .instance
                .map(Instance::scope)
                .is_none_or(|its| its == 0 || Some(its) == scope)
        };
        let earlier = self.story.revisions[..before].iter().rev();
        let recent = earlier.clone().take(LISTED).chain(earlier.filter(is_near).take(LISTED));
        let named = recent.filter(|revision| {
            paths.insert(&revision.path)
                && (gate.artifacts.contains(&revision.path) || gate.prompt.contains(revision.path.as_str()))
        });
        let about = object! {
            "label": label_around(self.machine, &gate.state),
            "deadline": self.machine.deadline_of(&gate.state),
            "pinned": named.map(|revision| self.revision(revision)).collect::<Value>(),
        };
        merged(&encoded(gate), &about)
    }

    /// What to draw over the chart.
    fn picture(&self) -> Value {
        let tree = &self.story.tree;
        let (mut tallies, mut edges) = (vec![Tally::default(); tree.states.len()], vec![0_usize; tree.edges.len()]);
        let steps = self.story.steps.iter().take_while(|step| step.seq <= self.at);
        for (number, step) in steps.enumerate().filter(|(_, step)| self.focus.shows(step.instance)) {
            tallies[step.instance.place()].last_step = Some(number);
            match (step.edge, tree.states[step.instance.place()].keyword) {
                (Some(edge), _) => edges[edge] += 1,
                // Every item enters its first state at once, but an action counts only when it starts.
                (None, "agent" | "script" | "user" | "fn") => {}
                (None, _) => tallies[step.instance.place()].entries += 1,
            }
        }
        for visit in self.story.visits_until(self.at) {
            let Some(instance) = visit.instance.filter(|&instance| self.focus.shows(instance)) else { continue };
            let tally = &mut tallies[instance.place()];
            tally.entries += 1;
            tally.setback = visit
                .end
                .as_ref()
                .filter(|end| end.seq <= self.at && !matches!(end.how, Ending::Answered(_)))
                .map(|end| end.how.word());
        }
        for (instance, standing) in
            self.machine.standings().into_iter().filter(|(instance, _)| self.focus.shows(*instance))
        {
            tallies[instance.place()].active += usize::from(matches!(standing, Standing::Running | Standing::Asking));
            for state in tree.ancestry(instance.place()) {
                tallies[state].standing = tallies[state].standing.max(Some(standing));
            }
        }
        let actors = self.actors();
        for mailbox in self.machine.mailboxes(0).filter(|mailbox| self.focus.shows(mailbox.actor)) {
            tallies[mailbox.actor.place()].entries += 1;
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
            let (queued, listed) = actors.entry(mailbox.actor.place()).or_default();
            *queued += mailbox.waiting;
            let in_hand = mailbox
                .in_hand
                .iter()
                .map(|(state, name, input)| merged(&message(name, input), &object! { "state": state }));
            listed.extend((listed.len() < LISTED).then(|| {
                object! {
                    "path": mailbox.path,
                    "status": encoded(&mailbox.status),
                    "queued": mailbox.waiting,
                    "mailbox": mailbox.next.iter().map(|(name, input)| message(name, input)).collect::<Value>(),
                    "inHand": in_hand.collect::<Value>(),
                }
            }));
        }
        actors
    }

    /// The API's word for a standing. Nothing runs in a run that has no runner.
    pub(super) fn word(&self, standing: Standing) -> &'static str {
        match standing {
            Standing::Done => "done",
            Standing::Cancelled => "cancelled",
            Standing::Waiting => "waiting",
            Standing::Running if self.is_driven() => "running",
            Standing::Running if self.now == Some(RunState::Waiting) => "waiting",
            Standing::Running => "stopped",
            Standing::Asking => "asking",
            Standing::Failed => "failed",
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
