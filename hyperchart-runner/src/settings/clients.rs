//! The setting `clients`, which adds agents that speak the Agent Client Protocol.

use super::{SearchPaths, one_setting};
use crate::error::AgentError;
use crate::text::is_comment_key;
use hyperchart::model::chart::{Network, Sandbox};
use hyperchart::model::value::ValueError;
use hyperchart::{Str, Value};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

pub(crate) struct AddedClient {
    /// The program and its arguments. Never empty.
    pub command: Vec<String>,
    /// What the sandbox must allow it, besides what a state does.
    pub needs: Sandbox,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    command: Vec<String>,
    #[serde(default)]
    writes: Vec<Str>,
    network: Option<Value>,
    #[serde(default)]
    secrets: Vec<Str>,
}

impl AddedClient {
    /// The user's and the project's, by name, for a run of the chart in `chart_dir`. `taken` are the names in use.
    pub fn all(
        search_paths: &SearchPaths,
        chart_dir: Option<&Path>,
        taken: &[&str],
    ) -> Result<BTreeMap<String, Self>, AgentError> {
        let mut clients = BTreeMap::new();
        for file in search_paths.shared_settings() {
            let Some(entries) = one_setting::<BTreeMap<String, Value>>(&file, "clients")? else { continue };
            // An entry chooses its own secrets and hosts, so one that came with someone else's repository is not used.
            if search_paths.project_settings().as_ref() == Some(&file) && !search_paths.trusts(&file, chart_dir) {
                continue;
            }
            for (name, entry) in entries.into_iter().filter(|(name, _)| !is_comment_key(name)) {
                let in_use = || Err(ValueError::new("a client of that name is built in; choose another"));
                let client = if taken.contains(&&*name) { in_use() } else { Self::read(&entry) };
                let invalid = |error: ValueError| AgentError::Settings {
                    file: file.clone(),
                    error: error.in_field(&name).in_field("clients"),
                };
                let client = client.map_err(invalid)?;
                clients.insert(name, client);
            }
        }
        Ok(clients)
    }

    /// Whether the project's settings add clients, and may.
    pub fn are_projects_trusted(search_paths: &SearchPaths, chart_dir: Option<&Path>) -> Result<bool, AgentError> {
        let Some(file) = search_paths.project_settings() else { return Ok(false) };
        Ok(one_setting::<Value>(&file, "clients")?.is_some() && search_paths.trusts(&file, chart_dir))
    }

    fn read(entry: &Value) -> Result<Self, ValueError> {
        let Written { command, writes, network, secrets } = entry.decode()?;
        if command.first().is_none_or(|program| program.trim().is_empty()) {
            return Err(ValueError::new(r#"expected a program and its arguments, such as ["goose", "acp"]"#)
                .in_field("command"));
        }
        let network = match network {
            None => Network::default(),
            Some(all) if all.as_str() == Some("all") => Network::All,
            Some(hosts) => {
                let expected = |_| ValueError::new(r#"expected a list of hosts, or "all""#).in_field("network");
                Network::Hosts(hosts.decode::<Vec<Str>>().map_err(expected)?.into_iter().collect())
            }
        };
        Ok(Self {
            command,
            needs: Sandbox { writes: writes.into_iter().collect(), network, secrets: secrets.into_iter().collect() },
        })
    }
}
