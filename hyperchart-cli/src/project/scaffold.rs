//! Makes a chart, and the package around it.

use super::cargo::Cargo;
use super::catalog::{self, FOLDER};
use super::origin::{LOCK, Origin};
use super::{KnownChart, ProjectError, Scope};
use crate::ready_made::ReadyMade;
use serde::Serialize;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

const MOST_NAME_BYTES: usize = 64;

/// Cargo keeps these for its own directories.
const RESERVED: [&str; 4] = ["build", "deps", "examples", "incremental"];

/// What [`new_chart`] made.
#[derive(Clone, Debug, Serialize)]
pub struct Made {
    /// The chart.
    #[serde(flatten)]
    pub chart: KnownChart,
    /// Every file that was written.
    pub created: Vec<PathBuf>,
}

/// Adds a chart to the project that `cwd` is in, or to the user's charts, and makes the package if
/// there is none. It changes no file that exists, and if it fails it leaves nothing behind.
pub fn new_chart(name: &str, from: Option<&ReadyMade>, cwd: &Path, scope: Scope) -> Result<Made, ProjectError> {
    check_name(name)?;
    let folder = match scope {
        Scope::User => hyperchart_runner::Runner::user_folder().ok_or(ProjectError::NoHome)?,
        _ => project_folder(cwd).map_err(ProjectError::file("find", cwd))?,
    };
    let named = || catalog::charts_in(&folder, scope).into_iter().find(|chart| chart.name.eq_ignore_ascii_case(name));
    if let Some(KnownChart { name, path, .. }) = named() {
        return Err(ProjectError::Exists { name, path });
    }
    let mut draft = Draft { folder: folder.clone(), files: Vec::new(), dirs: Vec::new() };
    let files = from.map_or_else(|| vec![(format!("src/bin/{name}.rs"), template(name))], |chart| chart.copy(name));
    let source = files.iter().map(|(path, text)| draft.add(path, text)).collect::<Result<Vec<_>, _>>()?.remove(0);
    if !folder.join("Cargo.toml").exists() {
        draft.add_package()?;
    }
    let chart = named().ok_or(ProjectError::Undiscovered(source))?;
    draft.dirs.clear();
    Ok(Made { chart, created: std::mem::take(&mut draft.files) })
}

fn check_name(name: &str) -> Result<(), ProjectError> {
    let problem = match name.chars().next() {
        _ if RESERVED.contains(&name) => format!("Cargo keeps that name for itself; try `{name}-chart`"),
        _ if name.len() > MOST_NAME_BYTES => format!("a name has at most {MOST_NAME_BYTES} characters"),
        Some(first)
            if first.is_ascii_alphabetic() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) =>
        {
            return Ok(());
        }
        _ => "start with a letter, and use only letters, digits, `-` and `_`, as in `fix-tests`".into(),
    };
    Err(ProjectError::BadName { name: name.into(), problem })
}

/// The nearest `.hypercharts/` in this repository, or else a new one here.
fn project_folder(cwd: &Path) -> std::io::Result<PathBuf> {
    let cwd = Path::new(".").join(cwd).canonicalize()?;
    let repository = cwd.ancestors().find(|dir| dir.join(".git").exists());
    let existing = catalog::project_folders(&cwd).find(|folder| repository.is_none_or(|root| folder.starts_with(root)));
    Ok(existing.unwrap_or_else(|| cwd.join(FOLDER)))
}

fn template(name: &str) -> String {
    let words = name.split(['-', '_']).filter(|word| !word.is_empty());
    let mut title: String = words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect();
    if ["Self", "String", "Ok", "Greeting"].contains(&title.as_str()) {
        title += "Chart";
    }
    let parts = include_str!("template/chart.rs").split("NewChart").map(|part| part.replace("new-chart", name));
    parts.collect::<Vec<_>>().join(&title)
}

/// Files and directories that are removed again, unless they are taken out first.
struct Draft {
    folder: PathBuf,
    files: Vec<PathBuf>,
    dirs: Vec<PathBuf>,
}

impl Draft {
    /// Writes a file, unless it exists.
    fn add(&mut self, name: &str, content: &str) -> Result<PathBuf, ProjectError> {
        let path = self.folder.join(name);
        self.dirs.extend(path.ancestors().skip(1).take_while(|dir| !dir.exists()).map(Path::to_owned));
        let mut write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
                file => file.inspect(|_| self.files.push(path.clone()))?.write_all(content.as_bytes()),
            }
        };
        write().map_err(ProjectError::file("write", &path))?;
        Ok(path)
    }

    fn add_package(&mut self) -> Result<(), ProjectError> {
        self.add(".gitignore", "/target\n")?;
        // Cargo takes settings from the directories above, and those are meant for other code.
        let above: Vec<_> = self.folder.ancestors().skip(1).map(Path::to_owned).collect();
        let any_above = |names: [&str; 2], test: fn(&str) -> bool| {
            let files = above.iter().flat_map(|dir| names.map(|name| dir.join(name)));
            files.filter_map(|file| fs::read_to_string(file).ok()).any(|text| test(&text))
        };
        if any_above([".cargo/config.toml", ".cargo/config"], chooses_target) {
            self.add(".cargo/config.toml", "# Charts run on this machine.\n[build]\ntarget = \"host-tuple\"\n")?;
        }
        if any_above(["rust-toolchain.toml", "rust-toolchain"], |_| true)
            && let Some(ours) = option_env!("RUSTUP_TOOLCHAIN").and_then(channel)
        {
            let pin = format!(
                "# The project's own toolchain may be too old for Hyperchart.\n[toolchain]\nchannel = \"{ours}\"\n"
            );
            self.add("rust-toolchain.toml", &pin)?;
        }
        if !LOCK.is_empty() {
            self.add("Cargo.lock", LOCK)?;
        }
        let mut origins = Origin::all().into_iter().peekable();
        while let Some(origin) = origins.next() {
            if let Origin::Checkout(root) = &origin
                && !root.join("hyperchart-runner").is_dir()
            {
                return Err(ProjectError::SourceGone(root.clone()));
            }
            let manifest =
                self.add("Cargo.toml", &(include_str!("template/manifest.toml").to_owned() + &origin.dependencies()))?;
            if origins.peek().is_none() || Cargo::at(&self.folder).ask(&["update", "--workspace"])?.is_ok() {
                break;
            }
            self.files.retain(|file| *file != manifest);
            fs::remove_file(&manifest).map_err(ProjectError::file("remove", &manifest))?;
        }
        self.spare_workspace()
    }

    /// A workspace whose members are `*` would take the package for one, and then no longer load.
    fn spare_workspace(&self) -> Result<(), ProjectError> {
        let mut around = self.folder.ancestors().skip(1).filter(|dir| dir.join("Cargo.toml").is_file());
        let name = self.folder.to_string_lossy();
        let is_broken_by_us =
            |dir: &&Path| matches!(Cargo::at(dir).layout(), Ok(Err(report)) if report.contains(&*name));
        match around.find(is_broken_by_us) {
            Some(root) => Err(ProjectError::InWorkspace {
                manifest: root.join("Cargo.toml"),
                folder: self.folder.strip_prefix(root).unwrap_or(&self.folder).into(),
            }),
            None => Ok(()),
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        for file in &self.files {
            _ = fs::remove_file(file);
        }
        self.dirs.sort();
        for dir in self.dirs.iter().rev() {
            _ = fs::remove_dir(dir);
        }
    }
}

fn chooses_target(config: &str) -> bool {
    config
        .parse::<toml::Table>()
        .is_ok_and(|config| config.get("build").is_some_and(|build| build.get("target").is_some()))
}

/// `stable`, of `stable-x86_64-unknown-linux-gnu`.
fn channel(toolchain: &str) -> Option<&str> {
    Some(toolchain.split_once(&format!("-{}-", std::env::consts::ARCH))?.0)
}
