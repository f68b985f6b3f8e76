//! Changes to the source, as text of a bounded size.

use crate::inspector::run::{BranchView, patches_of};
use hyperchart::log::StatePath;
use hyperchart_runner::Result;
use hyperchart_runner::run::{ChangesOf, Diff, DiffOptions};

/// How many files of a diff are shown, and how many lines of them.
const FILES: usize = 100;
const LINES: usize = 5000;
const CONTEXT_LINES: u32 = 3;

/// Which changes to show.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum PatchOf {
    /// Those of a state's last visit or, for the empty path, of the whole branch.
    State(StatePath),
    /// Those that the question at a state names.
    Question(StatePath),
}

/// The patch, or why there is none.
pub(super) fn read_patch(view: &BranchView, wanted: &PatchOf) -> String {
    match diffs(view, wanted).and_then(|diffs| diffs.iter().map(as_text).collect::<Result<String>>()) {
        Ok(text) if text.is_empty() => "No file has changed.".into(),
        Ok(text) => text,
        Err(error) => format!("No changes can be shown: {error}."),
    }
}

fn diffs(view: &BranchView, wanted: &PatchOf) -> Result<Vec<Diff>> {
    let follower = view.follower();
    match wanted {
        PatchOf::State(path) => {
            let of = if path.as_str().is_empty() { ChangesOf::Branch } else { ChangesOf::State(path.to_string()) };
            Ok(vec![follower.run().diff(follower.branch(), &DiffOptions { of, ..DiffOptions::default() })?])
        }
        PatchOf::Question(path) => {
            let snapshots =
                patches_of(follower.machine(), path).into_iter().filter_map(|patch| patch.from.zip(patch.to));
            snapshots.map(|(from, to)| follower.run().diff_between(&from, &to)).collect()
        }
    }
}

fn as_text(diff: &Diff) -> Result<String> {
    let files = diff.files()?;
    let mut lines = Vec::new();
    let mut is_cut = files.len() > FILES;
    for file in files.iter().take(FILES) {
        let counts = if file.binary { "binary".into() } else { format!("+{} -{}", file.added, file.removed) };
        lines.push(format!("{} {} ({counts})", file.change, file.path.escape_debug()));
        let patch = diff.patch_of(file, CONTEXT_LINES)?;
        let patch = String::from_utf8_lossy(&patch);
        let hunks = patch.lines().skip_while(|line| !line.starts_with("@@"));
        lines.extend(hunks.take(LINES).map(str::to_owned));
        lines.push(String::new());
        if lines.len() > LINES {
            lines.truncate(LINES);
            is_cut = true;
            break;
        }
    }
    if is_cut {
        lines.push("This is only the start. `hyperchart diff` and `hyperchart view` have it all.".into());
    }
    Ok(lines.into_iter().map(|line| line + "\n").collect())
}
