//! One start of a client: prompts go down its line, and what it does comes up.

use super::repetition::{self, Repetition};
use super::{Attempt, Conversation, Prompts, Surroundings, finish, prompts};
use crate::agents::driver::DriverMessage;
use crate::agents::sessions::Recorder;
use crate::agents::{AgentEvent, Fault, Line, Prompt, Setup};
use crate::jobs::{JobResult, MAX_BAD_ANSWERS};
use crate::sandbox::ADVICE_PREFIX;
use crate::{clock, text};
use hyperchart::machine::Report;
use std::collections::HashSet;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

/// How often an agent that stops without calling `finish` is reminded.
const MAX_REMINDERS: usize = 2;

/// How long a driver may take to stop its agent.
const WIND_DOWN: Duration = Duration::from_secs(15);

/// How far a driver may run ahead of the recording of its events.
const BACKLOG: usize = 4;

/// How much of the reason for a denial a progress line holds, in characters.
const DENIAL_CHARS: usize = 300;

pub(super) enum Outcome {
    Finished(Report),
    Broke(Fault),
    Stopped,
}

pub(super) struct ClientRun<'a, 'r> {
    attempt: &'a Attempt<'a>,
    around: &'a Surroundings,
    texts: &'a Prompts<'a>,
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
    repetition: Repetition,
    /// The ids of the calls that have been counted as denied.
    denied: HashSet<String>,
    replies: u64,
    tool_calls: u64,
    /// What the client calls the model that replied last.
    model: Option<String>,
}

impl<'a, 'r> ClientRun<'a, 'r> {
    pub fn new(
        attempt: &'a Attempt<'a>,
        around: &'a Surroundings,
        texts: &'a Prompts<'a>,
        recorder: &'a mut Recorder<'r>,
        conversation: &'a mut Conversation,
    ) -> Self {
        let (in_opening, unread) = (conversation.unread_steers.len(), Vec::new());
        Self {
            attempt,
            around,
            texts,
            repetition: Repetition::default(),
            denied: HashSet::new(),
            replies: 0,
            tool_calls: 0,
            model: attempt.choice().model.clone(),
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
        let ((prompts, down), (up, mut messages)) = (mpsc::unbounded_channel(), mpsc::channel(BACKLOG));
        self.prompts = Some(prompts);
        self.send(first)?;
        let supervisor = context.resources.supervisor.clone();
        let (dropped_children, mut dropped) = mpsc::unbounded_channel();
        let client = &self.attempt.choice().client;
        let env = client.installation.variables.clone().into_iter().chain(context.variables(job)).collect();
        let line =
            Line { prompts: down, messages: up, supervisor, dropped_children, env, policy: self.around.policy.clone() };
        let mut driver = client.driver.converse(setup, line);
        let mut last_sign = Instant::now();
        let mut cancelled = std::pin::pin!(context.cancellation.cancelled());
        let ended = loop {
            self.recorder.flush().await?;
            let deadline = self.outcome.as_ref().map(|(_, deadline)| *deadline);
            tokio::select! {
                biased;
                () = &mut cancelled, if deadline.is_none() => self.end_with(Outcome::Stopped),
                () = async { sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => break Ok(()),
                Some(text) = self.recorder.steers.recv(), if deadline.is_none() => {
                    self.reminders = 0;
                    self.conversation.unread_steers.push(pool.secrets.hide(&text));
                    self.conversation.save(false, context).await?;
                    self.send(Prompt { text, is_steer: true })?;
                }
                Some(message) = messages.recv() => {
                    self.handle(message).await?;
                    last_sign = Instant::now();
                }
                ended = &mut driver => break ended,
                () = sleep_until(last_sign + pool.idle_timeout), if deadline.is_none() => {
                    let silence = clock::span(pool.idle_timeout.as_millis() as u64);
                    self.end_with(Outcome::Broke(Fault::Crashed(format!("{} was silent for {silence}", client.name()))));
                }
            }
        };
        drop(driver);
        while let Ok(processes) = dropped.try_recv() {
            processes.wait().await;
        }
        let early = || Fault::Permanent("the agent's driver returned without a call of finish".into());
        self.end_with(Outcome::Broke(ended.err().unwrap_or_else(early)));
        while let Ok(message) = messages.try_recv() {
            self.handle(message).await?;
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
    async fn mark_read(&mut self, prompt: Prompt) -> JobResult<()> {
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
        self.conversation.save(false, self.attempt.context).await
    }

    /// The first outcome stands.
    fn end_with(&mut self, outcome: Outcome) {
        self.prompts = None;
        self.outcome.get_or_insert((outcome, Instant::now() + WIND_DOWN));
    }

    fn give_up(&mut self, why: String) {
        self.end_with(Outcome::Broke(Fault::Permanent(why)));
    }

    async fn handle(&mut self, message: DriverMessage) -> JobResult<()> {
        match message {
            DriverMessage::Finish(arguments, verdict) => _ = verdict.send(self.check_finish(arguments).await?),
            DriverMessage::Event(AgentEvent::Read(prompt)) => self.mark_read(prompt).await?,
            DriverMessage::Event(AgentEvent::Unread(prompt)) => self.unread.push(prompt),
            DriverMessage::Event(AgentEvent::TurnEnded) => self.remind()?,
            DriverMessage::Event(event @ AgentEvent::Spent(usage)) => {
                let Attempt { pool, context, .. } = self.attempt;
                pool.limits.spend(usage.cost_usd);
                if usage.unpriced_calls > 0 {
                    pool.limits.note_unpriced(self.model.as_deref().unwrap_or(self.attempt.choice().client.name()));
                }
                context.report(Report::Usage(usage)).await?;
                self.recorder.event(event)?;
                self.check_budget();
            }
            DriverMessage::Event(AgentEvent::Denied { id, reason }) => self.count_denial(id, &reason),
            DriverMessage::Event(AgentEvent::Replying(model)) => {
                self.replies += 1;
                self.model = Some(model).filter(|model| !model.is_empty()).or(self.model.take());
                self.check_turns();
            }
            DriverMessage::Event(AgentEvent::ToolStarted { id, name, input }) => {
                self.tool_calls += 1;
                self.repetition.started(&id, &name, &input);
                self.recorder.event(AgentEvent::ToolStarted { id, name, input })?;
                self.check_turns();
            }
            DriverMessage::Event(AgentEvent::ToolEnded { id, result, is_error }) => {
                self.attempt.pool.limits.clear_errors(self.attempt.visit());
                if let Some(advice) = result.lines().find_map(|line| line.strip_prefix(ADVICE_PREFIX)) {
                    self.count_denial(id.clone(), advice);
                }
                let repeats = self.repetition.ended(&id, &result, self.turns());
                self.recorder.event(AgentEvent::ToolEnded { id, result, is_error })?;
                self.check_budget();
                match repeats {
                    Some(repetition::TELL_AT) if self.outcome.is_none() => {
                        self.send(Prompt { text: prompts::REPEATING.into(), is_steer: false })?;
                    }
                    Some(repeats @ repetition::FAIL_AT) => self.give_up(format!(
                        "the agent repeated the same tool calls {repeats} times with the same results, and went on after it was told"
                    )),
                    _ => {}
                }
            }
            DriverMessage::Event(event) => self.recorder.event(event)?,
        }
        Ok(())
    }

    fn count_denial(&mut self, id: String, reason: &str) {
        if self.outcome.is_none() && self.denied.insert(id) {
            self.recorder.count_denial();
            let reason = text::shortened(&self.attempt.pool.secrets.hide(reason), DENIAL_CHARS);
            self.attempt.context.warn(self.attempt.job, format!("denied: {}", text::printable(&reason)));
        }
    }

    /// How often the model has replied. With a user's driver that does not say, each tool call counts as a reply.
    fn turns(&self) -> u64 {
        if self.replies > 0 || self.attempt.choice().client.is_built_in { self.replies } else { self.tool_calls }
    }

    fn check_turns(&mut self) {
        if let Some(most) = self.attempt.plan.definition.max_turns.filter(|most| self.turns() > *most) {
            self.give_up(format!(
                "the agent did not finish in the {most} turns that `maxTurns` in its definition allows"
            ));
        }
    }

    /// Stops the run once its budget is used up, but first hears an answer that has been paid for.
    fn check_budget(&mut self) {
        if let Some(reason) = self.attempt.pool.limits.budget_problem()
            && self.outcome.is_none()
            && !self.recorder.is_finishing()
        {
            self.attempt.context.host.stop_run(reason);
            self.end_with(Outcome::Stopped);
        }
    }

    fn remind(&mut self) -> JobResult<()> {
        self.check_budget();
        self.reminders += 1;
        match self.outcome {
            Some(_) => {}
            None if self.reminders <= MAX_REMINDERS => {
                self.send(Prompt { text: self.texts.reminder(), is_steer: false })?;
            }
            None => self.give_up(format!("the agent stopped without calling finish, after {MAX_REMINDERS} reminders")),
        }
        Ok(())
    }

    async fn check_finish(&mut self, arguments: Result<String, String>) -> JobResult<Result<(), String>> {
        if self.outcome.is_some() {
            return Ok(Err("The step is over.".into()));
        }
        let Attempt { pool, job, context, .. } = *self.attempt;
        let accepted = match arguments.and_then(|json| finish::read(&json, &job.contract, &pool.secrets)) {
            Ok(event) => match self.around.guard_programs.refusal(context.workspace.dir()) {
                Some(problem) => Err(problem),
                None if let Some(problem) = self.around.policy.objection_to_finishing().await => Err(problem),
                None => context.accept(job, event).await?,
            },
            Err(problem) => Err(problem),
        };
        Ok(accepted.map(|report| self.end_with(Outcome::Finished(report))).map_err(|problem| {
            self.refusals += 1;
            if self.refusals >= MAX_BAD_ANSWERS {
                self.give_up(format!("the agent gave {MAX_BAD_ANSWERS} bad answers in a row; the last: {problem}"));
            }
            format!("Rejected: {problem}\nPut that right, then call finish again.")
        }))
    }
}
