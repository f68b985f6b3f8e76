//! All that a job has at hand.

use super::{Confining, JobError, JobResult, JobSource};
use crate::clock;
use crate::events::RunEvent;
use crate::process::Supervisor;
use crate::secrets::Secrets;
use crate::store::Documents;
use crate::workspace::{FilesInUse, Workspace};
use hyperchart::Str;
use hyperchart::log::{Event, Millis, Snapshot};
use hyperchart::machine::{Job, JobId, Report};
use hyperchart::model::Cancellation;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, OnceLock};

/// What [`JobHost::report`] and [`JobHost::sync`] return.
pub(crate) type Reporting = Pin<Box<dyn Future<Output = bool> + Send>>;

/// Whoever has given out a job, and has the run's log.
pub(crate) trait JobHost: Send + Sync {
    /// Takes news from a job that goes on. Gives true once the log holds it, or false if it never will.
    fn report(&self, job: JobId, report: Report) -> Reporting;

    /// Adds a snapshot to the log, before whatever is reported after this call.
    fn record_snapshot(&self, snapshot: Snapshot);

    /// Gives true once the log holds every snapshot so far, or false if it never will.
    fn sync(&self) -> Reporting;

    /// Passes an event on to whoever watches the run.
    fn announce(&self, event: RunEvent);

    /// Stops the whole run, which can be resumed.
    fn stop_run(&self, reason: String);
}

/// What the jobs of one run share on one machine.
pub(crate) struct RunResources {
    /// Takes output and transcripts.
    pub documents: Arc<dyn Documents>,
    pub supervisor: Supervisor,
    /// Where `main` works or, if that is a checkout of its own, the directory that this was made from.
    pub project_dir: PathBuf,
    pub secrets: Arc<Secrets>,
    pub confining: Confining,
    /// What its steps get besides this process's own variables.
    pub variables: Arc<BTreeMap<String, String>>,
}

/// One job's surroundings.
#[derive(Clone)]
pub(crate) struct JobContext {
    pub host: Arc<dyn JobHost>,
    pub resources: Arc<RunResources>,
    pub workspace: Arc<Workspace>,
    pub job: JobId,
    pub cancellation: Cancellation,
    /// For a job with a deadline: when its work was over, which may be well before it reports.
    pub ended_at: Option<Arc<OnceLock<Millis>>>,
    /// Set once its files are ready, if it has any.
    pub files: Option<Arc<FilesInUse>>,
    /// Absent if its branch takes no snapshots.
    pub source: Option<Arc<JobSource>>,
}

impl JobContext {
    pub fn branch(&self) -> &Str {
        self.workspace.branch()
    }

    /// The directory that holds the run's own files on this machine.
    pub fn run_dir(&self) -> &Path {
        self.resources.documents.local_dir()
    }

    /// Notes that the work itself was over `at` that time, for judging it against its deadline.
    pub fn note_end(&self, at: Millis) {
        if let Some(ended_at) = &self.ended_at {
            _ = ended_at.set(at);
        }
    }

    /// Tells whoever watches the run something about the job that is no fact of the run.
    pub fn warn(&self, job: &Job, text: String) {
        let text = self.resources.secrets.hide(text);
        self.host.announce(RunEvent::Warning { branch: self.branch().clone(), state: job.state.clone(), text });
    }

    /// Reports while the job goes on, and returns once the log holds it.
    pub async fn report(&self, report: Report) -> JobResult<()> {
        if self.host.report(self.job, report).await { Ok(()) } else { Err(JobError::Cancelled) }
    }

    /// Reports how the job has ended while its task goes on, and returns once the log holds that.
    pub async fn report_end(&self, job: &Job, report: Report) -> JobResult<()> {
        self.leave_checkout(job).await?;
        self.report(report).await
    }

    /// Shared by every attempt at this visit, and by nothing else.
    pub fn idempotency_key(&self, job: &Job) -> String {
        format!("{}-{}", self.resources.documents.id(), job.invoke)
    }

    /// What every process of this job is told about its run.
    pub fn variables(&self, job: &Job) -> Vec<(String, String)> {
        // On a machine that lacks the project, the checkout that was made of it stands in.
        let is_away = self.workspace.is_made_by_run() && !self.resources.project_dir.is_dir();
        let project_dir = if is_away { self.workspace.dir() } else { &self.resources.project_dir };
        let usual = [
            ("HYPERCHART_PROJECT_DIR".into(), project_dir.display().to_string()),
            ("HYPERCHART_BRANCH_WORKSPACE".into(), self.workspace.dir().display().to_string()),
            ("HYPERCHART_IDEMPOTENCY_KEY".into(), self.idempotency_key(job)),
            ("HYPERCHART_RUN_ID".into(), self.resources.documents.id().to_string()),
            ("HYPERCHART_STATE".into(), job.state.to_string()),
        ];
        usual.into_iter().chain(self.checkout_variables(job)).collect()
    }

    /// Checks an answer and its artifacts. The inner error is for whoever gave it, who may try again.
    pub async fn accept(&self, job: &Job, event: Event) -> JobResult<Result<Report, String>> {
        let event = match job.contract.check(event) {
            Ok(event) => event,
            Err(refusal) => return Ok(Err(refusal.to_string())),
        };
        let answered_at = job.deadline.map(|_| clock::now());
        if let Some(refusal) = self.protect_refusal(job).await? {
            return Ok(Err(refusal));
        }
        let pinned = self.pin(job).await?;
        if let (Ok(_), Some(at)) = (&pinned, answered_at) {
            self.note_end(at);
        }
        Ok(pinned.map(|artifacts| Report::Completed { event, artifacts }))
    }
}
