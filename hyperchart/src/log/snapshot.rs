//! What the log knows of the source tree. The files themselves are in the run's snapshot store.

use super::{Seq, StatePath};
use crate::Str;
use serde::{Deserialize, Serialize};

/// Names one state of a checkout's files and of its `HEAD`. Equal content has an equal id.
pub type SnapshotId = Str;

/// Where steps work: the branch's own directory, which is the default, or one own checkout.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct CheckoutId {
    /// The compound or the map's item that owns it; empty for the branch's own directory.
    pub owner: StatePath,
    /// The record that entered the owner. Each entry has a new checkout.
    pub entered: Seq,
}

impl CheckoutId {
    /// Whether this is the branch's own directory.
    pub fn is_root(&self) -> bool {
        self.owner.as_str().is_empty()
    }
}

/// `snapshot`: how a checkout's files stood at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// Why it was taken.
    pub when: Occasion,
    /// The files.
    pub id: SnapshotId,
    /// Whose files they are.
    #[serde(default, skip_serializing_if = "CheckoutId::is_root")]
    pub checkout: CheckoutId,
    /// The action that it was taken for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<StatePath>,
    /// The record that began that action's visit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invoke: Option<Seq>,
    /// After a step or a merge: the files as it found them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<SnapshotId>,
    /// The checkout's last snapshot, if the files differ from it and the run was at work there meanwhile.
    /// The run made those changes, so a rewind undoes them. Any others are a person's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_since: Option<SnapshotId>,
    /// How much differs from `before`, if anything does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<ChangeCounts>,
    /// For a merge that landed: the checkout that it took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<CheckoutId>,
    /// A new value for [`SourceState::origin`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<SnapshotId>,
    /// A new value for [`SourceState::base`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<SnapshotId>,
    /// A new value for [`SourceState::commit_base`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit_base: Option<SnapshotId>,
    /// What a person should know, such as a file that is too large to be covered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Str>,
}

/// Why a snapshot was taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Occasion {
    /// The run began, or an own checkout was made.
    Opened,
    /// A step is about to start.
    Before,
    /// A step has ended, in any way.
    After,
    /// A merge has landed in the checkout.
    Landed,
    /// The files have changed apart from a step, as when a merge brings in the parent's changes.
    #[default]
    Updated,
}

/// The size of a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeCounts {
    /// Files that were added, changed or deleted.
    pub files: u64,
    /// Lines that were added.
    pub added: u64,
    /// Lines that were removed.
    pub removed: u64,
}

impl std::fmt::Display for ChangeCounts {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let noun = if self.files == 1 { "file" } else { "files" };
        write!(out, "{} {noun}, +{} -{}", self.files, self.added, self.removed)
    }
}

/// What a checkout's snapshots add up to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceState {
    /// Its files now.
    pub latest: SnapshotId,
    /// Its files without its own work: what it began with, and what its parent or a person has changed since.
    pub origin: SnapshotId,
    /// The last files that it had in common with its parent, from which a merge counts each side's changes.
    pub base: SnapshotId,
    /// The parent's files and `HEAD` on which its own commits were made.
    pub commit_base: SnapshotId,
}

impl SourceState {
    /// A checkout that begins with the files `id`.
    pub fn new(id: &SnapshotId) -> Self {
        Self { latest: id.clone(), origin: id.clone(), base: id.clone(), commit_base: id.clone() }
    }

    /// Takes in the checkout's next snapshot.
    pub fn update(&mut self, snapshot: &Snapshot) {
        self.latest = snapshot.id.clone();
        for (kept, new) in [
            (&mut self.origin, &snapshot.origin),
            (&mut self.base, &snapshot.base),
            (&mut self.commit_base, &snapshot.commit_base),
        ] {
            if let Some(new) = new {
                *kept = new.clone();
            }
        }
    }
}
