//! One attempt at an agent state: which conversation it uses, and what follows when that breaks off.

mod client_run;
mod conversation;
mod finish;
mod prompts;

pub(super) use conversation::new_uuid;

use super::sessions::Recorder;
use super::setup::Role;
use super::{AgentPool, Fault, Prompt, SessionProgress, SessionStatus, Setup};
use crate::clock;

use crate::jobs::{JobContext, JobError, JobResult};
use client_run::{ClientRun, Outcome};
use conversation::{Conversation, Opening};
use hyperchart::Str;
use hyperchart::log::Seq;
use hyperchart::machine::{Job, Report, WorkSpec};
use hyperchart::model::chart::Work;
use prompts::Prompts;
use std::path::PathBuf;

/// How often a client that dies is started again in one attempt.
const MAX_CRASHES: u32 = 3;

/// How much of an error the log holds.
const ERROR_CHARS: usize = 4_000;

struct Attempt<'a> {
    pool: &'a AgentPool,
    job: &'a Job,
    context: &'a JobContext,
    role: Role<'a>,
}

pub(super) async fn perform(pool: &AgentPool, job: &Job, context: &JobContext) -> JobResult {
    let (Work::Agent(agent), WorkSpec::Agent { choices, .. }) = (&job.contract.task().work, &job.work) else {
        return Err(JobError::failed("the state is no agent"));
    };
    let attempt = Attempt {
        pool,
        job,
        context,
        role: pool.registry.role(job.contract.chart(), agent, choices).map_err(JobError::failed)?,
    };
    Box::pin(attempt.run(agent.profile.as_deref().unwrap_or("default"))).await
}

impl Attempt<'_> {
    fn visit(&self) -> (Str, Seq) {
        (self.context.branch().clone(), self.job.invoke)
    }

    async fn run(&self, name: &str) -> JobResult {
        self.require_budget().await?;
        if let Some((until, error)) = self.pool.limits.closure(&self.role.model, clock::now()) {
            return Ok(Report::Parked { error: error.into(), until });
        }
        let prompts = Prompts::gather(self.job, self.context, self.pool.project_dir.as_deref()).await?;
        let documents = self.context.resources.documents.clone();
        let mut recorder = Recorder::open(self.pool, documents, self.progress(name), self.job.attempt).await?;
        let tried = self.converse(&prompts, &mut recorder).await;
        let (status, error) = match &tried {
            Ok(Report::Parked { error, .. }) => (SessionStatus::Waiting, Some(error.to_text())),
            Ok(_) => (SessionStatus::Completed, None),
            Err(JobError::Failed(error)) => (SessionStatus::Failed, Some(error.to_text())),
            Err(_) => (SessionStatus::Cancelled, None),
        };
        if status != SessionStatus::Waiting {
            self.pool.limits.recover(self.visit());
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
        let Some(reason) = self.pool.limits.overdraft() else { return Ok(()) };
        self.context.host.stop_run(reason);
        self.context.cancellation.cancelled().await;
        Err(JobError::Cancelled)
    }

    async fn converse(&self, prompts: &Prompts<'_>, recorder: &mut Recorder<'_>) -> JobResult {
        let client = self.pool.registry.driver.name();
        let (mut conversation, mut opening) = Conversation::choose(self.job, self.context, client).await;
        let mut crashes = 0;
        loop {
            let setup = self.setup(&conversation, opening.continues());
            conversation.launch(self.context).await?;
            let late = conversation.unread_steers.clone();
            let first = Prompt { text: prompts.opening(opening, &late), is_steer: false };
            let (outcome, unread) = ClientRun::new(self, recorder, &mut conversation).run(setup, first).await?;
            // Steering that went with the opening is only known to be read if that was.
            let was_unopened =
                unread.iter().any(|prompt| !prompt.is_steer) || matches!(outcome, Outcome::Broke(Fault::Lost));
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
                Outcome::Broke(Fault::Crashed(error)) if crashes < MAX_CRASHES => {
                    crashes += 1;
                    recorder.notice(&error)?;
                    self.require_budget().await?;
                    (conversation, opening) = if was_unopened && !opening.continues() {
                        conversation.replace()
                    } else {
                        (conversation, Opening::GoOn)
                    };
                    continue;
                }
                Outcome::Broke(fault) => self.wait_or_fail(fault),
            };
            conversation
                .unread_steers
                .extend(recorder.end_steering().await.iter().map(|text| self.pool.secrets.hide(text)));
            for _ in &conversation.unread_steers {
                recorder.notice("the agent ended before it read a message; it gets it if this conversation goes on")?;
            }
            conversation
                .rest(matches!(tried, Ok(Report::Completed { .. }) | Err(JobError::Failed(_))), self.context)
                .await?;
            return tried;
        }
    }

    fn wait_or_fail(&self, mut fault: Fault) -> JobResult {
        if let Fault::Limited { message, .. } = &mut fault {
            *message = self.recordable(message);
        }
        let error = self.recordable(&fault.to_string()).into();
        match self.pool.limits.setback(self.visit(), &self.role.model, &fault, clock::now()) {
            Some(until) => Ok(Report::Parked { error, until }),
            None => Err(JobError::Failed(error)),
        }
    }

    /// An error as the log may hold it.
    fn recordable(&self, error: &str) -> String {
        self.pool.secrets.hide(error).chars().take(ERROR_CHARS).collect()
    }

    fn setup(&self, conversation: &Conversation, resume: bool) -> Setup {
        Setup {
            conversation: conversation.id().into(),
            resume,
            session_dir: conversation.dir(self.context),
            work_dir: self.context.workspace.dir().into(),
            project_dir: self.pool.project_dir.clone(),
            protected: self.protected(),
            readable: self.readable(),
            system_prompt: self.role.definition.system_prompt.clone(),
            appends_system_prompt: self.role.definition.appends,
            model: self.role.model.clone(),
            thinking: self.role.thinking.clone(),
            tools: self.role.tools.clone(),
            denied_tools: self.role.definition.denied_tools.clone(),
            finish_description: finish::DESCRIPTION.into(),
            finish_schema: finish::schema(&self.job.contract),
            secret_variables: self.pool.secrets.variables(),
        }
    }

    /// The folder of the patches and of the other checkouts' artifacts that steps are given, if there are any.
    fn readable(&self) -> Vec<PathBuf> {
        self.context.run_dir().join(crate::store::layout::EXPORTS).canonicalize().into_iter().collect()
    }

    /// The run's own files and its agents' definitions, where they lie in the working directory.
    fn protected(&self) -> Vec<PathBuf> {
        let (run_dir, work_dir) = (self.context.run_dir(), self.context.workspace.dir());
        let own = [
            "log.jsonl",
            "meta.json",
            "chart.json",
            "runner.config.json",
            "artifact_store",
            "sessions",
            "user-interactions",
        ];
        let own = if work_dir.starts_with(run_dir) {
            own.map(|name| run_dir.join(name)).into()
        } else {
            vec![run_dir.into()]
        };
        let is_in_reach = |path: &PathBuf| {
            path.starts_with(work_dir) || self.pool.project_dir.as_ref().is_some_and(|dir| path.starts_with(dir))
        };
        own.into_iter().chain(self.pool.registry.definition_files()).filter(is_in_reach).collect()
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
            client: self.pool.registry.driver.name().into(),
            started_at: now,
            last_activity_at: now,
            model: self.role.model.clone(),
            thinking: self.role.thinking.clone(),
            tools: self.role.tools.clone(),
            ..SessionProgress::default()
        }
    }
}
