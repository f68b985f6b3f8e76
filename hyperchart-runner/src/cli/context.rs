//! What every command has at hand, and how it prints and exits.

use super::commands::{ChartArgument, Command, Global};
use crate::error::NextStep;
use crate::run::{Executor, GateError, RunFilter};
use crate::store::without_password;
use crate::text::{printable, printable_json};
use crate::{Error, Options, Result, Run, Runnable, Runner, clock};
use hyperchart::Value;
use hyperchart::log::{MAIN, Millis};
use serde::Serialize;
use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// The exit status of a command that was refused.
pub(super) const REFUSED: u8 = 2;

/// Finds the chart that a command line names.
pub(super) type Charts<'a> = &'a dyn Fn(&str) -> Result<Executor>;

/// One invocation of a command line.
pub struct CliContext {
    pub(super) global: Global,
    pub(super) args: Vec<OsString>,
    pub(super) own: Option<Runnable>,
    pub(super) defaults: Options,
    pub(super) began: Millis,
    /// The run that the command is about, so that advice can name it in a way that finds it.
    pub(super) found: RefCell<Option<Run>>,
    /// The store, once it has been connected to.
    connected: OnceCell<Runner>,
    adjust_runner: fn(Runner) -> Runner,
    /// Asked for at once: after a rebuild, the system no longer gives the path that this program has.
    program: Option<PathBuf>,
}

/// Parses a command line, or else prints why not and gives the exit status.
pub fn parse<P: clap::Parser>(
    args: &[OsString],
    adjust: impl Fn(clap::Command) -> clap::Command,
) -> Result<P, ExitCode> {
    let grammar = || adjust(P::command());
    let matches = grammar().try_get_matches_from(args);
    matches.and_then(|matches| P::from_arg_matches(&matches)).map_err(|error| {
        // An error quotes what was typed.
        let masked = args.iter().map(|arg| without_password(&arg.to_string_lossy()));
        let error = grammar().try_get_matches_from(masked).err().unwrap_or(error);
        _ = error.print();
        if error.use_stderr() && args.iter().any(|arg| arg == "--json") {
            _ = write_out(&format!("{}\n", Value::object([("error", error.to_string().into())])));
        }
        ExitCode::from(if error.use_stderr() { REFUSED } else { 0 })
    })
}

/// A reader that has gone changes nothing about a command, least of all its exit status.
pub(super) fn write_out(text: &str) -> Result<()> {
    write_while_read(text).map(drop)
}

/// Says whether anyone still reads.
pub(super) fn write_while_read(text: &str) -> Result<bool> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).map_err(Error::system("write to stdout")),
    }
}

/// Progress and notices are not worth failing a run for.
pub(super) fn tell(text: &str) {
    _ = std::io::stderr().write_all(printable(&format!("{text}\n")).as_bytes());
}

impl CliContext {
    /// `own` is the chart that this program was built with, if any.
    pub fn new(global: Global, args: Vec<OsString>, own: Option<Runnable>, defaults: Options) -> Self {
        let program = std::env::current_exe().ok();
        Self {
            global,
            args,
            own,
            defaults,
            began: clock::now(),
            found: RefCell::default(),
            connected: OnceCell::new(),
            adjust_runner: |runner| runner,
            program,
        }
    }

    /// Passes every [`runner`](Self::runner) through `adjust`.
    pub fn adjusting_runner(self, adjust: fn(Runner) -> Runner) -> Self {
        Self { adjust_runner: adjust, ..self }
    }

    /// Whether `--json` was given.
    pub fn wants_json(&self) -> bool {
        self.global.json
    }

    /// The store that `--store` or the environment names.
    pub fn given_store(&self) -> Option<&str> {
        self.global.store.as_deref().filter(|url| !url.trim().is_empty())
    }

    /// That store, or else the one in the settings.
    pub(super) fn store_url(&self) -> Result<Option<String>> {
        match self.given_store() {
            Some(url) => Ok(Some(url.into())),
            None => Runner::store_setting(),
        }
    }

    /// The runs that this command line works on.
    pub fn runner(&self) -> Result<Runner> {
        let connect = || Runner::connect(&self.store_url()?.unwrap_or_default());
        let runner = self.connected.get().cloned().map_or_else(connect, Ok)?;
        let runner = self.connected.get_or_init(|| runner).clone();
        let mut runner = (self.adjust_runner)(runner);
        if let Some(program) = &self.program {
            runner = runner.with_command_line(program);
        }
        if let Some(own) = &self.own {
            runner = runner.for_chart(own.clone());
        }
        Ok(runner)
    }

    /// The run that RUN means.
    pub fn find(&self, name: &str) -> Result<Run> {
        self.runner()?.find(name).inspect(|run| self.set_subject(run))
    }

    pub(super) fn set_subject(&self, run: &Run) {
        self.found.replace(Some(run.clone()));
    }

    /// Carries out one of the shared commands.
    pub fn execute<C: ChartArgument>(
        &self,
        command: Command<C>,
        charts: &dyn Fn(&str) -> Result<Executor>,
    ) -> Result<ExitCode> {
        let done = match command {
            Command::Run(args) => return self.run(self.chart(args.chart.name(), charts)?, args),
            Command::Resume(args) => return self.resume(args, false, charts),
            Command::Retry(args) => return self.resume(args, true, charts),
            Command::Check(args) => {
                return self.check(&self.chart(args.chart.name(), charts)?, args.against.as_deref(), &args.branch.name);
            }
            #[cfg(feature = "postgres")]
            Command::Worker(args) => return self.work(&args, charts),
            #[cfg(not(feature = "postgres"))]
            Command::Worker(_) => Err(crate::store::StoreError::NeedsFeature("postgres").into()),
            Command::Move(args) => self.move_run(&args),
            Command::DeliverNotices(run) => self.find(&run.name)?.deliver_notices(&tell),
            Command::Describe(chart) => self.describe(&self.chart(chart.name(), charts)?),
            Command::Graph(chart) => self.graph(&self.chart(chart.name(), charts)?),
            Command::Status(args) => self.status(&args),
            Command::Log(args) => self.log(&args),
            Command::Diff(args) => self.diff(args),
            Command::Apply(args) => self.apply(&args),
            Command::Transcript(args) => self.transcript(&args),
            Command::List(args) => {
                self.list(&RunFilter { all_projects: args.all, states: args.states, chart: args.chart })
            }
            Command::Branches(run) => self.branches(&self.find(&run.name)?),
            Command::Respond(args) => self.respond(args),
            Command::Signal(args) => self.signal(args),
            Command::RecordSignals(run) => self.find(&run.name)?.record_signals(None),
            Command::Steer(args) => self.steer(&args),
            Command::Stop(run) => self.stop(&self.find(&run.name)?),
            Command::Delete(args) => self.delete(&args),
            Command::Prune(args) => self.prune(&args),
            Command::Fork(args) => self.fork(args),
            Command::Rewind(args) => self.rewind(args, charts),
        };
        done.map(|()| ExitCode::SUCCESS)
    }

    /// Prints a command's answer: `json` under `--json`, and else what `text` gives.
    pub fn answer(&self, json: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if !self.global.json {
            return write_out(&printable(&format!("{}\n", text().trim_end_matches('\n'))));
        }
        let mut line = Vec::new();
        hyperchart::model::value::write_json(&mut line, json)
            .map_err(|error| Error::system("write JSON")(error.into()))?;
        line.push(b'\n');
        write_out(&printable_json(&String::from_utf8_lossy(&line)))
    }

    /// Does the work, and turns an error into a message and an exit status.
    pub fn finish(&self, work: impl FnOnce(&Self) -> Result<ExitCode>) -> ExitCode {
        #[cfg(feature = "otlp")]
        let _export =
            crate::telemetry::Export::start().inspect_err(|why| tell(&format!("note: no spans are exported: {why}")));
        work(self).unwrap_or_else(|error| {
            let next = match (&error, &*self.found.borrow()) {
                // `status` shows the command for each answer.
                (Error::Gate(GateError::Refused(_)), Some(run)) => Some(NextStep::status(run.id(), MAIN)),
                _ => error.next_step(),
            };
            self.report_error(&error, next.as_ref());
            REFUSED.into()
        })
    }
}
