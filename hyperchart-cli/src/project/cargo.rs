//! Running Cargo, and reading what it says.

use super::{Progress, ProjectError};
use serde::Deserialize;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// How often a long build says where it is.
const REPORT_EVERY: Duration = Duration::from_secs(3);

/// Cargo's answer, or everything that it said against the request.
pub(super) type Verdict<T> = Result<Result<T, String>, ProjectError>;

/// Cargo, as it is run for one package.
pub(super) struct Cargo<'a> {
    package: &'a Path,
    /// Where it keeps what it compiles, if that is not left to its own settings.
    build_directory: Option<&'a Path>,
}

impl<'a> Cargo<'a> {
    pub fn at(package: &'a Path) -> Self {
        Self { package, build_directory: None }
    }

    pub fn building_in(self, build_directory: &'a Path) -> Self {
        Self { build_directory: Some(build_directory), ..self }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("cargo");
        command.args(args).current_dir(self.package).stdin(Stdio::null());
        command.env("CARGO_TERM_COLOR", "never").env("CARGO_TERM_PROGRESS_WHEN", "never");
        command.envs(self.build_directory.map(|dir| ("CARGO_BUILD_BUILD_DIR", dir)));
        command
    }

    /// Runs a command that builds nothing, and gives its stdout.
    pub fn ask(&self, args: &[&str]) -> Verdict<Vec<u8>> {
        let output = self.command(args).output().map_err(ProjectError::NoCargo)?;
        Ok(if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(String::from_utf8_lossy(&output.stderr).trim().into())
        })
    }

    pub fn layout(&self) -> Verdict<Layout> {
        let json = self.ask(&["metadata", "--no-deps", "--format-version=1", "--manifest-path=Cargo.toml"])?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).map_err(|error| error.to_string())))
    }
}

/// Where a package is built.
#[derive(Deserialize)]
pub(super) struct Layout {
    pub build_directory: PathBuf,
    pub workspace_root: PathBuf,
    pub workspace_default_members: Vec<String>,
}

/// What a build made, and from what.
#[derive(Default)]
pub(super) struct Built {
    pub executable: PathBuf,
    /// The manifests of the packages that come from a path.
    pub manifests: Vec<PathBuf>,
    /// Whether one of those has a build script, whose inputs only Cargo knows.
    pub has_build_script: bool,
}

#[derive(Deserialize)]
struct Message {
    package_id: String,
    manifest_path: PathBuf,
    target: Target,
    executable: Option<PathBuf>,
    message: Option<Diagnostic>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: String,
}

/// Builds the program that `args` select.
pub(super) fn build(cargo: &Cargo<'_>, args: &[&str], progress: Progress<'_>) -> Verdict<Built> {
    // One pipe for both streams keeps their order, and needs no second thread.
    let (output, input) = std::io::pipe().map_err(ProjectError::NoCargo)?;
    let mut child = input
        .try_clone()
        .and_then(|copy| {
            cargo.command(&["build", "--message-format=json"]).args(args).stdout(copy).stderr(input).spawn()
        })
        .map_err(ProjectError::NoCargo)?;
    let mut built = Built::default();
    let mut errors = String::new();
    let mut warnings = String::new();
    let mut crates = 0;
    let mut reported = Instant::now();
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        match (serde_json::from_str::<Message>(&line), line.trim_start().split_once(' ')) {
            (Ok(Message { message: Some(said), .. }), _) if said.level == "warning" => warnings += &said.rendered,
            (Ok(Message { message: Some(said), .. }), _) => errors += &said.rendered,
            (Ok(made), _) if made.package_id.starts_with("path+") => {
                built.has_build_script |= made.target.kind.iter().any(|kind| kind == "custom-build");
                built.executable = made.executable.unwrap_or(built.executable);
                built.manifests.push(made.manifest_path);
            }
            _ if line.starts_with('{') => {}
            (_, Some(("Blocking", what))) => progress(&format!("  {what}")),
            (
                _,
                Some((verb @ ("Compiling" | "Downloading" | "Downloaded" | "Updating" | "Locking" | "Adding"), what)),
            ) => {
                crates += usize::from(verb == "Compiling");
                if reported.elapsed() > REPORT_EVERY {
                    let done = if crates > 0 { format!(" ({crates} crates so far)") } else { String::new() };
                    progress(&format!("  {} {}{done}", verb.to_lowercase(), what.split(" (").next().unwrap_or(what)));
                    reported = Instant::now();
                }
            }
            _ => errors.extend([&line, "\n"]),
        }
    }
    let status = child.wait().map_err(ProjectError::NoCargo)?;
    if !status.success() {
        return Ok(Err(if errors.trim().is_empty() {
            format!("cargo ended with {status}")
        } else {
            errors.trim_end().into()
        }));
    }
    warnings.trim_end().lines().for_each(progress);
    Ok(Ok(built))
}
