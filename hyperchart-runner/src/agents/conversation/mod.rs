//! One attempt at an agent state: which conversation it uses, and what follows when that breaks off.

mod exchange;
mod finish;
mod prompts;
mod thread;

pub(super) use thread::new_uuid;

use super::sessions::Recorder;
use super::setup::Role;
use super::{Crew, Fault, Prompt, SessionProgress, SessionStatus, Setup};
use crate::clock;
use crate::engine::Input;
use crate::jobs::{JobContext, Tried, Trouble};
use exchange::{Exchange, Outcome};
use hyperchart::log::Seq;
use hyperchart::machine::{Job, Report};
use hyperchart::model::chart::Work;
use prompts::Prompts;
use std::path::PathBuf;
use thread::{Opening, Thread};

/// How often a client that dies is started again in one attempt.
const MAX_CRASHES: u32 = 3;

/// How much of an error the log holds.
const ERROR_CHARS: usize = 4_000;

struct Attempt<'a> {
    crew: &'a Crew,
    job: &'a Job,
    context: &'a JobContext,
    role: Role<'a>,
}

pub(super) async fn perform(crew: &Crew, job: &Job, context: &JobContext) -> Tried {
    let Work::Agent(agent) = &job.contract.task().work else { return Err(Trouble::failed("the state is no agent")) };
    let _seat = tokio::select! {
        biased;
        () = context.cancellation.cancelled() => return Err(Trouble::Cancelled),
        seat = crew.allowance.seat() => seat,
    };
    // Boxed only now, so that the many items of a map that wait for a seat stay small.
    let attempt =
        Attempt { crew, job, context, role: crew.cast.role(job.contract.chart(), agent).map_err(Trouble::failed)? };
    Box::pin(attempt.run(agent.profile.as_deref().unwrap_or("default"))).await
}

impl Attempt<'_> {
    fn visit(&self) -> (usize, Seq) {
        (self.context.place.index, self.job.invoke)
    }

    async fn run(&self, name: &str) -> Tried {
        self.require_budget().await?;
        if let Some((until, error)) = self.crew.allowance.closure(&self.role.model, clock::now()) {
            return Ok(Report::Parked { error: error.into(), until });
        }
        let prompts = Prompts::gather(self.job, self.context).await?;
        let run = &self.context.place.shared.run;
        let mut recorder = Recorder::open(self.crew, run, self.progress(name), self.job.attempt)?;
        let tried = self.converse(&prompts, &mut recorder).await;
        let (status, error) = match &tried {
            Ok(Report::Parked { error, .. }) => (SessionStatus::Waiting, Some(error.to_text())),
            Ok(_) => (SessionStatus::Completed, None),
            Err(Trouble::Failed(error)) => (SessionStatus::Failed, Some(error.to_text())),
            Err(_) => (SessionStatus::Cancelled, None),
        };
        if status != SessionStatus::Waiting {
            self.crew.allowance.recover(self.visit());
        }
        let recorded = recorder.end(status, error.as_deref());
        match tried {
            // An answer that was taken before a stop has been paid for, so it is kept.
            Ok(report @ Report::Completed { .. }) if self.context.cancellation.is_cancelled() => {
                self.context.report(report).await.and(Err(Trouble::Cancelled))
            }
            Ok(report @ Report::Completed { .. }) => Ok(report),
            tried => recorded.map_err(Trouble::from).and(tried),
        }
    }

    /// Stops the run if its budget is used up.
    async fn require_budget(&self) -> Tried<()> {
        let Some(reason) = self.crew.allowance.overdraft() else { return Ok(()) };
        self.context.place.shared.tell(Input::Stop(Some(reason)));
        self.context.cancellation.cancelled().await;
        Err(Trouble::Cancelled)
    }

    async fn converse(&self, prompts: &Prompts<'_>, recorder: &mut Recorder<'_>) -> Tried {
        let client = self.crew.cast.driver.name();
        let (mut thread, mut opening) = Thread::choose(self.job, self.context, client);
        let mut crashes = 0;
        loop {
            let setup = self.setup(&thread, opening.continues());
            thread.launch(self.context).await?;
            let late = thread.unread_steers.clone();
            let first = Prompt { text: prompts.opening(opening, &late), is_steer: false };
            let exchange = Exchange::new(self, recorder, &mut thread);
            let (outcome, unread) = exchange.run(setup, first).await?;
            // Steering that went with the opening is only known to be read if that was.
            let was_unopened =
                unread.iter().any(|prompt| !prompt.is_steer) || matches!(outcome, Outcome::Broke(Fault::Lost));
            thread.unread_steers = late.into_iter().filter(|_| was_unopened).collect();
            thread.unread_steers.extend(
                unread.into_iter().filter(|prompt| prompt.is_steer).map(|prompt| self.crew.secrets.hide(prompt.text)),
            );
            let tried = match outcome {
                Outcome::Finished(report) => Ok(report),
                Outcome::Stopped => Err(Trouble::Cancelled),
                Outcome::Broke(Fault::Lost) if opening.continues() => {
                    recorder.notice("the earlier conversation cannot be found, so a new one begins")?;
                    (thread, opening) = thread.replace();
                    continue;
                }
                Outcome::Broke(Fault::Crashed(error)) if crashes < MAX_CRASHES => {
                    crashes += 1;
                    recorder.notice(&error)?;
                    self.require_budget().await?;
                    (thread, opening) =
                        if was_unopened && !opening.continues() { thread.replace() } else { (thread, Opening::GoOn) };
                    continue;
                }
                Outcome::Broke(fault) => self.wait_or_fail(fault),
            };
            thread.unread_steers.extend(recorder.end_steering().iter().map(|text| self.crew.secrets.hide(text)));
            for _ in &thread.unread_steers {
                recorder.notice("the agent ended before it read a message; it gets it if this conversation goes on")?;
            }
            thread.rest(matches!(tried, Ok(Report::Completed { .. }) | Err(Trouble::Failed(_))), self.context)?;
            return tried;
        }
    }

    fn wait_or_fail(&self, mut fault: Fault) -> Tried {
        if let Fault::Limited { message, .. } = &mut fault {
            *message = self.recordable(message);
        }
        let error = self.recordable(&fault.to_string()).into();
        match self.crew.allowance.setback(self.visit(), &self.role.model, &fault, clock::now()) {
            Some(until) => Ok(Report::Parked { error, until }),
            None => Err(Trouble::Failed(error)),
        }
    }

    /// An error as the log may hold it.
    fn recordable(&self, error: &str) -> String {
        self.crew.secrets.hide(error).chars().take(ERROR_CHARS).collect()
    }

    fn setup(&self, thread: &Thread, resume: bool) -> Setup {
        Setup {
            conversation: thread.id().into(),
            resume,
            session_dir: thread.dir(self.context),
            work_dir: self.context.place.workspace.dir().into(),
            protected: self.protected(),
            system_prompt: self.role.definition.system_prompt.clone(),
            appends_system_prompt: self.role.definition.appends,
            model: self.role.model.clone(),
            thinking: self.role.thinking.clone(),
            tools: self.role.tools.clone(),
            denied_tools: self.role.definition.denied_tools.clone(),
            finish_description: finish::DESCRIPTION.into(),
            finish_schema: finish::schema(&self.job.contract),
            secret_variables: self.crew.secrets.variables(),
        }
    }

    /// The run's own files and its agents' definitions, where they lie in the working directory.
    fn protected(&self) -> Vec<PathBuf> {
        let (run_dir, work_dir) = (self.context.place.shared.run.dir(), self.context.place.workspace.dir());
        let own = ["log.jsonl", "meta.json", "chart.json", "runner.config.json", "sessions", "user-interactions"];
        let own = if run_dir == work_dir { own.map(|name| run_dir.join(name)).into() } else { vec![run_dir.into()] };
        own.into_iter().chain(self.crew.cast.definition_files()).filter(|path| path.starts_with(work_dir)).collect()
    }

    fn progress(&self, name: &str) -> SessionProgress {
        let now = clock::now();
        SessionProgress {
            action_key: format!("{}:{}:agent", self.crew.cast.chart_id, self.job.state),
            state: self.job.state.clone(),
            branch_id: self.context.place.branch.clone(),
            invoke_seq_id: self.job.invoke,
            visit: self.job.visit,
            action_name: name.into(),
            client: self.crew.cast.driver.name().into(),
            started_at: now,
            last_activity_at: now,
            model: self.role.model.clone(),
            thinking: self.role.thinking.clone(),
            tools: self.role.tools.clone(),
            ..SessionProgress::default()
        }
    }
}
