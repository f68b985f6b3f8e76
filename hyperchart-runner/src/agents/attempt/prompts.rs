//! Everything that the runner says to a model.

use super::conversation::FirstPrompt;
use crate::jobs::{JobContext, JobError, JobResult};
use hyperchart::machine::{Job, Operand, WorkSpec};
use std::path::Path;

const GO_ON: &str = "You were interrupted, and a tool call that was under way may or may not have taken effect. \
    Check where the work stands, and go on with it.";

const TAKING_OVER: &str =
    "Work on this has already begun in another conversation, and the files are as that left them.";

const SANDBOX: &str = "Each shell command runs in a sandbox that limits what it can write and reach. What it starts in the \
    background may end with it, so start a server and its client in one command. Put temporary files in $TMPDIR.";

pub(super) const REPEATING: &str = "You keep making the same tool calls and getting the same results. Try something else, \
    or call finish. If you go on like this, the step fails.";

/// The parts of one attempt's prompts.
pub(super) struct Prompts<'a> {
    job: &'a Job,
    work_dir: &'a Path,
    project_dir: Option<&'a Path>,
    task: &'a str,
    reentry: Option<&'a str>,
    /// What to read first.
    inputs: Vec<String>,
    is_confined: bool,
}

impl<'a> Prompts<'a> {
    pub async fn gather(
        job: &'a Job,
        context: &'a JobContext,
        project_dir: Option<&'a Path>,
        is_confined: bool,
    ) -> JobResult<Self> {
        let WorkSpec::Agent { task, reads, resume, .. } = &job.work else {
            return Err(JobError::failed("the state is no agent"));
        };
        let (mut paths, mut inputs) = (String::new(), Vec::new());
        for read in reads {
            let value = context.fetch(job, read).await?.to_text();
            match (read, asset(&value, job, context)) {
                (Operand::Read(read), _) if read.field().is_empty() => {
                    inputs.push(format!("From {}:\n{value}", read.path))
                }
                (Operand::Read(read), _) => inputs.push(format!("`{}` from {}:\n{value}", read.field(), read.path)),
                (_, Some(quoted)) => inputs.push(quoted),
                _ => paths += &format!("\n- {value}"),
            }
        }
        inputs.splice(..0, (!paths.is_empty()).then(|| format!("Read these files first:{paths}")));
        let (work_dir, task) = (context.workspace.dir(), task.as_deref().unwrap_or("Do your job."));
        Ok(Self { job, work_dir, project_dir, task, reentry: resume.as_deref(), inputs, is_confined })
    }

    /// The first prompt after a start. It repeats whatever an interrupted client may not have kept.
    pub fn opening(&self, opening: FirstPrompt, unread_steers: &[String]) -> String {
        let (reentry, inputs) = (self.reentry.map(String::from), self.inputs.iter().cloned());
        let failure = self.job.backoff.as_ref().filter(|backoff| !backoff.parked);
        let failure = failure.map(|backoff| format!("An earlier attempt at this failed: {}", backoff.error));
        let mut parts = Vec::new();
        match opening {
            FirstPrompt::Task => {
                parts.extend([self.task.into()].into_iter().chain(reentry).chain(inputs));
                parts.extend(self.feedback().into_iter().chain(failure));
                let has_begun = matches!(&self.job.work, WorkSpec::Agent { session: Some(session), .. } if session.at > self.job.invoke);
                let was_parked = self.job.backoff.as_ref().is_some_and(|backoff| backoff.parked);
                parts.extend((has_begun && was_parked).then(|| TAKING_OVER.into()));
            }
            FirstPrompt::Reentry => parts.extend(reentry.into_iter().chain(inputs)),
            FirstPrompt::Feedback => parts.extend(self.feedback()),
            FirstPrompt::GoOn => {
                parts.push(GO_ON.into());
                match (self.feedback(), reentry) {
                    (Some(feedback), _) => parts.push(feedback),
                    // The conversation may hold only an earlier visit's inputs.
                    (None, Some(reentry)) => parts.extend([reentry].into_iter().chain(inputs)),
                    (None, None) => {}
                }
            }
        }
        parts.extend_from_slice(unread_steers);
        parts.push(if opening == FirstPrompt::Feedback {
            "Put that right, then call finish again.".into()
        } else {
            self.requirements()
        });
        parts.join("\n\n")
    }

    /// All that the model needs to go on, for a conversation that has been shortened.
    pub fn brief(&self) -> String {
        // A client may cut this short, so the inputs come last.
        let parts = [self.restated_task(), self.requirements()]
            .into_iter()
            .chain(self.feedback())
            .chain(self.inputs.iter().cloned());
        parts.collect::<Vec<_>>().join("\n\n")
    }

    pub fn reminder(&self) -> String {
        format!(
            "You stopped without calling the finish tool, and the workflow cannot go on until you do. \
             Complete the work, then call it with one of these events: {}.\n\n{}\n\n{}",
            self.job.contract.events().join(", "),
            self.restated_task(),
            self.requirements()
        )
    }

    fn restated_task(&self) -> String {
        format!(
            "Your task is still this:\n{}",
            [self.task].into_iter().chain(self.reentry).collect::<Vec<_>>().join("\n\n")
        )
    }

    fn feedback(&self) -> Option<String> {
        let rejection = self.job.rejection.as_ref()?;
        let reason = rejection.reason.as_deref().unwrap_or("It gave no reason.");
        Some(format!(
            "Rejected: the workflow's check did not accept the work (rejection {}).\n{reason}",
            rejection.count
        ))
    }

    /// Where the agent works, and what it must deliver.
    fn requirements(&self) -> String {
        let mut lines = vec![format!(
            "This is one step of an automated workflow, so nobody can answer questions. Work in {}.",
            self.work_dir.display()
        )];
        lines.extend(self.is_confined.then(|| SANDBOX.into()));
        if let Some(project) = self.project_dir {
            lines.push(format!("The project's own files are in {}, and you may change them there.", project.display()));
        }
        for (artifact, path) in self.job.contract.task().artifacts.iter().zip(&self.job.artifacts) {
            lines.push(match &artifact.shape {
                Some(shape) => format!("You must write the file {path}, as JSON with this schema: {}", shape.schema()),
                None => format!("You must write the file {path}"),
            });
        }
        let mut protected: Vec<_> =
            self.job.checkouts.iter().flat_map(|it| &it.protect).map(|it| it.as_str()).collect();
        if let hyperchart::model::chart::Work::Agent(agent) = &self.job.contract.task().work {
            protected.extend(agent.protect.iter().map(|pattern| pattern.text.as_str()));
        }
        if !protected.is_empty() {
            lines.push(format!("Do not change, add or remove any file that matches {}", protected.join(", ")));
        }
        lines.push("When you are done, call the finish tool with one of these events:".into());
        let mut last = None;
        for event in self.job.contract.events() {
            let schema = self.job.contract.output_schema(&event);
            lines.push(match &schema {
                Some(_) if schema == last => format!("- {event}, with an output of the same schema"),
                Some(schema) => format!("- {event}, with an output of this schema: {schema}"),
                None => format!("- {event}"),
            });
            last = schema;
        }
        lines.join("\n")
    }
}

/// The content of a chart's asset at `path`, which is outside the working directory and so out of the agent's reach.
fn asset(path: &str, job: &Job, context: &JobContext) -> Option<String> {
    let path = Path::new(path);
    let is_laid_out = path.starts_with(context.run_dir()) && !path.starts_with(context.workspace.dir());
    let assets = job.contract.chart().assets.iter().filter(|asset| is_laid_out && path.ends_with(&*asset.name));
    let asset = assets.max_by_key(|asset| asset.name.len())?;
    Some(format!("The file {}:\n{}", asset.name, String::from_utf8_lossy(&asset.bytes)))
}
