//! What a request asks for, and the page of a list that answers it.

use super::error::{InspectorError, Result};
use super::run::Status;
use hyperchart::Str;
use hyperchart::log::Seq;
use serde::{Deserialize, Serialize};

const PAGE: usize = 100;
pub(super) const MAX_PAGE: usize = 1000;

/// A request's query. Each question reads the fields that mean something to it, as `docs/inspector.md` lists them.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Query {
    pub branch: Option<String>,
    /// The record to stop at, and not the head.
    pub at: Option<Seq>,
    /// The one item of a map to look at.
    pub item: Option<String>,
    /// A state's template path or, for its changes, an instance's path too.
    pub state: Option<String>,
    /// The record that began a visit.
    pub visit: Option<Seq>,
    /// The version of the snapshot that the asker has.
    pub unless: Option<u64>,
    /// The paths of the containers to draw folded, with commas between them.
    pub folded: Option<String>,

    pub offset: usize,
    pub limit: Option<usize>,
    pub sort: Order,
    pub search: Option<String>,
    pub status: Option<Status>,
    /// Only the items that ended in this state.
    pub ended: Option<String>,
    /// Only the items in which an error was caught.
    pub caught: bool,

    /// The entry of a transcript before which to read.
    pub before: Option<u64>,
    pub entry: Option<u64>,
    /// The name of one of a visit's outputs.
    pub file: Option<String>,
    /// The hash of a pinned file.
    pub hash: Option<String>,
    /// The hash, or the branch, to compare with.
    pub against: Option<String>,

    /// Two snapshots of the source.
    pub from: Option<Str>,
    pub to: Option<Str>,
    /// The id of a list of changes, and the path of one of its files.
    pub diff: Option<String>,
    pub path: Option<String>,
    /// How many unchanged lines to give around each change.
    pub context: Option<u32>,
    /// Whether the file is wanted as it was before the changes.
    pub old: bool,

    /// Names an action, so that sending it again does not do it again.
    pub request: Option<String>,
}

/// The order of a list.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Order {
    /// As it happened.
    #[default]
    Start,
    /// The longest first.
    Time,
    /// The dearest first.
    Cost,
}

/// Some rows of a list.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Page<Row> {
    /// How many the whole list has.
    pub total: usize,
    pub rows: Vec<Row>,
}

impl Query {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(PAGE).min(MAX_PAGE)
    }

    /// The page of `all` that it asks for. Only those rows are made.
    pub fn page<T, Row>(&self, all: &[T], row: impl FnMut(&T) -> Row) -> Page<Row> {
        Page { total: all.len(), rows: all.iter().skip(self.offset).take(self.limit()).map(row).collect() }
    }

    /// Whether `text` has every word that is searched for. It is made only if there are any.
    pub fn finds(&self, text: impl FnOnce() -> String) -> bool {
        let Some(search) = &self.search else { return true };
        let text = text().to_lowercase();
        match search.to_lowercase().trim() {
            // A number alone would also find every longer number, so words that stand together are tried as a phrase.
            phrase if phrase.contains(|c: char| c.is_ascii_digit()) => text.contains(phrase),
            words => words.split_whitespace().all(|word| text.contains(word)),
        }
    }

    pub fn folded(&self) -> Vec<&str> {
        self.folded.iter().flat_map(|paths| paths.split(',')).collect()
    }
}

/// The value of a parameter that must be given.
pub(super) fn required<'a, T>(field: &'a Option<T>, name: &str) -> Result<&'a T> {
    field.as_ref().ok_or_else(|| InspectorError::BadRequest(format!("`{name}` is missing from its query")))
}
