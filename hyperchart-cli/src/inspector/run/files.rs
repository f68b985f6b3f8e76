//! Script output and pinned files. A request picks from what the run's log names, and never gives a path.

use super::changes::{DiffLine, MAX_DIFF_LINES};
use super::index::Revision;
use super::visit::VisitRecords;
use super::{BranchView, Moment, plain};
use crate::inspector::error::{InspectorError, Result};
use crate::inspector::query::{Query, required};
use hyperchart::Str;
use hyperchart::log::{Pin, Seq, StatePath};
use hyperchart_runner::internal::text;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};
use std::io::Read;
use std::time::Duration;

/// How much of a file the page shows. The rest can be downloaded.
const OUTPUT_BYTES: u64 = 64 << 10;
const ARTIFACT_BYTES: u64 = 1 << 20;
/// A terminal's code that has not ended after this many bytes is taken for text.
const ESCAPE_BYTES: usize = 256;
/// After this long a diff settles for a coarser answer.
const DIFF_PATIENCE: Duration = Duration::from_millis(500);
/// How many earlier revisions of a file are offered to compare with.
const EARLIER: usize = 20;

/// A file as one record pinned it.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct PinnedFile {
    path: Str,
    /// Absent if the run has only the file's path.
    #[serde(skip_serializing_if = "Option::is_none")]
    hash: Option<Str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    /// Whether it had the same content when it was pinned before.
    unchanged: bool,
    /// The other contents that its path has had, the latest first.
    earlier: Vec<EarlierRevision>,
}

impl PinnedFile {
    pub fn unpinned(path: &str) -> Self {
        Self { path: path.into(), ..Self::default() }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct EarlierRevision {
    hash: Str,
    seq: Seq,
    state: StatePath,
}

/// The bytes of an output from `start` to `end`, as text.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct OutputText {
    text: String,
    start: u64,
    end: u64,
}

/// A pinned file's text, or how it differs from another. It has neither if it is not text.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct ArtifactContent {
    size: u64,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hunks: Option<Vec<Vec<DiffLine>>>,
}

/// The length of `bytes` without a character, or a terminal's code, that has begun at its end and is not yet whole.
fn whole_length(bytes: &[u8]) -> usize {
    let length = bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    let recent = length.saturating_sub(ESCAPE_BYTES);
    let Some(escape) = bytes[recent..length].iter().rposition(|&byte| byte == 0x1b) else { return length };
    // A code that has not ended swallows the letter that comes next.
    let probe = format!("{}m", String::from_utf8_lossy(&bytes[recent + escape..length]));
    if plain(&probe).is_empty() { recent + escape } else { length }
}

impl BranchView {
    /// The end of one of a visit's outputs, from byte `offset` at the earliest.
    pub(in crate::inspector) fn output(&mut self, query: &Query) -> Result<OutputText> {
        let (document, size) = self.output_document(query)?;
        let start = (query.offset as u64).clamp(size.saturating_sub(OUTPUT_BYTES), size);
        // The start may be in the middle of a character or a code, so a little more is read.
        let first = start.saturating_sub(ESCAPE_BYTES as u64);
        let mut bytes = self.follower.run().store().get(&document, first)?.unwrap_or_default();
        bytes.truncate((size - first) as usize);
        let from = whole_length(&bytes[..bytes.len().min((start - first) as usize)]);
        let to = whole_length(&bytes).max(from);
        let text = plain(&String::from_utf8_lossy(&bytes[from..to]));
        Ok(OutputText { text, start, end: start.max(first + to as u64) })
    }

    /// The name and the size of the document that holds an output.
    fn output_document(&mut self, query: &Query) -> Result<(String, u64)> {
        let file = required(&query.file, "file")?;
        let missing = || InspectorError::Missing(format!("output `{file}` in that visit"));
        let moment = self.moment(&Query::default())?;
        let outputs = moment.outputs(&moment.records_of(query)?)?;
        let (_, document) = outputs.into_iter().find(|(name, _)| name == file).ok_or_else(missing)?;
        let size = moment.follower.run().store().size(&document)?.ok_or_else(missing)?;
        Ok((document, size))
    }

    pub(in crate::inspector) fn artifact(&self, query: &Query) -> Result<ArtifactContent> {
        let pin = self.pin(required(&query.hash, "hash")?)?;
        let text = self.text(pin)?;
        let mut content = ArtifactContent { size: pin.size, truncated: pin.size > ARTIFACT_BYTES, text, hunks: None };
        if let Some(against) = query.against.as_ref().map(|hash| self.pin(hash)).transpose()?
            && let Some(old) = self.text(against)?
            && let Some(new) = content.text.take()
        {
            let hunks = hunks(&old, &new);
            content.truncated |= against.size > ARTIFACT_BYTES;
            content.truncated |= hunks.iter().map(Vec::len).sum::<usize>() == MAX_DIFF_LINES;
            content.hunks = Some(hunks);
        }
        Ok(content)
    }

    /// The whole of a pinned file or of an output.
    pub(in crate::inspector) fn download(&mut self, query: &Query) -> Result<Box<dyn Read + Send>> {
        if let Some(hash) = &query.hash {
            return Ok(self.follower.run().store().get_object(self.pin(hash)?)?);
        }
        let (document, _) = self.output_document(query)?;
        Ok(Box::new(std::io::Cursor::new(self.follower.run().store().get(&document, 0)?.unwrap_or_default())))
    }

    fn pin(&self, hash: &str) -> Result<&Pin> {
        let mut pins = self.follower.observer().revisions.iter().map(|revision| &revision.pin);
        pins.find(|pin| pin.hash == hash)
            .ok_or_else(|| InspectorError::Missing(format!("pinned file {hash} on this branch")))
    }

    /// The start of a pinned file, unless it is not text.
    fn text(&self, pin: &Pin) -> Result<Option<String>> {
        let mut bytes = Vec::new();
        self.follower.run().store().get_object(pin)?.take(ARTIFACT_BYTES + 1).read_to_end(&mut bytes)?;
        if pin.size > ARTIFACT_BYTES {
            bytes.truncate(whole_length(&bytes));
        }
        Ok(text::decode(&bytes).ok().filter(|text| !text.contains('\0')))
    }
}

/// Runs of changed lines, with their context.
fn hunks(old: &str, new: &str) -> Vec<Vec<DiffLine>> {
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(old, new);
    let mut hunks = Vec::new();
    let mut room = MAX_DIFF_LINES;
    for group in diff.grouped_ops(3) {
        let changes = group.iter().flat_map(|op| diff.iter_changes(op)).take(room).map(|change| {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            let number = |index: Option<usize>| index.map_or(0, |index| index + 1);
            DiffLine::new(sign, number(change.old_index()), number(change.new_index()), change.value())
        });
        let lines: Vec<_> = changes.collect();
        if lines.is_empty() {
            break;
        }
        room -= lines.len();
        hunks.push(lines);
    }
    hunks
}

impl Moment<'_> {
    /// A visit's outputs, oldest first, each as its name and its document.
    pub(super) fn outputs(&self, records: &VisitRecords) -> Result<Vec<(String, String)>> {
        let mut found = Vec::new();
        for branch in &records.branches {
            let documents = self.follower.run().visit_files(branch, &records.visit.state, records.visit.invoke)?;
            let logs = documents.into_iter().filter(|document| document.ends_with(".log"));
            found.extend(logs.map(|document| (document.rsplit('/').next().unwrap_or_default().to_owned(), document)));
        }
        let attempt = |name: &str| name.split('.').next().and_then(|seq| seq.parse::<u64>().ok());
        found.retain(|(name, _)| attempt(name).is_none_or(|seq| seq <= self.at));
        found.sort_by_cached_key(|(name, _)| {
            (attempt(name), name.contains(".guard."), name.contains(".stderr."), name.clone())
        });
        found.dedup_by(|a, b| a.0 == b.0);
        Ok(found)
    }

    pub(super) fn pinned_file(&self, revision: &Revision) -> PinnedFile {
        let is_before = |other: &&Revision| other.seq < revision.seq && other.path == revision.path;
        let mut before = self.index.revisions.iter().rev().filter(is_before).peekable();
        let unchanged = before.peek().is_some_and(|last| last.pin.hash == revision.pin.hash);
        let earlier = before.filter(|other| other.pin.hash != revision.pin.hash).take(EARLIER).map(|other| {
            let state = self.index.visits[other.visit].state.clone();
            EarlierRevision { hash: other.pin.hash.clone(), seq: other.seq, state }
        });
        PinnedFile {
            path: revision.path.clone(),
            hash: Some(revision.pin.hash.clone()),
            size: Some(revision.pin.size),
            unchanged,
            earlier: earlier.collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::whole_length;

    #[test]
    fn a_code_or_a_character_that_is_not_whole_is_left_for_the_next_reading() {
        let printed: [&[u8]; 6] = [b"a\x1b", b"a\x1b[", b"a\x1b[31;", b"a\xc3", b"a\x1b[31m", b"a\x1b[31mb"];
        assert_eq!(printed.map(whole_length), [1, 1, 1, 1, 6, 7]);
    }
}
