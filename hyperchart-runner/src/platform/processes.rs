//! What the system says about another process. Only Linux says anything, so elsewhere every answer is empty.

use super::{numbered_entries, parse_pid, pid_of};
use rustix::process::Pid;
use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};

/// Tells a file or a pipe from every other on this machine.
pub(crate) type FileId = (u64, u64);

pub(crate) fn file_id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

/// A process at one moment.
pub(crate) struct ProcessInfo {
    pub pid: Pid,
    /// The name of its program, without the folder.
    pub name: String,
    pub parent: Option<Pid>,
    pub session: Option<Pid>,
    /// When it started, in clock ticks since boot. Together with `pid`, this names one process for good.
    pub started: u64,
    /// Whether it is computing or waiting for the disk, rather than asleep.
    pub is_busy: bool,
    /// Whether it has ended, and only waits to be collected.
    pub is_zombie: bool,
}

/// One of a process's descriptors.
pub(crate) struct OpenFile {
    pub number: i32,
    pub id: FileId,
    pub is_pipe: bool,
    /// Whether it has a path, as a file or a FIFO does.
    pub is_named: bool,
    pub is_writable: bool,
}

/// Every process that this one can see.
pub(crate) fn all() -> impl Iterator<Item = ProcessInfo> {
    numbered_entries("/proc").filter_map(pid_of).filter_map(ProcessInfo::of)
}

impl ProcessInfo {
    pub fn of(pid: Pid) -> Option<Self> {
        Self::from_stat(pid, &String::from_utf8_lossy(&read(pid, "stat")))
    }

    /// Reads "pid (name) state parent group session …", where the name may hold any bytes. A process that is just being
    /// collected has -1 for its group and its session.
    fn from_stat(pid: Pid, stat: &str) -> Option<Self> {
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = rest.split_whitespace().collect();
        let pid_at = |at: usize| parse_pid(fields.get(at)?);
        let state = *fields.first()?;
        Some(Self {
            pid,
            name: name.into(),
            parent: pid_at(1),
            session: pid_at(3),
            started: fields.get(19)?.parse().ok()?,
            is_busy: matches!(state, "R" | "D"),
            is_zombie: matches!(state, "Z" | "X"),
        })
    }

    /// Its program and arguments, with spaces between them.
    pub fn command_line(&self) -> String {
        match String::from_utf8_lossy(&read(self.pid, "cmdline")).replace('\0', " ").trim() {
            "" => self.name.clone(),
            words => words.into(),
        }
    }

    /// Whether it was started with a variable whose `NAME=value` begins with `prefix`.
    pub fn has_variable(&self, prefix: &str) -> bool {
        read(self.pid, "environ").split(|&byte| byte == 0).any(|entry| entry.starts_with(prefix.as_bytes()))
    }

    pub fn open_files(&self) -> Vec<OpenFile> {
        let folder = format!("/proc/{}/fd", self.pid.as_raw_pid());
        let describe = |number| {
            let link = format!("{folder}/{number}");
            let file = fs::metadata(&link).ok()?;
            Some(OpenFile {
                number,
                id: file_id(&file),
                is_pipe: file.file_type().is_fifo(),
                is_named: fs::read_link(&link).ok()?.is_absolute(),
                // The link's own permissions show how the file was opened.
                is_writable: fs::symlink_metadata(&link).ok()?.mode() & 0o200 != 0,
            })
        };
        numbered_entries(&folder).filter_map(describe).collect()
    }
}

fn read(pid: Pid, file: &str) -> Vec<u8> {
    fs::read(format!("/proc/{}/{file}", pid.as_raw_pid())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_is_being_collected_has_no_parent_and_no_session() {
        let stat = "7 (a) b) X 0 -1 -1 0 -1 4227084 0 0 0 0 0 0 0 0 20 0 0 0 12345 0 0";
        let process = ProcessInfo::from_stat(pid_of(7).unwrap(), stat).unwrap();
        assert_eq!((&*process.name, process.parent, process.session), ("a) b", None, None));
        assert_eq!((process.started, process.is_zombie), (12345, true));
    }
}
