//! `run`, `resume` and `retry`.

use super::arguments;
use super::commands::{ChartArgument, Driving, ResumeArgs, RunArgs};
use super::context::{Charts, CliContext, tell, write_out};
use super::watch::watch;
use super::words::{failed_at, span, spending_with_share};
use crate::agents::AgentOptions;
use crate::run::{EnvironmentError, KeyError, Status};
use crate::text::{json_document, printable, printable_json, quoted};
use crate::{Ending, Error, NextStep, Options, Patience, Replies, Result, Run, Runnable, Session, Stand, clock};
use hyperchart::Value;
use hyperchart::log::MAIN;
use hyperchart::machine::Machine;
use serde::Serialize;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;
use tokio::runtime::Builder;

pub(super) const FAILED: u8 = 1;
pub(super) const WAITING: u8 = 3;
pub(super) const STOPPED: u8 = 130;

const NOTICE_PATIENCE: Duration = Duration::from_secs(1);

/// Who a final notice on stderr counts as delivered to.
const TERMINAL: &str = "terminal";

/// The first branch's view, and every branch's if there are several.
#[derive(Serialize)]
struct Views<'a> {
    #[serde(flatten)]
    first: Option<&'a Status>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    branches: &'a [Status],
}

/// Prints a branch's final notice, if it has one that has not been printed.
pub(super) fn print_notice(run: &Run, branch: &str, machine: &Machine, work_dir: &Path) -> Result<()> {
    if let (Some(notice), Some(head)) = (machine.notice(), machine.head())
        && !run.receipts(branch).has(head, TERMINAL)?
    {
        let files = notice.artifacts.iter().map(|path| format!("  {}", work_dir.join(path).display()));
        tell(&notice.text.into_iter().chain(files).collect::<Vec<_>>().join("\n"));
        // Telling twice is better than failing a run that is over.
        _ = run.receipts(branch).leave(head, TERMINAL);
    }
    Ok(())
}

/// Prints what a chart gave: text as it is, and anything else as JSON.
pub(super) fn print_output(output: &Value) -> Result<()> {
    let Some(text) = output.as_str() else { return write_out(&printable_json(&json_document(output))) };
    // A carriage return before a newline can do no harm, and a file of CSV or of a patch may need it.
    let shown = text.split("\r\n").map(printable).collect::<Vec<_>>().join("\r\n");
    if shown != text {
        tell("note: the output's control characters are left out; --json gives it exactly");
    }
    write_out(&format!("{}\n", shown.trim_end_matches('\n')))
}

/// The name and the value that `--env NAME[=VALUE]` means.
fn variable(typed: &str) -> Result<(String, String)> {
    match typed.split_once('=') {
        Some((name, value)) => Ok((name.into(), value.into())),
        None => Ok((typed.into(), std::env::var(typed).map_err(|_| EnvironmentError::Unset(typed.into()))?)),
    }
}

impl CliContext {
    pub(super) fn run<C: ChartArgument>(&self, chart: Runnable, args: RunArgs<C>) -> Result<ExitCode> {
        let values = arguments::gather(chart.chart(), args.args.as_deref(), &args.values)?;
        let mut options = self.options(&args.driving, self.defaults.agent.clone())?;
        options.run_dir = args.run_dir.or(options.run_dir);
        options.own_checkout |= args.checkout.is_some();
        let host = args.owner.as_deref().and_then(|owner| owner.split_once(':')).map(|(host, _)| host.to_owned());
        options.agent.preferred = host.or(options.agent.preferred);
        options.owner = args.owner.or(options.owner);
        options.key = args.key.or(options.key);
        if args.unattended {
            options.patience = Patience::LeaveToServer;
        }
        match Session::create(&self.runner()?, &chart, &values, options) {
            Err(Error::Key(KeyError::Started { run, .. })) => self.repeat(&self.find(&run)?, args.driving.detach),
            session => self.drive(session?, &args.driving),
        }
    }

    pub(super) fn resume(&self, args: ResumeArgs, retry: bool, charts: Charts<'_>) -> Result<ExitCode> {
        let run = self.find(&args.run.name)?;
        if !args.answers_only {
            self.restart_with_variables_of(&run)?;
        }
        let is_plain = run.has_workers() && args.chart.is_none() && args.driving.changes_nothing();
        let chart = match self.chart_for(&run, args.chart.as_deref(), charts) {
            Err(Error::NoProgram { .. }) if is_plain => return self.resume_on_a_worker(&run, args, retry),
            chart => chart?,
        };
        // The run has kept its own choices, which this program's defaults must not override.
        let agent = AgentOptions { driver: self.defaults.agent.driver.clone(), ..AgentOptions::default() };
        let mut options = Options { branches: args.branches, ..self.options(&args.driving, agent)? };
        if args.unattended {
            options.patience = Patience::LeaveToServer;
        }
        if args.answers_only {
            Session::record_answers(&run, &chart, options)?;
            return self.answer(&Value::object([("runId", run.id().into())]), String::new).map(|()| ExitCode::SUCCESS);
        }
        if args.chart.is_none()
            && let Some(edited) = run.unoffered_edit()
        {
            let file = quoted(&edited.to_string_lossy()).to_string();
            tell(&format!(
                "note: {file} differs from the run's own copy, which is used; to use the file, add --chart {file}"
            ));
        }
        let open = if retry { Session::retry } else { Session::open };
        let session = open(&run, &chart, options);
        self.tell_displaced(&run)?;
        let session = session?;
        // Asked under the lock, since a person may have stopped the run while this process was starting.
        if args.unattended && run.resumable()?.is_none() {
            return Ok(STOPPED.into());
        }
        self.drive(session, &args.driving)
    }

    pub(super) fn options(&self, driving: &Driving, agent: AgentOptions) -> Result<Options> {
        let mut options = Options { agent, ..self.defaults.clone() };
        options.work_dir = driving.work_dir.clone().or(options.work_dir);
        for typed in &driving.env {
            options.env.extend([variable(typed)?]);
        }
        options.replies = driving.replies.as_deref().map(Replies::load).transpose()?.or(options.replies);
        options.agent.client = driving.agent.clone().or(options.agent.client);
        options.agent.model = driving.model.clone().or(options.agent.model);
        options.agent.budget_usd = driving.budget_usd.or(options.agent.budget_usd);
        options.agent.max_agents = driving.max_agents.or(options.agent.max_agents);
        options.agent.idle_timeout = driving.idle_timeout.or(options.agent.idle_timeout);
        options.no_sandbox |= driving.no_sandbox;
        options.no_snapshots |= driving.no_snapshots;
        options.snapshot_limit = driving.snapshot_limit.or(options.snapshot_limit);
        options.patience = if driving.no_wait { Patience::LeaveAtGates } else { options.patience };
        Ok(options)
    }

    fn drive(&self, session: Session, driving: &Driving) -> Result<ExitCode> {
        let run = session.run().clone();
        let branch = &session.first_branch();
        let began = clock::now();
        self.set_subject(&run);
        for notice in session.notices().iter() {
            tell(&format!("note: {notice}"));
        }
        if driving.detach {
            session.detach()?;
            self.tell_detached(&run, branch)?;
            return self.answer(&run.status(branch, None)?, || run.id().into()).map(|()| ExitCode::SUCCESS);
        }
        // A function that blocks must neither deafen the program to Ctrl-C nor keep it alive.
        let start = |mut builder: Builder| builder.enable_all().build().map_err(Error::system("start tokio"));
        let jobs = start(Builder::new_multi_thread())?;
        let watcher = start(Builder::new_current_thread())?;
        let endings = watcher.block_on(watch(self, session, jobs.handle(), !driving.no_wait));
        jobs.shutdown_background();
        watcher.shutdown_background();
        let endings = match endings? {
            Ok(endings) => endings,
            Err(error) => {
                self.report_error(&error, Some(&NextStep::resume(run.id(), branch)));
                return Ok(FAILED.into());
            }
        };
        for ending in &endings {
            self.print_ending(&run, ending, clock::now().saturating_sub(began))?;
        }
        // Delivery goes on without this process, but not if that is the last one in a container.
        if !run.await_notices(NOTICE_PATIENCE).unwrap_or(true)
            && let Some(problem) = run.notifier_problem()
        {
            tell(&format!("note: {problem}; it is tried again in the background"));
        }
        // The exit status is the run's, whether or not anyone still reads.
        _ = self.print_result(&run, &endings);
        let any = |wanted: fn(&Stand) -> bool| endings.iter().any(|ending| wanted(&ending.stand));
        let status = if any(|stand| *stand == Stand::Failed) {
            FAILED
        } else if any(|stand| matches!(stand, Stand::Stopped(_))) {
            STOPPED
        } else if any(|stand| *stand == Stand::Waiting) {
            WAITING
        } else {
            0
        };
        // Freeing a wide run takes time that nobody should wait for.
        std::mem::forget(endings);
        Ok(status.into())
    }

    fn print_result(&self, run: &Run, endings: &[Ending]) -> Result<()> {
        if !self.wants_json() {
            return endings.iter().filter_map(|ending| ending.machine.output()).try_for_each(print_output);
        }
        let views = endings.iter().map(|ending| ending.status(run)).collect::<Result<Vec<_>>>()?;
        self.answer(&Views { first: views.first(), branches: if views.len() > 1 { &views } else { &[] } }, String::new)
    }

    /// Says what happened, where the files are, and what to do next.
    fn print_ending(&self, run: &Run, ending: &Ending, took: u64) -> Result<()> {
        let Ending { machine, branch, .. } = ending;
        let overview = ending.overview(run)?;
        let chart = &machine.program().chart().id;
        let subject = if branch == MAIN { chart.to_string() } else { format!("{chart} ({branch})") };
        let headline = match (&ending.stand, overview.failure) {
            (Stand::Complete, _) => format!("completed in {}", span(took)),
            (_, Some(failure)) => failed_at(&failure),
            (Stand::Waiting, _) if overview.gate_count > 0 => "is waiting for an answer".into(),
            (Stand::Waiting, _) if overview.condition.awaits_signal => "is waiting for a signal".into(),
            (Stand::Waiting, _) => "is waiting for a timer".into(),
            (Stand::Stopped(Some(reason)), _) => format!("was stopped: {reason}"),
            _ => "was stopped".into(),
        };
        let changes = super::diff::changes_of(run, branch, machine);
        let next = overview.next_step.unwrap_or_else(|| match ending.stand {
            Stand::Complete => {
                changes.as_ref().map_or(NextStep::Log { run: run.id().into() }, |(_, next)| next.clone())
            }
            _ => NextStep::status(run.id(), branch),
        });
        print_notice(run, branch, machine, &ending.work_dir)?;
        let spent = if ending.spent == Default::default() {
            String::new()
        } else {
            format!("\n  spent: {}", spending_with_share(&ending.spent, Some(&machine.usage())))
        };
        let changed = changes.map(|(counts, _)| format!("\n  changed: {counts}")).unwrap_or_default();
        // The checkout of a run that has completed is gone.
        let work =
            if ending.work_dir.exists() { format!("\n  files: {}", ending.work_dir.display()) } else { String::new() };
        let own = run.dir().display();
        tell(&format!("{subject} {headline}{spent}{changed}{work}\n  run:   {own}\n  next:  {}", self.suggest(&next)));
        Ok(())
    }
}
