//! A shortcut for the lines that make up most of a long log: `invoke` and `complete` records, laid out as we write them.
//!
//! Most of such a line is keys, and comparing them with what must come next is far cheaper than parsing them.
//! The shortcut refuses nothing and defines nothing: whatever it does not expect is left to [`decode`](super::decode).

use super::{ActionUid, Event, Fact, Line, Pins, Record};
use crate::Value;
use crate::limits::check_value;
use hyperchart_model::chart::ActionKind;

/// Reads the part of a line that its checksum covers.
pub(super) fn line(summed: &str) -> Option<Line> {
    let mut rest = Rest(summed);
    let branch = rest.past(r#"{"kind":"record_batch","branchId":""#)?.name()?;
    let mut records = Vec::with_capacity(2);
    rest.past(r#"","records":["#)?.record(branch, &mut records)?;
    while let Some(rest) = rest.past(",") {
        rest.record(branch, &mut records)?;
    }
    let head = rest.past(r#"],"headSeqId":"#)?.number()?;
    let time = rest.past(r#","committedAt":"#)?.number()?;
    (rest.0.is_empty() && head == records.last()?.seq).then(|| Line::Batch { branch: branch.into(), records, time })
}

/// What is left of a line.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn record(&mut self, branch: &str, records: &mut Vec<Record>) -> Option<()> {
        self.past(r#"{"type":"state_action","kind":""#)?;
        let fact = match self.past("invoke") {
            Some(rest) => Fact::Invoked { action: rest.action()?, definition: None },
            None => {
                let action = self.past("complete")?.action()?;
                Fact::Completed { action, event: self.event()?, artifacts: Pins::new() }
            }
        };
        let seq = self.past(r#","seqId":"#)?.number()?;
        let parent = Some(self.past(r#","parentId":"#)?.number()?);
        let time = self.past(r#","branchId":""#)?.past(branch)?.past(r#"","timestamp":"#)?.number()?;
        records.push(Record { seq, parent, time, fact });
        self.past("}").map(drop)
    }

    #[inline]
    fn action(&mut self) -> Option<ActionUid> {
        let chart = self.past(r#"","actionUid":{"chart":""#)?.name()?;
        let state = self.past(r#"","state":""#)?.name()?;
        let kind = ActionKind::from_name(self.past(r#"","action":""#)?.name()?)?;
        self.past(r#""}"#).map(|_| ActionUid { chart: chart.into(), state: state.into(), kind })
    }

    fn event(&mut self) -> Option<Event> {
        let name = self.past(r#","event":{"type":""#)?.name()?;
        let output = match self.past("\"")?.past(r#","output":"#) {
            Some(rest) => Some(rest.value()?),
            None => None,
        };
        self.past("}").map(|_| Event::new(name, output))
    }

    #[inline]
    fn past(&mut self, expected: &str) -> Option<&mut Self> {
        self.0 = self.0.strip_prefix(expected)?;
        Some(self)
    }

    /// Text as far as a quote, or anything that would need an escape.
    fn name(&mut self) -> Option<&'a str> {
        self.take(self.0.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?)
    }

    fn number(&mut self) -> Option<u64> {
        let digits = self.take(self.0.bytes().take_while(u8::is_ascii_digit).count())?;
        digits.parse().ok().filter(|_| !digits.starts_with('0'))
    }

    fn value(&mut self) -> Option<Value> {
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        // The decoder counts the line's own levels against its limit on nesting.
        let value = values.next()?.ok().filter(|value| check_value(value).is_ok())?;
        self.take(values.byte_offset()).and(Some(value))
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let taken;
        (taken, self.0) = self.0.split_at_checked(length)?;
        Some(taken)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{checksum, decode, encode_batch};
    use super::*;

    /// An encoded line as far as its checksum, and its records.
    fn steps(output: Option<&str>) -> (String, Vec<Record>) {
        let action = ActionUid { chart: "book".into(), state: "part#é.write".into(), kind: ActionKind::Agent };
        let event = Event::new("DONE", output.map(|json| json.parse().unwrap()));
        let facts = [
            Fact::Completed { action: action.clone(), event, artifacts: Pins::new() },
            Fact::Invoked { action, definition: None },
        ];
        let record = |(seq, fact)| Record { seq, parent: Some(seq - 1), time: u64::MAX, fact };
        let (records, mut bytes) = ((9..).zip(facts).map(record).collect::<Vec<_>>(), Vec::new());
        encode_batch("main", &records, 7, &mut bytes).unwrap();
        let text = String::from_utf8(bytes).unwrap();
        (checksum::verify(text.trim_end()).unwrap().unwrap().into(), records)
    }

    const OUTPUTS: [Option<&str>; 5] =
        [None, Some("null"), Some("-1.5"), Some(r#""a\"}\n""#), Some(r#"{"a":[1,{}],"b":true}"#)];

    #[test]
    fn it_takes_the_steps_that_the_encoder_writes() {
        for (text, records) in OUTPUTS.map(steps) {
            assert_eq!(line(&text), Some(Line::Batch { branch: "main".into(), records, time: 7 }));
        }
    }

    #[test]
    fn it_declines_an_output_that_nests_too_deeply_for_the_decoder() {
        let text = steps(Some("[]")).0.replace("[]", &("[".repeat(125) + &"]".repeat(125)));
        assert!(decode::line(&format!("{text}}}")).is_err());
        assert_eq!(line(&text), None);
    }

    #[test]
    fn after_any_edit_of_one_character_it_declines_or_agrees_with_the_decoder() {
        let mut agreed = 0;
        for (text, _) in OUTPUTS.map(steps) {
            for (at, old) in text.char_indices() {
                for new in ["", "0", "1", "-", "+", ".", "e", " ", "\t", "\"", "\\", "\\n", ",", "{", "}", "]", "é"] {
                    for end in [at, at + old.len_utf8()] {
                        let edited = [&text[..at], new, &text[end..]].concat();
                        let Some(read) = line(&edited) else { continue };
                        assert_eq!(decode::line(&format!("{edited}}}")).unwrap().0, read, "{edited}");
                        agreed += 1;
                    }
                }
            }
        }
        assert!(agreed > 1000, "{agreed}");
    }
}
