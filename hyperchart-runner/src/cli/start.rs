//! `run`, `resume` and `retry`.

use super::arguments;
use super::commands::{ChartArgument, Driving, ResumeArgs, RunArgs};
use super::front::{Charts, Front, tell};
use super::watch::watch;
use super::words::{span, spending};
use crate::agents::AgentOptions;
use crate::error::branch_flag;
use crate::run::{Gate, Status};
use crate::text::{printable_json, quoted};
use crate::{Ending, Error, Options, Patience, Replies, Result, Run, Runnable, Session, Stand, clock};
use hyperchart::Value;
use hyperchart::machine::Machine;
use serde::Serialize;
use std::path::Path;
use std::process::ExitCode;
use tokio::runtime::{Builder, Runtime};

pub(super) const FAILED: u8 = 1;
pub(super) const WAITING: u8 = 3;
pub(super) const STOPPED: u8 = 130;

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
pub(super) fn give_notice(run: &Run, branch: &str, machine: &Machine, work_dir: &Path) -> Result<()> {
    if let (Some(notice), Some(head)) = (machine.notice(), machine.head())
        && !run.has_receipt(branch, head, TERMINAL)?
    {
        let files = notice.artifacts.iter().map(|path| format!("  {}", work_dir.join(path).display()));
        tell(&notice.text.into_iter().chain(files).collect::<Vec<_>>().join("\n"));
        // Telling twice is better than failing a run that is over.
        _ = run.leave_receipt(branch, head, TERMINAL);
    }
    Ok(())
}

impl Front {
    pub(super) fn run<C: ChartArgument>(&self, chart: Runnable, args: RunArgs<C>) -> Result<ExitCode> {
        let values = arguments::gather(chart.chart(), args.args.as_deref(), &args.values)?;
        let mut options = self.options(&args.driving, self.defaults.agent.clone())?;
        options.run_dir = args.run_dir.or(options.run_dir);
        let host = args.owner.as_deref().and_then(|owner| owner.split_once(':')).map(|(host, _)| host.to_owned());
        options.agent.preferred = host.or(options.agent.preferred);
        options.owner = args.owner.or(options.owner);
        self.drive(Session::create(&self.runner()?, &chart, &values, options)?, &args.driving)
    }

    pub(super) fn resume(&self, args: ResumeArgs, retry: bool, charts: Charts<'_>) -> Result<ExitCode> {
        let run = self.find(&args.run.name)?;
        let is_plain = run.has_workers() && args.chart.is_none() && args.driving.changes_nothing();
        let chart = match self.chart_for(&run, args.chart.as_deref(), charts) {
            Err(Error::NoProgram { .. }) if is_plain => return self.resume_on_a_worker(&run, args, retry),
            chart => chart?,
        };
        // The run has kept its own choices, which this program's defaults must not override.
        let agent = AgentOptions { driver: self.defaults.agent.driver.clone(), ..AgentOptions::default() };
        let options = Options { branches: args.branches, ..self.options(&args.driving, agent)? };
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
        self.drive(session?, &args.driving)
    }

    fn options(&self, driving: &Driving, agent: AgentOptions) -> Result<Options> {
        let mut options = Options { agent, ..self.defaults.clone() };
        options.work_dir = driving.work_dir.clone().or(options.work_dir);
        options.replies = driving.replies.as_deref().map(Replies::load).transpose()?.or(options.replies);
        options.agent.client = driving.agent.clone().or(options.agent.client);
        options.agent.model = driving.model.clone().or(options.agent.model);
        options.agent.budget_usd = driving.budget_usd.or(options.agent.budget_usd);
        options.agent.max_agents = driving.max_agents.or(options.agent.max_agents);
        options.patience = if driving.no_wait { Patience::LeaveAtGates } else { options.patience };
        Ok(options)
    }

    fn drive(&self, session: Session, driving: &Driving) -> Result<ExitCode> {
        let (run, branch, began) = (session.run().clone(), &session.first_branch(), clock::now());
        self.is_about(&run);
        session.notices().iter().for_each(|notice| tell(&format!("note: {notice}")));
        if driving.detach {
            session.detach()?;
            self.tell_detached(&run, branch)?;
            return self.answer(&run.status(branch, None)?, || run.id().into()).map(|()| ExitCode::SUCCESS);
        }
        // A function that blocks must neither deafen the program to Ctrl-C nor keep it alive.
        let start = |mut builder: Builder| builder.enable_all().build().map_err(Error::system("start tokio"));
        let (jobs, watcher) = (start(Builder::new_multi_thread())?, start(Builder::new_current_thread())?);
        let endings = watcher.block_on(watch(self, session, jobs.handle(), !driving.no_wait));
        [jobs, watcher].into_iter().for_each(Runtime::shutdown_background);
        let endings = match endings? {
            Ok(endings) => endings,
            Err(error) => {
                self.complain(&error, Some(format!("resume {}{}", run.id(), branch_flag(branch))));
                return Ok(FAILED.into());
            }
        };
        for ending in &endings {
            self.conclude(&run, ending, clock::now().saturating_sub(began))?;
        }
        // The exit status is the run's, whether or not anyone still reads.
        _ = self.print_result(&run, &endings);
        let any = |wanted: fn(&Stand) -> bool| endings.iter().any(|ending| wanted(&ending.stand));
        let status = [
            (FAILED, any(|stand| *stand == Stand::Failed)),
            (STOPPED, any(|stand| matches!(stand, Stand::Stopped(_)))),
        ];
        let status =
            status.into_iter().chain([(WAITING, any(|stand| *stand == Stand::Waiting))]).find(|(_, applies)| *applies);
        // Freeing a wide run takes time that nobody should wait for.
        std::mem::forget(endings);
        Ok(status.map_or(0, |(status, _)| status).into())
    }

    fn print_result(&self, run: &Run, endings: &[Ending]) -> Result<()> {
        if !self.wants_json() {
            let mut outputs = endings.iter().filter_map(|ending| ending.machine.output());
            return outputs.try_for_each(|output| {
                self.answer(output, || {
                    output.as_str().map_or_else(|| printable_json(&format!("{output:#}")), str::to_owned)
                })
            });
        }
        let views = endings.iter().map(|ending| ending.status(run)).collect::<Result<Vec<_>>>()?;
        self.answer(&Views { first: views.first(), branches: if views.len() > 1 { &views } else { &[] } }, String::new)
    }

    /// Says what happened, where the files are, and what to do next.
    fn conclude(&self, run: &Run, ending: &Ending, took: u64) -> Result<()> {
        let (machine, id, flag) = (&ending.machine, run.id(), branch_flag(&ending.branch));
        let subject = format!(
            "{}{}",
            machine.program().chart().id,
            if flag.is_empty() { String::new() } else { format!(" ({})", ending.branch) }
        );
        let (headline, next) = match (&ending.stand, machine.failure()) {
            (Stand::Complete, _) => (format!("completed in {}", span(took)), format!("log {id}")),
            (Stand::Failed, Some(failure)) => (
                format!("failed at `{}`: {}", failure.origin, failure.message()),
                self.after_failure(id, &flag, machine),
            ),
            (Stand::Failed, None) => {
                let end = machine.active().pop().unwrap_or_default();
                (format!("failed: it reached `{end}`"), self.after_failure(id, &flag, machine))
            }
            (Stand::Waiting, _) => {
                let gate = if let [only] = machine.gate_numbers()[..] { only.to_string() } else { "SEQ".into() };
                ("is waiting for an answer".into(), format!("respond {id} EVENT --gate {gate}{flag}"))
            }
            (Stand::Stopped(Some(reason)), _) => (format!("was stopped: {reason}"), format!("resume {id}{flag}")),
            (Stand::Stopped(None), _) => ("was stopped".into(), format!("resume {id}{flag}")),
        };
        give_notice(run, &ending.branch, machine, &ending.work_dir)?;
        let usage = machine.usage();
        let spent =
            if usage == Default::default() { String::new() } else { format!("\n  spent: {}", spending(&usage)) };
        let (work, own) = (ending.work_dir.display(), run.dir().display());
        tell(&format!(
            "{subject} {headline}{spent}\n  files: {work}\n  run:   {own}\n  next:  {}",
            self.suggest(&next)
        ));
        Ok(())
    }

    pub(super) fn after_failure(&self, id: &str, flag: &str, machine: &Machine) -> String {
        if machine.can_retry().is_ok() {
            format!("retry {id}{flag}")
        } else {
            format!("rewind {id} --state STATE{flag}")
        }
    }

    /// A question, with the command for each answer.
    pub(super) fn posed(&self, gate: &Gate) -> String {
        let mut lines = vec![format!("{} asks (gate {}): {}", gate.state, gate.seq_id, gate.prompt.trim_end())];
        lines.extend(gate.rejection.iter().map(|reason| format!("  the last answer was rejected: {reason}")));
        lines.extend(gate.artifacts.iter().map(|path| format!("  your edits to {path} are kept with the answer")));
        for choice in &gate.choices {
            let output =
                choice.schema.as_ref().map(|schema| format!(" --output {}", quoted(&super::schemas::sketch(schema))));
            let (event, flag) = (quoted(&choice.event), branch_flag(&gate.branch_id));
            let command =
                format!("respond {} {event} --gate {}{flag}{}", gate.run_id, gate.seq_id, output.unwrap_or_default());
            lines.push(format!("  {}", self.suggest(&command)));
        }
        lines.join("\n")
    }
}
