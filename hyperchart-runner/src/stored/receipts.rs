//! What people have been told of a branch's gates and its ending, and what they have yet to be told.

use super::{JsonDocuments, StoredRun};
use crate::error::Result;
use crate::store::{Durability, layout, safe_dir_name};
use hyperchart::log::{Seq, StatePath};
use hyperchart::machine::Notice;

/// The notice of a `final` that did not end the run, with that state.
pub type NestedNotice = (StatePath, Notice);

/// The receipts of one branch. Each says that an *audience* knows of the gate, or the ending, at a record.
pub struct Receipts<'a> {
    run: &'a StoredRun,
    branch: &'a str,
}

impl<'a> Receipts<'a> {
    pub(crate) fn of(run: &'a StoredRun, branch: &'a str) -> Self {
        Self { run, branch }
    }

    /// Whether `audience` has been told.
    pub fn has(&self, seq: Seq, audience: &str) -> Result<bool> {
        Ok(self.run.store.get(&self.name(seq, audience), 0)?.is_some())
    }

    /// Notes that `audience` is about to be told. Of all who ask, only one gets true.
    pub fn claim(&self, seq: Seq, audience: &str) -> Result<bool> {
        Ok(self.run.store.put_new(&self.name(seq, audience), b"")?)
    }

    /// Takes a claim back, so that `audience` is told after all.
    pub fn withdraw(&self, seq: Seq, audience: &str) -> Result<()> {
        Ok(self.run.store.remove(&self.name(seq, audience))?)
    }

    /// Notes that `audience` has just been told. It is quick, so that only a crash in that instant tells twice.
    pub fn leave(&self, seq: Seq, audience: &str) -> Result<()> {
        Ok(self.run.store.append(&self.name(seq, audience), b"\n")?)
    }

    /// Keeps notices that were reached while nobody was watching the run, for whoever looks next.
    pub fn keep_notices(&self, notices: Vec<NestedNotice>) -> Result<()> {
        if notices.is_empty() {
            return Ok(());
        }
        let earlier: Vec<NestedNotice> = self.run.store.read(&layout::kept_notices(self.branch))?.unwrap_or_default();
        self.run.store.write(&layout::kept_notices(self.branch), &[earlier, notices].concat(), Durability::Synced)
    }

    /// The notices that have been kept. Each is given once.
    pub fn take_notices(&self) -> Result<Vec<NestedNotice>> {
        let Some(notices) = self.run.store.read(&layout::kept_notices(self.branch))? else { return Ok(Vec::new()) };
        self.run.store.remove(&layout::kept_notices(self.branch))?;
        Ok(notices)
    }

    fn name(&self, seq: Seq, audience: &str) -> String {
        layout::interaction(self.branch, seq, &format!("receipts/{}", safe_dir_name(audience)))
    }
}
