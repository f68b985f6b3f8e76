//! All that the page shows at once. It does not grow with the number of facts or items.

use super::story::Revision;
use super::{LISTED, Look, Moment, Watched};
use crate::inspector::error::Result;
use crate::inspector::json::{encoded, merged, object, plain};
use crate::label::label_around;
use hyperchart::Value;
use hyperchart::machine::{Instance, Outcome};
use hyperchart_runner::cli::words::account;
use hyperchart_runner::run::{Gate, RunState, Summary};
use std::collections::HashSet;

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
            "warning": self.follower.overview()?.warning,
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
}
