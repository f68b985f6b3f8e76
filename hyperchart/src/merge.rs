//! The reply of a `merge` state.

/// What came of a `merge` state.
#[hyperchart::events]
#[derive(PartialEq, Eq)]
pub enum Merge {
    /// The parent has the merged tree, and the checkout goes on from there.
    Merged,
    /// The merge is not clean. The parent is untouched, and the checkout holds the parent's changes, with markers.
    Conflict {
        /// The files in conflict, relative to the working directory.
        files: Vec<String>,
    },
    /// `validate` or `protect` refused the merged tree. The parent is untouched, and the checkout holds that tree.
    Rejected {
        /// The end of what the guard printed, or the protected files that differ.
        reason: String,
    },
}
