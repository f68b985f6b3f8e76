//! `runner.config.json`: the choices that a run keeps from one start to the next.

use super::Run;
use crate::agents::{AgentConfig, Agents};
use crate::error::{Error, Result};
use crate::jobs::{Confining, Replies};
use crate::options::Options;
use crate::store::layout;
use crate::stored::JsonDocuments;
use crate::workspace::SnapshotConfig;
use hyperchart::Value;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Config {
    /// Whether canned replies stand in for agents, so that a dry run stays one.
    pub replies: bool,
    pub agents: AgentConfig,
    /// The variables of [`Options::env`], less the secrets.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "SnapshotConfig::is_default")]
    pub snapshots: SnapshotConfig,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_sandbox: bool,
}

impl Config {
    /// What the run confines.
    pub fn confining(&self, agents: &Agents) -> Confining {
        let (protected, project_dir) = (agents.protected_files(), agents.project_dir());
        Confining { is_off: self.no_sandbox, is_dry: self.replies, protected, project_dir }
    }
}

impl Run {
    /// What it keeps from one start to the next, also if TypeScript Hyperchart wrote that.
    pub(super) fn config(&self) -> Result<Config> {
        let Some(json) = self.store().read::<Value>(layout::CONFIG)? else { return Ok(Config::default()) };
        let config = match json.get("agents") {
            Some(_) => json.decode(),
            None => AgentConfig::from_typescript(&json).and_then(|agents| Ok(Config { agents, ..json.decode()? })),
        };
        config.map_err(Error::invalid(format!("{} of run {}", layout::CONFIG, self.id())))
    }

    /// The choices that it keeps from one start to the next, with which another run would be like it.
    pub fn kept_options(&self) -> Result<Options> {
        let config = self.config()?;
        let meta = self.meta()?;
        let replies = if config.replies { self.replies()? } else { None };
        Ok(Options {
            work_dir: meta.work_dir,
            own_checkout: meta.checkout_dir.is_some(),
            no_sandbox: config.no_sandbox,
            no_snapshots: config.snapshots.off,
            snapshot_limit: config.snapshots.limit,
            replies,
            agent: config.agents.into(),
            env: config.env,
            ..Options::default()
        })
    }

    /// The canned replies that it was last given.
    pub(super) fn replies(&self) -> Result<Option<Replies>> {
        self.store().read(layout::REPLIES)?.map(|json| Replies::from_json(&json, layout::REPLIES)).transpose()
    }
}
