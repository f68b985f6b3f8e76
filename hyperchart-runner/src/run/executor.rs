//! Who can go on with a run, and whether an edited chart still fits it.

use super::program::ProgramCall;
use super::{Meta, Run};
use crate::chart::{Runnable, is_executable, is_program};
use crate::error::{Error, Result};
use crate::stored::Environment;
use hyperchart::machine::{Replay, ReplayVerdict};
use hyperchart::model::value::ValueError;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

/// Who can run a chart.
pub enum Executor {
    /// This program, with this chart.
    Here(Runnable),
    /// Only the chart's own program, which is at this path.
    Program(PathBuf),
}

impl Executor {
    /// The file at `path`, which must be a chart's program or a `chart.json`.
    pub fn at(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(Error::system("find the current directory"))?;
        if is_program(&absolute) {
            return Ok(Self::Program(absolute));
        }
        match Runnable::load(path) {
            Err(Error::File(_)) if is_executable(&absolute) => {
                let problem = "it is neither a chart.json nor a program whose `main` calls `hyperchart_runner::main`";
                Err(Error::invalid(path.display().to_string())(ValueError::new(problem)))
            }
            loaded => loaded.map(Self::Here),
        }
    }
}

/// See [`Runner::with_rebuilder`](crate::Runner::with_rebuilder).
pub(crate) type Rebuilder = Arc<dyn Fn(&Meta) -> Result<Option<Executor>> + Send + Sync>;

impl Run {
    /// The program that goes on with the run in a process of its own.
    pub(super) fn resuming_command(&self) -> Result<Command> {
        Ok(match self.executor()? {
            Executor::Program(program) => Command::new(program),
            Executor::Here(_) => Command::new(self.command_line()?),
        })
    }

    /// Who can go on with the run.
    pub fn executor(&self) -> Result<Executor> {
        let meta = self.meta()?;
        if let (None, Some(rebuild)) = (&self.runner.own, &self.runner.rebuilder)
            && let Some(current) = rebuild(&meta)?
        {
            return Ok(current);
        }
        match (&self.runner.own, meta.program) {
            (Some(own), _) => Ok(Executor::Here(own.clone())),
            (None, _) if !meta.compiled => {
                let mut stored = self.chart()?;
                stored.dir = meta.chart_dir;
                Ok(Executor::Here(stored))
            }
            (None, Some(program)) if program.is_file() => Ok(Executor::Program(program)),
            (None, program) => Err(Error::NoProgram { run: self.id().into(), program }),
        }
    }

    /// The `chart.json` that the run came from, if it goes on with its own copy and the file now differs from that.
    pub fn unoffered_edit(&self) -> Option<PathBuf> {
        let file = self.meta().ok().filter(|meta| !meta.compiled)?.chart_source?;
        let (Ok(Executor::Here(used)), Ok(edited)) = (self.executor(), Runnable::load(&file)) else { return None };
        (edited.chart().id == used.chart().id && edited.describe() != used.describe()).then_some(file)
    }

    /// Replays a branch under `chart`, and says whether it still means the same. Changes nothing.
    pub fn check(&self, chart: &Runnable, branch: &str) -> Result<ReplayVerdict> {
        self.stored.require_own(chart)?;
        let (program, before) = (self.stored.program(chart), self.stored.program_before(chart)?);
        let replay = self.log().fold(branch, None, || Replay::new(program.clone(), before.clone()), Replay::push)?;
        Ok(replay.finish().1)
    }

    /// Why a stopped branch cannot go on, if its chart has been edited and that is known without building anything.
    pub fn misfit(&self, branch: &str) -> Option<String> {
        let meta = self.meta().ok()?;
        let conflict = |chart: Runnable| {
            self.stored.program_before(&chart).ok()??;
            let conflict = Box::new(self.check(&chart, branch).ok()?.conflict?);
            Some(Error::Incompatible { run: self.id().into(), branch: branch.into(), conflict }.to_string())
        };
        match (&self.runner.own, &meta.program, &self.runner.rebuilder) {
            (Some(own), ..) => conflict(own.clone()),
            (None, Some(program), _) if self.may_ask(program, &meta) => {
                let status = self.call(program, ProgramCall::Status { branch }).ok()?;
                Some(status.get("misfit")?.to_text())
            }
            // A project's `chart.json` is read again whenever its run goes on.
            (None, None, Some(reload)) if !meta.compiled => match reload(&meta).ok()?? {
                Executor::Here(chart) => conflict(chart),
                Executor::Program(_) => None,
            },
            _ => None,
        }
    }

    /// Whether `program` has been built since the run began, and is one that this user has run. Looking at a run
    /// that came from elsewhere must not start a program that it names.
    fn may_ask(&self, program: &Path, meta: &Meta) -> bool {
        let built = program.metadata().and_then(|found| found.modified()).ok();
        let started = UNIX_EPOCH + Duration::from_millis(meta.started.unwrap_or(0));
        built.is_some_and(|built| built >= started) && Environment::of(&self.stored).exists() && is_program(program)
    }
}
