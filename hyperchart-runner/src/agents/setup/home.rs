//! What binds a run's agents on the machine where a person started it, and so must bind them on every other.
//!
//! Files that git ignores, and the person's own settings, are in no snapshot. Nor does a snapshot say whether a file came
//! with a clone.

use super::deny::{DenyRule, KeptRule};
use crate::agents::AgentError;
use crate::settings::{AddedClient, SearchPaths};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Where agents' definitions and settings are looked for.
pub(crate) enum SettingsDir {
    /// The project, in a process that a person has started on the machine that has it.
    Home(PathBuf),
    /// What a worker, or another machine, has in its place.
    Elsewhere(PathBuf),
    /// The files that the run began with, on a machine that lacks the project.
    Copy(PathBuf),
}

impl SettingsDir {
    pub fn path(&self) -> &Path {
        let (Self::Home(dir) | Self::Elsewhere(dir) | Self::Copy(dir)) = self;
        dir
    }
}

/// As they were when the run was last started or resumed at home.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(in crate::agents) struct HomeRules {
    deny: Vec<KeptRule>,
    /// Whether the project's settings add clients, and may.
    trusts_clients: bool,
}

impl HomeRules {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn search_paths(&self, dir: &SettingsDir) -> SearchPaths {
        let mut search_paths = SearchPaths::around(dir.path());
        search_paths.counts_as_cloned = matches!(dir, SettingsDir::Copy(_)) && !self.trusts_clients;
        search_paths
    }

    /// Gives the deny rules that bind agents here. At home, what is found replaces what has been kept.
    pub(super) fn settle(
        &mut self,
        dir: &SettingsDir,
        search_paths: &SearchPaths,
        chart_dir: Option<&Path>,
    ) -> Result<Vec<DenyRule>, AgentError> {
        let mut rules = super::deny::read(search_paths)?;
        if matches!(dir, SettingsDir::Home(_)) {
            self.deny = rules.iter().map(|rule| rule.to_keep(search_paths)).collect();
            self.trusts_clients = AddedClient::are_projects_trusted(search_paths, chart_dir)?;
        }
        for rule in self.deny.iter().map(|kept| kept.here(search_paths)) {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        Ok(rules)
    }
}
