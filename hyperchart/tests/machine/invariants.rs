//! What must hold of every run, judged from its records and jobs alone.

use hyperchart::Str;
use hyperchart::log::{ActorFact, Chunk, Fact, Line, Record, StatePath};
use hyperchart::machine::{Folded, Machine, Program};
use hyperchart::model::chart::NodeKind;
use hyperchart::testing::Sim;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

/// What a host would have seen of a run.
pub struct Observed {
    pub program: Arc<Program>,
    pub records: Vec<Record>,
    /// The states whose jobs are out.
    pub jobs: Vec<StatePath>,
}

type Held = Result<(), String>;

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Held {
    if holds { Ok(()) } else { Err(problem()) }
}

/// The records of a run, after a trip through the bytes of its log.
pub fn stored<C>(run: &Sim<C>) -> Vec<Record> {
    Chunk::decode(run.log().as_bytes()).lines().flat_map(Line::records).cloned().collect()
}

impl Observed {
    pub fn of<C>(run: &Sim<C>) -> Self {
        let jobs = run.pending().into_iter().map(StatePath::from).collect();
        Self { program: run.machine().program().clone(), records: run.records().to_vec(), jobs }
    }

    pub fn check(&self) -> Held {
        self.nothing_starts_after_a_failure()?;
        self.maps_keep_their_limits()?;
        self.mailboxes_are_fifo_and_calls_resolve_once()?;
        self.replays_with_one_invoke_per_visit()
    }

    fn nothing_starts_after_a_failure(&self) -> Held {
        let mut failed = false;
        for record in &self.records {
            ensure(!failed || record.fact == Fact::Reopened, || format!("record {} follows a failure", record.seq))?;
            failed = matches!(record.fact, Fact::Failed(_));
        }
        ensure(!failed || self.jobs.is_empty(), || format!("{} runs after a failure", self.jobs[0]))
    }

    /// Actors' jobs do not count: those of an item that was left drain with no slot.
    fn maps_keep_their_limits(&self) -> Held {
        let mut busy: HashMap<&str, HashSet<&str>> = HashMap::new();
        for job in self.jobs.iter().map(StatePath::as_str).filter(|job| !job.contains('@')) {
            for (at, _) in job.match_indices('#') {
                busy.entry(&job[..at]).or_default().extend(job[at..].split('.').next());
            }
        }
        busy.into_iter().try_for_each(|(map, items)| {
            let template = StatePath::from(map).template();
            let limit = self.program.chart().iter().find_map(|(_, node)| match &node.kind {
                NodeKind::Map(map) if node.path == template => map.concurrency.as_ref()?.literal().copied(),
                _ => None,
            });
            ensure(limit.is_none_or(|limit| items.len() <= limit as usize), || format!("{map} is over its limit"))
        })
    }

    fn mailboxes_are_fifo_and_calls_resolve_once(&self) -> Held {
        let mut mailboxes: HashMap<&StatePath, VecDeque<&Str>> = HashMap::new();
        let mut open_calls = HashSet::new();
        for record in &self.records {
            let Fact::Actor(fact) = &record.fact else { continue };
            match &**fact {
                ActorFact::Enqueued { occurrence, messages, .. } => {
                    mailboxes.entry(occurrence).or_default().extend(messages.iter().map(|sent| &sent.message_id));
                    open_calls.extend(&messages[0].call_id);
                }
                ActorFact::Accepted { handling, .. } => {
                    let head = mailboxes.entry(&handling.occurrence).or_default().pop_front();
                    ensure(head == Some(&handling.message_id), || format!("{} jumped the queue", handling.message_id))?;
                }
                ActorFact::CallResolved { call_id, .. } | ActorFact::BatchResolved { call_id, .. } => {
                    ensure(open_calls.remove(call_id), || format!("{call_id} resolved twice"))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn replays_with_one_invoke_per_visit(&self) -> Held {
        let mut machine = Machine::new(self.program.clone());
        let mut uninvoked: HashSet<StatePath> = HashSet::new();
        for record in &self.records {
            if let Fact::Invoked { action, .. } = &record.fact {
                ensure(uninvoked.remove(&action.state), || format!("{} was invoked twice", action.state))?;
            }
            ensure(machine.apply(record) == Ok(Folded::Applied), || format!("record {} does not replay", record.seq))?;
            uninvoked.extend(machine.entered());
        }
        let pending: Vec<_> = machine.pending_views(usize::MAX).into_iter().map(|action| action.state).collect();
        self.jobs.iter().enumerate().try_for_each(|(at, job)| {
            ensure(pending.contains(job) && !self.jobs[..at].contains(job), || format!("{job} has a stray job"))
        })
    }
}
