//! Puts the files that a chart carries where its scripts can run them.

use super::WorkspaceError;
use super::confined::Confined;
use hyperchart::model::chart::Asset;
use std::fs::{File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Writes each asset under `dir` as an executable file, unless it is there already.
pub fn lay_out_assets(dir: &Path, assets: &[Asset]) -> Result<(), WorkspaceError> {
    std::fs::create_dir_all(dir).map_err(|source| WorkspaceError::Io { path: dir.display().to_string(), source })?;
    for asset in assets {
        let place = Confined::new(dir, &asset.name)?;
        if !place.open()?.is_some_and(|file| is_laid_out(file, &asset.bytes)) {
            place.write(&mut &asset.bytes[..], Some(Permissions::from_mode(0o755)))?;
        }
    }
    Ok(())
}

fn is_laid_out(mut file: File, bytes: &[u8]) -> bool {
    let mut found = Vec::new();
    file.metadata().is_ok_and(|about| about.len() == bytes.len() as u64 && about.permissions().mode() & 0o100 != 0)
        && file.read_to_end(&mut found).is_ok()
        && found == bytes
}
