//! What is kept in memory of a script's output, however much it prints.

use hyperchart::Value;
use hyperchart::limits::MAX_VALUE_BYTES;
use hyperchart::log::Event;
use serde::Deserialize;

/// Enough for the longest end that is quoted, in any script of writing.
const TAIL_BYTES: usize = 16 << 10;

const BOM: &[u8] = "\u{feff}".as_bytes();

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

    /// The error of a `FAILED` event that ends the stream without having the last line to itself: it is
    /// spread over several, or follows a progress bar's carriage return.
    pub fn failure(&self) -> Option<Value> {
        let starts_line = |at: &usize| *at == 0 || b"\r\n".contains(&self.0[at - 1]);
        let start = memchr::memrchr_iter(b'{', &self.0).find(starts_line)?;
        if let Said::Failed(error) = Said::by(&serde_json::from_slice(&self.0[start..]).ok()?) {
            Some(error)
        } else {
            None
        }
    }
}

/// The last line that is not blank, which is kept only while it could be an event.
#[derive(Default)]
pub(super) struct LastLine {
    kept: Vec<u8>,
    kind: Kind,
    /// Whether the line has had its newline, so that more text starts another.
    is_closed: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    None,
    Text,
    Object,
    TooLong,
}

/// What a script's last line says.
pub(super) enum Said {
    Event(Event),
    /// `{"type":"FAILED","error":…}`.
    Failed(Value),
    /// An event that cannot be stored exactly.
    Unusable(String),
    /// No event, and why not if it looked like one.
    Nothing(Option<String>),
}

impl Said {
    fn by(json: &Value) -> Self {
        match Event::from_value(json) {
            Some(event) if event.name == "FAILED" => Self::Failed(
                json.get("error").cloned().or(event.output).unwrap_or("the script reported a failure".into()),
            ),
            Some(event) => Self::Event(event),
            None => Self::Nothing(Some("it has no \"type\"".into())),
        }
    }
}

impl LastLine {
    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let is_fresh = self.is_closed || self.kind == Kind::None;
            let content = if is_fresh { piece.strip_prefix(BOM).unwrap_or(piece).trim_ascii_start() } else { piece };
            if let (true, Some(&first)) = (is_fresh, content.first()) {
                self.kept.clear();
                (self.kind, self.is_closed) = (if first == b'{' { Kind::Object } else { Kind::Text }, false);
            }
            if self.kind == Kind::Object && self.kept.len() + content.len() > MAX_VALUE_BYTES {
                (self.kind, self.kept) = (Kind::TooLong, Vec::new());
            } else if self.kind == Kind::Object {
                self.kept.extend_from_slice(content);
            }
            self.is_closed |= piece.ends_with(b"\n");
        }
    }

    pub fn said(&self) -> Said {
        #[derive(Deserialize)]
        struct Named {
            #[serde(rename = "type")]
            _name: String,
        }
        let parsed = match self.kind {
            Kind::None | Kind::Text => return Said::Nothing(None),
            Kind::TooLong => {
                return Said::Unusable(format!(
                    "it is longer than the limit of {} MiB; pass large data as an artifact",
                    MAX_VALUE_BYTES >> 20
                ));
            }
            Kind::Object => serde_json::from_slice::<Value>(&self.kept),
        };
        let is_meant_as_event = || {
            let line = String::from_utf8_lossy(&self.kept).replace(char::is_control, " ");
            let has = |word: &str| line.contains(&format!("\"{word}\""));
            // Skipping over a value is laxer than reading it, so this finds an event whose content is at fault.
            serde_json::from_str::<Named>(&line).is_ok() || has("type") && (has("FAILED") || has("output"))
        };
        match parsed {
            Ok(json) => Said::by(&json),
            Err(error) if is_meant_as_event() => Said::Unusable(error.to_string()),
            Err(error) => Said::Nothing(Some(error.to_string())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event_in(output: &str, chunk: usize) -> Option<Event> {
        let mut last = LastLine::default();
        output.as_bytes().chunks(chunk).for_each(|bytes| last.push(bytes));
        if let Said::Event(event) = last.said() { Some(event) } else { None }
    }

    #[test]
    fn the_event_is_the_last_line_that_is_not_blank_however_it_is_cut_up() {
        for chunk in 1..40 {
            let found =
                event_in("{\"type\":\"OLD\"}\nnoise\n  {\"type\":\"NEW\", \"output\": \" a \"} \r\n \n\n", chunk);
            assert_eq!(found, Some(Event::new("NEW", Some(" a ".into()))), "chunks of {chunk}");
            assert_eq!(event_in("{\"type\":\"OLD\"}\nsay {\"type\":\"NEW\"}", chunk), None, "chunks of {chunk}");
        }
    }

    #[test]
    fn an_event_that_cannot_be_stored_exactly_is_not_mistaken_for_plain_text() {
        for line in [
            &b"{\"type\":\"A\",\"output\":\"\\ud800\"}"[..],
            b"{\"type\":\"A\",\"output\":\"\xff\"}",
            b"{\"type\":\"A\",\"output\":1e999}",
            b"{\"type\":\"A\",\"output\":{\"score\":NaN}}",
            b"{\"type\":\"FAILED\",\"error\":\"cannot open \"x\"\"}",
        ] {
            let mut last = LastLine::default();
            last.push(line);
            assert!(matches!(last.said(), Said::Unusable(_)), "{}", line.escape_ascii());
        }
    }
}
