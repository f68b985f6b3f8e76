//! The settings that say which models there are, and what they cost.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What plays a role: one model, or several of which each takes over from the one before. Never empty.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Role(pub Vec<RoleEntry>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RoleEntry {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        const EXPECTED: &str =
            r#"expected the name of a model, {"client": "codex", "model": "NAME"}, or a list of those"#;
        let value = hyperchart::Value::deserialize(source)?;
        let entry = |value: &hyperchart::Value| {
            let entry = value.as_str().map_or_else(
                || value.decode().ok(),
                |model| Some(RoleEntry { client: None, model: Some(model.into()) }),
            )?;
            let names: Vec<_> = entry.client.iter().chain(&entry.model).collect();
            (!names.is_empty() && names.iter().all(|name| !name.trim().is_empty())).then_some(entry)
        };
        let entries: Option<Vec<_>> =
            value.as_array().unwrap_or(std::slice::from_ref(&value)).iter().map(entry).collect();
        entries.filter(|entries| !entries.is_empty()).map(Self).ok_or_else(|| D::Error::custom(EXPECTED))
    }
}

impl Serialize for Role {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match &self.0[..] {
            [RoleEntry { client: None, model: Some(model) }] => model.serialize(out),
            entries => entries.serialize(out),
        }
    }
}

/// What a model costs, in dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Price {
    input: f64,
    output: f64,
    /// As much as `input`, unless it is given.
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

impl Price {
    fn rates(&self) -> [f64; 4] {
        [self.input, self.output, self.cache_read.unwrap_or(self.input), self.cache_write.unwrap_or(self.input)]
    }

    pub(super) fn is_valid(&self) -> bool {
        self.rates().iter().all(|rate| *rate >= 0.0)
    }

    /// The dollars for so many tokens: sent, received, read from the cache and written to it.
    pub fn of(&self, tokens: [u64; 4]) -> f64 {
        tokens.iter().zip(self.rates()).map(|(count, rate)| *count as f64 * rate).sum::<f64>() / 1e6
    }
}
