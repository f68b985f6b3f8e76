//! `schedule`, which only `hyperchart` has.

use super::arguments;
use super::commands::Driving;
use super::context::{CliContext, tell};
use super::words::{shortened, table};
use crate::run::Executor;
use crate::schedule::{NewSchedule, Overlap, Schedule};
use crate::{Error, Result, Runnable, Runner};
use clap::{Args, Subcommand};
use hyperchart::Value;
use std::path::PathBuf;

/// What can be done with schedules.
#[derive(Subcommand)]
pub enum ScheduleCommand {
    /// Start a chart at the times of a cron line
    Add(Box<AddArgs>),
    /// List this project's schedules, with the next tick and the last outcome
    List {
        /// List the schedules of every project
        #[arg(long)]
        all: bool,
    },
    /// Remove a schedule; its runs stay
    Remove(ScheduleArg),
    /// Keep a schedule from starting runs
    Pause(ScheduleArg),
    /// Let a paused schedule go on, from its next tick
    Resume(ScheduleArg),
    /// Start a schedule's run now, in the background
    Run(ScheduleArg),
}

#[derive(Args)]
pub struct ScheduleArg {
    /// The schedule
    #[arg(value_name = "NAME")]
    schedule: String,
}

#[derive(Args)]
pub struct AddArgs {
    /// What to call the schedule
    #[arg(id = "new", value_name = "NAME")]
    name: String,
    /// A chart's name in the project, a chart program, or a chart.json
    #[arg(value_name = "CHART")]
    chart: String,
    /// The chart's arguments: text as it is, anything else as JSON
    #[arg(value_name = "NAME=VALUE")]
    values: Vec<String>,
    /// When: five fields (minute, hour, day, month, weekday), or six with seconds first
    #[arg(long, value_name = "EXPR")]
    cron: String,
    /// The time zone, such as Europe/Berlin [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// What a tick does while the last run goes on
    #[arg(long, value_enum, default_value = "skip")]
    overlap: Overlap,
    /// Take arguments from a file that holds a JSON object
    #[arg(long, value_name = "FILE")]
    args: Option<PathBuf>,
    /// Have each run work in a checkout of its own
    #[arg(long, value_name = "own", value_parser = ["own"], hide_possible_values = true)]
    checkout: Option<String>,
    #[command(flatten)]
    driving: Driving,
}

impl CliContext {
    /// Carries out `command`. `charts` finds the chart that a command line names.
    pub fn schedule(&self, command: ScheduleCommand, charts: &dyn Fn(&str) -> Result<Executor>) -> Result<()> {
        let runner = self.runner()?;
        let changed = match command {
            ScheduleCommand::Add(args) => self.add_schedule(&runner, *args, charts)?,
            ScheduleCommand::Pause(args) => runner.pause_schedule(&args.schedule)?,
            ScheduleCommand::Resume(args) => runner.resume_schedule(&args.schedule)?,
            ScheduleCommand::List { all } => {
                let schedules = runner.schedules(all)?;
                self.answer(&schedules, || listing(&schedules))?;
                self.tell_if_nobody_fires(&runner, &schedules);
                return Ok(());
            }
            ScheduleCommand::Remove(ScheduleArg { schedule }) => {
                runner.remove_schedule(&schedule)?;
                let answer = Value::object([("name", schedule.as_str().into()), ("removed", true.into())]);
                return self.answer(&answer, || format!("removed the schedule `{schedule}`"));
            }
            ScheduleCommand::Run(args) => {
                let run = runner.run_schedule(&args.schedule)?;
                self.tell_detached(&run, hyperchart::log::MAIN)?;
                return self.answer(&run.status(hyperchart::log::MAIN, None)?, || run.id().into());
            }
        };
        self.answer(&changed, || match changed.next_tick {
            Some(tick) => format!("`{}` next starts `{}` at {}", changed.name, changed.chart, changed.local_time(tick)),
            None => format!("`{}` is paused", changed.name),
        })?;
        self.tell_if_nobody_fires(&runner, &[changed]);
        Ok(())
    }

    fn add_schedule(
        &self,
        runner: &Runner,
        args: AddArgs,
        charts: &dyn Fn(&str) -> Result<Executor>,
    ) -> Result<Schedule> {
        let (chart, is_compiled) = match charts(&args.chart)? {
            Executor::Here(chart) => (chart.clone(), chart.is_compiled()),
            Executor::Program(program) => {
                let described = std::process::Command::new(&program).arg("describe").output();
                let described = described.map_err(Error::system(format!("start {}", program.display())))?;
                let json = crate::text::decode_json(&described.stdout).unwrap_or_default();
                (Runnable::from_json(&json, &program.display().to_string())?, true)
            }
        };
        let mut options = self.options(&args.driving, self.defaults.agent.clone())?;
        options.own_checkout = args.checkout.is_some();
        let new = NewSchedule {
            tz: args.tz,
            overlap: args.overlap,
            args: arguments::gather(chart.chart(), args.args.as_deref(), &args.values)?,
            options,
            ..NewSchedule::new(args.name, args.cron)
        };
        runner.add_named_chart(&chart, &args.chart, is_compiled, new)
    }

    fn tell_if_nobody_fires(&self, runner: &Runner, schedules: &[Schedule]) {
        let is_served = runner.runs.store.has_workers() || runner.runs.has_server();
        if !is_served && schedules.iter().any(|schedule| !schedule.paused) {
            let (serve, install) = (self.command_line("serve"), self.command_line("install service"));
            tell(&format!(
                "note: schedules fire only while `{serve}` runs, and it does not; `{install}` keeps it running"
            ));
        }
    }
}

fn listing(schedules: &[Schedule]) -> String {
    if schedules.is_empty() {
        return "There are no schedules yet.".into();
    }
    let row = |schedule: &Schedule| {
        let next = schedule.next_tick.map_or("paused".into(), |tick| schedule.local_time(tick));
        let queued = if schedule.queued > 0 { format!(", after {} queued", schedule.queued) } else { String::new() };
        let last = schedule.last.as_ref().map(|last| format!("{}: {last}", schedule.local_time(last.tick)));
        vec![
            schedule.name.clone(),
            shortened(&schedule.chart, 40),
            schedule.cron.clone(),
            schedule.tz.clone(),
            next + &queued,
            shortened(&last.unwrap_or("-".into()), 300),
        ]
    };
    table(["SCHEDULE", "CHART", "CRON", "ZONE", "NEXT", "LAST"], schedules.iter().map(row))
}
