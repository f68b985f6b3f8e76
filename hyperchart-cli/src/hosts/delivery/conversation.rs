//! Which runs a conversation follows: those that it started, and those that it has gone on with.
//!
//! The list is a folder beside the runs, with a file for each, so a waiter never looks at any other run.

use crate::hosts::{failed, replace};
use hyperchart_runner::internal::safe_dir_name;
use hyperchart_runner::store::FileStore;
use hyperchart_runner::{Result, Run};
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

/// Names the newest waiter. No run's file starts with a dot.
const WAITER: &str = ".waiter";

/// Its time is that of the last look for news, so that whoever expects a notice can tell silence from a stalled waiter.
const LOOKED: &str = ".looked";

/// One conversation with a coding agent.
#[derive(Clone)]
pub(crate) struct Conversation {
    /// `HOST:ID`, as a run's `owner` has it.
    pub name: String,
    dir: PathBuf,
}

/// While this lives, a tool call reports on the run and no waiter does.
pub(crate) struct Hold(File);

impl Drop for Hold {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec has the file open too.
        _ = self.0.unlock();
    }
}

impl Conversation {
    pub fn new(host: &str, id: &str) -> Result<Self> {
        let name = format!("{host}:{id}");
        let dir = FileStore::default_dir()?.with_file_name("conversations").join(safe_dir_name(&name));
        Ok(Self { name, dir })
    }

    /// Adds `run` to the list, and holds it.
    pub fn follow(&self, run: &Run) -> Result<Hold> {
        let follow = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
            let _turn = self.turn()?;
            let entry = self.entry(run);
            if !entry.exists() {
                replace(&entry, run.address().as_encoded_bytes())?;
            }
            let file = File::open(entry)?;
            file.lock_shared().map(|()| Hold(file))
        };
        follow().map_err(failed("write to", &self.dir))
    }

    /// The same only if it is on the list already.
    pub fn hold(&self, run: &Run) -> Result<Option<Hold>> {
        self.follows(run).then(|| self.follow(run)).transpose()
    }

    pub fn follows(&self, run: &Run) -> bool {
        self.entry(run).exists()
    }

    fn entry(&self, run: &Run) -> PathBuf {
        self.dir.join(safe_dir_name(run.id()))
    }

    /// The names of the list's entries, which sort as their runs' ids do.
    pub(super) fn entries(&self) -> Vec<String> {
        let names =
            fs::read_dir(&self.dir).into_iter().flatten().filter_map(|it| it.ok()?.file_name().into_string().ok());
        names.filter(|name| !name.starts_with('.')).collect()
    }

    pub fn follows_nothing(&self) -> bool {
        self.entries().is_empty()
    }

    /// What finds an entry's run.
    pub(super) fn address(&self, entry: &str) -> Option<String> {
        fs::read_to_string(self.dir.join(entry)).ok()
    }

    pub(super) fn forget(&self, entry: &str) {
        // An entry that stays is only looked at again.
        _ = fs::remove_file(self.dir.join(entry));
    }

    /// Whether a tool call has a [`Hold`] on `run`. The caller has the [`turn`](Self::turn).
    pub(super) fn is_held(&self, run: &Run) -> bool {
        File::open(self.entry(run)).map(Hold).is_ok_and(|probe| probe.0.try_lock().is_err())
    }

    /// Makes whoever else decides what to tell this conversation wait.
    pub(super) fn turn(&self) -> io::Result<Hold> {
        let dir = File::open(&self.dir)?;
        dir.lock().map(|()| Hold(dir))
    }

    /// Makes this process the conversation's waiter, in place of any other.
    pub fn begin_waiting(&self) -> Result<()> {
        replace(&self.dir.join(WAITER), std::process::id().to_string().as_bytes())
            .map_err(failed("write to", &self.dir))
    }

    pub(super) fn note_look(&self) {
        _ = File::create(self.dir.join(LOOKED));
    }

    /// Whether no newer waiter has begun.
    pub fn is_waiting(&self) -> bool {
        fs::read_to_string(self.dir.join(WAITER)).is_ok_and(|pid| pid == std::process::id().to_string())
    }
}
