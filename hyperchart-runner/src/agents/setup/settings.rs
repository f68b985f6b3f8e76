//! `settings.json`: which model plays each role, and which tools make up each toolset.

use crate::agents::AgentError;
use crate::text;
use hyperchart::Value;
use hyperchart::model::value::ValueError;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Settings {
    pub agent: Option<String>,
    pub max_agents: Option<NonZeroU32>,
    pub roles: BTreeMap<String, String>,
    pub toolsets: BTreeMap<String, Vec<String>>,
}

impl Settings {
    /// Merges those of `files` that exist, each followed by its section for `client`. Later keys win.
    pub fn read(files: &[PathBuf], client: &str) -> Result<Self, AgentError> {
        let mut merged = Self::default();
        for file in files {
            let json = match text::read_json(file) {
                Err(error) if error.is_not_found() => continue,
                json => json?,
            };
            let invalid = |error| AgentError::Settings { file: file.clone(), error };
            merged.add(&json).map_err(invalid)?;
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
        if let Some((role, _)) = later.roles.iter().find(|(_, model)| model.trim().is_empty()) {
            return Err(ValueError::new("expected the name of a model").in_field(role).in_field("roles"));
        }
        (self.agent, self.max_agents) = (later.agent.or(self.agent.take()), later.max_agents.or(self.max_agents));
        self.roles.extend(later.roles);
        self.toolsets.extend(later.toolsets);
        Ok(())
    }
}
