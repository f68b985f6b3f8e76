//! The file of canned answers that `--replies` names.

use crate::error::{Error, Result};
use crate::stored::document;
use crate::text;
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
    pub action: CannedAction,
}

pub(super) enum CannedAction {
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
        let action = match (event, fail, hang) {
            (Some(event), None, false) => CannedAction::Answer(Event::new(event, output)),
            (None, Some(error), false) => CannedAction::Fail(error),
            (None, None, true) => CannedAction::Hang,
            _ => return Err(serde::de::Error::custom(r#"an entry needs exactly one of "event", "fail" and "hang""#)),
        };
        Ok(Self { delay_ms, files, action })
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

    /// A notice for each path that names no state that takes replies, and for each event that its state lacks.
    pub(crate) fn strays(&self, program: &Program) -> Vec<String> {
        let mut events = BTreeMap::new();
        answerable(program.chart(), &StatePath::default(), &mut events);
        let known: BTreeSet<_> = events.keys().cloned().collect();
        let named: BTreeSet<_> = self.entries.keys().map(|path| StatePath::from(path.as_str()).template()).collect();
        let notice = |path: &String| {
            let near = suggest(path, known.iter().map(String::as_str)).map(|near| format!("; did you mean `{near}`?"));
            format!(
                "the replies for `{path}` go unused, since no `agent` or `user` state has that path{}",
                near.unwrap_or_default()
            )
        };
        let mut misspelt = BTreeSet::new();
        for (path, entries) in self.entries.iter() {
            let Some(events) = events.get(&StatePath::from(path.as_str()).template()) else { continue };
            for entry in entries {
                if let CannedAction::Answer(event) = &entry.action
                    && !events.contains(&event.name)
                {
                    let fix = match suggest(&event.name, events.iter().map(Str::as_str)) {
                        Some(near) => format!("did you mean `{near}`?"),
                        None => format!("it has {}", events.join(", ")),
                    };
                    misspelt.insert(format!(
                        "the replies answer `{path}` with `{}`, which it does not take; {fix}",
                        event.name
                    ));
                }
            }
        }
        named.difference(&known).map(notice).chain(misspelt).collect()
    }
}

/// Collects the events of each `agent` and `user` state, by its template path.
fn answerable(chart: &Chart, within: &StatePath, paths: &mut BTreeMap<String, Vec<Str>>) {
    for (id, node) in chart.iter() {
        match &node.kind {
            NodeKind::Chart(inner) => answerable(&inner.chart, &within.child(&node.path), paths),
            NodeKind::Action(action) if matches!(action.task.work, Work::Agent(_) | Work::User(_)) => {
                let events = chart.handlers(id).map(|(_, transition)| transition.event.clone());
                paths.insert(within.child(&node.path).to_string(), events.collect());
            }
            _ => {}
        }
    }
}
