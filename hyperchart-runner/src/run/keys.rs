//! Starting at most one run for a key.
//!
//! Whoever comes first reserves an id for the key in the store's registry. Everyone then tries to make the run with
//! that id, which the store lets only one do. So no lock is held, and a repeat finishes what a killed process began.

use super::custody::Custody;
use super::{KeyError, Meta, Run, Runner, Session, StopCause};
use crate::chart::Runnable;
use crate::error::{Error, MAX_KEY_BYTES, Result, SourceError};
use crate::options::Options;
use crate::store::{StoreError, safe_dir_name};
use crate::stored::{COMMAND_PATIENCE, POLL_INTERVAL, STOP_PATIENCE, StoredRuns};
use hyperchart::log::Fact;
use hyperchart::{Object, Str};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

/// A key's entry in the registry: a reservation for each chart.
type Reservations = BTreeMap<Str, Reservation>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reservation {
    run_id: String,
    /// Changed by each process that is about to make the run, so that a deletion can tell that it must leave the entry.
    attempt: u32,
}

/// A key of one project, for one chart.
pub(super) struct RunKey {
    runs: StoredRuns,
    pub key: String,
    pub project: String,
    chart: Str,
}

fn entry_name(project: &str, key: &str) -> String {
    // The line break makes the name end with a hash, so keys that differ only in case differ on every file system.
    format!("keys/{}", safe_dir_name(&format!("{key}\n{project}")))
}

impl RunKey {
    fn new(runner: &Runner, chart: &Runnable, key: &str) -> Result<Self> {
        if key.trim().is_empty() || key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
            return Err(KeyError::Invalid.into());
        }
        let chart = chart.chart().id.clone();
        Ok(Self { runs: runner.runs.clone(), key: key.into(), project: runner.project_name(), chart })
    }

    /// The key of the run that `meta` describes, among `runs`.
    pub fn of(runs: &StoredRuns, meta: Meta) -> Option<Self> {
        let project = meta.key_project.unwrap_or_default();
        Some(Self { runs: runs.clone(), key: meta.key?, project, chart: meta.chart_id? })
    }

    fn update<R>(&self, mut change: impl FnMut(&mut Reservations) -> Result<R>) -> Result<R> {
        self.runs.update_entry(&entry_name(&self.project, &self.key), |entry: &mut Option<Reservations>| {
            let outcome = change(entry.get_or_insert_default());
            entry.take_if(|reservations| reservations.is_empty());
            outcome
        })
    }

    pub fn reservation(&self) -> Result<Option<Reservation>> {
        let entry: Option<Reservations> = self.runs.entry(&entry_name(&self.project, &self.key))?;
        Ok(entry.and_then(|mut reservations| reservations.remove(&self.chart)))
    }

    /// The id that the run must have: `new_id`, unless another has been reserved.
    pub fn reserve(&self, new_id: &str) -> Result<String> {
        self.update(|reservations| {
            let run_id = reservations.get(&self.chart).map_or(new_id, |reserved| &reserved.run_id).to_owned();
            reservations.insert(self.chart.clone(), Reservation { run_id: run_id.clone(), attempt: fastrand::u32(..) });
            Ok(run_id)
        })
    }

    /// Gives the key to a run that arrives from another store.
    pub fn adopt(&self, id: &str) -> Result<()> {
        match self.reserve(id)? {
            run if run == id => Ok(()),
            run => Err(KeyError::Started { run, key: self.key.clone() }.into()),
        }
    }

    /// Frees the key after its run has been deleted, unless someone has begun to make that again since it was `seen`.
    pub fn release(&self, id: &str, seen: &Reservation) -> Result<()> {
        self.update(|reservations| {
            reservations.retain(|_, reserved| reserved != seen || reserved.run_id != id);
            Ok(())
        })
    }

    /// The run, if it has been made.
    fn run(&self, runner: &Runner, run_dir: Option<&Path>) -> Result<Option<Run>> {
        let Some(Reservation { run_id, .. }) = self.reservation()? else { return Ok(None) };
        // A process may have been killed between making a run in a directory of its own and linking it.
        if let (Some(files), Some(dir)) = (&runner.files, run_dir)
            && let Ok(unlinked) = files.open_at(dir)
            && unlinked.id() == run_id
        {
            _ = files.link(&*unlinked);
        }
        runner.open_if_there(&run_id)
    }
}

impl Session {
    /// Makes the run of `key`, unless there is one. `args` have been prepared.
    pub(super) fn create_once(
        runner: &Runner,
        chart: &Runnable,
        args: Object,
        options: Options,
        key: &str,
    ) -> Result<Self> {
        let key = RunKey::new(runner, chart, key)?;
        let began = Instant::now();
        loop {
            if let Some(run) = key.run(runner, options.run_dir.as_deref())? {
                return Self::repeat(&run, chart, &args, options, &key);
            }
            let created =
                Self::create_new(runner, chart, chart.program().into(), args.clone(), options.clone(), Some(&key));
            // Another process may be making the same run. A directory of the user's may also be in the way for good.
            let patience = match &created {
                Err(Error::Store(StoreError::Exists(_) | StoreError::Occupied(_))) if options.run_dir.is_none() => {
                    STOP_PATIENCE
                }
                Err(Error::Store(StoreError::Exists(_) | StoreError::Occupied(_))) => COMMAND_PATIENCE,
                Err(Error::Source(SourceError::BeingEdited(_))) => 3 * COMMAND_PATIENCE,
                _ => return created,
            };
            if began.elapsed() >= patience {
                return created;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Fails, as a repeat must, unless the process that made the run was killed before it had set it going.
    fn repeat(run: &Run, chart: &Runnable, args: &Object, options: Options, key: &RunKey) -> Result<Self> {
        let (id, key) = (run.id().to_owned(), key.key.clone());
        if let Some(argument) = first_difference(&run.first_arguments()?, args) {
            return Err(KeyError::OtherArguments { run: id, key, argument }.into());
        }
        let began = Instant::now();
        while run.runner_status().is_none() {
            if began.elapsed() >= STOP_PATIENCE {
                return Err(KeyError::Unconfirmed { run: id, key }.into());
            }
            match run.custody()? {
                // Its maker may yet be killed, and the caller must not be told that it has started before it has.
                Custody::Process if run.stored.queued()?.is_none() => std::thread::sleep(POLL_INTERVAL),
                Custody::Resumable(resumable) if resumable.cause == StopCause::NotDriven => {
                    match Self::open(run, chart, Options { work_dir: None, ..options.clone() }) {
                        Err(Error::Store(StoreError::Locked(_))) => {}
                        Ok(_) if run.runner_status().is_some() || run.stored.queued()?.is_some() => break,
                        opened => return opened,
                    }
                }
                _ => break,
            }
        }
        Err(KeyError::Started { run: id, key }.into())
    }
}

fn first_difference(theirs: &Object, ours: &Object) -> Option<Str> {
    let mut names = theirs.iter().chain(ours.iter()).map(|(name, _)| name);
    names.find(|name| theirs.get(name) != ours.get(name)).cloned()
}

impl Run {
    fn first_arguments(&self) -> Result<Object> {
        if let Some(copy) = self.meta()?.args {
            return Ok(copy);
        }
        let mut log = self.log();
        log.refresh(|_| {})?;
        Ok(if let Fact::Args { args } = log.record(1)?.record.fact { args } else { Object::default() })
    }
}

impl Runner {
    /// The run of this project that was started with `key`. `chart` is needed if runs of several charts were.
    pub fn find_by_key(&self, key: &str, chart: Option<&str>) -> Result<Run> {
        let chart = chart.or(self.own.as_ref().map(|own| own.chart().id.as_str()));
        let reservations: Reservations = self.runs.entry(&entry_name(&self.project_name(), key))?.unwrap_or_default();
        let mut runs = Vec::new();
        for (_, reserved) in reservations.iter().filter(|(theirs, _)| chart.is_none_or(|chart| *theirs == chart)) {
            runs.extend(self.open_if_there(&reserved.run_id)?);
        }
        if runs.len() > 1 {
            let runs = runs.iter().map(|run| run.id().into()).collect();
            return Err(KeyError::Ambiguous { key: key.into(), runs }.into());
        }
        runs.pop().ok_or_else(|| KeyError::Unknown(key.into()).into())
    }

    /// The run with exactly this id.
    pub(crate) fn open_if_there(&self, id: &str) -> Result<Option<Run>> {
        match self.runs.store.open(id) {
            Err(StoreError::NoSuchRun(_)) => Ok(None),
            store => Ok(Some(Run::new(self.clone(), store?))),
        }
    }
}
