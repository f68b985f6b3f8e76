//! Finds a process's descendants. Only Linux can list them; elsewhere there appear to be none.

use super::{numbered_entries, parse_pid, processes};
use rustix::process::{Pid, getpid};
use std::collections::{HashMap, HashSet};
use std::fs::read_to_string;
use std::path::Path;

/// This process's children, adopted ones included.
pub(crate) fn children() -> Vec<Pid> {
    children_of(getpid())
}

pub(crate) fn children_of(parent: Pid) -> Vec<Pid> {
    Family::read().children(parent)
}

/// Everything below this process, parents first.
pub(crate) fn descendants() -> Vec<Pid> {
    descendants_of(getpid())
}

/// Everything below `ancestor`, parents first.
pub(crate) fn descendants_of(ancestor: Pid) -> Vec<Pid> {
    let family = Family::read();
    let mut found = family.children(ancestor);
    // A process that is adopted while we look can turn up twice.
    let mut seen: HashSet<Pid> = found.iter().copied().collect();
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(family.children(parent).into_iter().filter(|&child| seen.insert(child)));
        next += 1;
    }
    found
}

enum Family {
    /// The kernel lists each thread's children.
    Listed,
    /// It was built without those lists, so every process on the machine was asked for its parent.
    Scanned(HashMap<Pid, Vec<Pid>>),
}

impl Family {
    fn read() -> Self {
        if Path::new("/proc/thread-self/children").exists() { Self::Listed } else { Self::scan() }
    }

    fn scan() -> Self {
        let mut children = HashMap::<Pid, Vec<Pid>>::new();
        for process in processes::all() {
            if let Some(parent) = process.parent {
                children.entry(parent).or_default().push(process.pid);
            }
        }
        Self::Scanned(children)
    }

    fn children(&self, parent: Pid) -> Vec<Pid> {
        match self {
            Self::Scanned(children) => children.get(&parent).cloned().unwrap_or_default(),
            Self::Listed => {
                let threads = format!("/proc/{}/task", parent.as_raw_pid());
                let lists: String = numbered_entries(&threads)
                    .filter_map(|thread| read_to_string(format!("{threads}/{thread}/children")).ok())
                    .collect();
                lists.split_whitespace().filter_map(parse_pid).collect()
            }
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_looking_find_a_child() {
        let mut child = std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
        let pid = Pid::from_child(&child);
        assert!(Family::read().children(getpid()).contains(&pid));
        assert!(Family::scan().children(getpid()).contains(&pid));
        child.wait().unwrap();
    }
}
