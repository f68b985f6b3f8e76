//! The commands that a chart's own program and `hyperchart` share.

mod advice;
mod arguments;
mod ask;
mod commands;
mod context;
mod diff;
mod elsewhere;
mod handover;
mod inspect;
mod operate;
mod progress;
mod removal;
mod repeat;
mod rewind;
#[cfg(feature = "server")]
mod schedule;
mod screen;
mod start;
mod status;
mod stores;
mod transcript;
mod watch;
pub mod words;
#[cfg(feature = "postgres")]
mod worker;

pub use advice::explain;
pub use commands::{ChartArgument, Command, Global, Listing, NamedChart};
pub use context::{CliContext, parse};
#[cfg(feature = "server")]
pub use schedule::ScheduleCommand;

use crate::{Options, Runnable};
use clap::Parser;
use commands::OwnChart;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

#[derive(Parser)]
#[command(after_help = "With no command, it runs the chart; `run --help` lists the options for that.")]
struct OwnProgram {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command<OwnChart>,
}

/// Gives the chart `C` a command line. With no command, it runs.
pub fn main<C: hyperchart::Chart>() -> ExitCode {
    main_with::<C>(Options::default())
}

/// Like [`main`], with `defaults` for whatever the command line leaves out.
pub fn main_with<C: hyperchart::Chart>(defaults: Options) -> ExitCode {
    own_main(Runnable::of::<C>(), defaults)
}

fn own_main(chart: Runnable, defaults: Options) -> ExitCode {
    std::hint::black_box(crate::chart::PROGRAM_MARK);
    let mut args: Vec<OsString> = std::env::args_os().collect();
    let first_word = handover::positions(&args).first().map(|&at| &args[at]);
    let asks_for_help = args.iter().any(|arg| arg == "--help" || arg == "-h");
    // A word without `=` is left for the parser, which can suggest the command that was meant.
    if first_word.map_or(!asks_for_help, |word| word.to_string_lossy().contains('=')) {
        args.insert(args.len().min(1), "run".into());
    }
    let program = args.first().and_then(|path| Path::new(path).file_name()).unwrap_or_default().to_string_lossy();
    let explained = |command: clap::Command| {
        let command = command.override_usage(arguments::usage(&program, chart.chart()));
        if asks_for_help { arguments::with_help(command, chart.chart()) } else { command }
    };
    let OwnProgram { global, command } = match parse(&args, explained) {
        Ok(parsed) => parsed,
        Err(exit) => return exit,
    };
    CliContext::new(global, args, Some(chart), defaults)
        .finish(|cli| cli.execute(command, &|path| crate::run::Executor::at(path.as_ref())))
}
