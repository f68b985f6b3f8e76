//! What a script leaves running when it exits, and how long each such process may go on.
//!
//! `exec > >(tee log)` leaves a filter that still has to pass the script's last lines on, and `server &` leaves a
//! process that would never end. The first must be waited for and the second must not, so they are told apart by
//! what they have open.

use crate::platform::processes::{FileId, OpenFile, ProcessInfo, file_id};
use crate::platform::tree;
use rustix::process::Pid;
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

/// How long a background process may go on if it is busy, or could still print.
pub(super) const BRIEF_WAIT: Duration = Duration::from_secs(2);
/// How long one may go on that is finishing the script's output or one of its artifacts.
const FINISHING_WAIT: Duration = Duration::from_secs(10);

/// A process that was still running after its script had exited, and had to be ended.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Leftover {
    /// Its program and arguments.
    pub command: String,
    /// Whether it had not finished the script's output or one of its artifacts, which may so be incomplete.
    pub was_writing: bool,
    /// Whether it could print to the script's stdout.
    pub could_print: bool,
}

/// Where a script's results go.
pub(super) struct Outputs {
    pub stdin: Option<FileId>,
    pub stdout: Option<FileId>,
    pub artifacts: Vec<PathBuf>,
}

/// One process that the script left, with all that it has started.
pub(super) struct Background {
    pub processes: Vec<ProcessInfo>,
    /// How long after the script's exit it is ended.
    pub wait: Duration,
    is_writing: bool,
    may_print: bool,
}

impl Background {
    pub fn to_leftover(&self) -> Leftover {
        Leftover {
            command: self.processes[0].command_line(),
            was_writing: self.is_writing,
            could_print: self.may_print,
        }
    }
}

/// What one process and its descendants have open.
struct Descriptors {
    /// The pipes from which it takes its input.
    inputs: Vec<FileId>,
    writes: HashSet<FileId>,
}

impl Outputs {
    /// Differs whenever an artifact has been made, written or replaced.
    pub fn artifact_states(&self) -> Vec<Option<(u64, Option<SystemTime>)>> {
        self.artifacts.iter().map(|path| path.metadata().ok().map(|file| (file.len(), file.modified().ok()))).collect()
    }

    /// Looks at every process that is left. A loop of `echo >> file` has the file open only for moments, so while
    /// `artifacts_are_changing`, any of them may be the writer.
    pub fn survey(&self, artifacts_are_changing: bool) -> Vec<Background> {
        let families: Vec<_> = orphans().into_iter().filter_map(family_of).collect();
        let open: Vec<_> = families.iter().map(|family| self.descriptors(family)).collect();
        let artifacts = self.artifacts.iter().filter_map(|path| Some(file_id(&path.metadata().ok()?)));
        let to_artifacts = upstream(artifacts.collect(), &open);
        let to_stdout = upstream(self.stdout.into_iter().collect(), &open);

        let judge = |(processes, open): (Vec<ProcessInfo>, &Descriptors)| {
            // Whatever `sleep` has open, it writes nothing.
            if matches!(&processes[..], [only] if only.name == "sleep") {
                return Background { processes, wait: Duration::ZERO, is_writing: false, may_print: false };
            }
            let is_filter = !open.inputs.is_empty();
            let may_print = !open.writes.is_disjoint(&to_stdout);
            let is_writing =
                artifacts_are_changing || !open.writes.is_disjoint(&to_artifacts) || is_filter && may_print;
            let wait = if is_writing {
                FINISHING_WAIT
            } else if is_filter
                || may_print
                || !self.artifacts.is_empty()
                || processes.iter().any(|process| process.is_busy)
            {
                BRIEF_WAIT
            } else {
                Duration::ZERO
            };
            Background { processes, wait, is_writing, may_print }
        };
        families.into_iter().zip(&open).map(judge).collect()
    }

    fn descriptors(&self, family: &[ProcessInfo]) -> Descriptors {
        let files: Vec<_> = family.iter().map(ProcessInfo::open_files).collect();
        let writes: HashSet<_> = files.iter().flatten().filter(|file| file.is_writable).map(|file| file.id).collect();
        // Other pipes are between a program and its own children.
        let is_input = |file: &&OpenFile| file.is_pipe && !file.is_writable && (file.number == 0 || file.is_named);
        let inputs = files[0].iter().filter(is_input).map(|file| file.id).filter(|&id| Some(id) != self.stdin);
        Descriptors { inputs: inputs.collect(), writes }
    }
}

/// The processes that a script has left. In a sandbox, bubblewrap has adopted them, and ends when they have.
pub(super) fn orphans() -> Vec<Pid> {
    let is_sandbox = |pid| ProcessInfo::of(pid).is_some_and(|process| process.name == "bwrap");
    tree::children()
        .into_iter()
        .flat_map(|pid| if is_sandbox(pid) { tree::children_of(pid) } else { vec![pid] })
        .collect()
}

fn family_of(pid: Pid) -> Option<Vec<ProcessInfo>> {
    let head = ProcessInfo::of(pid).filter(|head| !head.is_zombie)?;
    Some([head].into_iter().chain(tree::descendants_of(pid).into_iter().filter_map(ProcessInfo::of)).collect())
}

/// `ends`, and every pipe whose content is on its way to one of them.
fn upstream(mut ends: HashSet<FileId>, open: &[Descriptors]) -> HashSet<FileId> {
    loop {
        let feeding = open.iter().filter(|process| !process.writes.is_disjoint(&ends));
        let more: Vec<_> = feeding.flat_map(|process| &process.inputs).filter(|pipe| !ends.contains(pipe)).collect();
        if more.is_empty() {
            return ends;
        }
        ends.extend(more);
    }
}
