//! The variables that a run began with, so that it goes on with them from whichever process resumes it.
//!
//! They are kept in a private file on the machine, outside the run. A secret is kept only by its name, and comes
//! from the process that resumes the run.

use super::{MachineFiles, StoredRun};
use crate::error::{EnvironmentError, Error, Result};
use crate::secrets::Secrets;
use crate::text;
use crate::variables::HOST_VARIABLES;
use serde::{Deserialize, Serialize};
use sha2::Digest;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

/// Variables that describe a terminal, a login or a shell, and would be wrong in a later one.
const SESSION_NAMES: [&str; 27] = [
    "_",
    "COLORFGBG",
    "COLORTERM",
    "COLUMNS",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GPG_TTY",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "LC_TERMINAL",
    "LC_TERMINAL_VERSION",
    "LINES",
    "LS_COLORS",
    "OLDPWD",
    "PS1",
    "PWD",
    "SECURITYSESSIONID",
    "SHLVL",
    "STY",
    "TERM",
    "VTE_VERSION",
    "WAYLAND_DISPLAY",
    "WINDOW",
    "WINDOWID",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "XDG_VTNR",
];
/// The starts of more such names. Hyperchart's own say where the runs are, which the resuming process knows.
const SESSION_PREFIXES: [&str; 18] = [
    "ALACRITTY_",
    "GHOSTTY_",
    "GNOME_TERMINAL_",
    "HYPERCHART_",
    "ITERM_",
    "KITTY_",
    "KONSOLE_",
    "SSH_AGENT_",
    "SSH_AUTH_",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SSH_TTY",
    "TERM_",
    "TMUX",
    "VSCODE_",
    "WEZTERM_",
    "XDG_SESSION_",
    "ZELLIJ",
];
/// How many variables a note names.
const NAMED: usize = 20;

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Kept {
    variables: BTreeMap<String, String>,
    /// The variables whose values are not written down, each with its [`checksum`].
    secrets: BTreeMap<String, u16>,
}

/// Enough to notice that a secret has changed, and far too little to find out what it is.
fn checksum(value: &[u8]) -> u16 {
    let hash = sha2::Sha256::digest(value);
    u16::from_be_bytes([hash[0], hash[1]])
}

fn is_of_session(name: &str) -> bool {
    SESSION_NAMES.contains(&name)
        || HOST_VARIABLES.contains(&name)
        || SESSION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

impl Kept {
    /// This process's variables, and the secrets among those that are `given`. The others are stored in the run.
    fn of_this_process(given: &BTreeMap<String, String>) -> Self {
        let (mut kept, secrets) = (Self::default(), Secrets::of_run(given));
        for (name, value) in std::env::vars_os() {
            let Some(name) = name.to_str().filter(|name| !is_of_session(name)) else { continue };
            match value.to_str() {
                Some(value) if !secrets.is_confidential(name, value) => {
                    _ = kept.variables.insert(name.into(), value.into())
                }
                _ => _ = kept.secrets.insert(name.into(), checksum(value.as_encoded_bytes())),
            }
        }
        for (name, value) in given.iter().filter(|(name, value)| secrets.is_confidential(name, value)) {
            kept.secrets.insert(name.clone(), checksum(value.as_bytes()));
        }
        kept
    }

    /// Its variables that this process lacks.
    fn lacking(&self) -> BTreeMap<String, String> {
        self.variables.clone().into_iter().filter(|(name, _)| std::env::var_os(name).is_none()).collect()
    }

    /// Notes on those of its secrets that are missing `now`, or have other values.
    fn notes_on_secrets(&self, now: &Self) -> Vec<String> {
        let is_missing = |name: &&String| !now.secrets.contains_key(*name) && !now.variables.contains_key(*name);
        let missing = listed(self.secrets.keys().filter(is_missing)).map(|names| {
            format!(
                "the run goes on without {names}, which it began with; a secret is never kept, so to give it back, \
             stop the run and resume it from a shell that has it"
            )
        });
        let differs = |name: &&String| now.secrets.get(*name).is_some_and(|checksum| *checksum != self.secrets[*name]);
        let changed = listed(self.secrets.keys().filter(differs)).map(|names| {
            format!("the run now takes {names} from here; it had other values, and a secret is never kept")
        });
        missing.into_iter().chain(changed).collect()
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> Option<String> {
    text::first_few(names, NAMED)
}

/// The part of `given` that may be stored with a run. A secret is refused if workers would need it.
pub(crate) fn storable_variables(
    given: &BTreeMap<String, String>,
    has_workers: bool,
) -> Result<BTreeMap<String, String>> {
    let (mut storable, secrets) = (BTreeMap::new(), Secrets::of_run(given));
    for (name, value) in given {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err(EnvironmentError::Invalid(name.clone()).into());
        } else if !secrets.is_confidential(name, value) {
            storable.insert(name.clone(), value.clone());
        } else if has_workers {
            return Err(EnvironmentError::Secret(name.clone()).into());
        }
    }
    Ok(storable)
}

/// The variables that this machine keeps for one run, until the run is deleted.
pub(crate) struct Environment {
    files: MachineFiles,
    /// Absent for a worker, which uses its own variables.
    file: Option<PathBuf>,
}

impl Environment {
    pub fn of(run: &StoredRun) -> Self {
        let is_kept = run.runs.machine_dir.is_some() && !run.runs.is_worker;
        Self::named(run.machine_files(), is_kept.then(|| run.id()))
    }

    /// The variables that this machine keeps under `name` for `runs`.
    #[cfg(feature = "server")]
    pub fn among(runs: &super::StoredRuns, name: &str) -> Self {
        let dir = runs.machine_dir.as_deref().filter(|_| !runs.is_worker);
        Self::named(MachineFiles::new(dir.map(PathBuf::from).unwrap_or_default()), dir.map(|_| name))
    }

    /// The variables that are kept under `name`, which is a run's id or stands for runs that are yet to start.
    fn named(files: MachineFiles, name: Option<&str>) -> Self {
        Self { file: name.map(|name| files.folder("environments").join(name)), files }
    }

    fn read(&self) -> Result<Option<Kept>> {
        let Some(path) = &self.file else { return Ok(None) };
        match text::read_json(path) {
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(EnvironmentError::Lost(error).into()),
            Ok(json) => json.decode().map(Some).map_err(Error::invalid(path.display().to_string())),
        }
    }

    /// Whether the run was started or resumed on this machine.
    pub fn exists(&self) -> bool {
        self.file.as_ref().is_some_and(|path| path.exists())
    }

    /// Keeps this process's variables for the run, over those that it had. `given` are those of [`Options::env`].
    /// Returns the kept ones that this process lacks, and notes on what differs.
    ///
    /// [`Options::env`]: crate::Options::env
    pub fn keep(&self, given: &BTreeMap<String, String>) -> Result<(BTreeMap<String, String>, Vec<String>)> {
        let Some(path) = &self.file else { return Ok(Default::default()) };
        let before = self.read()?;
        let mut kept = Kept::of_this_process(given);
        let (mut lacking, mut notes) = (BTreeMap::new(), Vec::new());
        if let Some(before) = &before {
            let differs =
                |name: &&String| before.variables.get(*name) != kept.variables.get(*name) && !given.contains_key(*name);
            if let Some(names) = listed(kept.variables.keys().filter(differs)) {
                notes.push(format!("the run now takes {names} from here; it had other values, or none"));
            }
            notes.extend(before.notes_on_secrets(&kept));
            lacking = before.lacking();
            for (name, checksum) in before.secrets.iter().filter(|(name, _)| std::env::var_os(name).is_none()) {
                kept.secrets.entry(name.clone()).or_insert(*checksum);
            }
            kept.variables.extend(lacking.clone());
        }
        if before.as_ref() != Some(&kept) {
            self.files.write(path, &kept)?;
        }
        Ok((lacking, notes))
    }

    /// Makes the kept variables last through a power cut. A run that is over in a moment never pays for this.
    pub fn sync(&self) {
        for path in self.file.iter().flat_map(|file| file.ancestors().take(3)) {
            // The run itself is safe, and a file that is lost is reported when it is needed.
            _ = std::fs::File::open(path).and_then(|file| file.sync_all());
        }
    }

    pub fn forget(&self) {
        if let Some(path) = &self.file {
            _ = std::fs::remove_file(path);
        }
    }

    /// The variables that the run has and this process lacks, with a note that names them.
    pub fn lacking(&self) -> Result<Option<(BTreeMap<String, String>, String)>> {
        let lacking = self.read()?.unwrap_or_default().lacking();
        let note = listed(lacking.keys()).map(|names| format!("the run keeps {names}, which it began with"));
        Ok(note.map(|note| (lacking, note)))
    }

    /// Gives a `command` that will resume the run the variables that the run has, in place of this process's.
    /// Call it before setting any other. Returns notes on those that it cannot have.
    pub fn restore(&self, command: &mut Command) -> Result<Vec<String>> {
        let Some(kept) = self.read()? else {
            return Ok(vec![
                "the variables that the run began with are not kept on this machine, so it takes those from here"
                    .into(),
            ]);
        };
        let is_passed_on = |name: &str| is_of_session(name) || kept.secrets.contains_key(name);
        let passed_on = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed_on));
        command.env_clear().envs(passed_on).envs(&kept.variables);
        Ok(kept.notes_on_secrets(&Kept::of_this_process(&BTreeMap::new())))
    }
}
