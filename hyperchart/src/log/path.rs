//! The name of one instance of a state.

use crate::Str;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use std::fmt;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// An instance path, such as `book#intro.write` or `@pool.$worker-0.work`.
///
/// The machine builds these and looks them up whole; it never takes one apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct StatePath(Str);

impl StatePath {
    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The path of this map's item with `key`.
    pub fn item(&self, key: &str) -> Self {
        Self([self.as_str(), "#"].into_iter().chain(utf8_percent_encode(key, ESCAPED)).collect())
    }

    /// The path that continues with `rest`.
    pub fn child(&self, rest: &str) -> Self {
        if self.0.is_empty() { rest.into() } else { Self(Str::from_iter([self.as_str(), ".", rest])) }
    }

    /// The path without item keys, generations and worker numbers.
    pub fn template(&self) -> String {
        let bare = |segment| match segment {
            worker if str::starts_with(worker, "$worker-") => "$worker",
            other => other.split(['#', '~']).next().unwrap_or(other),
        };
        self.0.split('.').map(bare).collect::<Vec<_>>().join(".")
    }

    /// Whether this is `state` or inside it. `state` may be an instance path or a template path.
    pub fn is_under(&self, state: &str) -> bool {
        let under =
            |path: &str| path.strip_prefix(state).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '#']));
        under(&self.0) || under(&self.template())
    }
}

impl<T: Into<Str> + AsRef<str>> From<T> for StatePath {
    fn from(path: T) -> Self {
        Self(path.into())
    }
}

impl fmt::Display for StatePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}
