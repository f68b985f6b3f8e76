//! The drivers that a run can use. A client is examined when a state first needs it.

use crate::agents::{AgentError, Driver, Installation};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A client that is installed.
pub(in crate::agents) struct ReadyClient {
    pub driver: Arc<dyn Driver>,
    pub installation: Installation,
    pub is_built_in: bool,
}

impl ReadyClient {
    pub fn name(&self) -> &str {
        self.driver.name()
    }
}

pub(in crate::agents) struct Clients {
    /// The user's own comes first.
    drivers: Vec<Arc<dyn Driver>>,
    has_own: bool,
    work_dir: PathBuf,
    variables: BTreeMap<String, String>,
    examined: Mutex<BTreeMap<String, Result<Arc<ReadyClient>, String>>>,
}

impl Clients {
    pub fn new(
        own: Option<Arc<dyn Driver>>,
        ours: Vec<Arc<dyn Driver>>,
        work_dir: &Path,
        variables: BTreeMap<String, String>,
    ) -> Self {
        let (has_own, work_dir) = (own.is_some(), crate::workspace::real_path(work_dir).unwrap_or(work_dir.into()));
        Self {
            drivers: own.into_iter().chain(ours).collect(),
            has_own,
            work_dir,
            variables,
            examined: Mutex::default(),
        }
    }

    fn examined(&self) -> MutexGuard<'_, BTreeMap<String, Result<Arc<ReadyClient>, String>>> {
        self.examined.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn position(&self, name: &str) -> Result<usize, AgentError> {
        self.drivers.iter().position(|driver| driver.name() == name).ok_or_else(|| AgentError::UnknownClient {
            name: name.into(),
            known: self.drivers.iter().map(|driver| driver.name().into()).collect(),
        })
    }

    /// The client for states that name none: the one that is `named`, or else the first that is installed.
    pub fn for_run(&self, named: Option<String>, preferred: Option<&str>) -> Result<String, AgentError> {
        if let Some(name) = named {
            return self.position(&name).map(|_| name);
        }
        let preferred = self.drivers.iter().filter(|driver| Some(driver.name()) == preferred);
        let installed = preferred.chain(&self.drivers).find(|driver| driver.check().is_ok());
        let advice =
            || AgentError::NoneInstalled(self.drivers.iter().filter_map(|driver| driver.check().err()).collect());
        installed.map(|driver| driver.name().into()).ok_or_else(advice)
    }

    pub fn ready(&self, name: &str) -> Result<Arc<ReadyClient>, AgentError> {
        let at = self.position(name)?;
        let examine = || {
            let driver = self.drivers[at].clone();
            let installation = driver.check().and_then(|()| driver.examine(&self.variables))?;
            driver.check_project(&self.work_dir)?;
            Ok(Arc::new(ReadyClient { driver, installation, is_built_in: at > 0 || !self.has_own }))
        };
        let found = self.examined().entry(name.into()).or_insert_with(examine).clone();
        found.map_err(|advice| AgentError::NotReady { name: name.into(), advice })
    }

    /// Who pays for each client in use, and what it lacks.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for client in self.examined().values().flatten() {
            notes.extend(
                client.installation.account.iter().map(|account| format!("{} is paid for by {account}", client.name())),
            );
            notes.extend_from_slice(&client.installation.notes);
        }
        notes
    }

    /// What the run, and the settings of each client in use, add to this process's variables.
    pub fn all_variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.variables.clone();
        for (name, value) in self.examined().values().flatten().flat_map(|client| client.installation.variables.clone())
        {
            // The value that it replaces is a secret no less.
            let replaced = variables.get(&name).cloned().or_else(|| std::env::var(&name).ok());
            let name = if replaced.is_some_and(|replaced| replaced != value) { format!("CLIENT_{name}") } else { name };
            variables.insert(name, value);
        }
        variables
    }
}
