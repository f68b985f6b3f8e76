//! One branch of a run, kept folded, and the questions that the API asks of it.

mod changes;
mod clock;
mod costs;
mod files;
mod index;
mod items;
mod lists;
mod messages;
mod past;
mod progress;
mod question;
mod snapshot;
mod status;
mod transcripts;
mod visit;

pub(super) use changes::Diffs;
pub(crate) use progress::StateProgress;
pub(crate) use question::patches_of;
pub(super) use snapshot::RunSnapshot;
pub(crate) use status::Status;
pub(super) use transcripts::VisitWithTranscript;
pub use transcripts::{StoredTranscripts, TranscriptReader, TranscriptRequest};

use super::chart::Drawing;
use super::error::{InspectorError, Result};
use super::query::Query;
use clock::WorkClock;
use hyperchart::log::{Millis, Seq};
use hyperchart::machine::{Focus, Machine, Program};
use hyperchart_runner::Run;
use hyperchart_runner::agents::Progress;
use hyperchart_runner::cli::words;
use hyperchart_runner::run::{Condition, Follower};
use hyperchart_runner::store::ItemPlace;
use index::HistoryIndex;
use items::ItemTotalsByPath;
use past::Past;
use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// How many gates, agents, actors and messages a snapshot lists.
const LISTED: usize = 50;
/// How many of a stopped run's gates are watched for an answer or a deadline, which leave no record.
const WATCHED_GATES: usize = 5;

/// One branch of a run, with all that is kept of it between requests.
pub(crate) struct BranchView {
    follower: Follower<HistoryIndex>,
    /// Made when first asked for, with the program that it is of.
    drawing: Option<(Arc<Program>, Arc<Drawing>)>,
    past: Past,
    /// The last fingerprint, and the version that it was given.
    version: Option<(Fingerprint, u64)>,
}

/// Changes whenever a snapshot would, and costs far less.
#[derive(PartialEq)]
struct Fingerprint {
    log_bytes: u64,
    condition: Condition,
    is_locked: bool,
    agents: Progress,
    closed_gates: Vec<Option<String>>,
    /// A worker takes an item with no record of that.
    items_on_workers: Vec<ItemPlace>,
}

/// The branch at one record.
struct Moment<'a> {
    follower: &'a Follower<HistoryIndex>,
    index: &'a HistoryIndex,
    machine: &'a Machine,
    /// The last record that counts; 0 if there is none.
    at: Seq,
    /// Whether that is not the branch's head.
    is_past: bool,
    /// The time of that record or, at the head, the present.
    time: Millis,
    /// How the branch stands now, even in the past.
    condition: Condition,
    focus: Focus,
    clock: WorkClock,
    /// The visits to `merge` states that wait for their turn, in order.
    queued_merges: Vec<Seq>,
    /// The numbers of the open gates, in order.
    gates: Vec<Seq>,
    item_totals: OnceCell<ItemTotalsByPath<'a>>,
}

impl BranchView {
    pub(crate) fn open(run: &Run, branch: &str) -> hyperchart_runner::Result<Self> {
        Ok(Self { follower: run.follow_with(branch, None)?, drawing: None, past: Past::default(), version: None })
    }

    /// Reads only what has been added to the log, unless the branch was rewound or its chart edited.
    /// Says whether it has been.
    pub(crate) fn refresh(&mut self) -> hyperchart_runner::Result<bool> {
        let is_refolded = self.follower.refresh(|_, _| {})?;
        if is_refolded {
            self.past = Past::default();
        }
        Ok(is_refolded)
    }

    pub(crate) fn follower(&self) -> &Follower<HistoryIndex> {
        &self.follower
    }

    /// The chart, with no container folded.
    pub(super) fn drawing(&mut self) -> Arc<Drawing> {
        let program = self.follower.machine().program();
        self.drawing.take_if(|(drawn, _)| !Arc::ptr_eq(drawn, program));
        self.drawing.get_or_insert_with(|| (program.clone(), Drawing::of(program, &[]).into())).1.clone()
    }

    /// A number that stays the same for as long as a snapshot would. No two views give the same.
    pub(crate) fn version(&mut self) -> Result<u64> {
        static NEXT_VERSION: AtomicU64 = AtomicU64::new(1);
        let condition = self.condition()?;
        let run = self.follower.run();
        let watched = if condition.state.is_live() { 0 } else { WATCHED_GATES };
        let queue = run.store().items().filter(|_| condition.state.is_live());
        let fingerprint = Fingerprint {
            items_on_workers: queue.map(|queue| queue.places(self.follower.branch())).transpose()?.unwrap_or_default(),
            log_bytes: self.follower.log().index().end().bytes,
            is_locked: run.store().is_locked()?,
            agents: run.progress()?,
            closed_gates: self.follower.questions(condition.state, watched).iter().map(|it| it.why_closed()).collect(),
            condition,
        };
        self.version.take_if(|(known, _)| *known != fingerprint);
        Ok(self.version.get_or_insert_with(|| (fingerprint, NEXT_VERSION.fetch_add(1, Ordering::Relaxed))).1)
    }

    /// The run's arguments, which a fork or a rewind may have changed.
    pub(super) fn args(&mut self, query: &Query) -> Result<hyperchart::Object> {
        Ok(self.moment(query)?.machine.args())
    }

    fn condition(&mut self) -> Result<Condition> {
        // A runner that has just let go may have finished the run since the last reading.
        if !self.follower.state()?.is_live() {
            self.refresh()?;
        }
        Ok(self.follower.condition()?)
    }

    fn moment(&mut self, query: &Query) -> Result<Moment<'_>> {
        let condition = self.condition()?;
        let follower = &self.follower;
        let index = follower.observer();
        let head = index.marks.last().map_or(0, |mark| mark.seq);
        let at = query.at.unwrap_or(head);
        let now = words::now();
        let (machine, time) = if at == head {
            (follower.machine(), now)
        } else {
            let position = index.position(at)?;
            (self.past.machine_after(follower, position)?, index.marks[position].time)
        };

        let merges = machine.merge_queue();
        let mut queued_merges: Vec<_> = merges.iter().filter(|it| it.ahead > 0).map(|it| it.invoke).collect();
        queued_merges.sort_unstable();
        let mut gates = machine.gate_numbers();
        gates.sort_unstable();
        Ok(Moment {
            follower,
            index,
            machine,
            at,
            is_past: at != head,
            time,
            focus: query.item.as_ref().map(|item| machine.focus(item)).unwrap_or_default(),
            clock: WorkClock::of(follower, condition.state, now)?,
            condition,
            queued_merges,
            gates,
            item_totals: OnceCell::new(),
        })
    }
}

impl Moment<'_> {
    /// The number of the state at a template path.
    fn state(&self, path: &str) -> Result<usize> {
        let found = self.index.tree.drawn().find(|&state| self.index.tree.states[state].path == path);
        found.ok_or_else(|| InspectorError::Missing(format!("state `{path}` in the run's chart")))
    }
}

/// What a program printed, without its colours and other codes for a terminal.
fn plain(printed: &str) -> String {
    hyperchart_runner::internal::text::printable(printed).into_owned()
}

/// Adds the types of the answers about a run to `schemas`.
#[cfg(test)]
pub(super) fn describe_answers(schemas: &mut schemars::SchemaGenerator) {
    schemas.subschema_for::<RunSnapshot>();
    schemas.subschema_for::<changes::Changes>();
    schemas.subschema_for::<changes::FilePatch>();
    schemas.subschema_for::<costs::StateCost>();
    schemas.subschema_for::<files::ArtifactContent>();
    schemas.subschema_for::<files::OutputText>();
    schemas.subschema_for::<items::ItemPage>();
    schemas.subschema_for::<lists::BranchRow>();
    schemas.subschema_for::<lists::FactRow>();
    schemas.subschema_for::<lists::RewindRow>();
    schemas.subschema_for::<messages::MessageRow>();
    schemas.subschema_for::<visit::VisitDetail>();
}
