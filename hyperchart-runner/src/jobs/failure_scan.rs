//! Finds the `FAILED` event that a script printed, wherever on its stdout that is.
//!
//! A trap or a tool may print after it, and a progress bar before it, so any line that it ends counts. But a script
//! may also show source code that holds such an event, so one that looks quoted does not.

use super::output::type_name;
use hyperchart::{Str, Value};
use regex::bytes::Regex;
use std::sync::LazyLock;

/// The most that an event which is spread over lines may have.
const SPREAD_BYTES: usize = 64 << 10;
/// How many of a line's braces are tried as the start of its event, which keeps the cost linear.
const MOST_STARTS: usize = 32;

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?x-u){source}")).expect("the patterns in this file are valid")
}

/// Matches what comes before an object that is only quoted.
static QUOTING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"
          ^[-+<>] (?: \s*$ | \s\s | \t ) | ^[-+][a-zA-Z_]         # a line of a diff
        | ^(?: [^\s:]*[./][^\s:]*[a-zA-Z] | \w*file | [A-Z]+E ) : (?: $ | \s\s | \t | [^\s\d] )  # grep, with the file
        | ^[^:]*[a-zA-Z][^:]* [:-]\d+[:-] (?: $ | \s\s | \t | [^\s\d] )     # grep, with the file and the line
        | ^\d+[:-] (?: $ | \D )                                 # grep -n
        | ^\s*\d+\t                                             # cat -n
        | ^\s* (?: // | \#\s | \*\s )                           # a comment
        | (?: \w\s=>? | [(\[] | ": | \breturn | \byield ) \s*$  # an expression
        "#,
    )
});

/// Matches text that was left unfinished to show progress, whatever it starts like.
static PROGRESS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?: \.\. | % | \xe2\x80\xa6 ) \s*$"));

/// `@@ -1,5 +1,6 @@`, which says how many lines of each side follow.
static HUNK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^@@\ -\d+(?:,(\d+))?\ \+\d+(?:,(\d+))?\ @@"));

pub(super) struct FailureScan {
    /// The error of the first failure.
    found: Option<Value>,
    /// The start of a failure that broke off at a line's end, as one does whose error has a raw newline.
    unfinished: Option<Value>,
    /// Whether indented lines are the inside of a JSON document.
    is_in_document: bool,
    /// The state's own events, which may include one such as `failed`.
    events: Vec<Str>,
    /// How many old and new lines the present hunk of a diff still has.
    hunk: (u64, u64),
    /// An object that began on an earlier line.
    spread: Vec<u8>,
}

impl FailureScan {
    pub fn new(events: Vec<Str>) -> Self {
        Self { found: None, unfinished: None, is_in_document: false, events, hunk: (0, 0), spread: Vec::new() }
    }

    /// The error of the first failure, at the end of the stream.
    pub fn finish(&mut self) -> Option<Value> {
        self.found.take().or(self.unfinished.take())
    }

    /// Takes the next line, without its colours and its line end.
    pub fn read_line(&mut self, line: &[u8]) {
        if self.found.is_some() || line.is_empty() || self.is_in_hunk(line) {
            return;
        }
        let line = line.trim_ascii_end();
        let continues = matches!(line.first(), None | Some(b' ' | b'\t' | b'"' | b'}' | b']'));
        if !continues || self.spread.len() > SPREAD_BYTES {
            self.spread.clear();
        }
        if !self.spread.is_empty() {
            self.spread.extend_from_slice(line);
        }
        if !line.first().is_none_or(u8::is_ascii_whitespace) {
            self.is_in_document = matches!(line, b"[" | b"{");
        } else if self.is_in_document {
            return;
        }
        if line.ends_with(b"}") {
            self.found = self.failure_ending(line).or_else(|| self.spread_failure());
        } else if self.spread.is_empty()
            && line.len() <= SPREAD_BYTES
            && let Some(start) = object_starts(line).next()
            && !is_quoted(&line[..start])
        {
            self.spread.extend_from_slice(&line[start..]);
            if type_name(&self.spread).is_some_and(|name| self.is_failure(name))
                && serde_json::from_slice::<Value>(&self.spread).is_err_and(|error| error.is_eof())
            {
                self.unfinished.get_or_insert(not_json(&self.spread));
            }
        }
    }

    fn is_in_hunk(&mut self, line: &[u8]) -> bool {
        let (old, new) = self.hunk;
        self.hunk = match line[0] {
            b' ' if old > 0 && new > 0 => (old - 1, new - 1),
            b'-' if old > 0 => (old - 1, new),
            b'+' if new > 0 => (old, new - 1),
            b'\\' if old + new > 0 => (old, new),
            b'@' if let Some(header) = HUNK.captures(line) => {
                let count = |side| str::from_utf8(header.get(side)?.as_bytes()).ok()?.parse::<u32>().ok();
                (count(1).unwrap_or(1).into(), count(2).unwrap_or(1).into())
            }
            _ => {
                self.hunk = (0, 0);
                return false;
            }
        };
        true
    }

    fn failure_ending(&self, line: &[u8]) -> Option<Value> {
        if !mentions_failure(line) {
            return None;
        }
        let parsed = object_starts(line).find_map(|start| Some((start, serde_json::from_slice(&line[start..]).ok()?)));
        let (start, error) = match parsed {
            Some((start, object)) => (start, self.error_of(&object)?),
            // An error with a stray quote in it is still a failure.
            None => {
                let start = object_starts(line).next()?;
                type_name(&line[start..]).filter(|name| self.is_failure(name))?;
                (start, not_json(&line[start..]))
            }
        };
        (!is_quoted(&line[..start])).then_some(error)
    }

    fn spread_failure(&self) -> Option<Value> {
        if !mentions_failure(&self.spread) {
            return None;
        }
        self.error_of(&serde_json::from_slice(&self.spread).ok()?)
    }

    fn is_failure(&self, name: &str) -> bool {
        name.eq_ignore_ascii_case("FAILED") && !self.events.iter().any(|event| event == name)
    }

    fn error_of(&self, object: &Value) -> Option<Value> {
        let fields = object.as_object()?;
        let field = |name: &str| fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
        field("type")?.as_str().filter(|name| self.is_failure(name))?;
        Some(field("error").or(field("output")).cloned().unwrap_or("the script reported a failure".into()))
    }
}

fn is_quoted(before: &[u8]) -> bool {
    !before.is_empty() && QUOTING.is_match(before) && !PROGRESS.is_match(before)
}

fn not_json(event: &[u8]) -> Value {
    format!("the script reported a failure that cannot be stored as JSON: {}", String::from_utf8_lossy(event)).into()
}

fn mentions_failure(text: &[u8]) -> bool {
    const WORD: &[u8] = b"\"failed\"";
    memchr::memchr_iter(b'"', text)
        .any(|at| text.get(at..at + WORD.len()).is_some_and(|it| it.eq_ignore_ascii_case(WORD)))
}

/// The braces that could open a JSON object: of very many, the first and the last.
fn object_starts(line: &[u8]) -> impl Iterator<Item = usize> {
    let opens_object = move |&at: &usize| matches!(line[at + 1..].trim_ascii_start().first(), None | Some(b'"'));
    let mut starts = memchr::memchr_iter(b'{', line).filter(opens_object);
    let first: Vec<_> = starts.by_ref().take(MOST_STARTS).collect();
    let last: Vec<_> = starts.rev().take(MOST_STARTS).collect();
    first.into_iter().chain(last.into_iter().rev())
}
