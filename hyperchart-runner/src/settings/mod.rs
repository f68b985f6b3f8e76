//! `settings.json`: where runs are kept, which model plays each role, and which tools make up each toolset.

mod clients;
mod notify;
mod roles;
mod search_paths;
mod trust;

pub(crate) use clients::AddedClient;
pub(crate) use notify::{Notifier, NotifySetting};
pub use roles::Price;
pub(crate) use roles::{Role, RoleEntry};
pub(crate) use search_paths::{SearchPaths, client_folder, user_folder};

use crate::error::AgentError;
use crate::text;
use hyperchart::Value;
use hyperchart::model::check::suggest;
use hyperchart::model::value::ValueError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

/// A client's section has the first five.
const KEYS: &[&str] = &[
    "roles",
    "toolsets",
    "maxAgents",
    "prices",
    "mcpServers",
    "agent",
    "store",
    "notify",
    "webhooks",
    "clients",
    "claude",
    "codex",
    "pi",
    "opencode",
    "gemini",
];
const SECTION_KEYS: &[&str] = KEYS.split_at(5).0;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Settings {
    pub agent: Option<String>,
    pub max_agents: Option<NonZeroU32>,
    pub roles: BTreeMap<String, Role>,
    pub prices: BTreeMap<String, Price>,
    pub mcp_servers: BTreeMap<String, Value>,
    pub toolsets: BTreeMap<String, Vec<String>>,
}

impl Settings {
    /// Merges those of `files` that exist, each followed by its section for `client`. Later keys win.
    pub fn read(files: &[PathBuf], client: &str) -> Result<Self, AgentError> {
        let mut merged = Self::default();
        for file in files {
            let Some(json) = read_if_there(file)? else { continue };
            let invalid = |error| AgentError::Settings { file: file.clone(), error };
            check_keys(&json).and_then(|()| merged.add(&json)).map_err(invalid)?;
            if let Some(section) = json.get(client) {
                merged.add(section).map_err(|error| invalid(error.in_field(client)))?;
            }
        }
        Ok(merged)
    }

    fn add(&mut self, json: &Value) -> Result<(), ValueError> {
        if json.as_object().is_none() {
            return Err(ValueError::new(format_args!("expected an object, found {}", json.kind())));
        }
        let later: Self = json.decode()?;
        if let Some((model, _)) = later.prices.iter().find(|(_, price)| !price.is_valid()) {
            return Err(ValueError::new("a price cannot be below 0").in_field(model).in_field("prices"));
        }
        self.prices.extend(later.prices);
        self.mcp_servers.extend(later.mcp_servers);
        (self.agent, self.max_agents) = (later.agent.or(self.agent.take()), later.max_agents.or(self.max_agents));
        self.roles.extend(later.roles);
        self.toolsets.extend(later.toolsets);
        Ok(())
    }
}

/// The content of a file of settings, if there is one.
pub(crate) fn read_if_there(file: &Path) -> Result<Option<Value>, AgentError> {
    match text::read_json(file) {
        Err(error) if error.is_not_found() || text::read(file).is_ok_and(|text| text.trim().is_empty()) => Ok(None),
        json => Ok(Some(json?)),
    }
}

/// The store that the settings around `dir` name.
pub(crate) fn store_setting(dir: &Path) -> Result<Option<String>, AgentError> {
    for file in SearchPaths::around(dir).shared_settings().iter().rev() {
        if let Some(store) = one_setting(file, "store")? {
            return Ok(store);
        }
    }
    Ok(None)
}

/// The `webhooks` in the settings of the project around `dir`, with that file.
pub fn webhook_settings(dir: &Path) -> Result<Option<(PathBuf, Value)>, AgentError> {
    let Some(file) = SearchPaths::around(dir).project_settings() else { return Ok(None) };
    Ok(one_setting(&file, "webhooks")?.map(|webhooks| (file, webhooks)))
}

/// The setting `name` in `file`, if it is there. The other settings may be wrong, as no run may need them.
fn one_setting<T: DeserializeOwned>(file: &Path, name: &str) -> Result<Option<T>, AgentError> {
    let json = match text::read_json(file) {
        Err(error) if error.is_not_found() || text::read(file).is_ok_and(|text| !text.contains(name)) => {
            return Ok(None);
        }
        json => json?,
    };
    let invalid = |error| AgentError::Settings { file: file.into(), error };
    if let Some((key, _)) = entries(&json).find(|(key, _)| suggest(key, [name]).is_some()) {
        return Err(invalid(unknown(key, KEYS)));
    }
    json.get(name).map(|value| value.decode().map_err(|error| invalid(error.in_field(name)))).transpose()
}

/// Refuses a key that would otherwise do nothing, in the file or in any client's section.
fn check_keys(file: &Value) -> Result<(), ValueError> {
    for (key, value) in
        entries(file).filter(|(key, _)| !SECTION_KEYS.contains(key) && !matches!(*key, "webhooks" | "clients"))
    {
        // Another program may bring a driver of any name.
        let is_section = entries(value).any(|(inner, _)| SECTION_KEYS.contains(&inner))
            && suggest(key, KEYS.iter().copied()).is_none();
        if !KEYS.contains(&key) && !is_section {
            return Err(unknown(key, KEYS));
        }
        if let Some((inner, _)) = entries(value).find(|(inner, _)| !SECTION_KEYS.contains(inner)) {
            return Err(unknown(inner, SECTION_KEYS).in_field(key));
        }
    }
    Ok(())
}

/// An object's entries, without `$schema` and such stand-ins for a comment as `//` and `_note`.
fn entries(json: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let entries = json.as_object().into_iter().flat_map(|object| object.iter());
    entries.map(|(key, value)| (key.as_str(), value)).filter(|(key, _)| !text::is_comment_key(key))
}

fn unknown(key: &str, known: &[&str]) -> ValueError {
    let fix = match suggest(key, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the settings are {}, and a key that starts with `_` is a comment", known.join(", ")),
    };
    ValueError::new(format_args!("there is no setting `{key}`; {fix}"))
}
