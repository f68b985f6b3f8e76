//! Text that people type, and text that we print.

pub(crate) mod size;
mod unique_keys;

use hyperchart::Value;
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The most bytes that are read into memory from one file.
pub const SIZE_LIMIT: u64 = 64 << 20;

/// Why text could not be read.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// There is more than [`SIZE_LIMIT`].
    #[error("it is larger than the limit of {} MiB", SIZE_LIMIT >> 20)]
    TooLarge,
    /// The bytes are not UTF-8, nor UTF-16 with a BOM.
    #[error("it is not valid UTF-8 text: save it as UTF-8")]
    Encoding,
    /// The text is not JSON. The message gives the line and column.
    #[error("it is not valid JSON: {error}{}", if found.is_empty() { String::new() } else { format!(", at {found:?}") })]
    Json {
        /// The parser's error.
        error: serde_json::Error,
        /// The text from that place on, cut short.
        found: String,
    },
    /// An object has two values for one key, so what was meant is not known.
    #[error("{0}; remove or rename one of the two")]
    RepeatedKey(serde_json::Error),
    /// There is only white space where JSON should be.
    #[error("it is empty, and must hold JSON")]
    Empty,
}

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {problem}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: TextError,
}

impl FileError {
    /// Whether there is no such file.
    pub fn is_not_found(&self) -> bool {
        matches!(&self.problem, TextError::Io(error) if error.kind() == io::ErrorKind::NotFound)
    }
}

/// Decodes UTF-8, or UTF-16 that starts with a BOM, and drops the BOM. Line ends stay as they are.
pub fn decode(bytes: &[u8]) -> Result<String, TextError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed { Err(TextError::Encoding) } else { Ok(text.into_owned()) }
}

/// Parses JSON in any encoding that [`decode`] takes.
pub fn decode_json(bytes: &[u8]) -> Result<Value, TextError> {
    const QUOTED_CHARS: usize = 24;
    let text = decode(bytes)?;
    text.parse().map_err(|error: serde_json::Error| {
        let line = text.lines().nth(error.line().saturating_sub(1)).filter(|_| !error.is_eof()).unwrap_or_default();
        let found =
            line[line.floor_char_boundary(error.column().saturating_sub(1))..].chars().take(QUOTED_CHARS).collect();
        if text.trim().is_empty() { TextError::Empty } else { TextError::Json { error, found } }
    })
}

/// Reads a text file as people save one: in UTF-8, or in UTF-16 with a byte order mark.
pub fn read(path: impl AsRef<Path>) -> Result<String, FileError> {
    read_with(path.as_ref(), decode)
}

/// Reads a JSON file that a person may have written. A key that an object repeats is refused.
pub fn read_json(path: impl AsRef<Path>) -> Result<Value, FileError> {
    read_with(path.as_ref(), |bytes| {
        let value = decode_json(bytes)?;
        check_unique_keys(&decode(bytes)?)?;
        Ok(value)
    })
}

/// Refuses valid JSON, of one value or several, in which an object repeats a key. A parser would keep only the last.
pub fn check_unique_keys(json: &str) -> Result<(), TextError> {
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<unique_keys::UniqueKeys>();
    values.try_for_each(|value| value.map(drop)).map_err(TextError::RepeatedKey)
}

fn read_with<T>(path: &Path, decode: fn(&[u8]) -> Result<T, TextError>) -> Result<T, FileError> {
    let read = || decode(&read_bounded(File::open(path)?)?);
    read().map_err(|problem| FileError { path: path.into(), problem })
}

/// Reads to the end, unless that is beyond [`SIZE_LIMIT`].
pub(crate) fn read_bounded(source: impl Read) -> Result<Vec<u8>, TextError> {
    let mut bytes = Vec::new();
    source.take(SIZE_LIMIT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > SIZE_LIMIT { Err(TextError::TooLarge) } else { Ok(bytes) }
}

/// `word` as a shell would need it typed, for a command that we suggest.
pub fn quoted(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(Cow::Borrowed(word))
}

/// Makes text safe to print on a terminal.
///
/// Removes escape sequences, control characters other than newline and tab, and the characters that
/// override the direction of text.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    // Line by line, so that a sequence that never ends hides no more than the rest of its line.
    let lines = text.split('\n').map(|line| {
        anstream::adapter::strip_str(line).flat_map(str::chars).filter(|&c| !is_unprintable(c)).collect::<String>()
    });
    Cow::Owned(lines.collect::<Vec<_>>().join("\n"))
}

/// Makes JSON safe to print without changing its value, by escaping what [`printable`] would remove.
pub(crate) fn printable_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if is_unprintable(c) { safe += &format!("\\u{:04x}", u32::from(c)) } else { safe.push(c) }
    }
    safe
}

fn is_unprintable(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether a key of a JSON object stands in for a comment, as `//`, `_note` and `$schema` do.
pub fn is_comment_key(key: &str) -> bool {
    key.starts_with(['$', '/', '_', '#'])
}

/// `text` with LF for each line end.
pub fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// `text` on one line, cut to at most `most` characters.
pub fn shortened(text: &str, most: usize) -> String {
    cut(text.trim().chars().map(|c| if c.is_whitespace() { ' ' } else { c }), most)
}

/// At most `most` of `chars`, of which the last is `…` if there were more.
pub(crate) fn cut(mut chars: impl Iterator<Item = char>, most: usize) -> String {
    let mut short: String = chars.by_ref().take(most).collect();
    if chars.next().is_some() {
        short.pop();
        short.push('…');
    }
    short
}

/// The first `most` of `items` as `a, b and 3 more`, or `None` if there are none.
pub(crate) fn first_few<T: std::fmt::Display>(items: impl IntoIterator<Item = T>, most: usize) -> Option<String> {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        _ if named.is_empty() => None,
        0 => Some(named.join(", ")),
        more => Some(format!("{} and {more} more", named.join(", "))),
    }
}

/// `value` as indented text that ends with a newline.
pub(crate) fn json_document(value: &hyperchart::Value) -> String {
    format!("{value:#}\n")
}
