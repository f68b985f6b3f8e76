//! One start of a client: prompts go down its line, and what it does comes up.

use super::{Attempt, Thread, finish, prompts};
use crate::agents::driver::Signal;
use crate::agents::sessions::Recorder;
use crate::agents::{AgentEvent, Fault, Line, MAX_BAD_ANSWERS, Prompt, Setup};
use crate::engine::Input;
use crate::jobs::Tried;
use hyperchart::machine::Report;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

/// How often an agent that stops without calling `finish` is reminded.
const MAX_REMINDERS: usize = 2;

/// How long a driver may take to stop its agent.
const WIND_DOWN: Duration = Duration::from_secs(15);

/// How far a driver may run ahead of the recording of its events.
const BACKLOG: usize = 4;

pub(super) enum Outcome {
    Finished(Report),
    Broke(Fault),
    Stopped,
}

pub(super) struct Exchange<'a, 'r> {
    attempt: &'a Attempt<'a>,
    recorder: &'a mut Recorder<'r>,
    /// Its note holds all steering until that is read, in case the runner is killed.
    thread: &'a mut Thread,
    /// How many of the thread's unread messages are part of the first prompt.
    in_opening: usize,
    /// Dropped to tell the driver to stop.
    prompts: Option<mpsc::UnboundedSender<Prompt>>,
    /// Once there is one, the driver has until this time to return.
    outcome: Option<(Outcome, Instant)>,
    unread: Vec<Prompt>,
    reminders: usize,
    refusals: usize,
}

impl<'a, 'r> Exchange<'a, 'r> {
    pub fn new(attempt: &'a Attempt<'a>, recorder: &'a mut Recorder<'r>, thread: &'a mut Thread) -> Self {
        let (in_opening, unread) = (thread.unread_steers.len(), Vec::new());
        Self { attempt, recorder, thread, in_opening, prompts: None, outcome: None, unread, reminders: 0, refusals: 0 }
    }

    /// Runs the driver to its end, and gives what came of it and the prompts that the model never saw.
    pub async fn run(mut self, setup: Setup, first: Prompt) -> Tried<(Outcome, Vec<Prompt>)> {
        let Attempt { crew, job, context, .. } = *self.attempt;
        let ((prompts, down), (up, mut signals)) = (mpsc::unbounded_channel(), mpsc::channel(BACKLOG));
        self.prompts = Some(prompts);
        self.send(first)?;
        let supervisor = context.place.shared.supervisor.clone();
        let (heir, mut dropped) = mpsc::unbounded_channel();
        let line = Line { prompts: down, signals: up, supervisor, heir, env: context.variables(job).into() };
        let mut driver = crew.cast.driver.converse(setup, line);
        let mut cancelled = std::pin::pin!(context.cancellation.cancelled());
        let ended = loop {
            let deadline = self.outcome.as_ref().map(|(_, deadline)| *deadline);
            tokio::select! {
                biased;
                () = &mut cancelled, if deadline.is_none() => self.conclude(Outcome::Stopped),
                () = async { sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => break Ok(()),
                Some(text) = self.recorder.steers.recv(), if deadline.is_none() => {
                    self.reminders = 0;
                    self.thread.unread_steers.push(crew.secrets.hide(&text));
                    self.thread.rest(false, context)?;
                    self.send(Prompt { text, is_steer: true })?;
                }
                Some(signal) = signals.recv() => self.take(signal).await?,
                ended = &mut driver => break ended,
            }
        };
        drop(driver);
        while let Ok(processes) = dropped.try_recv() {
            processes.wait().await;
        }
        let early = || Fault::Permanent("the agent's driver returned without a call of finish".into());
        self.conclude(Outcome::Broke(ended.err().unwrap_or_else(early)));
        while let Ok(signal) = signals.try_recv() {
            self.take(signal).await?;
        }
        self.recorder.client_ended()?;
        Ok((self.outcome.map_or(Outcome::Stopped, |(outcome, _)| outcome), self.unread))
    }

    fn send(&mut self, prompt: Prompt) -> Tried<()> {
        self.recorder.prompt(&prompt)?;
        _ = self.prompts.as_ref().map(|prompts| prompts.send(prompt));
        Ok(())
    }

    /// Takes the steering in `prompt` off the thread's note.
    fn strike(&mut self, prompt: Prompt) -> Tried<()> {
        let read = if prompt.is_steer {
            let text = self.attempt.crew.secrets.hide(prompt.text);
            let mut later = self.thread.unread_steers.iter().enumerate().skip(self.in_opening);
            later.find(|(_, steer)| **steer == text).map_or(0..0, |(at, _)| at..at + 1)
        } else {
            0..std::mem::take(&mut self.in_opening)
        };
        if read.is_empty() {
            return Ok(());
        }
        self.thread.unread_steers.drain(read);
        self.thread.rest(false, self.attempt.context)
    }

    /// The first outcome stands.
    fn conclude(&mut self, outcome: Outcome) {
        self.prompts = None;
        self.outcome.get_or_insert((outcome, Instant::now() + WIND_DOWN));
    }

    fn give_up(&mut self, why: String) {
        self.conclude(Outcome::Broke(Fault::Permanent(why)));
    }

    async fn take(&mut self, signal: Signal) -> Tried<()> {
        match signal {
            Signal::Finish(arguments, verdict) => _ = verdict.send(self.judge(arguments).await?),
            Signal::Event(AgentEvent::Read(prompt)) => self.strike(prompt)?,
            Signal::Event(AgentEvent::Unread(prompt)) => self.unread.push(prompt),
            Signal::Event(AgentEvent::TurnEnded) => self.remind()?,
            Signal::Event(event @ AgentEvent::Spent(usage)) => {
                let Attempt { crew, context, .. } = self.attempt;
                crew.allowance.spend(usage.cost_usd);
                context.report(Report::Usage(usage)).await?;
                self.recorder.event(event)?;
                self.mind_budget();
            }
            Signal::Event(event @ AgentEvent::ToolEnded { .. }) => {
                self.attempt.crew.allowance.recover(self.attempt.visit());
                self.recorder.event(event)?;
                self.mind_budget();
            }
            Signal::Event(event) => self.recorder.event(event)?,
        }
        Ok(())
    }

    /// Stops the run once its budget is used up, but first hears an answer that has been paid for.
    fn mind_budget(&mut self) {
        let reason = self.attempt.crew.allowance.overdraft();
        if reason.is_some() && self.outcome.is_none() && !self.recorder.is_finishing() {
            self.attempt.context.place.shared.tell(Input::Stop(reason));
            self.conclude(Outcome::Stopped);
        }
    }

    fn remind(&mut self) -> Tried<()> {
        self.mind_budget();
        self.reminders += 1;
        match self.outcome {
            Some(_) => {}
            None if self.reminders <= MAX_REMINDERS => {
                self.send(Prompt { text: prompts::reminder(self.attempt.job), is_steer: false })?;
            }
            None => self.give_up(format!("the agent stopped without calling finish, after {MAX_REMINDERS} reminders")),
        }
        Ok(())
    }

    async fn judge(&mut self, arguments: Result<String, String>) -> Tried<Result<(), String>> {
        if self.outcome.is_some() {
            return Ok(Err("The step is over.".into()));
        }
        let Attempt { crew, job, context, .. } = *self.attempt;
        let accepted = match arguments.and_then(|json| finish::read(&json, &job.contract, &crew.secrets)) {
            Ok(event) => context.accept(job, event).await?,
            Err(problem) => Err(problem),
        };
        Ok(accepted.map(|report| self.conclude(Outcome::Finished(report))).map_err(|problem| {
            self.refusals += 1;
            if self.refusals >= MAX_BAD_ANSWERS {
                self.give_up(format!("the agent gave {MAX_BAD_ANSWERS} bad answers in a row; the last: {problem}"));
            }
            format!("Rejected: {problem}\nPut that right, then call finish again.")
        }))
    }
}
