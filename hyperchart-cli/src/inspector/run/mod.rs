//! One branch of a run, kept folded, and the questions that the API asks of it.

mod files;
mod lists;
mod past;
mod picture;
mod snapshot;
mod story;
mod transcripts;
mod visit;

pub use transcripts::{StoredTranscripts, TranscriptReader, TranscriptRequest};

use super::chart::Drawing;
use super::error::{InspectorError, Result};
use hyperchart::log::Seq;
use hyperchart::machine::{Focus, Machine, Program};
use hyperchart_runner::Run;
use hyperchart_runner::agents::Progress;
use hyperchart_runner::run::{Follower, RunState};
use past::Past;
use serde::Deserialize;
use std::sync::Arc;
use story::Story;

const PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

/// How many gates, agents, actors and messages a snapshot lists.
const LISTED: usize = 50;

/// A request's query. Each question reads the fields that mean something to it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Look {
    pub branch: Option<String>,
    /// The record to stop at, and not the head.
    pub at: Option<Seq>,
    /// The one item of a map to look at.
    pub item: Option<String>,
    /// A state's template path.
    pub state: Option<String>,
    pub offset: usize,
    pub limit: Option<usize>,
    pub status: Option<String>,
    pub search: Option<String>,
    /// The record that began a visit.
    pub visit: Option<Seq>,
    pub before: Option<u64>,
    pub entry: Option<u64>,
    pub file: Option<String>,
    pub hash: Option<String>,
    pub against: Option<String>,
}

impl Look {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(PAGE).min(MAX_PAGE)
    }
}

fn required<'a, T>(field: &'a Option<T>, name: &str) -> Result<&'a T> {
    field.as_ref().ok_or_else(|| InspectorError::BadRequest(format!("`{name}` is missing from its query")))
}

pub(super) struct Watched {
    follower: Follower<Story>,
    /// Made when first asked for, with the program that it is of.
    drawing: Option<(Arc<Program>, Drawing)>,
    past: Past,
}

/// Changes whenever a snapshot would, and costs far less.
#[derive(PartialEq)]
pub(super) struct Pulse(u64, RunState, bool, Progress);

/// The branch at one record.
struct Moment<'a> {
    follower: &'a Follower<Story>,
    story: &'a Story,
    machine: &'a Machine,
    /// The last record that counts; 0 if there is none.
    at: Seq,
    /// How the branch stands now. Absent in the past, which has no runner to ask.
    now: Option<RunState>,
    focus: Focus,
}

impl Watched {
    pub fn open(run: &Run, branch: &str) -> Result<Self> {
        Ok(Self { follower: run.follow_with(branch, None)?, drawing: None, past: Past::default() })
    }

    /// Reads only what has been added to the log, unless the branch was rewound or its chart edited.
    pub fn refresh(&mut self) -> Result<()> {
        if self.follower.refresh(|_, _| {})? {
            self.past = Past::default();
        }
        Ok(())
    }

    pub fn follower(&self) -> &Follower<Story> {
        &self.follower
    }

    pub fn drawing(&mut self) -> &Drawing {
        let program = self.follower.machine().program();
        self.drawing.take_if(|(drawn, _)| !Arc::ptr_eq(drawn, program));
        &self.drawing.get_or_insert_with(|| (program.clone(), Drawing::of(program))).1
    }

    pub fn pulse(&self) -> Result<Pulse> {
        let (run, read) = (self.follower.run(), self.follower.log().index().end().bytes);
        Ok(Pulse(read, self.follower.state()?, run.store().is_locked()?, run.progress()?))
    }

    fn moment(&mut self, look: &Look) -> Result<Moment<'_>> {
        let mut now = self.follower.state()?;
        // A runner that has just let go may have finished the run since the last reading.
        if !now.is_live() {
            self.refresh()?;
            now = self.follower.state()?;
        }
        let (follower, story) = (&self.follower, self.follower.observer());
        let head = story.marks.last().map_or(0, |mark| mark.seq);
        let (machine, at, now) = match look.at.filter(|&at| at != head) {
            Some(at) => (self.past.machine_after(follower, story.position(at)?)?, at, None),
            None => (follower.machine(), head, Some(now)),
        };
        let focus = look.item.as_ref().map(|item| machine.focus(item)).unwrap_or_default();
        Ok(Moment { follower, story, machine, at, now, focus })
    }
}

impl Moment<'_> {
    /// Whether work that is under way in the log is really going on.
    fn is_driven(&self) -> bool {
        self.now.is_none_or(RunState::is_live)
    }

    /// The number of the state at a template path.
    fn state(&self, path: &str) -> Result<usize> {
        let found = self.story.tree.drawn().find(|&state| self.story.tree.states[state].path == path);
        found.ok_or_else(|| InspectorError::Missing(format!("state `{path}` in the run's chart")))
    }
}
