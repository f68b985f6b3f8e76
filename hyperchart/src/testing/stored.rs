//! Runs to and from the bytes of a `log.jsonl`.

use super::Sim;
use crate::Chart;
use crate::log::{Chunk, Damage, Index, Line, MAIN};
use crate::machine::{Conflict, Machine, Program, Replay};
use std::sync::Arc;

/// Why a stored run cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    /// A line is damaged.
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// No record was written.
    #[error("the log has no records, so its run never began")]
    Empty,
    /// The chart has changed so that a record means something else.
    #[error(transparent)]
    Incompatible(#[from] Conflict),
}

/// Checks that the `main` branch of a stored log can be resumed under today's `C`.
pub fn check_log<C: Chart>(log: impl AsRef<[u8]>) -> Result<(), LogError> {
    Sim::<C>::resume(log).map(drop)
}

impl<C: Chart> Sim<C> {
    /// Resumes the `main` branch of a stored log under today's chart. A torn last line is dropped.
    pub fn resume(log: impl AsRef<[u8]>) -> Result<Self, LogError> {
        Self::replayed(Arc::new(Program::new(C::TABLES)), log.as_ref())
    }
}

impl Sim {
    /// Like [`resume`](Self::resume), for any program.
    pub fn resume_of(program: impl Into<Arc<Program>>, log: impl AsRef<[u8]>) -> Result<Self, LogError> {
        Self::replayed(program.into(), log.as_ref())
    }
}

impl<C> Sim<C> {
    fn replayed(program: Arc<Program>, log: &[u8]) -> Result<Self, LogError> {
        let (chunk, mut index) = (Chunk::decode(log), Index::default());
        index.feed(&chunk, |_| {})?;
        let head = index.branch(MAIN).ok().and_then(|main| main.head).ok_or(LogError::Empty)?;
        let history = chunk.lines().flat_map(Line::records).filter(|record| index.in_history(Some(head), record.seq));
        let records: Vec<_> = history.cloned().collect();
        let mut replay = Replay::new(program, None);
        records.iter().for_each(|record| replay.push(record));
        let (machine, verdict) = replay.finish();
        if let Some(conflict) = verdict.conflict {
            return Err(conflict.into());
        }
        let mut sim = Self::idle(machine, records);
        sim.turn(Machine::resume);
        Ok(sim)
    }

    /// The history as a `log.jsonl`, one record to a line, for [`check_log`] to read after later edits.
    pub fn log(&self) -> String {
        let (mut index, mut bytes) = (Index::default(), Vec::new());
        index.begin(0, &mut bytes).expect("an empty log can begin");
        for record in &self.records {
            // A stored run's other branches leave gaps in the numbers.
            let seq = index.next_seq();
            let record = crate::log::Record { seq, parent: (seq > 1).then_some(seq - 1), ..record.clone() };
            let time = record.time;
            index.append_batch(MAIN, &[record], time, &mut bytes).expect("the machine writes what a log can hold");
        }
        String::from_utf8(bytes).expect("a log is text")
    }
}
