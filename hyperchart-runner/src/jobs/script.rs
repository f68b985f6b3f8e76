//! Script steps and guards.

use super::output::{ScriptAnswer, StdoutReader, Tail};
use super::stdout_reply::StdoutReply;
use super::{DeferredWrites, JobContext, JobError, JobResult};
use crate::blocking::blocking;
use crate::error::Error;
use crate::process::{Command, Exit, Leftover, OutputSink, ProcessError, Stream};
use crate::sandbox::{Confinement, Step};
use crate::store::layout;

use crate::secrets::Mask;
use crate::store::StoreResult;
use hyperchart::Value;
use hyperchart::log::{Event, Millis, Verdict};
use hyperchart::machine::{Job, Report, WorkSpec};
use hyperchart::model::chart::{Reply, Work};
use std::time::{Duration, Instant};

/// How much of a failed script's stderr the log holds, in characters.
const FAILURE_CHARS: usize = 2_000;

/// How much of each of a guard's streams its reason holds, in characters.
const REASON_CHARS: usize = 4_000;

/// How much of what a script printed an `exit` arm gets, in characters.
const OUTPUT_CHARS: usize = 8_000;

/// A function's reason can be of any length, and a variable cannot.
const REASON_VARIABLE_CHARS: usize = 16_000;

const ATTEMPT: &str = "HYPERCHART_VALIDATION_ATTEMPT";
const REASON: &str = "HYPERCHART_REJECT_REASON";

/// How much of a leftover's command line is shown, in characters.
const COMMAND_CHARS: usize = 80;
/// A leftover that is ended this soon after the last output had not finished printing.
const STILL_PRINTING: Duration = Duration::from_secs(1);
/// A larger script is not searched for what the sandbox may have kept from it.
const SEARCHED_SCRIPT_BYTES: u64 = 256 << 10;
/// How many leftovers are named.
const NAMED_LEFTOVERS: usize = 5;

/// Takes a script's output. What it keeps has no secrets; only the reply is read as it was printed.
struct Printed<'a> {
    context: &'a JobContext,
    /// The start of the names of its two logs.
    stem: String,
    stdout: Tail,
    stderr: Tail,
    /// The streams that have printed anything.
    begun: Vec<&'static str>,
    /// Both streams, in the order in which they arrived. Kept only for a state that has an `exit`.
    both: Option<Tail>,
    masks: [Mask; 2],
    reader: StdoutReader,
    /// With `reply: stdout`, this takes the reader's place.
    reply: Option<StdoutReply>,
    last_stdout: Option<Instant>,
    leftovers: Vec<Leftover>,
    writes: DeferredWrites,
    stored: StoreResult<()>,
}

impl<'a> Printed<'a> {
    fn new(job: &Job, context: &'a JobContext) -> Self {
        let guard = match job.claim.as_ref().map(|claim| claim.guard) {
            None => String::new(),
            Some(0) => ".guard".into(),
            Some(later) => format!(".guard.{}", later + 1),
        };
        Self {
            context,
            stem: format!("{}/{}{guard}", layout::visit(context.branch(), &job.state, job.invoke), job.attempt),
            stdout: Tail::default(),
            stderr: Tail::default(),
            begun: Vec::new(),
            both: (!job.contract.action().exits.is_empty()).then(Tail::default),
            reply: StdoutReply::wanted_by(&job.contract),
            masks: Default::default(),
            reader: StdoutReader::new(job.contract.events()),
            last_stdout: None,
            leftovers: Vec::new(),
            writes: DeferredWrites::new(context.resources.documents.clone()),
            stored: Ok(()),
        }
    }

    fn keep(&mut self, stream: Stream, masked: Vec<u8>) {
        let (name, tail) = match stream {
            Stream::Stdout => ("stdout", &mut self.stdout),
            Stream::Stderr => ("stderr", &mut self.stderr),
        };
        tail.push(&masked);
        if let Some(both) = &mut self.both {
            both.push(&masked);
        }
        if self.stored.is_ok() && !masked.is_empty() {
            let log = format!("{}.{name}.log", self.stem);
            // A resume or a retry starts the same attempt again, and its log may hold the earlier start's output.
            if !self.begun.contains(&name) {
                self.begun.push(name);
                let now = crate::clock::timestamp(crate::clock::now());
                self.writes.append_if_present(log.clone(), format!("\n--- started again at {now} ---\n").into());
            }
            self.writes.append(log, masked);
        }
    }

    /// Names the leftovers that are `wanted`, if there are any.
    fn name_leftovers(&self, wanted: fn(&Leftover) -> bool) -> Option<String> {
        let quote = |leftover: &Leftover| {
            let command = self.context.resources.secrets.hide(&leftover.command);
            format!("`{}`", crate::text::shortened(&command, COMMAND_CHARS))
        };
        crate::text::first_few(self.leftovers.iter().filter(|leftover| wanted(leftover)).map(quote), NAMED_LEFTOVERS)
    }
}

impl OutputSink for Printed<'_> {
    fn take(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stdout {
            match &mut self.reply {
                Some(reply) => reply.push(bytes),
                None => self.reader.push(bytes),
            }
            self.last_stdout = Some(Instant::now());
        }
        let masked = self.masks[stream as usize].pass(bytes, &self.context.resources.secrets);
        self.keep(stream, masked);
    }

    async fn flush(&mut self) {
        if let Err(error) = self.writes.flush().await {
            self.stored = Err(error);
            self.context.cancellation.cancel();
        }
    }

    fn exited(&mut self, at: Millis) {
        self.context.note_end(at);
    }

    fn ending(&mut self, mut leftover: Leftover) {
        leftover.was_writing |=
            leftover.could_print && self.last_stdout.is_some_and(|at| at.elapsed() < STILL_PRINTING);
        self.leftovers.push(leftover);
    }

    fn close(&mut self) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            let rest = self.masks[stream as usize].rest();
            self.keep(stream, rest);
        }
    }
}

pub(crate) async fn perform(job: &Job, context: &JobContext) -> JobResult {
    let (exit, mut printed) = execute(job, context).await?;
    if job.claim.is_some() {
        return judge(job, context, &exit, &mut printed).await;
    }
    if !exit.success() {
        // It is often passed on in a variable or an argument, which cannot hold a NUL.
        let output = printed.both.as_ref().map(|both| both.text(OUTPUT_CHARS).replace('\0', "")).unwrap_or_default();
        if let Some(event) = exit.code.and_then(|status| job.contract.exit(status, &output)) {
            return Ok(Report::Completed { event, artifacts: Vec::new() });
        }
        return Err(JobError::Failed(Value::object([
            ("code", exit.code.map_or(Value::Null, |code| i64::from(code).into())),
            ("signal", exit.signal.map_or(Value::Null, Value::from)),
            ("stderr", printed.stderr.text(FAILURE_CHARS).into()),
        ])));
    }
    let (event, doubt) = match printed.reply.take() {
        Some(reply) => (reply.into_event(&job.contract).map_err(JobError::failed)?, String::new()),
        None => event_of(&mut printed, job.contract.implicit_event().map(|name| Event::new(name, None)), job)?,
    };
    context.accept(job, event).await?.map_err(|problem| JobError::failed(problem + &doubt))
}

/// What to run, and its stdin.
async fn command(job: &Job, context: &JobContext) -> JobResult<(Command, Option<String>)> {
    let WorkSpec::Script { run, env, stdin } = &job.work else {
        return Err(JobError::failed("the state is not a script"));
    };
    let mut variables = Vec::new();
    for (name, operand) in env {
        variables.push((name.to_string(), context.fetch(job, operand).await?.to_text()));
    }
    variables.extend(context.variables(job));
    if let Some(rejection) = job.rejection.as_ref().filter(|_| job.claim.is_none()) {
        let reason = rejection
            .reason
            .as_ref()
            .map(|reason| reason.chars().filter(|&c| c != '\0').take(REASON_VARIABLE_CHARS).collect());
        variables.push((ATTEMPT.into(), rejection.count.to_string()));
        variables.extend(reason.map(|reason| (REASON.into(), reason)));
    }
    let command = Command {
        program: run.first().cloned().unwrap_or_default(),
        args: run.iter().skip(1).cloned().collect(),
        env: variables,
        // These may come from a run around this one.
        env_remove: [ATTEMPT, REASON].map(String::from).into(),
        dir: context.workspace.dir().into(),
    };
    let stdin = job.claim.as_ref().map(|claim| claim.event.to_value().to_string()).or_else(|| stdin.clone());
    Ok((command, stdin))
}

/// What runs `command` in the job's sandbox, if it has one.
async fn confine(command: Command, job: &Job, context: &JobContext) -> JobResult<(Command, Option<Confinement>)> {
    if context.resources.confining.allowed(&job.contract).is_none() {
        return Ok((command, None));
    }
    let is_judged = job.claim.is_some() && matches!(job.contract.action().task.work, Work::Agent(_));
    // A guard runs the agent's code, which could otherwise rewrite the guard for the next try.
    let programs = if is_judged { context.guard_programs(job).await?.paths(&command.dir) } else { Vec::new() };
    let env = command.env.clone();
    let adjust = move |step: &mut Step| {
        step.protected.extend(programs);
        // What the chart itself sets is meant for the script.
        step.allowed.secrets =
            step.allowed.secrets.iter().cloned().chain(env.iter().map(|(name, _)| name.as_str().into())).collect();
        step.variables.extend(env);
    };
    let Some(mut confinement) = context.confine(job, adjust).await? else { return Ok((command, None)) };
    let program = context.resources.supervisor.locate(&command).map_err(JobError::failed)?;
    let (confined, confinement) = blocking(move || (confinement.script(command, &program), confinement)).await;
    Ok((confined.map_err(JobError::failed)?, Some(confinement)))
}

/// A command's words, and the text of the scripts that they name.
fn code_of(words: &[String], dir: &std::path::Path) -> String {
    let files = super::program_words(words.iter().map(String::as_str).collect()).into_iter().map(|word| dir.join(word));
    let scripts =
        files.filter(|file| file.metadata().is_ok_and(|found| found.is_file() && found.len() < SEARCHED_SCRIPT_BYTES));
    words.iter().cloned().chain(scripts.flat_map(std::fs::read_to_string)).collect::<Vec<_>>().join("\n")
}

/// Runs the script to its end.
async fn execute<'a>(job: &Job, context: &'a JobContext) -> JobResult<(Exit, Printed<'a>)> {
    let (command, stdin) = command(job, context).await?;
    let words = [std::slice::from_ref(&command.program), &command.args].concat();
    let (command, confinement) = confine(command, job, context).await?;
    let artifacts = job.artifacts.iter().map(|path| command.dir.join(path.as_str())).collect();
    let mut printed = Printed::new(job, context);
    let supervisor = &context.resources.supervisor;
    let ran =
        supervisor.run(command, stdin.map(String::into_bytes), artifacts, &mut printed, &context.cancellation).await;
    if let Some(confinement) = confinement {
        let output = [&printed.stderr, &printed.stdout].map(|tail| tail.text(REASON_CHARS)).join("\n");
        let dir = context.workspace.dir().to_owned();
        let has_failed = ran.as_ref().is_ok_and(|exit| !exit.success());
        // Removing its temporary folder can take a while.
        let advice =
            blocking(
                move || if has_failed { confinement.advice(&code_of(&words, &dir), &output) } else { String::new() },
            )
            .await;
        printed.keep(Stream::Stderr, advice.into_bytes());
        printed.flush().await;
    }
    std::mem::replace(&mut printed.stored, Ok(())).map_err(Error::from)?;
    let exit = match ran {
        Ok(_) | Err(ProcessError::Cancelled) if context.cancellation.is_cancelled() => return Err(JobError::Cancelled),
        ran => ran.map_err(JobError::failed)?,
    };
    if let Some(ended) = printed.name_leftovers(|_| true) {
        context.warn(job, format!("ended what the script left running: {ended}"));
    }
    if let Some(cut) = printed.name_leftovers(|leftover| leftover.was_writing)
        && exit.success()
    {
        return Err(JobError::failed(format_args!(
            "{cut} had not finished the script's output or an artifact when its time was up, and was ended; \
             have the script `wait` for it, or end it, or send its output elsewhere"
        )));
    }
    Ok((exit, printed))
}

/// The event on the last line, or else `implicit`, with a remark to add if that is then refused.
fn event_of(printed: &mut Printed, implicit: Option<Event>, job: &Job) -> JobResult<(Event, String)> {
    let doubt = match printed.reader.answer() {
        ScriptAnswer::Event(event) => return Ok((event, String::new())),
        ScriptAnswer::Failed(error) => return Err(JobError::Failed(error)),
        ScriptAnswer::Unusable(why) => {
            return Err(JobError::failed(format_args!("the event on the last line of stdout cannot be stored: {why}")));
        }
        ScriptAnswer::Nothing(why) => {
            why.map(|why| format!(" (the last line of stdout is no event: {why})")).unwrap_or_default()
        }
    };
    if let Some(earlier) = printed.reader.earlier_event()
        && job.claim.is_none()
        && implicit.as_ref().is_none_or(|implicit| implicit.name != *earlier)
    {
        return Err(JobError::failed(format_args!(
            "the script printed the event `{earlier}` and then more text; end stdout with the event, and send the rest to stderr"
        )));
    }
    let events = job.contract.events();
    let needs_output = !matches!(job.contract.task().reply, Reply::Any);
    let example = format!(
        r#"{{"type":"{}"{}}}"#,
        events.first().map_or("DONE", |event| event),
        if needs_output { r#","output":…"# } else { "" }
    );
    match implicit {
        Some(event) if needs_output => Ok((event, format!("; end stdout with a line such as {example}{doubt}"))),
        Some(event) => Ok((event, String::new())),
        None => Err(JobError::failed(format_args!(
            "the script exited without choosing among {}; end stdout with a line such as {example}{doubt}",
            events.join(", ")
        ))),
    }
}

async fn judge(job: &Job, context: &JobContext, exit: &Exit, printed: &mut Printed<'_>) -> JobResult {
    if !exit.success() {
        let ends = [printed.stderr.text(REASON_CHARS), printed.stdout.text(REASON_CHARS)];
        let reason = ends.iter().map(|end| end.trim()).filter(|end| !end.is_empty()).collect::<Vec<_>>().join("\n");
        return Err(JobError::failed(if reason.is_empty() { exit.to_string() } else { reason }));
    }
    if !matches!(job.contract.task().reply, Reply::Any) {
        let (event, doubt) = event_of(printed, Some(Event::new("DONE", None)), job)?;
        job.contract
            .check(event)
            .map_err(|refusal| JobError::failed(format_args!("the guard's own reply: {refusal}{doubt}")))?;
    } else if let ScriptAnswer::Failed(error) = printed.reader.answer() {
        return Err(JobError::Failed(error));
    }
    Ok(Report::Judged { verdict: Verdict::Accepted, artifacts: context.pin(job).await?.map_err(JobError::failed)? })
}
