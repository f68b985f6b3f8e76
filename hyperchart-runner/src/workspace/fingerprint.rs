//! Tells whether a file has been written, replaced or touched, without reading it.

use serde::{Deserialize, Serialize};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Linux stamps files from a clock that may advance only a hundred times a second.
const FINE_TICK: Duration = Duration::from_millis(11);
/// Some file systems keep whole seconds.
const COARSE_TICK: Duration = Duration::from_millis(1011);

/// What the file system says of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub size: u64,
    inode: u64,
    /// When it last changed in any way, or the link to it did. Unlike the time of modification, no program can set it.
    changed: Duration,
}

impl Fingerprint {
    pub(super) fn of(path: &Path) -> Option<Self> {
        let (file, link) = (path.metadata().ok().filter(|found| found.is_file())?, path.symlink_metadata().ok()?);
        let changed = [&file, &link].map(|found| Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32));
        Some(Self { size: file.len(), inode: file.ino(), changed: changed[0].max(changed[1]) })
    }

    /// For how much longer another write could leave the fingerprint as it is.
    pub fn rest_of_tick(&self) -> Duration {
        let tick = if self.changed.subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK };
        tick.saturating_sub(SystemTime::now().duration_since(UNIX_EPOCH + self.changed).unwrap_or_default())
    }
}
