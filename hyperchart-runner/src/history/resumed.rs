//! Remembers how far long logs have been replayed, so that a process that takes a run again reads only what is new.

use super::{FoldedHistory, Log, Result, Writer};
use crate::store::RunStore;
use hyperchart::Str;
use hyperchart::log::Seq;
use hyperchart::machine::Program;
use std::collections::VecDeque;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A shorter log is replayed about as fast as its state is copied.
const LEAST_BYTES: u64 = 64 << 10;
/// The most runs that are remembered, and the most bytes that their logs may have together.
const MOST_RUNS: usize = 1_000;
const MOST_BYTES: u64 = 1 << 30;
/// The end of a line holds its checksum.
const TAIL_BYTES: u64 = 64;

/// The states that runs had when they were last taken, least recently first. Each is of a run's only chart.
#[derive(Default)]
pub(crate) struct Replays(Mutex<VecDeque<Replayed>>);

struct Replayed {
    /// The run's id, its directory and the branch. A state has paths in that directory, and items get another.
    key: (String, PathBuf, Str),
    index: hyperchart::log::Index,
    /// The last bytes that were read, which tell whether the store still has that log.
    tail: Vec<u8>,
    head: Option<Seq>,
    history: FoldedHistory,
}

fn tail_of(run: &dyn RunStore, length: u64) -> Option<Vec<u8>> {
    let mut tail = Vec::new();
    run.read_log(length.checked_sub(TAIL_BYTES)?).ok()?.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    Some(tail)
}

impl Replays {
    fn all(&self) -> MutexGuard<'_, VecDeque<Replayed>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// [`fold_log`](Self::fold_log) for a writer, which then need not read the log.
    pub fn fold(&self, writer: &mut Writer, branch: &Str, program: &Arc<Program>) -> Result<FoldedHistory> {
        if !writer.is_unread() {
            return writer.fold(branch, None, || FoldedHistory::new(program), FoldedHistory::push);
        }
        let (log, history) = self.fold_log(writer.run(), branch, program)?;
        writer.take_log(log);
        Ok(history)
    }

    /// Folds the history of `branch` under `program`, from where it was left the last time if it has only grown since.
    pub fn fold_log(
        &self,
        run: &Arc<dyn RunStore>,
        branch: &Str,
        program: &Arc<Program>,
    ) -> Result<(Log, FoldedHistory)> {
        let key = (run.id().to_owned(), run.local_dir().to_owned(), branch.clone());
        let earlier = {
            let mut all = self.all();
            all.iter().position(|it| it.key == key).and_then(|at| all.remove(at))
        };
        let (log, history) = match earlier.map(|earlier| Self::resume(run, earlier)).transpose()?.flatten() {
            Some(resumed) => resumed,
            None => {
                let mut log = Log::new(run.clone());
                let history = log.fold(branch, None, || FoldedHistory::new(program), FoldedHistory::push)?;
                (log, history)
            }
        };

        let index = &log.index;
        let length = index.end().bytes;
        if let Some(tail) = (length >= LEAST_BYTES).then(|| tail_of(&**run, length)).flatten() {
            let head = index.branch(branch)?.head;
            let replayed = Replayed { key, index: index.clone(), tail, head, history: history.clone() };
            let mut all = self.all();
            all.push_back(replayed);
            while all.len() > MOST_RUNS || all.iter().map(|it| it.index.end().bytes).sum::<u64>() > MOST_BYTES {
                all.pop_front();
            }
        }
        Ok((log, history))
    }

    /// `None` if the branch has been rewound since, or the log is another.
    fn resume(run: &Arc<dyn RunStore>, earlier: Replayed) -> Result<Option<(Log, FoldedHistory)>> {
        let Replayed { key: (.., branch), index, tail, mut head, mut history, .. } = earlier;
        if tail_of(&**run, index.end().bytes) != Some(tail) {
            return Ok(None);
        }
        let mut log = Log { run: run.clone(), index, torn: false };
        log.refresh(|line| {
            for record in line.records().iter().filter(|_| line.branch() == branch.as_str()) {
                if record.parent == head {
                    history.push(record);
                    head = Some(record.seq);
                }
            }
        })?;
        Ok((log.index.branch(&branch)?.head == head).then_some((log, history)))
    }
}
