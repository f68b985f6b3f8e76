//! What a run has changed in its source: the list of files first, and then each file's lines when they are wanted.

use crate::inspector::error::{InspectorError, Result};
use crate::inspector::query::{Query, required};
use crate::inspector::recent::Recent;
use hyperchart::Str;
use hyperchart_runner::Run;
use hyperchart_runner::run::{ChangesOf, Diff, DiffOptions, FileChange};
use serde::Serialize;
use std::io::{Cursor, Read, Seek};
use std::sync::Arc;

/// How much of one file's diff is given. The whole patch can be downloaded.
pub(super) const MAX_DIFF_LINES: usize = 20_000;
const MAX_LINE_BYTES: usize = 10_000;
const CONTEXT_LINES: u32 = 3;

/// The files that differ.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct Changes {
    /// Names these very changes, whatever the run does next.
    id: String,
    files: Vec<FileChange>,
}

/// The changed lines of one file, with their context.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct FilePatch {
    hunks: Vec<Vec<DiffLine>>,
    truncated: bool,
    /// What else has changed, such as `new mode 100755`.
    modes: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct DiffLine {
    /// `+`, `-` or a space.
    sign: char,
    /// Its number in the new file or, if it was removed, in the old one.
    line: usize,
    /// Its number in the old file, unless it was added.
    #[serde(skip_serializing_if = "Option::is_none")]
    old_line: Option<usize>,
    text: String,
    /// Whether the file ends here with no line break.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    no_newline: bool,
}

impl DiffLine {
    /// `text` ends with its line break, if it has one.
    pub fn new(sign: char, old_line: usize, new_line: usize, text: &str) -> Self {
        let line = text.strip_suffix('\n').unwrap_or(text);
        let shown = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        Self {
            sign,
            line: if sign == '-' { old_line } else { new_line },
            old_line: (sign != '+').then_some(old_line),
            text: if shown.len() < line.len() {
                format!("{shown}… ({} bytes more)", line.len() - shown.len())
            } else {
                line.into()
            },
            no_newline: line.len() == text.len(),
        }
    }
}

impl FilePatch {
    /// Reads git's patch of one file.
    fn parse(patch: &str) -> Self {
        let mut parsed = Self { hunks: Vec::new(), truncated: false, modes: Vec::new() };
        let mut numbers = None;
        let mut lines = patch.split_inclusive('\n');
        for line in lines.by_ref().take(MAX_DIFF_LINES) {
            match (line.chars().next(), &mut numbers, parsed.hunks.last_mut()) {
                (Some('@'), ..) => {
                    let start = |sign: char| line.split(sign).nth(1)?.split([',', ' ']).next()?.parse::<usize>().ok();
                    numbers = start('-').zip(start('+'));
                    parsed.hunks.push(Vec::new());
                }
                (Some(sign @ (' ' | '+' | '-')), Some((old, new)), Some(hunk)) => {
                    hunk.push(DiffLine::new(sign, *old, *new, &line[1..]));
                    *old += usize::from(sign != '+');
                    *new += usize::from(sign != '-');
                }
                (Some('\\'), Some(_), Some(hunk)) => {
                    if let Some(last) = hunk.last_mut() {
                        last.no_newline = true;
                    }
                }
                // A file that has become a link has a second heading.
                _ => {
                    numbers = None;
                    if line.contains(" mode ")
                        && !line.starts_with(['+', '-'])
                        && !line.starts_with("diff ")
                        && !line.ends_with(" file mode 100644\n")
                    {
                        parsed.modes.push(line.trim_end().into());
                    }
                }
            }
        }
        parsed.truncated = lines.next().is_some();
        parsed
    }
}

struct ListedDiff {
    diff: Diff,
    changes: Arc<Changes>,
}

impl ListedDiff {
    fn file(&self, query: &Query) -> Result<&FileChange> {
        let path = required(&query.path, "path")?;
        let found = self.changes.files.iter().find(|file| file.path == *path);
        found.ok_or_else(|| InspectorError::Missing(format!("file `{path}` among those changes")))
    }
}

/// The diffs that have been listed lately, by the directory of their run and their id.
#[derive(Default)]
pub(in crate::inspector) struct Diffs(Recent<(std::path::PathBuf, String), Arc<ListedDiff>, 64>);

impl Diffs {
    /// The changes between two snapshots, or those of a visit, a state or the whole branch.
    pub fn list(&self, run: &Run, query: &Query) -> Result<Arc<Changes>> {
        let diff = match (&query.from, &query.to) {
            (None, None) => {
                let of = match (query.visit, &query.state) {
                    (Some(visit), _) => ChangesOf::Visit(visit),
                    (None, Some(state)) => ChangesOf::State(state.clone()),
                    (None, None) => ChangesOf::Branch,
                };
                let branch = query.branch.as_deref().map_or_else(|| run.latest_branch(), Str::from);
                run.diff(&branch, &DiffOptions { of, at: query.at, against: query.against.as_deref().map(Str::from) })?
            }
            (from, to) => run.diff_between(required(from, "from")?, required(to, "to")?)?,
        };

        let key = (run.dir().to_owned(), diff.id());
        if let Some(listed) = self.0.get(&key) {
            return Ok(listed.changes.clone());
        }
        let changes = Arc::new(Changes { id: diff.id(), files: diff.files()? });
        Ok(self.0.get_or_insert_with(key, || Arc::new(ListedDiff { diff, changes })).changes.clone())
    }

    fn listed(&self, run: &Run, query: &Query) -> Result<Arc<ListedDiff>> {
        let id = required(&query.diff, "diff")?;
        let found = self.0.get(&(run.dir().to_owned(), id.clone()));
        found.ok_or_else(|| InspectorError::Missing(format!("diff {id} any more; list the changes again")))
    }

    pub fn patch(&self, run: &Run, query: &Query) -> Result<FilePatch> {
        let listed = self.listed(run, query)?;
        let patch = listed.diff.patch_of(listed.file(query)?, query.context.unwrap_or(CONTEXT_LINES))?;
        Ok(FilePatch::parse(&String::from_utf8_lossy(&patch)))
    }

    /// One file before or after the changes or, if none is named, the whole patch.
    pub fn download(&self, run: &Run, query: &Query) -> Result<Box<dyn Read + Send>> {
        let listed = self.listed(run, query)?;
        if query.path.is_none() {
            let mut patch = tempfile::tempfile()?;
            listed.diff.write_patch(&mut patch)?;
            patch.rewind()?;
            return Ok(Box::new(patch));
        }
        let file = listed.file(query)?;
        let content = if query.old { listed.diff.old_content(file)? } else { listed.diff.new_content(file)? };
        let content = content.ok_or_else(|| InspectorError::Missing(format!("`{}` on that side", file.path)))?;
        Ok(Box::new(Cursor::new(content)))
    }
}

#[cfg(test)]
mod tests {
    use super::FilePatch;

    #[test]
    fn lines_that_look_like_headings_are_still_lines() {
        let patch = FilePatch::parse(
            "diff --git a/f b/f\nold mode 100644\nnew mode 100755\n--- a/f\n+++ b/f\n@@ -7,2 +9,2 @@ fn a-b+c\n \
             same\r\n--- gone\n+++ new\n\\ No newline at end of file\n",
        );
        let lines: Vec<_> = patch.hunks[0].iter().map(|it| (it.sign, it.line, &*it.text, it.no_newline)).collect();
        assert_eq!(lines, [(' ', 9, "same\r", false), ('-', 8, "-- gone", false), ('+', 10, "++ new", true)]);
        assert_eq!(patch.modes, ["old mode 100644", "new mode 100755"]);
    }
}
