//! The file of canned answers that `--replies` names.

use crate::run::document;
use crate::{Error, Result, text};
use hyperchart::log::{Event, StatePath, present};
use hyperchart::machine::Program;
use hyperchart::model::chart::{Chart, NodeKind, Work};
use hyperchart::model::check::suggest;
use hyperchart::model::value::ValueError;
use hyperchart::{Str, Value};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

/// Answers for `agent` and `user` states, by path, to be taken in order.
#[derive(Clone)]
pub struct Replies {
    entries: Arc<HashMap<String, Vec<Entry>>>,
    bytes: Arc<[u8]>,
}

pub(super) struct Entry {
    pub delay_ms: u64,
    pub files: BTreeMap<String, String>,
    pub deed: Deed,
}

pub(super) enum Deed {
    Answer(Event),
    Fail(String),
    Hang,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = r#"an entry such as {"event": "DONE"}"#)]
struct Written {
    event: Option<Str>,
    #[serde(default, deserialize_with = "present")]
    output: Option<Value>,
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(default)]
    delay_ms: u64,
    #[serde(default)]
    hang: bool,
    fail: Option<String>,
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let Written { event, output, files, delay_ms, hang, fail } = Written::deserialize(source)?;
        let deed = match (event, fail, hang) {
            (Some(event), None, false) => Deed::Answer(Event::new(event, output)),
            (None, Some(error), false) => Deed::Fail(error),
            (None, None, true) => Deed::Hang,
            _ => return Err(serde::de::Error::custom(r#"an entry needs exactly one of "event", "fail" and "hang""#)),
        };
        Ok(Self { delay_ms, files, deed })
    }
}

impl Replies {
    /// Reads a replies file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_json(&text::read_json(path)?, &path.display().to_string())
    }

    /// Takes the content of a replies file. Errors call it `what`.
    pub fn from_json(json: &Value, what: &str) -> Result<Self> {
        let shape = || ValueError::new(r#"it must be an object such as {"state": [{"event": "DONE"}]}"#);
        let entries = json.as_object().ok_or_else(shape).and_then(|_| json.decode()).map_err(Error::invalid(what))?;
        Ok(Self { entries: Arc::new(entries), bytes: document(json)?.into() })
    }

    /// The replies as a file would hold them.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// An instance's own entries, or else those of its template path.
    pub(super) fn entries(&self, state: &StatePath) -> &[Entry] {
        self.entries.get(state.as_str()).or_else(|| self.entries.get(&state.template())).map_or(&[], Vec::as_slice)
    }

    /// A notice for each path that names no state that takes replies.
    pub(crate) fn strays(&self, program: &Program) -> Vec<String> {
        let mut known = BTreeSet::new();
        answerable(program.chart(), &StatePath::default(), &mut known);
        let named: BTreeSet<_> = self.entries.keys().map(|path| StatePath::from(path.as_str()).template()).collect();
        let notice = |path: &String| {
            let near = suggest(path, known.iter().map(String::as_str)).map(|near| format!("; did you mean `{near}`?"));
            format!(
                "the replies for `{path}` go unused, since no `agent` or `user` state has that path{}",
                near.unwrap_or_default()
            )
        };
        named.difference(&known).map(notice).collect()
    }
}

fn answerable(chart: &Chart, within: &StatePath, paths: &mut BTreeSet<String>) {
    for node in &chart.nodes {
        match &node.kind {
            NodeKind::Chart(inner) => answerable(&inner.chart, &within.child(&node.path), paths),
            NodeKind::Action(action) if matches!(action.task.work, Work::Agent(_) | Work::User(_)) => {
                paths.insert(within.child(&node.path).to_string());
            }
            _ => {}
        }
    }
}
