//! One start of a client: prompts go down its line, and what it does comes up.

use super::{Attempt, Conversation, finish, prompts};
use crate::agents::driver::DriverMessage;
use crate::agents::sessions::Recorder;
use crate::agents::{AgentEvent, Fault, Line, Prompt, Setup};
use crate::jobs::{JobResult, MAX_BAD_ANSWERS};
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

pub(super) struct ClientRun<'a, 'r> {
    attempt: &'a Attempt<'a>,
    recorder: &'a mut Recorder<'r>,
    /// Its note holds all steering until that is read, in case the runner is killed.
    conversation: &'a mut Conversation,
    /// How many of the conversation's unread messages are part of the first prompt.
    in_opening: usize,
    /// Dropped to tell the driver to stop.
    prompts: Option<mpsc::UnboundedSender<Prompt>>,
    /// Once there is one, the driver has until this time to return.
    outcome: Option<(Outcome, Instant)>,
    unread: Vec<Prompt>,
    reminders: usize,
    refusals: usize,
}

impl<'a, 'r> ClientRun<'a, 'r> {
    pub fn new(attempt: &'a Attempt<'a>, recorder: &'a mut Recorder<'r>, conversation: &'a mut Conversation) -> Self {
        let (in_opening, unread) = (conversation.unread_steers.len(), Vec::new());
        Self {
            attempt,
            recorder,
            conversation,
            in_opening,
            prompts: None,
            outcome: None,
            unread,
            reminders: 0,
            refusals: 0,
        }
    }

    /// Runs the driver to its end, and gives what came of it and the prompts that the model never saw.
    pub async fn run(mut self, setup: Setup, first: Prompt) -> JobResult<(Outcome, Vec<Prompt>)> {
        let Attempt { pool, job, context, .. } = *self.attempt;
        let ((prompts, down), (up, mut signals)) = (mpsc::unbounded_channel(), mpsc::channel(BACKLOG));
        self.prompts = Some(prompts);
        self.send(first)?;
        let supervisor = context.resources.supervisor.clone();
        let (heir, mut dropped) = mpsc::unbounded_channel();
        let line = Line { prompts: down, signals: up, supervisor, heir, env: context.variables(job) };
        let mut driver = pool.registry.driver.converse(setup, line);
        let mut cancelled = std::pin::pin!(context.cancellation.cancelled());
        let ended = loop {
            self.recorder.flush().await?;
            let deadline = self.outcome.as_ref().map(|(_, deadline)| *deadline);
            tokio::select! {
                biased;
                () = &mut cancelled, if deadline.is_none() => self.conclude(Outcome::Stopped),
                () = async { sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => break Ok(()),
                Some(text) = self.recorder.steers.recv(), if deadline.is_none() => {
                    self.reminders = 0;
                    self.conversation.unread_steers.push(pool.secrets.hide(&text));
                    self.conversation.rest(false, context).await?;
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

    fn send(&mut self, prompt: Prompt) -> JobResult<()> {
        self.recorder.prompt(&prompt)?;
        _ = self.prompts.as_ref().map(|prompts| prompts.send(prompt));
        Ok(())
    }

    /// Takes the steering in `prompt` off the conversation's note.
    async fn strike(&mut self, prompt: Prompt) -> JobResult<()> {
        let read = if prompt.is_steer {
            let text = self.attempt.pool.secrets.hide(prompt.text);
            let mut later = self.conversation.unread_steers.iter().enumerate().skip(self.in_opening);
            later.find(|(_, steer)| **steer == text).map_or(0..0, |(at, _)| at..at + 1)
        } else {
            0..std::mem::take(&mut self.in_opening)
        };
        if read.is_empty() {
            return Ok(());
        }
        self.conversation.unread_steers.drain(read);
        self.conversation.rest(false, self.attempt.context).await
    }

    /// The first outcome stands.
    fn conclude(&mut self, outcome: Outcome) {
        self.prompts = None;
        self.outcome.get_or_insert((outcome, Instant::now() + WIND_DOWN));
    }

    fn give_up(&mut self, why: String) {
        self.conclude(Outcome::Broke(Fault::Permanent(why)));
    }

    async fn take(&mut self, signal: DriverMessage) -> JobResult<()> {
        match signal {
            DriverMessage::Finish(arguments, verdict) => _ = verdict.send(self.judge(arguments).await?),
            DriverMessage::Event(AgentEvent::Read(prompt)) => self.strike(prompt).await?,
            DriverMessage::Event(AgentEvent::Unread(prompt)) => self.unread.push(prompt),
            DriverMessage::Event(AgentEvent::TurnEnded) => self.remind()?,
            DriverMessage::Event(event @ AgentEvent::Spent(usage)) => {
                let Attempt { pool, context, .. } = self.attempt;
                pool.limits.spend(usage.cost_usd);
                context.report(Report::Usage(usage)).await?;
                self.recorder.event(event)?;
                self.mind_budget();
            }
            DriverMessage::Event(event @ AgentEvent::ToolEnded { .. }) => {
                self.attempt.pool.limits.recover(self.attempt.visit());
                self.recorder.event(event)?;
                self.mind_budget();
            }
            DriverMessage::Event(event) => self.recorder.event(event)?,
        }
        Ok(())
    }

    /// Stops the run once its budget is used up, but first hears an answer that has been paid for.
    fn mind_budget(&mut self) {
        if let Some(reason) = self.attempt.pool.limits.overdraft()
            && self.outcome.is_none()
            && !self.recorder.is_finishing()
        {
            self.attempt.context.host.stop_run(reason);
            self.conclude(Outcome::Stopped);
        }
    }

    fn remind(&mut self) -> JobResult<()> {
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

    async fn judge(&mut self, arguments: Result<String, String>) -> JobResult<Result<(), String>> {
        if self.outcome.is_some() {
            return Ok(Err("The step is over.".into()));
        }
        let Attempt { pool, job, context, .. } = *self.attempt;
        let accepted = match arguments.and_then(|json| finish::read(&json, &job.contract, &pool.secrets)) {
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
