//! The commands of `hyperchart`: those that a chart's own program has, and the rest.

use crate::{completions, hosts, mcp, project, serve};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use hyperchart_runner::cli::{self, CliContext, Global, NamedChart};
use hyperchart_runner::run::Executor;
use hyperchart_runner::{Options, Result};
use std::process::ExitCode;

/// Runs, inspects and steers long agent workflows.
#[derive(Parser)]
#[command(name = "hyperchart", version)]
pub(crate) struct Hyperchart {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    #[command(flatten)]
    Shared(cli::Command<NamedChart>),
    /// Add a chart to the project, in .hypercharts/
    New(project::commands::NewArgs),
    /// See and steer runs in a browser
    View(crate::inspector::command::ViewArgs),
    /// Watch, answer and steer runs in the terminal
    Top,
    /// Serve Hyperchart's tools to a coding agent, over MCP on stdin and stdout
    Mcp,
    /// Start charts at set times
    #[command(subcommand)]
    Schedule(cli::ScheduleCommand),
    /// Stay running: fire schedules, take webhooks, resume runs that have lost their runner, and show the inspector
    Serve(serve::ServeArgs),
    /// Set up a coding agent to write and run charts, or this machine to keep `serve` running
    Install {
        #[arg(value_parser = installable())]
        what: String,
    },
    /// Show which agents, sign-ins, git and sandbox this machine has, and how to get what is missing
    Doctor,
    /// What the Claude Code plugin and the Pi extension run
    #[command(subcommand, hide = true)]
    Host(hosts::Helper),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

fn installable() -> PossibleValuesParser {
    let hosts = hosts::Host::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    PossibleValuesParser::new(
        hosts.chain([PossibleValue::new("service").help("A systemd or launchd unit for `serve`")]),
    )
}

/// Runs `hyperchart` on this process's arguments.
pub fn main() -> ExitCode {
    completions::answer_shell();
    let args: Vec<_> = std::env::args_os().collect();
    let context = |global| {
        CliContext::new(global, args.clone(), None, Options::default())
            .adjusting_runner(|runner| runner.with_rebuilder(project::rebuilder(project::on_stderr)))
    };
    let helper = context(Global::default());
    if let Some(helped) = helper.chart_help(Hyperchart::command(), &find_chart) {
        return helper.finish(|_| helped.map(|()| ExitCode::SUCCESS));
    }
    match cli::parse(&args, |grammar| grammar) {
        Ok(Hyperchart { global, command }) => context(global).finish(|cli| execute(cli, command)),
        Err(exit) => exit,
    }
}

fn find_chart(name: &str) -> Result<Executor> {
    project::find_chart(name, "".as_ref(), &project::on_stderr)
}

fn execute(cli: &CliContext, command: Command) -> Result<ExitCode> {
    match command {
        Command::Shared(cli::Command::List(listing)) if listing.more.charts => project::commands::list_charts(cli)?,
        Command::Shared(command) => {
            if matches!(&command, cli::Command::List(list) if list.states.is_empty() && list.chart.is_none()) {
                project::commands::list_heading(cli)?;
            }
            return cli.execute(command, &find_chart);
        }
        Command::Top => crate::top::show(cli)?,
        Command::New(args) => project::commands::new(cli, &args)?,
        Command::View(args) => crate::inspector::command::view(cli, args)?,
        Command::Mcp => mcp::serve(cli)?,
        Command::Schedule(command) => cli.schedule(command, &find_chart)?,
        Command::Serve(args) => serve::serve(cli, &args)?,
        Command::Doctor => crate::doctor::report(cli)?,
        Command::Install { what } => match hosts::Host::from_str(&what, false) {
            Ok(host) => hosts::install(cli, host)?,
            Err(_) => serve::install_service(cli)?,
        },
        Command::Host(helper) => return helper.execute(cli),
        Command::Completions { shell } => completions::print_script(cli, shell)?,
    }
    Ok(ExitCode::SUCCESS)
}
