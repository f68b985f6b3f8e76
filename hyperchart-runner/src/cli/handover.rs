//! Only a compiled chart's own program has its types, so `hyperchart` becomes that program.

use super::commands::{Command, Global, NamedChart};
use super::context::{Charts, CliContext};
use super::stores::{TYPED_VARIABLE, store_flag};
use crate::run::Executor;
use crate::stored::Environment;
use crate::variables::STORE_VARIABLE;
use crate::{Error, Result, Run, Runnable};
use clap::{Args, Subcommand};
use std::cell::LazyCell;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;

/// Where the words are that are neither options nor their values: the command, then CHART or RUN.
pub(super) fn positions(args: &[OsString]) -> Vec<usize> {
    // Building it is a noticeable part of a short command, and only a line with an option needs it.
    let grammar =
        LazyCell::new(|| Command::<NamedChart>::augment_subcommands(Global::augment_args(clap::Command::new(""))));
    let options = || grammar.get_subcommands().chain([&*grammar]).flat_map(clap::Command::get_arguments);
    let takes_value = |arg: &OsString| {
        let name = arg.to_str().and_then(|arg| arg.strip_prefix("--"));
        name.is_some() && options().any(|option| option.get_long() == name && option.get_action().takes_values())
    };
    (1..args.len())
        .filter(|&at| !args[at].as_encoded_bytes().starts_with(b"-") && !takes_value(&args[at - 1]))
        .collect()
}

impl CliContext {
    /// The chart that CHART means. If that is a program, this does not return.
    pub(super) fn chart(&self, name: Option<&str>, charts: Charts<'_>) -> Result<Runnable> {
        match self.own.clone().map_or_else(|| charts(name.unwrap_or_default()), |own| Ok(Executor::Here(own)))? {
            Executor::Here(chart) => Ok(chart),
            Executor::Program(program) => Err(self.hand_over(&program, None)),
        }
    }

    /// The chart to go on with `run`: `edited`, or else the run's own. If that is a program, this does not return.
    pub(super) fn chart_for(&self, run: &Run, edited: Option<&str>, charts: Charts<'_>) -> Result<Runnable> {
        match edited.map_or_else(|| run.executor(), charts)? {
            Executor::Here(chart) => Ok(chart),
            Executor::Program(program) => Err(self.hand_over(&program, Some(run))),
        }
    }

    /// Becomes `program`, with the same command less its CHART. Returns only if that fails.
    pub(super) fn hand_over(&self, program: &Path, run: Option<&Run>) -> Error {
        let mut args = self.args.clone();
        match (positions(&args).get(1), run) {
            // `last` and a prefix could mean another run there.
            (Some(&at), Some(run)) => args[at] = run.address(),
            (Some(&at), None) => _ = args.remove(at),
            (None, _) => {}
        }
        for option in ["--chart", "--store"] {
            while let Some(at) = args.iter().position(|arg| arg == option) {
                args.drain(at..args.len().min(at + 2));
            }
            args.retain(|arg| !arg.as_encoded_bytes().starts_with(format!("{option}=").as_bytes()));
        }
        let mut command = std::process::Command::new(program);
        if let (None, Ok(Some(setting))) = (&self.global.store, self.store_url()) {
            command.env(STORE_VARIABLE, setting);
        }
        // A password must not stay in the arguments of a process that may run for days.
        if let Some(url) = &self.global.store {
            command.env(STORE_VARIABLE, url);
            command.envs((!store_flag(url).is_empty()).then_some((TYPED_VARIABLE, "1")));
        }
        if let Some(name) = args.first() {
            command.arg0(name);
        }
        Error::system(format!("start {}", program.display()))(command.args(args.iter().skip(1)).exec())
    }

    /// Starts this very command afresh with the variables that `run` has and this process lacks, so that functions
    /// and the search for programs get them too. Returns only if there are none, or if that fails.
    pub(super) fn restart_with_variables_of(&self, run: &Run) -> Result<()> {
        let (Some((variables, note)), Some(program)) =
            (Environment::of(&run.stored).lacking()?, &run.runner.command_line)
        else {
            return Ok(());
        };
        super::context::tell(&format!("note: {note}"));
        let mut command = std::process::Command::new(program);
        if let Some((name, args)) = self.args.split_first() {
            command.arg0(name).args(args);
        }
        Err(Error::system(format!("start {}", program.display()))(command.envs(variables).exec()))
    }

    /// For `run CHART --help`, which lists the chart's arguments: prints that help, or gives `None` if
    /// the command line asks for something else.
    pub fn chart_help(&self, grammar: clap::Command, charts: &dyn Fn(&str) -> Result<Executor>) -> Option<Result<()>> {
        let words: Vec<_> = positions(&self.args).into_iter().filter_map(|at| self.args[at].to_str()).collect();
        let (["run", name, ..], true) = (&words[..], self.args.iter().any(|arg| arg == "--help" || arg == "-h")) else {
            return None;
        };
        Some(self.chart(Some(name), charts).map(|chart| {
            let help = super::arguments::with_help(grammar, chart.chart()).try_get_matches_from(&self.args);
            if let Err(help) = help {
                _ = help.print();
            }
        }))
    }
}
