//! What each run of a schedule is started with. It never changes, and can be large, so it has an entry of its own.

use crate::agents::AgentOptions;
use crate::chart::Runnable;
use crate::error::{Error, Result};
use crate::jobs::Replies;
use crate::options::Options;
use crate::run::launch::{Launch, temporary_file};
use crate::run::{KeyError, Run, Runner, Session};
use crate::stored::{Environment, StoredRuns, document, storable_variables};
use hyperchart::{Object, Value};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tokio::runtime::Handle;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Template {
    /// Where the schedule was added.
    dir: PathBuf,
    /// A `chart.json` as it was then, for a process that cannot read the file, and that file's directory.
    definition: Option<Value>,
    chart_dir: Option<PathBuf>,
    args: Object,
    work_dir: PathBuf,
    own_checkout: bool,
    #[serde(default)]
    no_sandbox: bool,
    no_snapshots: bool,
    snapshot_limit: Option<u64>,
    env: BTreeMap<String, String>,
    replies: Option<Value>,
    agent: Option<String>,
    model: Option<String>,
    budget_usd: Option<f64>,
    max_agents: Option<NonZeroU32>,
    idle_timeout: Option<Duration>,
}

fn entry_name(token: &str) -> String {
    format!("schedule-templates/{token}")
}

/// The variables of the process that added the schedule, which only its machine has.
pub(super) fn environment(runs: &StoredRuns, token: &str) -> Environment {
    Environment::among(runs, &format!("schedule-{token}"))
}

impl Template {
    pub fn new(runner: &Runner, chart: &Runnable, is_compiled: bool, args: Object, options: &Options) -> Result<Self> {
        let here = runner.current_dir().unwrap_or_default();
        let dir = std::path::absolute(here).map_err(Error::system("find the current directory"))?;
        let work_dir = options.work_dir.as_ref().map_or_else(|| dir.clone(), |work_dir| dir.join(work_dir));
        let has_workers = runner.runs.store.has_workers();
        if !has_workers && !options.env.contains_key("PATH") {
            chart.require_programs(&work_dir)?;
        }
        Ok(Self {
            dir,
            definition: (!is_compiled).then(|| chart.describe()),
            chart_dir: chart.dir.clone(),
            args,
            work_dir,
            own_checkout: options.own_checkout,
            no_sandbox: options.no_sandbox,
            no_snapshots: options.no_snapshots,
            snapshot_limit: options.snapshot_limit,
            env: storable_variables(&options.env, has_workers)?,
            replies: options.replies.as_ref().and_then(|replies| crate::text::decode_json(replies.bytes()).ok()),
            agent: options.agent.client.clone(),
            model: options.agent.model.clone(),
            budget_usd: options.agent.budget_usd,
            max_agents: options.agent.max_agents,
            idle_timeout: options.agent.idle_timeout,
        })
    }

    /// The directory without which no run of `chart` can be made, if that needs a repository.
    pub fn needed_dir(&self, chart: &Runnable) -> Option<PathBuf> {
        (self.own_checkout || chart.program().needs_snapshots()).then(|| self.work_dir.clone())
    }

    /// Stores it under `token`, and keeps this process's variables and the names of the secrets among those `given`.
    pub fn keep(&self, runs: &StoredRuns, token: &str, given: &BTreeMap<String, String>) -> Result<()> {
        runs.registry()?.swap(&entry_name(token), None, Some(&document(self)?))?;
        let environment = environment(runs, token);
        environment.keep(given)?;
        environment.sync();
        Ok(())
    }

    pub fn read(runs: &StoredRuns, token: &str) -> Result<Option<Self>> {
        runs.entry(&entry_name(token))
    }

    pub fn forget(runs: &StoredRuns, token: &str) -> Result<()> {
        environment(runs, token).forget();
        runs.update_entry(&entry_name(token), |entry: &mut Option<Value>| {
            *entry = None;
            Ok(())
        })
    }

    /// The copy of its `chart.json`.
    pub fn stored_chart(&self) -> Result<Runnable> {
        let mut chart = Runnable::from_json(self.definition.as_ref().unwrap_or(&Value::Null), "the schedule's chart")?;
        chart.dir = self.chart_dir.clone();
        Ok(chart)
    }

    /// Makes the run of `key` in this process. It is left to workers or, where there are none, driven on `jobs`.
    pub fn start_here(
        self,
        mut runner: Runner,
        chart: &Runnable,
        key: &str,
        agent: &AgentOptions,
        jobs: Option<&Handle>,
    ) -> Result<Run> {
        // The run is a worker's from the start, so it takes neither this process's variables nor its directories.
        runner.runs.is_worker |= runner.runs.store.has_workers();
        let runner = runner.in_project(self.dir);
        let options = Options {
            work_dir: Some(self.work_dir),
            own_checkout: self.own_checkout,
            no_sandbox: self.no_sandbox,
            no_snapshots: self.no_snapshots,
            snapshot_limit: self.snapshot_limit,
            env: self.env,
            replies: self.replies.map(|json| Replies::from_json(&json, "the schedule's replies")).transpose()?,
            agent: AgentOptions {
                client: self.agent,
                model: self.model,
                budget_usd: self.budget_usd,
                max_agents: self.max_agents,
                idle_timeout: self.idle_timeout,
                ..agent.clone()
            },
            key: Some(key.into()),
            ..Options::default()
        };
        match (Session::create(&runner, chart, &self.args, options), jobs) {
            (Err(Error::Key(KeyError::Started { run, .. })), _) => runner.find(&run),
            (session, Some(jobs)) if !runner.runs.is_worker => Ok(session?.drive(jobs)?.run().clone()),
            (session, _) => session?.detach(),
        }
    }

    /// Has `program`, which is `hyperchart`, start the run of `key` with the variables in `environment`. Gives notes on
    /// those that it cannot have.
    pub fn start_with(
        &self,
        runner: &Runner,
        program: &Path,
        chart: &str,
        key: &str,
        environment: &Environment,
    ) -> Result<(Run, Vec<String>)> {
        if let Err(source) = self.dir.read_dir() {
            return Err(Error::system(format!("use {}, where the schedule was added", self.dir.display()))(source));
        }
        let mut command = Command::new(program);
        let notes = environment.restore(&mut command)?;
        command.current_dir(&self.dir);

        let replies = self.replies.as_ref().map(|json| temporary_file(&document(json)?)).transpose()?;
        let values = [
            ("work-dir", Some(self.work_dir.display().to_string())),
            ("checkout", self.own_checkout.then(|| "own".into())),
            ("snapshot-limit", self.snapshot_limit.map(|bytes| bytes.to_string())),
            ("replies", replies.as_ref().map(|file| file.path().display().to_string())),
            ("agent", self.agent.clone()),
            ("model", self.model.clone()),
            ("budget-usd", self.budget_usd.map(|dollars| dollars.to_string())),
            ("max-agents", self.max_agents.map(|most| most.to_string())),
            ("idle-timeout", self.idle_timeout.map(|time| format!("{}ms", time.as_millis()))),
        ];
        let mut options: Vec<_> =
            values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect();
        options.extend(self.env.iter().map(|(name, value)| format!("--env={name}={value}")));
        options.extend(self.no_snapshots.then(|| "--no-snapshots".into()));
        options.extend(self.no_sandbox.then(|| "--no-sandbox".into()));
        let (run, _) = Launch { chart, args: &self.args, key, options: &options }.start(runner, command)?;
        Ok((run, notes))
    }
}
