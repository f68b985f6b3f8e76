//! `reply: stdout`: all that a script prints is its reply.

use crate::text;
use hyperchart::Value;
use hyperchart::limits::{MAX_VALUE_BYTES, too_large};
use hyperchart::log::Event;
use hyperchart::machine::Contract;
use hyperchart::model::chart::{Reply, Work};

/// A script's stdout, as long as it can be a reply.
#[derive(Default)]
pub(super) struct StdoutReply {
    kept: Vec<u8>,
    length: usize,
}

impl StdoutReply {
    /// Gives `None` if the script answers with an event instead.
    pub fn wanted_by(contract: &Contract) -> Option<Self> {
        matches!(&contract.task().work, Work::Script(script) if script.replies_on_stdout).then(Self::default)
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.length += bytes.len();
        if self.length <= MAX_VALUE_BYTES {
            self.kept.extend_from_slice(bytes);
        }
    }

    /// The state's answer, or what is wrong with stdout.
    pub fn into_event(self, contract: &Contract) -> Result<Event, String> {
        let unusable = |why: &dyn std::fmt::Display| format!("the script's stdout cannot be its reply: {why}");
        if self.length > MAX_VALUE_BYTES {
            return Err(unusable(&too_large(self.length)));
        }
        let reply = match &contract.task().reply {
            Reply::Output(ty) if is_plain_text(&ty.schema()) => text::decode(&self.kept).map(Value::from),
            _ => text::decode_json(&self.kept),
        };
        let reply = reply.map_err(|error| unusable(&error))?;
        let event = match contract.task().reply {
            Reply::Event(_) => Event::from_value(&reply),
            _ => contract.implicit_event().map(|name| Event::new(name, Some(reply))),
        };
        event.ok_or_else(|| unusable(&r#"it has no "type" that names one of the state's events"#))
    }
}

/// Whether the schema is that of a `String`, and not of an enum or the like that is written as one.
fn is_plain_text(schema: &Value) -> bool {
    schema.get("type").and_then(Value::as_str) == Some("string")
        && ["enum", "const", "format"].iter().all(|key| schema.get(key).is_none())
}
