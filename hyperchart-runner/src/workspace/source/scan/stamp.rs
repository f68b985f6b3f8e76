//! Tells that a file has not been written, without reading it.

use crate::workspace::source::git::Mode;
use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};
use std::time::{SystemTime, UNIX_EPOCH};

const SECOND: i64 = 1_000_000_000;
/// Linux stamps files from a clock that may advance only a hundred times a second.
const FINE_TICK: i64 = SECOND / 50;
/// Some file systems keep only every second second.
const COARSE_TICK: i64 = 2 * SECOND + FINE_TICK;

/// What the file system says of a file or a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// When it last changed in any way, in nanoseconds. Unlike `mtime`, no program can set it.
    pub ctime: i64,
    pub mtime: i64,
    pub size: u64,
    /// Cut to the 32 bits that git's index keeps.
    pub inode: u32,
}

/// The present time, as stamps count it.
pub(in crate::workspace::source) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

/// What a snapshot calls this kind of thing. `None` is a socket, a pipe or a device, which no snapshot holds.
pub(in crate::workspace::source) fn mode_of(stat: &Stat) -> Option<Mode> {
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile if stat.st_mode & 0o100 != 0 => Some(Mode::Executable),
        FileType::RegularFile => Some(Mode::File),
        FileType::Symlink => Some(Mode::Link),
        FileType::Directory => Some(Mode::Folder),
        _ => None,
    }
}

#[allow(clippy::unnecessary_cast, reason = "the types of these fields differ between systems")]
impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        Self {
            ctime: (stat.st_ctime as i64).wrapping_mul(SECOND).wrapping_add(stat.st_ctime_nsec as i64),
            mtime: (stat.st_mtime as i64).wrapping_mul(SECOND).wrapping_add(stat.st_mtime_nsec as i64),
            size: stat.st_size as u64,
            inode: stat.st_ino as u32,
        }
    }

    /// The stamp of what is at `path` itself, if anything is.
    pub fn at(path: &std::path::Path) -> Option<Self> {
        rustix::fs::lstat(path).ok().as_ref().map(Self::of)
    }

    /// Whether any write from the time `read_at` on must change this stamp. Until then the file can be written again
    /// with the same size in the same tick of the clock, and nothing would show it.
    pub fn is_settled(&self, read_at: i64) -> bool {
        let tick = if self.ctime % SECOND == 0 { COARSE_TICK } else { FINE_TICK };
        self.ctime.saturating_add(tick) < read_at
    }

    /// Itself, if it [is settled](Self::is_settled).
    pub fn if_settled(self, read_at: i64) -> Option<Self> {
        self.is_settled(read_at).then_some(self)
    }
}
