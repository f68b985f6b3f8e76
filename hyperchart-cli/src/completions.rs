//! Completion in a shell. The script only passes the line back to this program, which knows the runs and the charts.

use crate::commands::Hyperchart;
use crate::project;
use clap::{Arg, ArgMatches, Command, CommandFactory};
use clap_complete::CompleteEnv;
use clap_complete::engine::{ArgValueCompleter, CompletionCandidate, PathCompleter, ValueCompleter};
use clap_complete::env::Shells;
use hyperchart::Value;
use hyperchart::log::MAIN;
use hyperchart_runner::cli::{CliContext, Global};
use hyperchart_runner::internal::{PrefetchedRun, Project};
use hyperchart_runner::run::Follower;
use hyperchart_runner::{Error, Options, Result, Run, Runner};
use std::collections::HashSet;
use std::ffi::OsStr;

/// The script sets it to the shell's name.
const VARIABLE: &str = "HYPERCHART_COMPLETE";

/// How many of the newest runs are offered.
const MOST_RUNS: usize = 500;

/// `completions SHELL`.
pub(crate) fn print_script(cli: &CliContext, shell: clap_complete::Shell) -> Result<()> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let completer = shells.completer(&shell.to_string()).ok_or(std::io::ErrorKind::Unsupported.into());
    completer
        .and_then(|it| it.write_registration(VARIABLE, "hyperchart", "hyperchart", "hyperchart", &mut script))
        .map_err(|source| Error::System { doing: format!("write a script for {shell}"), source })?;
    let script = String::from_utf8_lossy(&script);
    cli.answer(&Value::object([("script", Value::from(&*script))]), || script.to_string())
}

/// If that script has started this process, prints the candidates and exits.
pub(crate) fn answer_shell() {
    CompleteEnv::with_factory(|| with_completers(Hyperchart::command())).var(VARIABLE).complete();
}

fn with_completers(command: Command) -> Command {
    command.mut_args(with_completer).mut_subcommands(with_completers)
}

fn with_completer(arg: Arg) -> Arg {
    let value_name = arg.get_value_names().and_then(|names| names.first()).map_or("", |name| name.as_str());
    let takes_path = value_name == "CHART";
    let find: fn(&Line) -> Option<Vec<String>> = match (arg.get_id().as_str(), value_name) {
        (_, "RUN") => Line::runs,
        (_, "CHART") => Line::charts,
        (_, "RUN | CHART") => |line| Some([line.runs()?, line.charts()?].concat()),
        ("state", _) => Line::states,
        ("event", _) => Line::events,
        ("signal", _) => Line::signals,
        ("branch" | "branches", _) => Line::branches,
        ("schedule", _) => Line::schedules,
        _ => return arg,
    };
    arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
        let mut words = Line::read().and_then(|line| find(&line)).unwrap_or_default();
        let (start, mut seen) = (typed.to_string_lossy(), HashSet::new());
        // A shell puts a candidate on the line as it is, and a map's keys may be any text.
        let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "_-.#@:/+,".contains(c));
        words.retain(|word| word.starts_with(&*start) && is_plain(word) && seen.insert(word.clone()));
        if words.is_empty() && takes_path {
            return PathCompleter::file().complete(typed);
        }
        words.into_iter().map(CompletionCandidate::new).collect()
    }))
}

/// The command line that is being completed, as far as it makes sense.
struct Line {
    store: Option<String>,
    /// The arguments of its command.
    command: ArgMatches,
}

impl Line {
    fn read() -> Option<Self> {
        let words = std::env::args_os().skip_while(|word| word != "--").skip(1).filter(|word| !word.is_empty());
        let mut all = Hyperchart::command().ignore_errors(true).try_get_matches_from(words).ok()?;
        let (_, command) = all.remove_subcommand()?;
        let store =
            text(&command, "store").or_else(|| text(&all, "store")).or_else(|| std::env::var("HYPERCHART_STORE").ok());
        Some(Self { store, command })
    }

    fn runner(&self) -> Option<Runner> {
        CliContext::new(Global { json: false, store: self.store.clone() }, Vec::new(), None, Options::default())
            .runner()
            .ok()
    }

    fn run(&self) -> Option<Run> {
        self.runner()?.find(&text(&self.command, "name")?).ok()
    }

    fn follower(&self) -> Option<Follower> {
        self.run()?.follow(&text(&self.command, "branch").unwrap_or(MAIN.into()), None).ok()
    }

    fn runs(&self) -> Option<Vec<String>> {
        let (runner, mut project) = (self.runner()?, Project::around(".".as_ref()));
        let newest = PrefetchedRun::of_all(runner.runs_newest_first().ok()?.take(MOST_RUNS)).ok()?;
        let ours = newest.iter().filter(|seen| seen.meta().is_ok_and(|meta| project.has(&meta)));
        Some(ours.map(|seen| seen.run().id().into()).chain(["last".into()]).collect())
    }

    fn charts(&self) -> Option<Vec<String>> {
        Some(project::all_charts("".as_ref()).into_iter().map(|chart| chart.name).collect())
    }

    /// The instances that are active, and then every state of the chart.
    fn states(&self) -> Option<Vec<String>> {
        let follower = self.follower()?;
        let (machine, chart) = (follower.machine(), follower.machine().program().chart());
        let active = machine.active().into_iter().map(|state| state.to_string());
        Some(active.chain(chart.nodes[1..].iter().map(|node| node.path.to_string())).collect())
    }

    fn events(&self) -> Option<Vec<String>> {
        let choices = self.follower()?.gates().into_iter().flat_map(|gate| gate.choices);
        Some(choices.map(|choice| choice.event.to_string()).collect())
    }

    fn signals(&self) -> Option<Vec<String>> {
        Some(self.run()?.chart().ok()?.program().signals().map(|signal| signal.name.to_string()).collect())
    }

    fn branches(&self) -> Option<Vec<String>> {
        Some(self.run()?.branches().ok()?.iter().map(|branch| branch.branch_id.to_string()).collect())
    }

    fn schedules(&self) -> Option<Vec<String>> {
        Some(self.runner()?.schedules(false).ok()?.into_iter().map(|schedule| schedule.name).collect())
    }
}

/// The value of the argument `id` as it was typed, if the command has one.
fn text(matches: &ArgMatches, id: &str) -> Option<String> {
    Some(matches.try_get_raw(id).ok()??.next()?.to_str()?.into())
}
