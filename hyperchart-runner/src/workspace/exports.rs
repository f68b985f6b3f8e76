//! Writes the files that steps and people read outside any checkout: patches, and artifacts of other checkouts.

use super::source::{Diff, RunSource};
use super::{Directory, Workspace, made_dir};
use crate::error::{Error, Result};
use crate::store::layout;
use hyperchart::Value;
use hyperchart::log::SnapshotId;
use hyperchart::machine::{Export, ExportContent, Machine, Notice};
use std::sync::Arc;

/// The changes that the content of a patch stands for.
pub(crate) fn exported_diff(source: &Arc<RunSource>, snapshots: &Option<(SnapshotId, SnapshotId)>) -> Result<Diff> {
    Ok(source.diff(snapshots.as_slice())?)
}

/// The exports that `notices` name.
pub(crate) fn exports_of_notices(machine: &Machine, notices: impl Iterator<Item = Notice>) -> Vec<Export> {
    notices.filter_map(|notice| Value::encode(&notice).ok()).flat_map(|notice| machine.exports_in(&notice)).collect()
}

/// The exports that a person is shown of a branch at rest: those of its open gates, its notice and its output.
pub(crate) fn shown_exports(machine: &Machine) -> Vec<Export> {
    let mut exports = exports_of_notices(machine, machine.notice().into_iter());
    exports.extend(machine.output().into_iter().flat_map(|output| machine.exports_in(output)));
    exports.extend(machine.gates().iter().flat_map(|gate| machine.exports_for(gate)));
    exports
}

impl Workspace {
    /// Writes each of `exports` afresh, since a step may have changed an earlier copy.
    pub fn write_exports(&self, source: &Arc<RunSource>, exports: &[Export]) -> Result<()> {
        if exports.is_empty() {
            return Ok(());
        }
        let dir = made_dir(&self.run.dir().join(layout::EXPORTS))?;
        for Export { path, content } in exports {
            match content {
                ExportContent::Artifact(pin) => _ = Directory::new(&dir, self.run.store.clone()).restore(path, pin)?,
                ExportContent::Patch(snapshots) => {
                    let failed = || Error::system(format!("write {path}"));
                    let mut draft = tempfile::NamedTempFile::new_in(&dir).map_err(failed())?;
                    exported_diff(source, snapshots)?.write_patch(&mut draft)?;
                    draft.persist(path.as_str()).map_err(|refusal| failed()(refusal.error))?;
                }
            }
        }
        Ok(())
    }
}
