//! Putting pinned files back, and saving what they displace.

use super::{Run, names};
use crate::store::{StoreError, object_name};
use crate::workspace::{Workspace, WorkspaceError};
use crate::{Error, Result, clock};
use hyperchart::log::{Millis, Pin};
use hyperchart::{Str, Value};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A file that was saved before pinned content took its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Displaced {
    /// Where it was.
    pub path: PathBuf,
    /// Its content, in the run's artifact store.
    pub saved: Pin,
}

/// A line of `displaced.jsonl`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Displacement {
    branch_id: Str,
    at: Millis,
    file: Displaced,
}

impl Run {
    /// The files on this machine that pinned content has replaced from `since` on.
    pub(crate) fn displaced_since(&self, since: Millis) -> Result<Vec<Displaced>> {
        let lines = self.store.get(names::DISPLACED, 0)?.unwrap_or_default();
        let notes = lines.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        let is_here = |note: &Displacement| note.at >= since && note.file.path.exists();
        Ok(notes.filter(is_here).map(|note| note.file).collect())
    }

    pub(super) fn restore_pins(
        &self,
        branch: &str,
        workspace: &Workspace,
        pins: Vec<(Str, Pin)>,
    ) -> Result<Vec<Displaced>> {
        let (dir, mut stale, mut displaced) = (workspace.dir(), Vec::new(), Vec::new());
        let refusal = |path: &str, source| Error::Restore { path: dir.join(path), source };
        // Every file is looked at before any is replaced, so that a refusal leaves them all alone.
        for (path, pin) in pins {
            match workspace.needs_restoring(&path, &pin) {
                Ok(is_stale) => stale.extend(is_stale.then_some((path, pin))),
                // A log that came from elsewhere may never have had its files.
                Err(WorkspaceError::Store(StoreError::NoSuchObject(_))) if self.meta()?.run_id.is_none() => {}
                Err(source) => return Err(refusal(&path, source)),
            }
        }
        for (path, pin) in stale {
            let Some(saved) = workspace.restore(&path, &pin).map_err(|source| refusal(&path, source))? else {
                continue;
            };
            if self.has_workers() {
                // So that a person finds it where a run in files has it.
                Workspace::new(self.dir(), self.store.clone())
                    .restore_if_missing(&object_name(&saved.hash)?, &saved)?;
            }
            let file = Displaced { path: dir.join(path.as_str()), saved };
            let note = Displacement { branch_id: branch.into(), at: clock::now(), file: file.clone() };
            let note = Value::encode(&note).map_err(Error::invalid("the path"))?;
            self.store.append(names::DISPLACED, format!("{note}\n").as_bytes())?;
            displaced.push(file);
        }
        self.note_place(branch, dir)?;
        Ok(displaced)
    }
}
