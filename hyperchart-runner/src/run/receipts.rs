//! Who has been told of a gate or an ending.

use super::{Run, names};
use crate::Result;
use hyperchart::log::Seq;

impl Run {
    /// Whether `audience` has been told of the gate, or the ending, at record `seq`.
    #[doc(hidden)]
    pub fn has_receipt(&self, branch: &str, seq: Seq, audience: &str) -> Result<bool> {
        Ok(self.store.get(&receipt(branch, seq, audience), 0)?.is_some())
    }

    /// Notes that `audience` is being told of the gate, or the ending, at record `seq`.
    /// Of all who ask, only one gets true.
    #[doc(hidden)]
    pub fn claim_receipt(&self, branch: &str, seq: Seq, audience: &str) -> Result<bool> {
        Ok(self.store.put_new(&receipt(branch, seq, audience), b"")?)
    }

    /// Takes a claim back, so that `audience` is told after all.
    #[doc(hidden)]
    pub fn withdraw_receipt(&self, branch: &str, seq: Seq, audience: &str) -> Result<()> {
        Ok(self.store.remove(&receipt(branch, seq, audience))?)
    }

    /// The same as a claim, but after the telling, and at once, so that only a crash in that instant tells twice.
    pub(crate) fn leave_receipt(&self, branch: &str, seq: Seq, audience: &str) -> Result<()> {
        Ok(self.store.append(&receipt(branch, seq, audience), b"\n")?)
    }
}

fn receipt(branch: &str, seq: Seq, audience: &str) -> String {
    names::interaction(branch, seq, &format!("receipts/{}", crate::workspace::safe_dir_name(audience)))
}
