//! A stretch of a log, decoded with no knowledge of the rest.

use super::line::Seal;
use super::{Damage, Line, LogFault, MAX_LINE_BYTES, decode};

/// A place in a log, between two lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The bytes before it.
    pub bytes: u64,
    /// The lines before it, blank ones included.
    pub lines: u64,
}

impl Position {
    /// The fault, as that of the line that starts here.
    pub fn damage(self, fault: LogFault) -> Damage {
        Damage { line: self.lines + 1, fault }
    }

    pub(super) fn after_line(self, length: usize) -> Self {
        Self { bytes: self.bytes + length as u64, lines: self.lines + 1 }
    }
}

impl std::ops::Add for Position {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self { bytes: self.bytes + more.bytes, lines: self.lines + more.lines }
    }
}

/// Consecutive lines, each decoded and checked against its checksum.
#[derive(Debug, Default)]
pub struct Chunk {
    pub(super) entries: Vec<Entry>,
    length: Position,
    fault: Option<LogFault>,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub line: Line,
    pub seal: Seal,
    /// Counted from the start of the chunk.
    pub start: Position,
}

impl Chunk {
    /// Decodes `bytes`, which start a line, as far as the last newline or the first damaged line.
    pub fn decode(bytes: &[u8]) -> Self {
        Self::default().replaced_by(bytes)
    }

    /// Like [`decode`](Self::decode). It frees one of its own lines before each new one, which the allocator then reuses.
    pub fn replaced_by(self, bytes: &[u8]) -> Self {
        let mut chunk = Self { entries: Vec::with_capacity(self.entries.len()), ..Self::default() };
        chunk.fault = chunk.push_lines(bytes, self.entries.into_iter()).err();
        chunk
    }

    fn push_lines(&mut self, bytes: &[u8], mut spent: impl Iterator<Item = Entry>) -> Result<(), LogFault> {
        let text = str::from_utf8(bytes).unwrap_or_else(|_| bytes.utf8_chunks().next().map_or("", |part| part.valid()));
        let mut start = 0;
        for newline in memchr::memchr_iter(b'\n', text.as_bytes()) {
            let length = newline + 1 - start;
            if length > MAX_LINE_BYTES {
                return Err(LogFault::TooLong);
            }
            // An editor may have added a byte order mark, carriage returns or blank lines.
            let json = text[start..newline].trim_start_matches('\u{feff}').trim_ascii();
            if !json.is_empty() {
                drop(spent.next());
                let (line, seal) = decode::line(json)?;
                self.entries.push(Entry { line, seal, start: self.length });
            }
            self.length = self.length.after_line(length);
            start = newline + 1;
        }
        match &bytes[start..] {
            rest if rest.len() >= MAX_LINE_BYTES => Err(LogFault::TooLong),
            rest if rest.contains(&b'\n') => Err(LogFault::Malformed("it is not UTF-8 text".into())),
            _torn => Ok(()),
        }
    }

    /// The lines before any damage.
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.entries.iter().map(|entry| &entry.line)
    }

    /// Where the chunk ends if it begins at `start`, or else its damaged line.
    pub fn end(&self, start: Position) -> Result<Position, Damage> {
        let end = start + self.length;
        self.fault.clone().map_or(Ok(end), |fault| Err(end.damage(fault)))
    }

    /// How much of the chunk is sound.
    pub(super) fn length(&self) -> Position {
        self.length
    }
}
