//! One attempt at an agent state: which conversation it uses, and what follows when that breaks off.

mod client_run;
mod conversation;
mod finish;
mod prompts;
mod repetition;
mod surroundings;

pub(super) use conversation::new_uuid;

use super::limits::{ModelKey, Recovery, VisitKey};
use super::sessions::Recorder;
use super::setup::{AgentPlan, ModelChoice};
use super::{AgentPool, Fault, Prompt, SessionProgress, SessionStatus};
use crate::clock;
use crate::jobs::{JobContext, JobError, JobResult};
use client_run::{ClientRun, Outcome};
use conversation::{Conversation, FirstPrompt};
use hyperchart::machine::{Job, Report, WorkSpec};
use hyperchart::model::chart::Work;
use prompts::Prompts;
use surroundings::Surroundings;

/// How often a client that dies is started again in one attempt.
const MAX_CRASHES: u32 = 3;

/// How much of an error the log holds.
const ERROR_CHARS: usize = 4_000;

struct Attempt<'a> {
    pool: &'a AgentPool,
    job: &'a Job,
    context: &'a JobContext,
    plan: AgentPlan<'a>,
    /// The index of the model in use, among the plan's.
    chosen: usize,
}

pub(super) async fn perform(pool: &AgentPool, job: &Job, context: &JobContext) -> JobResult {
    let (Work::Agent(agent), WorkSpec::Agent { choices, .. }) = (&job.contract.task().work, &job.work) else {
        return Err(JobError::failed("the state is no agent"));
    };
    let plan = pool.registry.plan(job.contract.chart(), agent, choices).map_err(JobError::failed)?;
    let mut attempt = Attempt { pool, job, context, plan, chosen: 0 };
    attempt.require_budget().await?;
    attempt.chosen = match pool.limits.choose(&attempt.models(), Conversation::model_in_use(job), clock::now()) {
        Ok(chosen) => chosen,
        Err((until, error)) => return Ok(Report::Parked { error: error.into(), until }),
    };
    Box::pin(attempt.run(agent.profile.as_deref().unwrap_or("default"))).await
}

impl Attempt<'_> {
    fn visit(&self) -> VisitKey {
        (self.context.branch().clone(), self.job.invoke)
    }

    fn choice(&self) -> &ModelChoice {
        &self.plan.models[self.chosen]
    }

    fn models(&self) -> Vec<ModelKey> {
        self.plan.models.iter().map(|choice| (choice.client.name().into(), choice.model.clone())).collect()
    }

    async fn run(&self, name: &str) -> JobResult {
        let around = self.surroundings().await?;
        let is_confined = around.confinement.is_some();
        let prompts = Prompts::gather(self.job, self.context, self.pool.project_dir.as_deref(), is_confined).await?;
        let documents = self.context.resources.documents.clone();
        let mut recorder = Recorder::open(self.pool, documents, self.progress(name), self.job.attempt).await?;
        let tried = self.converse(&around, &prompts, &mut recorder).await;
        // Its temporary folder may be large.
        crate::blocking::blocking_briefly(move || drop(around)).await;
        let (status, error) = match &tried {
            Ok(Report::Parked { error, .. }) => (SessionStatus::Waiting, Some(error.to_text())),
            Ok(_) => (SessionStatus::Completed, None),
            Err(JobError::Failed(error)) => (SessionStatus::Failed, Some(error.to_text())),
            Err(_) => (SessionStatus::Cancelled, None),
        };
        if status != SessionStatus::Waiting {
            self.pool.limits.clear_errors(self.visit());
        }
        let recorded = recorder.end(status, error.as_deref()).await;
        match tried {
            // An answer that was taken before a stop has been paid for, so it is kept.
            Ok(report @ Report::Completed { .. }) if self.context.cancellation.is_cancelled() => {
                self.context.report_end(self.job, report).await.and(Err(JobError::Cancelled))
            }
            Ok(report @ Report::Completed { .. }) => Ok(report),
            tried => recorded.map_err(JobError::from).and(tried),
        }
    }

    /// Stops the run if its budget is used up.
    async fn require_budget(&self) -> JobResult<()> {
        let Some(reason) = self.pool.limits.budget_problem() else { return Ok(()) };
        self.context.host.stop_run(reason);
        self.context.cancellation.cancelled().await;
        Err(JobError::Cancelled)
    }

    async fn converse(&self, around: &Surroundings, prompts: &Prompts<'_>, recorder: &mut Recorder<'_>) -> JobResult {
        let client = self.choice().client.name();
        let (mut conversation, mut opening) = Conversation::choose(self.job, self.context, client).await;
        let (mut crashes, mut has_overflowed) = (0, false);
        loop {
            conversation.record_start(self.chosen, self.context).await?;
            let setup = self.setup(around, prompts, &conversation, opening.continues())?;
            let late = conversation.unread_steers.clone();
            let first = Prompt { text: prompts.opening(opening, &late), is_steer: false };
            let (outcome, unread) =
                ClientRun::new(self, around, prompts, recorder, &mut conversation).run(setup, first).await?;
            // Steering that went with the opening is only known to be read if that was.
            let was_unopened = unread.iter().any(|prompt| !prompt.is_steer)
                || matches!(outcome, Outcome::Broke(Fault::Lost | Fault::TooLong(_)));
            conversation.unread_steers = late.into_iter().filter(|_| was_unopened).collect();
            conversation.unread_steers.extend(
                unread.into_iter().filter(|prompt| prompt.is_steer).map(|prompt| self.pool.secrets.hide(prompt.text)),
            );
            let tried = match outcome {
                Outcome::Finished(report) => Ok(report),
                Outcome::Stopped => Err(JobError::Cancelled),
                Outcome::Broke(Fault::Lost) if opening.continues() => {
                    recorder.notice("the earlier conversation cannot be found, so a new one begins")?;
                    (conversation, opening) = conversation.replace();
                    continue;
                }
                Outcome::Broke(Fault::TooLong(error)) if opening.continues() && !has_overflowed => {
                    has_overflowed = true;
                    recorder
                        .notice(&format!("the earlier conversation no longer fits ({error}), so a new one begins"))?;
                    (conversation, opening) = conversation.replace();
                    continue;
                }
                Outcome::Broke(Fault::Crashed(error)) if crashes < MAX_CRASHES => {
                    crashes += 1;
                    recorder.notice(&error)?;
                    self.context.warn(self.job, format!("{}; starting it again", self.recordable(&error)));
                    self.require_budget().await?;
                    (conversation, opening) = if was_unopened && !opening.continues() {
                        conversation.replace()
                    } else {
                        (conversation, FirstPrompt::GoOn)
                    };
                    continue;
                }
                Outcome::Broke(fault) => self.recover(&fault),
            };
            conversation
                .unread_steers
                .extend(recorder.end_steering().await.iter().map(|text| self.pool.secrets.hide(text)));
            for _ in &conversation.unread_steers {
                recorder.notice("the agent ended before it read a message; it gets it if this conversation goes on")?;
            }
            conversation
                .save(matches!(tried, Ok(Report::Completed { .. }) | Err(JobError::Failed(_))), self.context)
                .await?;
            return tried;
        }
    }

    /// Waits, hands over to the next model, stops the run or fails.
    fn recover(&self, fault: &Fault) -> JobResult {
        let (error, now, choice) = (self.recordable(&fault.to_string()), clock::now(), self.choice());
        let stop = |reason| {
            self.context.host.stop_run(reason);
            Err(JobError::Cancelled)
        };
        match (self.pool.limits.recovery(self.visit(), &self.models(), self.chosen, fault, &error, now), fault) {
            (Recovery::WaitUntil(until), _) => Ok(Report::Parked { error: error.into(), until }),
            (Recovery::FallBack(next), _) => {
                let error = format!("{} takes over from {choice}: {error}", self.plan.models[next]);
                Ok(Report::Parked { error: error.into(), until: now })
            }
            (_, Fault::SignedOut(_)) => {
                stop(format!("{} is not signed in ({error}); sign in again, and resume to go on", choice.client.name()))
            }
            (_, Fault::Refused(_)) => stop(format!(
                "the provider refuses {choice}, and waiting will not help ({error}); see to the account or choose \
                 another model, and resume"
            )),
            _ => Err(JobError::Failed(error.into())),
        }
    }

    /// An error as the log may hold it.
    fn recordable(&self, error: &str) -> String {
        self.pool.secrets.hide(error).chars().take(ERROR_CHARS).collect()
    }

    fn progress(&self, name: &str) -> SessionProgress {
        let now = clock::now();
        SessionProgress {
            action_key: format!("{}:{}:agent", self.pool.registry.chart_id, self.job.state),
            state: self.job.state.clone(),
            branch_id: self.context.branch().clone(),
            invoke_seq_id: self.job.invoke,
            visit: self.job.visit,
            action_name: name.into(),
            client: self.choice().client.name().into(),
            started_at: now,
            last_activity_at: now,
            model: self.choice().model.clone(),
            thinking: self.plan.thinking.clone(),
            tools: self.plan.tools.clone(),
            ..SessionProgress::default()
        }
    }
}
