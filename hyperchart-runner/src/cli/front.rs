//! What every command has at hand, and how it prints and exits.

use super::commands::{ChartArgument, Command, Global};
use super::stores::store_flag;
use crate::run::{Executor, GateError};
use crate::store::without_password;
use crate::text::{printable, printable_json, quoted};
use crate::{Error, Options, Result, Run, Runnable, Runner, clock};
use hyperchart::Value;
use hyperchart::log::Millis;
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
pub struct Front {
    pub(super) global: Global,
    pub(super) args: Vec<OsString>,
    pub(super) own: Option<Runnable>,
    pub(super) defaults: Options,
    pub(super) began: Millis,
    /// The run that the command is about, so that advice can name it in a way that finds it.
    found: RefCell<Option<Run>>,
    /// The store, once it has been connected to.
    connected: OnceCell<Runner>,
    adjust_runner: fn(Runner) -> Runner,
    /// Asked for at once: after a rebuild, the system no longer gives the path that this program has.
    program: Option<PathBuf>,
}

/// Parses a command line, or else prints why not and gives the exit status.
pub fn parse<P: clap::Parser>(
    args: &[OsString],
    adjust: impl FnOnce(clap::Command) -> clap::Command,
) -> Result<P, ExitCode> {
    let grammar = adjust(P::command());
    let matches = grammar.clone().try_get_matches_from(args);
    matches.and_then(|matches| P::from_arg_matches(&matches)).map_err(|error| {
        // An error quotes what was typed.
        let masked = args.iter().map(|arg| without_password(&arg.to_string_lossy()));
        let error = grammar.try_get_matches_from(masked).err().unwrap_or(error);
        _ = error.print();
        if error.use_stderr() && args.iter().any(|arg| arg == "--json") {
            _ = write_out(&format!("{}\n", Value::object([("error", error.to_string().into())])));
        }
        ExitCode::from(if error.use_stderr() { REFUSED } else { 0 })
    })
}

pub(super) fn write_out(text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(Error::system("write to stdout"))
}

/// Progress and notices are not worth failing a run for.
pub(super) fn tell(text: &str) {
    _ = std::io::stderr().write_all(printable(&format!("{text}\n")).as_bytes());
}

impl Front {
    /// `own` is the chart that this program was built with, if any.
    pub fn new(global: Global, args: Vec<OsString>, own: Option<Runnable>, defaults: Options) -> Self {
        let program = std::env::current_exe().ok();
        let (found, connected) = Default::default();
        Self {
            global,
            args,
            own,
            defaults,
            began: clock::now(),
            found,
            connected,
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

    /// The runs that this command line works on.
    pub fn runner(&self) -> Result<Runner> {
        let url = self.global.store.as_deref().unwrap_or_default();
        let runner = self.connected.get().cloned().map_or_else(|| Runner::connect(url), Ok)?;
        let runner = self.connected.get_or_init(|| runner).clone();
        let runner = self.program.iter().fold((self.adjust_runner)(runner), Runner::with_command_line);
        Ok(self.own.iter().cloned().fold(runner, Runner::for_chart))
    }

    /// The run that RUN means.
    pub fn find(&self, name: &str) -> Result<Run> {
        self.runner()?.find(name).inspect(|run| self.is_about(run))
    }

    pub(super) fn is_about(&self, run: &Run) {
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
            Command::Describe(chart) => self.describe(&self.chart(chart.name(), charts)?),
            Command::Graph(chart) => self.graph(&self.chart(chart.name(), charts)?),
            Command::Status(args) => self.status(&args),
            Command::Log(args) => self.log(&args),
            Command::List(_) => self.list(),
            Command::Branches(run) => self.branches(&self.find(&run.name)?),
            Command::Respond(args) => self.respond(args),
            Command::Steer(args) => self.steer(&args),
            Command::Stop(run) => self.stop(&self.find(&run.name)?),
            Command::Delete(run) => self.delete(self.find(&run.name)?),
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

    pub(super) fn program_name(&self) -> String {
        quoted(&self.args.first().map_or("hyperchart".into(), |name| name.to_string_lossy())).to_string()
    }

    /// `rest` as a whole command that can be pasted.
    pub fn suggest(&self, rest: &str) -> String {
        let (program, store) = (self.program_name(), self.global.store.as_deref().map(store_flag).unwrap_or_default());
        let is_listed =
            |run: &Run| run.runner().store.open(run.id()).is_ok_and(|listed| listed.local_dir() == run.dir());
        match (self.found.borrow().as_ref().filter(|run| !run.has_workers() && !is_listed(run)), rest.split_once(' ')) {
            (Some(run), Some((command, more))) if more.starts_with(run.id()) => {
                format!(
                    "{program} {command} {}{}{store}",
                    quoted(&run.dir().to_string_lossy()),
                    &more[run.id().len()..]
                )
            }
            _ => format!("{program} {rest}{store}"),
        }
    }

    /// Does the work, and turns an error into a message and an exit status.
    pub fn finish(&self, work: impl FnOnce(&Self) -> Result<ExitCode>) -> ExitCode {
        #[cfg(feature = "otlp")]
        let _export =
            crate::telemetry::Export::start().inspect_err(|why| tell(&format!("note: no spans are exported: {why}")));
        work(self).unwrap_or_else(|error| match error {
            Error::System { source, .. } if source.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
            error => {
                // `status` shows the command for each answer.
                let asked = self.found.borrow().clone().filter(|_| matches!(error, Error::Gate(GateError::Refused(_))));
                self.complain(&error, error.next_command().or(asked.map(|run| format!("status {}", run.id()))));
                REFUSED.into()
            }
        })
    }

    pub(super) fn complain(&self, error: &Error, next: Option<String>) {
        // A URL may have been typed where something else belongs.
        let urls = self.args.iter().filter_map(|arg| arg.to_str()).filter(|arg| arg.contains("://"));
        let error = urls.fold(error.to_string(), |text, url| text.replace(url, &without_password(url)));
        tell(&format!("error: {error}"));
        next.iter().for_each(|next| tell(&format!("  try: {}", self.suggest(next))));
        if self.global.json {
            let fields = [("error", Some(error)), ("next", next)];
            _ = self.answer(
                &Value::object(fields.into_iter().filter_map(|(key, text)| Some((key, text?.into())))),
                String::new,
            );
        }
    }
}
