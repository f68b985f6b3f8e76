//! Script output and pinned files. A request picks from what the run's log names, and never gives a path.

use super::story::Revision;
use super::visit::Opened;
use super::{Look, Moment, Watched, required};
use crate::inspector::error::{InspectorError, Result};
use crate::inspector::json::{object, plain};
use hyperchart::Value;
use hyperchart::log::Pin;
use hyperchart_runner::internal::text;
use similar::{ChangeTag, TextDiff};
use std::io::Read;
use std::time::Duration;

/// How much of a file the page shows. The rest can be downloaded.
const OUTPUT_BYTES: u64 = 64 << 10;
const ARTIFACT_BYTES: u64 = 1 << 20;

/// After this long a diff settles for a coarser answer.
const DIFF_PATIENCE: Duration = Duration::from_millis(500);
const DIFF_LINES: usize = 5000;

/// How many earlier revisions of a file are offered to compare with.
const EARLIER: usize = 20;

impl Watched {
    /// The end of one of a visit's outputs, from byte `offset` at the earliest.
    pub fn output(&mut self, look: &Look) -> Result<Value> {
        let (start, bytes) = self.read_output(look, OUTPUT_BYTES)?;
        // A character that is still being written is left for the next reading.
        let end = bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        Ok(
            object! { "text": plain(&String::from_utf8_lossy(&bytes[..end])), "start": start, "end": start + end as u64 },
        )
    }

    /// The last `most` bytes of an output, and where they start.
    fn read_output(&mut self, look: &Look, most: u64) -> Result<(u64, Vec<u8>)> {
        let (moment, file) = (self.moment(&Look::default())?, required(&look.file, "file")?);
        let missing = || InspectorError::Missing(format!("output `{file}` in that visit"));
        let outputs = moment.outputs(&moment.open(look)?)?;
        let (_, document) = outputs.iter().find(|(name, _)| name == file).ok_or_else(missing)?;
        let store = moment.follower.run().store();
        let size = store.size(document)?.ok_or_else(missing)?;
        let start = (look.offset as u64).clamp(size.saturating_sub(most), size);
        let mut bytes = store.get(document, start)?.ok_or_else(missing)?;
        bytes.truncate((size - start) as usize);
        Ok((start, bytes))
    }

    /// A pinned file's text, or how it differs from another.
    pub fn artifact(&self, look: &Look) -> Result<Value> {
        let pin = self.pin(required(&look.hash, "hash")?)?;
        let (text, mut is_cut) = (self.text(pin)?, pin.size > ARTIFACT_BYTES);
        let against = look.against.as_ref().map(|hash| self.pin(hash)).transpose()?;
        let hunks = match (against.map(|against| self.text(against)).transpose()?.flatten(), &text) {
            (Some(old), Some(new)) => {
                let (hunks, is_whole) = hunks(&old, new);
                is_cut |= !is_whole || against.is_some_and(|against| against.size > ARTIFACT_BYTES);
                Some(hunks)
            }
            _ => None,
        };
        Ok(object! { "size": pin.size, "truncated": is_cut, "text": text.filter(|_| hunks.is_none()), "hunks": hunks })
    }

    /// The whole of a pinned file or of an output.
    pub fn download(&mut self, look: &Look) -> Result<Box<dyn Read + Send>> {
        Ok(match &look.hash {
            Some(hash) => self.follower.run().store().get_object(self.pin(hash)?)?,
            None => Box::new(std::io::Cursor::new(self.read_output(look, u64::MAX)?.1)),
        })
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
            bytes.truncate(bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len()));
        }
        Ok(text::decode(&bytes).ok().filter(|text| !text.contains('\0')))
    }
}

/// Runs of changed lines with their context, and whether that is all of them.
fn hunks(old: &str, new: &str) -> (Value, bool) {
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(old, new);
    let (mut hunks, mut room) = (Vec::new(), DIFF_LINES);
    for group in diff.grouped_ops(3) {
        let changes = group.iter().flat_map(|op| diff.iter_changes(op)).take(room).map(|change| {
            let sign = match change.tag() {
                ChangeTag::Equal => " ",
                ChangeTag::Delete => "-",
                ChangeTag::Insert => "+",
            };
            let line = change.new_index().or(change.old_index()).map(|index| index + 1);
            object! { "sign": sign, "line": line, "text": change.value().trim_end_matches(['\r', '\n']) }
        });
        let lines: Vec<_> = changes.collect();
        room -= lines.len();
        hunks.extend((!lines.is_empty()).then(|| Value::from(lines)));
    }
    (hunks.into(), room > 0)
}

impl Moment<'_> {
    /// A visit's outputs, oldest first, each as its name and its document.
    pub(super) fn outputs(&self, opened: &Opened) -> Result<Vec<(String, String)>> {
        let mut found = Vec::new();
        for branch in &opened.branches {
            let documents = self.follower.run().visit_files(branch, &opened.visit.state, opened.visit.invoke)?;
            let logs = documents.into_iter().filter(|document| document.ends_with(".log"));
            found.extend(logs.map(|document| (document.rsplit('/').next().unwrap_or_default().to_owned(), document)));
        }
        let attempt = |name: &str| name.split('.').next().and_then(|seq| seq.parse::<u64>().ok());
        found.sort_by_cached_key(|(name, _)| {
            (attempt(name), name.contains(".guard."), name.contains(".stderr."), name.clone())
        });
        found.dedup_by(|a, b| a.0 == b.0);
        Ok(found)
    }

    /// A pinned file, with the other contents that its path has had before, latest first.
    pub(super) fn revision(&self, revision: &Revision) -> Value {
        let before =
            self.story.revisions.iter().rev().filter(|other| other.seq < revision.seq && other.path == revision.path);
        let earlier = before.filter(|other| other.pin != revision.pin).take(EARLIER).map(|other| {
            object! { "hash": &other.pin.hash, "seq": other.seq, "state": &self.story.visits[other.visit].state }
        });
        object! { "path": &revision.path, "hash": &revision.pin.hash, "size": revision.pin.size, "earlier": earlier.collect::<Value>() }
    }
}
