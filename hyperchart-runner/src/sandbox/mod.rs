//! Confines agents' shells, guards and scripts. `docs/sandbox.md` says exactly what that covers.
//!
//! A [`Policy`] says what one step may touch. A *launcher*, which like a keeper is a second copy of the running
//! program, starts each command under it with whichever [`Mechanism`] the machine has.

mod advice;
mod bubblewrap;
mod checkout;
mod credentials;
mod environment;
mod landlock;
mod launcher;
mod mechanism;
mod placeholders;
mod policy;
mod proxy;
mod seatbelt;

pub(crate) use advice::ADVICE_PREFIX;
pub(crate) use mechanism::Mechanism;
pub(crate) use placeholders::is_placeholder;

use crate::platform::before_main;
use crate::process::Command;
use crate::store::FileStore;
use checkout::Checkout;
use environment::Environment;
use hyperchart::model::chart::{Network, Sandbox};
use placeholders::Placeholders;
use policy::{Access, Policy};
use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// What holds definitions, settings and charts. An agent that could write there could free the next one.
pub(crate) const PROTECTED_NAMES: [&str; 5] = [".agents", ".hypercharts", ".claude", ".pi", ".mcp.json"];

/// The same for other clients. They are closed where they exist.
pub(crate) const OTHER_CLIENTS_NAMES: [&str; 5] = [".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"];

/// The variables that send every build to one folder.
pub(crate) const BUILD_DIR_VARIABLES: [&str; 3] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];

/// Starts the name of each step's temporary folder.
const TEMP_PREFIX: &str = "hyperchart-sandbox-";

/// A temporary folder that no other user can read, and that no sandbox shows unless it is given it.
pub(crate) fn private_temp_dir() -> io::Result<tempfile::TempDir> {
    let only_owner = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new().prefix(TEMP_PREFIX).permissions(only_owner).tempdir()
}

/// Each costs a mount, so only the newest runs that are kept outside the directory of runs are hidden.
const MOST_LINKED_RUNS: usize = 16;

/// A step that is to be confined.
pub(crate) struct Step {
    /// What its `sandbox` entries allow.
    pub allowed: Sandbox,
    pub work_dir: PathBuf,
    /// The top of its checkout, if that is one of the run's own.
    pub own_checkout: Option<PathBuf>,
    /// Another directory that it works on.
    pub project_dir: Option<PathBuf>,
    pub run_dir: PathBuf,
    pub run_id: String,
    /// What it gets besides this process's own variables.
    pub variables: BTreeMap<String, String>,
    /// What it must not change, wherever that is.
    pub protected: Vec<PathBuf>,
    /// What it must not read, besides credentials and other runs.
    pub hidden: Vec<PathBuf>,
    /// What it may read even inside a folder of credentials.
    pub readable: Vec<PathBuf>,
}

impl Step {
    fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }

    fn home(&self) -> Option<PathBuf> {
        self.variable("HOME").map(PathBuf::from).or_else(std::env::home_dir)
    }

    /// The path that an author means by `written`.
    fn expand(&self, written: &str) -> PathBuf {
        match (Path::new(written).strip_prefix("~"), self.home()) {
            (Ok(inner), Some(home)) => home.join(inner),
            _ => self.work_dir.join(written),
        }
    }

    /// Where Cargo has been told to build, by a variable or by the user's own settings.
    fn build_dirs(&self) -> Vec<PathBuf> {
        let named = BUILD_DIR_VARIABLES.iter().filter_map(|name| self.variable(name));
        let mut dirs: Vec<_> = named.map(|dir| self.work_dir.join(dir)).collect();
        let cargo_home = self.variable("CARGO_HOME").map_or_else(|| self.expand("~/.cargo"), PathBuf::from);
        let settings = std::fs::read_to_string(cargo_home.join("config.toml")).unwrap_or_default();
        for (key, value) in settings.lines().filter_map(|line| line.split_once('=')) {
            if matches!(key.trim().trim_start_matches("build."), "target-dir" | "build-dir")
                && let Some(dir) = value.split(['"', '\'']).nth(1).filter(|dir| !dir.contains('{'))
            {
                dirs.push(cargo_home.parent().unwrap_or(&cargo_home).join(dir));
            }
        }
        dirs
    }

    /// Where other runs are kept.
    fn other_runs(&self) -> Vec<PathBuf> {
        let mut stores = Vec::new();
        if let Ok(runs) = FileStore::default_dir() {
            stores.extend(["postgres", "machine", "conversations"].map(|name| runs.with_file_name(name)));
            stores.push(runs);
        }
        if self.run_dir.ends_with(&self.run_id) {
            stores.extend(self.run_dir.parent().map(Path::to_owned));
        }
        stores.dedup();
        let entries = stores.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let mut links: Vec<_> = links.map(|link| link.path()).collect();
        links.sort();
        let linked = links.iter().rev().flat_map(|link| link.canonicalize()).take(MOST_LINKED_RUNS);
        stores.extend(linked.filter(|run| !self.work_dir.starts_with(run)));
        stores
    }
}

/// One step's policy, and the temporary folder that lasts as long as this does.
pub(crate) struct Confinement {
    policy: Policy,
    variables: BTreeMap<String, String>,
    placeholders: Option<Placeholders>,
    _temp: TempDir,
}

impl Confinement {
    /// Works out what `step` may touch, and makes the folders that it is allowed and that are missing.
    pub fn new(step: Step, mechanism: Mechanism) -> io::Result<Self> {
        let temp = private_temp_dir()?;
        let temp_root = temp.path().canonicalize()?;
        let (work_dir, run_dir) = (step.work_dir.canonicalize()?, step.run_dir.canonicalize()?);
        let checkout = match &step.own_checkout {
            Some(root) => Checkout::at(root.canonicalize()?),
            None => Checkout::around(&work_dir, &run_dir, step.home().as_deref()),
        };
        let hosts = match &step.allowed.network {
            Network::Hosts(hosts) => Some(hosts.iter().map(|host| host.to_ascii_lowercase()).collect()),
            Network::All => None,
        };
        let secrets = step.allowed.secrets.iter().map(ToString::to_string).collect();
        let mut policy = Policy::new(mechanism, work_dir.clone(), temp_root.join("tmp"), hosts, secrets);

        for path in credentials::files(&step).iter().chain(&step.other_runs()).chain(&step.hidden) {
            policy.set(path, Access::Hidden);
        }
        for path in step.readable.iter().chain(&credentials::exceptions(&step)).chain([&run_dir]) {
            policy.set(path, Access::Read);
        }
        // A link in the checkout must not decide what else can be written.
        let builds = step.build_dirs().into_iter().filter(|dir| {
            !dir.starts_with(&checkout.root) || dir.components().any(|part| part == std::path::Component::ParentDir)
        });
        for dir in builds.chain([policy.temp_dir.clone(), checkout.root.clone()]).chain(step.project_dir.clone()) {
            _ = std::fs::create_dir_all(&dir);
            policy.set(&dir, Access::Write);
        }
        let levels = work_dir.ancestors().take_while(|dir| dir.starts_with(&checkout.root));
        for dir in levels.chain(step.project_dir.as_deref()) {
            policy.reserved.extend(PROTECTED_NAMES.map(|name| dir.join(name)));
            OTHER_CLIENTS_NAMES.iter().for_each(|name| policy.protect(&dir.join(name)));
        }
        checkout.confine_git(&mut policy);
        if let Some(project) = &step.project_dir {
            Checkout::at(project.clone()).confine_git(&mut policy);
        }
        for written in &step.allowed.writes {
            let path = step.expand(written);
            if !path.exists() {
                let explain =
                    |error: io::Error| io::Error::other(format!("cannot make {written} in `writes`: {error}"));
                std::fs::create_dir_all(&path).map_err(explain)?;
            }
            policy.reserved.retain(|reserved| *reserved != path);
            policy.set(&path, Access::Write);
        }
        let users_own =
            step.home().into_iter().flat_map(|home| [".hypercharts", ".agents"].map(|name| home.join(name)));
        for path in step.protected.iter().cloned().chain(users_own).chain([temp_root.clone()]) {
            policy.protect(&path);
        }
        if policy.mechanism.can_mount() {
            policy.exclude_file = checkout.write_excludes(&policy, &temp_root.join("exclude"));
        }
        Ok(Self { policy, variables: step.variables, placeholders: None, _temp: temp })
    }

    /// The folder for temporary files, at a path that leads there both inside the sandbox and outside.
    pub fn temp_dir(&self) -> &Path {
        &self.policy.temp_dir
    }

    /// What starts a script in the sandbox. `program` is the file that `command` names.
    pub fn script(&mut self, mut command: Command, program: &Path) -> io::Result<Command> {
        // Held here, and not by the launcher, since what a script leaves running outlives that.
        self.placeholders = Some(Placeholders::hold(&self.policy));
        command.args.insert(0, program.to_string_lossy().into_owned());
        // With no proxy to serve, a launcher would only take time.
        if let Mechanism::Bubblewrap(bwrap) = &self.policy.mechanism
            && !self.policy.lists_hosts()
        {
            let environment = Environment::new(&self.policy, &self.variables);
            let words: Vec<_> = command.args.iter().map(Into::into).collect();
            let flags = bubblewrap::arguments(&self.policy, &words, &environment.original);
            command.args.splice(..0, flags.iter().map(|flag| flag.to_string_lossy().into_owned()).chain(["--".into()]));
            command.program = bwrap.to_string_lossy().into_owned();
            command.env_remove.extend(environment.withheld);
            command.env.extend(environment.set);
            return Ok(command);
        }
        let (own_program, preload) = before_main::own_program(&launcher::BEFORE_MAIN)?;
        command.program = own_program.to_string_lossy().into_owned();
        command.env.push((launcher::SCRIPT.into(), serde_json::to_string(&self.policy)?));
        command.env.extend(preload.map(|library| ("LD_PRELOAD".into(), library.to_string_lossy().into_owned())));
        Ok(command)
    }

    /// Writes a program at `path` that takes the arguments of `shell`, and runs that in the sandbox.
    pub fn write_shell(&self, path: &Path, shell: &Path) -> io::Result<()> {
        let (own_program, preload) = before_main::own_program(&launcher::BEFORE_MAIN)?;
        // The file itself may lie where an agent can replace it.
        let own_program =
            own_program.to_string_lossy().replacen("/proc/self/", &format!("/proc/{}/", std::process::id()), 1);
        let quote = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
        let preload = preload.map(|library| format!("LD_PRELOAD={} ", quote(&library.to_string_lossy())));
        let script = format!(
            "#!/bin/sh\n{}{}={} exec {} {} \"$@\"\n",
            preload.unwrap_or_default(),
            launcher::SHELL,
            quote(&serde_json::to_string(&self.policy)?),
            quote(&own_program),
            quote(&shell.to_string_lossy()),
        );
        write_program(path, &script)
    }

    /// Says which entry would have let a script that failed do what it tried, if its output shows that.
    pub fn advice(&self, command: &str, output: &str) -> String {
        advice::lines(&self.policy, &Environment::new(&self.policy, &self.variables).withheld, command, output, true)
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        // A launcher that was killed has left its placeholders.
        if self.placeholders.is_none() {
            placeholders::remove_unused(&self.policy);
        }
    }
}

/// Writes a script that can be executed.
pub(crate) fn write_program(path: &Path, script: &str) -> io::Result<()> {
    std::fs::write(path, script)?;
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o700))
}

#[test]
fn no_other_user_can_enter_a_temporary_folder() {
    let mode = std::os::unix::fs::MetadataExt::mode(&private_temp_dir().unwrap().path().metadata().unwrap());
    assert_eq!(mode & 0o777, 0o700);
}
