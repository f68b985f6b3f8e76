//! What is kept in memory of a script's output, however much it prints, and which event that output names.

use super::failure_scan::FailureScan;
use hyperchart::limits::{MAX_VALUE_BYTES, too_large};
use hyperchart::log::Event;
use hyperchart::{Str, Value};
use serde::Deserialize;
use std::borrow::Cow;

/// Enough for the longest end that is quoted, in any script of writing.
const TAIL_BYTES: usize = 16 << 10;
/// How much is kept of the end of a line that does not start as an event does.
const TEXT_LINE_BYTES: usize = 256 << 10;
/// An event's name is looked for this far into a line that cannot be parsed.
const HEAD_BYTES: usize = 1 << 10;
const BOM: &[u8] = "\u{feff}".as_bytes();
const ESCAPE: u8 = 0x1b;

/// The end of a stream.
#[derive(Default)]
pub(crate) struct Tail(Vec<u8>);

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        if self.0.len() > 2 * TAIL_BYTES {
            self.0.drain(..self.0.len() - TAIL_BYTES);
        }
    }

    /// The last `count` characters.
    pub fn text(&self, count: usize) -> String {
        let text = String::from_utf8_lossy(&self.0);
        text.char_indices().rev().take(count).last().map_or("", |(start, _)| &text[start..]).to_owned()
    }
}

/// What a script's stdout says.
#[derive(Debug, PartialEq)]
pub(super) enum ScriptAnswer {
    Event(Event),
    /// `{"type":"FAILED","error":…}`.
    Failed(Value),
    /// An event that cannot be stored exactly.
    Unusable(String),
    /// No event, and why not if the last line looked like one.
    Nothing(Option<String>),
}

/// Reads stdout a line at a time. The event is the last line that is not blank, unless any line reports a failure.
pub(super) struct StdoutReader {
    /// The events of the state.
    events: Vec<Str>,
    current: Line,
    /// The last whole line that was not blank.
    last: Line,
    /// The last event of the state that had a line to itself.
    earlier_event: Option<Str>,
    failures: FailureScan,
}

#[derive(Default)]
struct Line {
    /// All of it, or the start of an event that is too long, or the end of other text that is.
    kept: Vec<u8>,
    length: usize,
}

/// `line` without its colours.
pub(super) fn plain(line: &[u8]) -> Cow<'_, [u8]> {
    if line.contains(&ESCAPE) { anstream::adapter::strip_bytes(line).into_vec().into() } else { line.into() }
}

/// What follows the first `"type":` in text that need not be valid JSON.
pub(super) fn type_name(line: &[u8]) -> Option<&str> {
    const KEY: &[u8] = b"\"type\"";
    let head = &line[..line.len().min(HEAD_BYTES)];
    let key = head.windows(KEY.len()).position(|window| window.eq_ignore_ascii_case(KEY))?;
    let value =
        head[key + KEY.len()..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start().strip_prefix(b"\"")?;
    str::from_utf8(&value[..memchr::memchr(b'"', value)?]).ok()
}

impl Line {
    fn content(&self) -> &[u8] {
        self.kept.strip_prefix(BOM).unwrap_or(&self.kept).trim_ascii()
    }

    fn push(&mut self, more: &[u8]) {
        let is_cut_event = self.length > self.kept.len() && self.content().starts_with(b"{");
        self.length += more.len();
        if is_cut_event {
            return;
        }
        self.kept.extend_from_slice(more);
        if self.kept.len() <= 2 * TEXT_LINE_BYTES {
            return;
        }
        if !self.content().starts_with(b"{") {
            // The dots keep the rest from passing for the start of a line.
            self.kept.splice(..self.kept.len() - TEXT_LINE_BYTES, *b"...");
        } else if self.kept.len() > MAX_VALUE_BYTES {
            self.kept = self.kept[..HEAD_BYTES].into();
        }
    }
}

impl StdoutReader {
    pub fn new(events: Vec<Str>) -> Self {
        let failures = FailureScan::new(events.clone());
        Self { events, current: Line::default(), last: Line::default(), earlier_event: None, failures }
    }

    /// A carriage return ends a line too, since a progress bar leaves one.
    pub fn push(&mut self, mut bytes: &[u8]) {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            self.current.push(&bytes[..end]);
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        self.current.push(bytes);
    }

    fn end_line(&mut self) {
        let line = plain(self.current.kept.strip_prefix(BOM).unwrap_or(&self.current.kept));
        self.failures.read_line(&line);
        if line.starts_with(b"{")
            && let Some(event) = type_name(&line).and_then(|name| self.events.iter().find(|event| *event == name))
        {
            self.earlier_event = Some(event.clone());
        }
        if !line.trim_ascii().is_empty() {
            std::mem::swap(&mut self.last, &mut self.current);
        }
        self.current.kept.clear();
        self.current.length = 0;
    }

    /// The last event of the state that was printed, even if more text followed it.
    pub fn earlier_event(&self) -> Option<&Str> {
        self.earlier_event.as_ref()
    }

    /// Call this once, at the end of the stream.
    pub fn answer(&mut self) -> ScriptAnswer {
        self.end_line();
        match self.failures.finish() {
            Some(error) => ScriptAnswer::Failed(error),
            None => self.last_line_answer(),
        }
    }

    /// Other tools print JSON with a `type` too, but not in capitals.
    fn is_meant_as_event(&self, name: &str) -> bool {
        self.events.iter().any(|event| event == name)
            || name.contains(char::is_uppercase) && !name.contains(char::is_lowercase)
    }

    fn last_line_answer(&self) -> ScriptAnswer {
        #[derive(Deserialize)]
        struct Named {
            #[serde(rename = "type")]
            name: String,
        }
        // Colours inside an event are part of its data, so only a line that starts with one loses them.
        let content = self.last.content();
        let line = if content.starts_with(&[ESCAPE]) { plain(content) } else { content.into() };
        if !line.starts_with(b"{") {
            return ScriptAnswer::Nothing(None);
        }
        let foreign = |name: &str| ScriptAnswer::Nothing(Some(format!("`{name}` is not one of the state's events")));
        if self.last.length > MAX_VALUE_BYTES {
            return match type_name(&line) {
                Some(name) if !self.is_meant_as_event(name) => foreign(name),
                _ => ScriptAnswer::Unusable(too_large(self.last.length).to_string()),
            };
        }
        let error = match serde_json::from_slice::<Value>(&line).map(|json| Event::from_value(&json)) {
            Ok(Some(event)) if self.is_meant_as_event(&event.name) => return ScriptAnswer::Event(event),
            Ok(Some(event)) => return foreign(&event.name),
            Ok(None) => return ScriptAnswer::Nothing(Some("it has no \"type\"".into())),
            Err(error) => error.to_string(),
        };
        // Skipping over a value is laxer than reading it, so this finds an event whose content is at fault.
        let text = String::from_utf8_lossy(&line).replace(char::is_control, " ");
        let named = serde_json::from_str::<Named>(&text).map(|named| named.name);
        let has = |word: &str| text.contains(&format!("\"{word}\""));
        let is_event = match (named.as_deref().ok(), type_name(&line)) {
            (Some(name), _) => self.is_meant_as_event(name),
            (None, Some(name)) => self.is_meant_as_event(name) && (has("output") || has("FAILED")),
            (None, None) => has("type") && (has("output") || has("FAILED")),
        };
        if is_event { ScriptAnswer::Unusable(error) } else { ScriptAnswer::Nothing(Some(error)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answer, which must not depend on how the stream is cut up.
    fn answer(output: impl AsRef<[u8]>) -> ScriptAnswer {
        let read = |size| {
            let mut reader = StdoutReader::new(vec!["DONE".into(), "again".into()]);
            output.as_ref().chunks(size).for_each(|bytes| reader.push(bytes));
            reader.answer()
        };
        (1..40).for_each(|size| assert_eq!(read(size), read(usize::MAX), "chunks of {size}"));
        read(usize::MAX)
    }

    #[test]
    fn the_event_is_the_last_line_that_is_not_blank() {
        let found = answer("{\"type\":\"OLD\"}\nnoise\n  {\"type\":\"NEW\", \"output\": \" a \"} \r\n \n\n");
        assert_eq!(found, ScriptAnswer::Event(Event::new("NEW", Some(" a ".into()))));
        assert_eq!(answer("{\"type\":\"OLD\"}\nsay {\"type\":\"NEW\"}"), ScriptAnswer::Nothing(None));
        let coloured = answer("50%\r\x1b[1m{\x1b[34m\"type\"\x1b[0m:\"again\"}\n\x1b[0m");
        assert_eq!(coloured, ScriptAnswer::Event(Event::new("again", None)));
    }

    #[test]
    fn an_event_that_cannot_be_stored_exactly_is_not_mistaken_for_plain_text() {
        for line in [
            &b"{\"type\":\"A\",\"output\":\"\\ud800\"}"[..],
            b"{\"type\":\"A\",\"output\":\"\xff\"}",
            b"{\"type\":\"A\",\"output\":1e999}",
            b"{\"type\":\"A\",\"output\":{\"score\":NaN}}",
            b"{\"type\":\"FAILED\",\"error\":\"cannot open \"x\"",
        ] {
            assert!(matches!(answer(line), ScriptAnswer::Unusable(_)), "{}", line.escape_ascii());
        }
    }

    #[test]
    fn another_tools_json_is_plain_output() {
        for line in [r#"{"type":"suite","event":"failed"}"#, r#"{"type":"Feature","output":NaN}"#, r#"{"type":""}"#] {
            assert!(matches!(answer(line), ScriptAnswer::Nothing(_)), "{line}");
        }
    }

    #[test]
    fn a_failure_counts_at_the_end_of_any_line() {
        for output in [
            "{\"type\":\"FAILED\",\"error\":\"no\"}\ntidied\n{\"type\":\"DONE\"}\n",
            "working...{\"type\":\"FAILED\",\"error\":\"no\"}",
            "#####{\"error\":\"no\",\"type\":\"failed\"}  \r\n",
            "12:00:01 [job {3}] Error: { \"Type\": \"Failed\", \"error\": \"no\" }\n",
            "- building... {\"type\":\"FAILED\",\"error\":\"no\"}\n",
            "\x1b[31m{\"type\":\"FAILED\",\"error\":\"no\"}\x1b[0m\nbye\n",
            "main() {\nworking...{\n  \"type\": \"FAILED\",\n  \"error\": \"no\"\n}\ntidied\n",
            "@@ -1 +1 @@\n-a\n+b\n {\"type\":\"FAILED\",\"error\":\"no\"}\n",
        ] {
            assert_eq!(answer(output), ScriptAnswer::Failed("no".into()), "{output:?}");
        }
        let many = r#"{"a":1}"#.repeat(100);
        for before in [
            "<html>502</html>",
            "[===>",
            "==> ",
            "worker-1: ",
            "db.example:8080: ",
            "# Testing... ",
            "Checking 'db'",
            &many,
        ] {
            assert_eq!(
                answer(format!(r#"{before}{{"type":"FAILED","error":"no"}}"#)),
                ScriptAnswer::Failed("no".into()),
                "{before}"
            );
        }
        for error in ["no \"x\"", "two\nlines"] {
            assert!(matches!(
                answer(format!("{{\"type\":\"FAILED\",\"error\":\"{error}\"}}\nbye")),
                ScriptAnswer::Failed(_)
            ));
        }
    }

    #[test]
    fn a_failure_that_is_only_quoted_does_not() {
        for output in [
            r#"echo '{"type":"FAILED"}'"#,
            r#"+{"type":"FAILED"}"#,
            r#"-    return {"type":"FAILED"}"#,
            r#"> {"type":"FAILED"}"#,
            "@@ -1,2 +1,2 @@ fn a()\n {\"type\":\"FAILED\"}\n-a\n+ b {\"type\":\"FAILED\"}",
            r#"cases/red.jsonl:3:{"type":"FAILED"}"#,
            r#"red.jsonl:{"type":"FAILED"}"#,
            r#"run.sh:echo {"type":"FAILED"}"#,
            r#"Makefile:{"type":"FAILED"}"#,
            r#"docs/my file.md:3:{"type":"FAILED"}"#,
            "[\n  {\n    \"type\": \"failed\"\n  }\n]",
            r#"12:    print {"type":"FAILED"}"#,
            "     7\t{\"type\":\"FAILED\"}",
            r#"    reply = {"type": "FAILED"}"#,
            r#"    return {"type": "FAILED"}"#,
            r#"// It prints {"type":"FAILED"}"#,
            "{\n  \"last\": {\"type\":\"FAILED\"}\n}",
            r#"{"type":"DONE","output":{"type":"FAILED"}}"#,
        ] {
            assert!(!matches!(answer(format!("{output}\nok")), ScriptAnswer::Failed(_)), "{output}");
        }
    }
}
