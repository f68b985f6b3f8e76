//! Charts that are kept with a project, or with the user, and known by name.
//!
//! A project's are in `.hypercharts/`, which is a Cargo package with one program for each chart.
//! [`new_chart`] adds one, [`charts`] lists them, and [`find_chart`] builds one if it is stale.

mod build;
mod cargo;
mod catalog;
pub(crate) mod commands;
mod error;
mod origin;
mod scaffold;
mod stamp;

pub use catalog::{KnownChart, Scope, all_charts, charts};
pub use error::ProjectError;
pub(crate) use hyperchart_runner::internal::project_root as root;
pub use scaffold::new_chart;

use crate::ready_made;
use hyperchart_runner::internal::text;
use hyperchart_runner::run::{Executor, Meta};
use hyperchart_runner::{Error, Result, Runnable};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// Is told, a line at a time, how a build is going.
pub type Progress<'a> = &'a dyn Fn(&str);

/// Shows a build's progress on stderr.
pub fn on_stderr(line: &str) {
    _ = writeln!(std::io::stderr(), "{}", text::printable(line));
}

/// The chart that `name` means in `cwd`: a program or a `chart.json` at that path, or else the
/// project's or the user's chart of that name, which is built first if it is stale, or else a ready-made one.
pub fn find_chart(name: &str, cwd: &Path, progress: Progress<'_>) -> Result<Executor> {
    let path = cwd.join(name);
    let is_written_as_path = name.contains('/') || name.ends_with(".json");
    let at_path = (is_written_as_path || path.is_file()).then(|| Executor::at(&path));
    let known = match at_path {
        Some(Ok(source)) => return Ok(source),
        _ => charts(cwd),
    };
    let real_path = path.canonicalize().ok();
    // A file that is no chart, such as a chart's own output, does not hide the chart of its name.
    match (known.iter().find(|chart| chart.name == name || Some(&chart.path) == real_path.as_ref()), at_path) {
        (Some(chart), _) => chart.source(progress),
        (None, failure) => match ready_made::named(name) {
            Some(chart) => Ok(Executor::Here(chart.runnable())),
            None => failure.unwrap_or_else(|| Err(ProjectError::unknown(name, &known).into())),
        },
    }
}

/// The same as a chart to look at: a program is asked to describe its own.
pub fn describe_chart(name: &str, cwd: &Path, progress: Progress<'_>) -> Result<Runnable> {
    let program = match find_chart(name, cwd, progress)? {
        Executor::Here(chart) => return Ok(chart),
        Executor::Program(program) => program,
    };
    let ran = Command::new(&program).arg("describe").stdin(Stdio::null()).output();
    let ran = ran.map_err(|source| Error::System { doing: format!("start {}", program.display()), source })?;
    let no_chart = || Error::Delegated {
        message: format!(
            "{} did not describe a chart ({}): {}",
            program.display(),
            ran.status,
            String::from_utf8_lossy(&ran.stderr).trim()
        ),
        next: None,
    };
    if !ran.status.success() {
        return Err(no_chart());
    }
    let json = text::decode_json(&ran.stdout).map_err(|_| no_chart())?;
    Runnable::from_json(&json, &program.display().to_string())
}

/// For [`Runner::with_rebuilder`](hyperchart_runner::Runner::with_rebuilder): a run of a project's or the
/// user's chart goes on with that chart as it is now.
pub fn rebuilder(
    progress: impl Fn(&str) + Send + Sync + 'static,
) -> impl Fn(&Meta) -> Result<Option<Executor>> + Send + Sync + 'static {
    move |meta| match ready_made::of_run(meta) {
        Some(chart) => Ok(Some(Executor::Here(chart.runnable()))),
        None => catalog::chart_of(meta).map(|chart| chart.source(&progress)).transpose(),
    }
}

impl KnownChart {
    fn source(&self, progress: Progress<'_>) -> Result<Executor> {
        Ok(match &self.package {
            Some(package) => Executor::Program(build::program(self, package, progress)?),
            None => Executor::Here(Runnable::load(&self.path)?),
        })
    }
}
