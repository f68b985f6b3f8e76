//! Writes one visit's transcript.

use super::transcript::TranscriptFiles;
use super::{Entry, EntryKind, ToolUse};
use crate::clock;
use crate::error::{Error, Result};
use crate::jobs::DeferredWrites;
use crate::store::Documents;
use hyperchart::log::Seq;
use hyperchart::model::value::ValueError;
use std::collections::HashMap;
use std::sync::Arc;

/// A file of entries is full at this size.
const SEGMENT_BYTES: usize = 256 << 10;

/// Longer text is shortened for display.
const SHOWN_BYTES: usize = 8 << 10;

pub(super) struct TranscriptWriter {
    pub writes: DeferredWrites,
    folder: TranscriptFiles,
    attempt: Seq,
    next: u64,
    /// The first entry of the file being filled, and its size. Each attempt begins a new one.
    segment: (u64, usize),
    /// Tool calls that have no result yet, by id, each with its file.
    open_calls: HashMap<String, (Entry, u64)>,
}

/// The start of `text`, if that is not all of it.
fn shortened(text: &str) -> Option<String> {
    let start = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    (start.len() < text.len()).then(|| format!("{start}\n[{} more bytes]", text.len() - start.len()))
}

fn json(entry: &Entry) -> Result<Vec<u8>> {
    serde_json::to_vec(entry).map_err(ValueError::new).map_err(Error::invalid("a transcript's entry"))
}

impl TranscriptWriter {
    pub fn open(documents: Arc<dyn Documents>, folder: TranscriptFiles, attempt: Seq) -> Result<Self> {
        let next = folder.read(&*documents, 1, None)?.entries.last().map_or(0, |last| last.index + 1);
        // Whatever is there is a line that a crash tore.
        documents.remove(&folder.segment(next))?;
        Ok(Self {
            writes: DeferredWrites::new(documents),
            folder,
            attempt,
            next,
            segment: (next, 0),
            open_calls: HashMap::new(),
        })
    }

    pub fn add(&mut self, kind: EntryKind, text: String) -> Result<()> {
        self.begin(kind, text, None).map(drop)
    }

    pub fn call(&mut self, id: String, name: String, input: String) -> Result<()> {
        let entry = self.begin(EntryKind::Tool, input, Some(ToolUse { name, ..ToolUse::default() }))?;
        self.open_calls.insert(id, (entry, self.segment.0));
        Ok(())
    }

    pub fn result(&mut self, id: &str, result: String, is_error: bool) -> Result<()> {
        let Some((mut entry, segment)) = self.open_calls.remove(id) else { return Ok(()) };
        let name = entry.tool.take().map(|tool| tool.name).unwrap_or_default();
        entry.tool = Some(ToolUse { name, result: Some(result), is_error, ended_at: Some(clock::now()) });
        self.write(&entry, segment)
    }

    /// Ends the calls that will never have a result.
    pub fn abandon_calls(&mut self) -> Result<()> {
        let ids: Vec<_> = self.open_calls.keys().cloned().collect();
        ids.iter().try_for_each(|id| self.result(id, "The agent was stopped during this call.".into(), true))
    }

    /// The calls that are running.
    pub fn open_calls(&self) -> impl Iterator<Item = &Entry> {
        self.open_calls.values().map(|(entry, _)| entry)
    }

    fn begin(&mut self, kind: EntryKind, text: String, tool: Option<ToolUse>) -> Result<Entry> {
        if self.segment.1 >= SEGMENT_BYTES {
            self.segment = (self.next, 0);
        }
        let entry =
            Entry { index: self.next, time: clock::now(), attempt: self.attempt, kind, text, tool, shortened: false };
        self.next += 1;
        self.write(&entry, self.segment.0).map(|()| entry)
    }

    fn write(&mut self, entry: &Entry, segment: u64) -> Result<()> {
        let result = entry.tool.as_ref().and_then(|tool| tool.result.as_deref());
        let mut line = match (shortened(&entry.text), result.and_then(shortened)) {
            (None, None) => json(entry)?,
            (short_text, short_result) => {
                self.writes.put(self.folder.whole(entry.index), json(entry)?);
                let result = short_result.or_else(|| result.map(String::from));
                let tool = entry.tool.as_ref().map(|tool| ToolUse { name: tool.name.clone(), result, ..*tool });
                json(&Entry {
                    text: short_text.unwrap_or_else(|| entry.text.clone()),
                    tool,
                    shortened: true,
                    ..*entry
                })?
            }
        };
        line.push(b'\n');
        self.segment.1 += line.len();
        self.writes.append(self.folder.segment(segment), line);
        Ok(())
    }
}
