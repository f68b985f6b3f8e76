//! The tools that set a run going: `run`, `retry`, `respond` and `signal`.

use super::launch::{chart_word, option};
use super::params::{Respond, Retry, Signal, Start, chart_args, unquoted};
use super::{Answer, Caller, Refusal};
use crate::hosts::delivery::{NewsKind, WatchedRun, wording};
use crate::hosts::digest::{self, LISTED, PASSAGE, clipped};
use crate::hosts::failed;
use hyperchart::Value;
use hyperchart::log::MAIN;
use hyperchart_runner::run::{self, GateError, SignalError};
use hyperchart_runner::{Error, Run};
use std::ffi::OsString;
use std::io::Write;
use std::time::Duration;
use tempfile::NamedTempFile;

/// How often a call that waits looks at its run.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

const STILL_RUNNING: &str = "The run is still running, and this call could wait no longer. Do not start another. \
To wait on, call run with this runId as runDir, and wait: true.";
const NOT_STARTED: &str = "Nothing was started. Fix what the message names and call again. A chart's \
    arguments go in args; inspect shows them, and list shows the charts.";

/// A file that holds `content` until it is dropped.
pub(crate) fn passed_in_file(content: &[u8]) -> Result<NamedTempFile, Refusal> {
    let written = NamedTempFile::new().and_then(|mut file| file.write_all(content).map(|()| file));
    Ok(written.map_err(failed("write to", &std::env::temp_dir()))?)
}

impl Caller {
    pub(super) fn run(&self, params: Start) -> Answer {
        let Start { chart_path, run_dir, branch_id, branch_ids, args, wait, .. } = &params;
        let args = Some(chart_args(args.as_ref())?).filter(|args| !args.is_empty()).map(Value::Object);
        let mut branches: Vec<_> = branch_id.iter().filter(|one| !branch_ids.contains(one)).chain(branch_ids).collect();
        let choices = [
            ("model", params.default_model.clone()),
            ("agent", params.agent.clone()),
            ("budget-usd", params.budget_usd.map(|dollars| dollars.to_string())),
            ("replies", params.replies.clone()),
            // A run keeps the directory that it began in.
            ("checkout", params.checkout.as_ref().filter(|_| run_dir.is_none()).map(|_| "own".into())),
        ];
        let mut words: Vec<_> = choices.into_iter().filter_map(|(name, value)| Some(option(name, value?))).collect();
        match (chart_path, run_dir) {
            (_, Some(_)) if args.is_some() => Err(Refusal::new(
                "a run keeps the arguments that it began with",
                "Leave out args to resume it, or leave out runDir to start a new run.",
            )),
            (edited, Some(name)) => {
                let run = self.find(name)?;
                words.extend(edited.iter().map(|chart| option("chart", chart)));
                let first = branches.first().map_or(MAIN, |branch| branch.as_str());
                // Asking for what is already so is a way to wait for it.
                let state = run.follow(first, None)?.state()?;
                if words.is_empty() && branches.len() <= 1 && state != run::RunState::Stopped {
                    return self.follow_started(&run, first, *wait || !state.is_under_way(), &[]);
                }
                words.extend(branches.drain(..).map(|branch| option("branch", branch)));
                self.resume_with("resume", &run, words, *wait)
            }
            (Some(_), None) if branches.iter().any(|branch| *branch != MAIN) => Err(Refusal::new(
                "a new run has only the branch `main`",
                "Leave out branchId and branchIds. To make another branch later, call fork.",
            )),
            (Some(chart), None) => {
                let file = args.map(|args| passed_in_file(args.to_string().as_bytes())).transpose()?;
                words.extend(file.iter().map(|file| option("args", file.path())));
                words.extend(params.key.iter().map(|key| option("key", key)));
                words.insert(0, chart_word(chart));
                self.begin(words, *wait)
            }
            (None, None) => Err(Refusal::new(
                "neither chartPath nor runDir was given",
                "Give chartPath to start a run, or runDir to resume one. Call list to see both.",
            )),
        }
    }

    pub(super) fn retry(&self, params: Retry) -> Answer {
        self.resume_with("retry", &self.find(&params.run_dir)?, vec![option("branch", params.branch_id)], params.wait)
    }

    pub(super) fn respond(&self, params: Respond) -> Answer {
        let run = self.find(&params.run_id)?;
        let send = |output: Option<Value>| {
            let gate = Some(params.seq_id);
            let branch = params.branch_id.as_deref().map(Into::into);
            // A runner is started below, so that it inherits nothing of the host's.
            let resume = run.has_workers();
            run.respond(&run::Answer { gate, branch, resume, ..run::Answer::new(params.event.as_str(), output) })
        };
        // A waiter would take a run that is answered but not yet resumed for a stopped one.
        let hold = self.conversation.hold(&run)?;
        let answered = match (send(params.output.clone()), params.output.as_ref()) {
            (Err(Error::Gate(GateError::Refused(_))), Some(Value::Null)) => send(None),
            (Err(first @ Error::Gate(GateError::Refused(_) | GateError::AlreadyAnswered { .. })), Some(output)) => {
                unquoted(output).map_or(Err(first), |output| send(Some(output)))
            }
            (answered, _) => answered,
        }?;
        let branch = &answered.branch_id;
        let is_left = !answered.repeated && run.follow(branch, None)?.state()? == run::RunState::Stopped;
        let resumed = (is_left && answered.recorded)
            .then(|| self.resume_with("resume", &run, vec![option("branch", branch)], params.wait));
        let answer = match resumed {
            Some(Err(refusal)) if !run.store().is_locked().map_err(Error::from)? => Err(Refusal::new(
                format!("the answer was recorded, but the run could not be resumed: {}", refusal.problem),
                "Do not answer again. Fix what the message names, then call run with this runId as runDir.",
            )),
            Some(Ok(answer)) => Ok(answer),
            _ if !answered.recorded || answered.repeated && !answered.running => self.look_once(&run, branch, false),
            _ => self.follow_started(&run, branch, params.wait, &[]),
        };
        drop(hold);
        Ok(answer?
            .with("answered", answered.gate)
            .with("repeated", answered.repeated)
            .with("recorded", answered.recorded))
    }

    pub(super) fn signal(&self, params: Signal) -> Answer {
        let run = self.find(&params.run_dir)?;
        let send = |data: Option<Value>| {
            run.signal(&run::Signal {
                subject: params.subject.as_deref().map(Into::into),
                id: params.id.as_deref().map(Into::into),
                branch: params.branch_id.as_str().into(),
                ..run::Signal::new(params.name.as_str(), data)
            })
        };
        let sent = match (send(params.data.clone()), params.data.as_ref().and_then(unquoted)) {
            (Err(Error::Signal(SignalError::Invalid(_))), Some(data)) => send(Some(data)),
            (sent, _) => sent,
        }?;
        let answer = match sent.running {
            true => self.follow_started(&run, &sent.branch_id, params.wait, &sent.notes)?,
            false => (self.look_once(&run, &sent.branch_id, false)?)
                .with_some("notes", &sent.notes, LISTED, |note| clipped(note, PASSAGE)),
        };
        Ok(answer.with("signalled", sent.name).with("repeated", sent.repeated))
    }

    /// `hyperchart run WORDS`, in the background and as this conversation's.
    pub(crate) fn begin(&self, mut words: Vec<OsString>, wait: bool) -> Answer {
        words.insert(0, "run".into());
        words.extend(["--detach".into(), option("owner", &self.conversation.name)]);
        let (status, notes) = self.query(self.program(), &words, NOT_STARTED)?;
        let id = status.get("runId").and_then(Value::as_str).unwrap_or_default();
        self.follow_started(&self.server.runner.find(id)?, MAIN, wait, &notes)
    }

    /// `hyperchart COMMAND RUN WORDS`, in the background.
    pub(crate) fn resume_with(&self, command: &str, run: &Run, words: Vec<OsString>, wait: bool) -> Answer {
        let _hold = self.conversation.hold(run)?;
        let words = [vec![command.into(), run.address(), "--detach".into()], words].concat();
        // The command itself names any secret that is missing.
        let mut program = self.program();
        run.restore_environment(&mut program)?;
        let (status, notes) = self.query(program, &words, NOT_STARTED)?;
        self.follow_started(run, status.get("branch").and_then(Value::as_str).unwrap_or(MAIN), wait, &notes)
    }

    /// Follows a run that has been set going, and either says so or waits until it has news.
    fn follow_started(&self, run: &Run, branch: &str, wait: bool, notes: &[String]) -> Answer {
        let _hold = self.conversation.follow(run)?;
        let answer = if wait {
            self.wait_for(run, branch)?
        } else {
            self.answer_without_waiting(run, branch, self.waiting_advice())?
        };
        Ok(answer.with_some("notes", notes, LISTED, |note| clipped(note, PASSAGE)))
    }

    fn answer_without_waiting(&self, run: &Run, branch: &str, next: &str) -> Answer {
        let overview = run.follow(branch, None)?.overview()?;
        Ok(digest::heading(&overview).with("runDir", digest::path(run.dir())).with("next", next))
    }

    pub(super) fn waiting_advice(&self) -> &'static str {
        if self.wakes { wording::WILL_WAKE } else { wording::WILL_NOT_WAKE }
    }

    fn wait_for(&self, run: &Run, asked: &str) -> Answer {
        let mut watch = WatchedRun::new(run.clone()).including(asked);
        let branch = loop {
            watch.refresh(false)?;
            let wanted = watch.news.iter().filter(|news| news.branch == asked || news.kind == NewsKind::Gate);
            match wanted.min_by_key(|news| news.branch != asked) {
                // Nobody reads the answer to a cancelled call, so it must not count as telling.
                _ if (self.is_cancelled)() => return self.answer_without_waiting(run, asked, self.waiting_advice()),
                _ if watch.damage.is_some() => break asked.into(),
                Some(news) => break news.branch.clone(),
                None if self.answer_by.is_some_and(|limit| std::time::Instant::now() >= limit) => {
                    return self.answer_without_waiting(run, asked, STILL_RUNNING);
                }
                None => std::thread::sleep(POLL_INTERVAL),
            }
        };
        let is_current = self.inbox().report(&watch, &branch)?;
        match watch.branch(&branch) {
            // Where nothing wakes the host, no later notice would bring a gate that had to wait.
            Some(branch) => self.describe_branch(branch, is_current || !self.wakes),
            None => self.look_once(run, &branch, false),
        }
    }
}
