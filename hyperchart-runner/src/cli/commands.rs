//! What can be typed.

use super::diff::{ApplyArgs, DiffArgs};
use crate::run::RunState;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, Subcommand};
use hyperchart::Str;
use hyperchart::log::{MAIN, Seq};
use std::path::PathBuf;
use std::time::Duration;

/// The options that go with every command.
#[derive(Args, Clone, Default)]
pub struct Global {
    /// Print one JSON value on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Where runs are kept: `files`, or postgres://USER:PASSWORD@HOST/DATABASE
    #[arg(long, global = true, value_name = "URL", env = crate::variables::STORE_VARIABLE, hide_env_values = true)]
    pub store: Option<String>,
}

/// How a command line names a chart.
pub trait ChartArgument: Args {
    /// The options of `list`.
    type Listing: Args;

    /// The charts that `worker` is given.
    type Several: ChartList;

    /// The name; absent in a chart's own program.
    fn name(&self) -> Option<&str>;
}

/// A chart's own program names none.
#[derive(Args)]
pub(super) struct OwnChart {}

impl ChartArgument for OwnChart {
    type Listing = OwnChart;
    type Several = OwnChart;

    fn name(&self) -> Option<&str> {
        None
    }
}

/// The CHART of `hyperchart`'s commands.
#[derive(Args)]
pub struct NamedChart {
    /// A project's chart by name; fix-tests, backlog, best-of, review or until-done; a chart program; or a chart.json
    #[arg(value_name = "CHART")]
    chart: String,
}

/// The options of `hyperchart list`.
#[derive(Args)]
pub struct Listing {
    /// List the project's and your own charts, and not the runs
    #[arg(long)]
    pub charts: bool,
}

impl ChartArgument for NamedChart {
    type Listing = Listing;
    type Several = NamedCharts;

    fn name(&self) -> Option<&str> {
        Some(&self.chart)
    }
}

/// How a command line names any number of charts.
pub trait ChartList: Args {
    /// The names.
    fn names(&self) -> &[String] {
        &[]
    }
}

impl ChartList for OwnChart {}

#[derive(Args)]
pub struct NamedCharts {
    /// Compiled charts to work on too, each in a process of its own; a chart.json needs no naming
    #[arg(value_name = "CHART")]
    charts: Vec<String>,
}

impl ChartList for NamedCharts {
    fn names(&self) -> &[String] {
        &self.charts
    }
}

/// A command on a chart or a run.
#[derive(Subcommand)]
pub enum Command<C: ChartArgument> {
    /// Start a run
    Run(RunArgs<C>),
    /// Go on with a stopped run
    Resume(ResumeArgs),
    /// Reopen a failed run, and run only what failed or was cancelled
    Retry(ResumeArgs),
    /// Show where a run stands
    Status(StatusArgs),
    /// Answer a question that a run is asking
    Respond(RespondArgs),
    /// Send a signal to a run, such as the result of a build
    Signal(SignalArgs),
    /// Send a message to an agent that is at work
    Steer(SteerArgs),
    /// End a run's actions; it can be resumed
    Stop(RunArg),
    /// Show a run's facts
    Log(LogArgs),
    /// Print what a run's steps have changed in the source, as a patch
    Diff(DiffArgs),
    /// Merge the work of a fork, or of a run with `--checkout own`, into your directory
    Apply(ApplyArgs),
    /// Show an agent's conversation
    Transcript(TranscriptArgs),
    /// List this project's runs, newest first
    List(ListArgs<C::Listing>),
    /// Remove runs that are not running
    Delete(DeleteArgs),
    /// Remove this project's old, finished runs
    Prune(PruneArgs),
    /// Make a new branch from a record; it starts nothing
    Fork(ForkArgs),
    /// List a run's branches
    Branches(RunArg),
    /// Take a branch and its files back to an earlier point; no record is removed
    Rewind(RewindArgs),
    /// Print the chart as chart.json
    Describe(C),
    /// Print the chart as a Mermaid diagram
    Graph(C),
    /// Check the chart, and whether a run could go on with it
    Check(CheckArgs<C>),
    /// Drive the runs that are left to workers in a PostgreSQL store
    Worker(WorkerArgs<C::Several>),
    /// Move a run that is not running to another store
    Move(MoveArgs),
    /// Run the notifier until it has taken a run's notices.
    #[command(hide = true)]
    DeliverNotices(RunArg),
    /// Record the signals that have been left for a run with no runner.
    #[command(hide = true)]
    RecordSignals(RunArg),
}

#[derive(Args)]
pub struct WorkerArgs<L: ChartList> {
    #[command(flatten)]
    pub charts: L,
    /// Drive at most this many runs at once in each process
    #[arg(long, value_name = "N", default_value = "100")]
    pub max_runs: std::num::NonZeroUsize,
    /// Work on at most this many items with checkouts of their own at once in each process
    #[arg(long, value_name = "N", default_value = "8")]
    pub slots: u16,
    /// Leave when stdin closes.
    #[arg(long, hide = true)]
    pub child: bool,
}

#[derive(Args)]
pub struct ListArgs<L: Args> {
    /// List the runs of every project
    #[arg(long)]
    pub all: bool,
    /// Only the runs in these states
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', value_parser = run_state())]
    pub states: Vec<RunState>,
    /// Only the runs of this chart
    #[arg(long, value_name = "CHART")]
    pub chart: Option<String>,
    #[command(flatten)]
    pub more: L,
}

fn run_state() -> impl TypedValueParser<Value = RunState> {
    let named = |name: String| RunState::ALL.iter().copied().find(|state| state.name() == name).unwrap_or_default();
    PossibleValuesParser::new(RunState::ALL.iter().map(|state| state.name())).map(named)
}

#[derive(Args)]
pub struct PruneArgs {
    /// Only runs in which nothing has happened for this long, such as 30d or 12h
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    pub older_than: Duration,
    /// Prune the runs of every project
    #[arg(long)]
    pub all: bool,
    /// Only say what would be removed
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct TranscriptArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// The agent's state, as `status` or `log` shows it
    pub state: String,
    /// Keep printing for as long as the agent is at work
    #[arg(long, short)]
    pub follow: bool,
    #[command(flatten)]
    pub branch: BranchArg,
}

#[derive(Args)]
pub struct DeleteArgs {
    /// Each run's directory, its id, the start of its id, key:KEY, or `last`
    #[arg(value_name = "RUN", required = true)]
    pub runs: Vec<String>,
    /// Delete it even if it holds work that was never applied, or the only copy of files that it replaced
    #[arg(long, short, alias = "force")]
    pub yes: bool,
}

#[derive(Args)]
pub struct MoveArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// The store to move it to: `files`, or a PostgreSQL URL
    #[arg(long, value_name = "URL")]
    pub to: String,
}

#[derive(Args)]
pub struct RunArg {
    /// A run's directory, its id, the start of its id, key:KEY, or `last`: this project's newest
    #[arg(value_name = "RUN")]
    pub name: String,
}

#[derive(Args)]
pub struct BranchArg {
    /// The branch
    #[arg(long = "branch", id = "branch", value_name = "B", default_value = MAIN)]
    pub name: String,
}

#[derive(Args)]
pub struct RunArgs<C: ChartArgument> {
    #[command(flatten)]
    pub chart: C,
    /// The chart's arguments: text as it is, anything else as JSON
    #[arg(value_name = "NAME=VALUE")]
    pub values: Vec<String>,
    /// Take arguments from a file that holds a JSON object
    #[arg(long, value_name = "FILE")]
    pub args: Option<PathBuf>,
    /// Keep the run's own files here
    #[arg(long, value_name = "DIR")]
    pub run_dir: Option<PathBuf>,
    /// Work in a checkout of the run's own, and leave this directory alone until `apply`
    #[arg(long, value_name = "own", value_parser = ["own"], hide_possible_values = true)]
    pub checkout: Option<String>,
    /// Start at most one run of the chart with this key in this project
    #[arg(long, value_name = "KEY")]
    pub key: Option<String>,
    /// `HOST:ID`: the conversation that is told of the run's gates and its end.
    #[arg(long, hide = true)]
    pub owner: Option<String>,
    /// No person asked for this: let go whenever the run can only wait.
    #[arg(long, hide = true)]
    pub unattended: bool,
    #[command(flatten)]
    pub driving: Driving,
}

#[derive(Args)]
pub struct Driving {
    /// Work here; a new run works in the current directory by default
    #[arg(long, value_name = "DIR")]
    pub work_dir: Option<PathBuf>,
    /// Give the steps this variable, on workers too; with no value, as it is here
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// Answer agent and user states from a file, for a dry run
    #[arg(long, value_name = "FILE")]
    pub replies: Option<PathBuf>,
    /// The coding agent; by default, the one that is installed
    #[arg(long, value_name = "CLIENT")]
    pub agent: Option<String>,
    /// The model, for states and definitions that name none
    #[arg(long, value_name = "M")]
    pub model: Option<String>,
    /// Stop, resumably, once agents have spent this many dollars
    #[arg(long, value_name = "N", value_parser = dollars)]
    pub budget_usd: Option<f64>,
    /// How many agents may work at once [default: 8, or a map's own concurrency up to 64]
    #[arg(long, value_name = "N")]
    pub max_agents: Option<std::num::NonZeroU32>,
    /// Start an agent's client again once it has been silent for this long [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub idle_timeout: Option<Duration>,
    /// Confine nothing: agents' shells, guards and scripts can do whatever you can
    #[arg(long)]
    pub no_sandbox: bool,
    /// Take no snapshots of the source, so that agents' edits cannot be rewound
    #[arg(long)]
    pub no_snapshots: bool,
    /// Stop, resumably, if one snapshot has more untracked or changed content than this [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = crate::text::size::parse)]
    pub snapshot_limit: Option<u64>,
    /// Run in the background, or with --store, on a worker
    #[arg(long)]
    pub detach: bool,
    /// Exit with status 3 when only answers and signals are left to wait for
    #[arg(long)]
    pub no_wait: bool,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|amount: &f64| amount.is_finite() && *amount > 0.0)
        .ok_or("expected an amount above 0, such as 2.50")
}

#[derive(Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// The branch to drive; repeat it to drive several [default: main]
    #[arg(long = "branch", value_name = "B")]
    pub branches: Vec<Str>,
    /// Go on with this edited chart
    #[arg(long, value_name = "CHART")]
    pub chart: Option<String>,
    #[command(flatten)]
    pub driving: Driving,
    /// Journal the answers that wait, and start nothing.
    #[arg(long, hide = true)]
    pub answers_only: bool,
    /// No person asked for this: go on only if nobody has stopped the run, and let go when it can only wait.
    #[arg(long, hide = true)]
    pub unattended: bool,
}

#[derive(Args)]
pub struct StatusArgs {
    #[command(flatten)]
    pub run: RunArg,
    #[command(flatten)]
    pub branch: BranchArg,
    /// Show the run as it stood at this record
    #[arg(long, value_name = "SEQ")]
    pub at: Option<Seq>,
}

#[derive(Args)]
pub struct RespondArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// The answer
    pub event: Str,
    /// The gate's number; needed if several are open
    #[arg(long, value_name = "SEQ")]
    pub gate: Option<Seq>,
    /// The gate's branch; needed if several share the gate
    #[arg(long, value_name = "B")]
    pub branch: Option<Str>,
    /// What goes with the answer
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    pub output: Option<String>,
    /// Leave a stopped run stopped
    #[arg(long)]
    pub no_resume: bool,
}

#[derive(Args)]
pub struct SignalArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// The signal, as the chart declares it
    #[arg(value_name = "NAME")]
    pub signal: Str,
    /// Its payload
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    pub data: Option<String>,
    /// What it is about, for a `wait` with `for:`
    #[arg(long = "for", value_name = "SUBJECT", allow_hyphen_values = true)]
    pub subject: Option<Str>,
    /// Sending the same id again changes nothing
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    pub id: Option<Str>,
    #[command(flatten)]
    pub branch: BranchArg,
    /// Leave a run that has no runner as it is
    #[arg(long)]
    pub no_resume: bool,
}

#[derive(Args)]
pub struct SteerArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// The agent's state, as `status` shows it
    pub state: String,
    /// What to tell it; it reads this after its current tool call
    #[arg(allow_hyphen_values = true)]
    pub message: String,
    #[command(flatten)]
    pub branch: BranchArg,
}

#[derive(Args)]
pub struct LogArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// Keep printing for as long as the run is running
    #[arg(long, short)]
    pub follow: bool,
    /// Only this branch's history, with what it inherited and without what was rewound
    #[arg(long, value_name = "B")]
    pub branch: Option<Str>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("target").required(true))]
pub struct ForkArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// The new branch's name
    #[arg(id = "new", value_name = "NAME")]
    pub name: Str,
    /// Arguments that have other values on the new branch
    #[arg(value_name = "NAME=VALUE")]
    pub values: Vec<String>,
    /// The last record that it shares with its source
    #[arg(long, value_name = "SEQ", group = "target")]
    pub at: Option<Seq>,
    /// Begin before the first record of this state
    #[arg(long, value_name = "PATH", group = "target")]
    pub state: Option<String>,
    /// The branch that it is taken from [default: main]
    #[arg(long, value_name = "B")]
    pub branch: Option<Str>,
    /// Where it works; by default, a directory in the run
    #[arg(long, value_name = "DIR")]
    pub work_dir: Option<PathBuf>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("target").required(true))]
pub struct RewindArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// Arguments that have other values from there on
    #[arg(value_name = "NAME=VALUE")]
    pub values: Vec<String>,
    /// Go back to before the first record of this state
    #[arg(long, value_name = "PATH", group = "target")]
    pub state: Option<String>,
    /// Go back to before this record
    #[arg(long, value_name = "SEQ", group = "target")]
    pub at: Option<Seq>,
    /// Go back only as far as an edited chart needs
    #[arg(long, group = "target")]
    pub compatible: bool,
    /// Keep the record itself
    #[arg(long, conflicts_with = "compatible")]
    pub after: bool,
    /// Leave every file and commit as it is
    #[arg(long)]
    pub keep_files: bool,
    /// Only list what would be dropped
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask before files are changed
    #[arg(long, short)]
    pub yes: bool,
    /// Where `main` works from now on, if its project has been moved
    #[arg(long, value_name = "DIR")]
    pub work_dir: Option<PathBuf>,
    /// The edited chart, for --compatible
    #[arg(long, value_name = "CHART", conflicts_with_all = ["state", "at"])]
    pub chart: Option<String>,
    #[command(flatten)]
    pub branch: BranchArg,
}

#[derive(Args)]
pub struct CheckArgs<C: ChartArgument> {
    #[command(flatten)]
    pub chart: C,
    /// Replay this run under the chart
    #[arg(long, value_name = "RUN")]
    pub against: Option<String>,
    #[command(flatten)]
    pub branch: BranchArg,
}
