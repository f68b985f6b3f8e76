//! Script steps and guards.

use super::output::{LastLine, Said, Tail};
use super::{JobContext, Tried, Trouble};
use crate::Error;
use crate::process::{Command, Exit, ProcessError, Stream};
use crate::run::names;
use crate::secrets::Mask;
use hyperchart::Value;
use hyperchart::log::{Event, Verdict};
use hyperchart::machine::{Job, Order, Report};
use hyperchart::model::chart::Reply;

/// How much of a failed script's stderr the log holds, in characters.
const FAILURE_CHARS: usize = 2_000;

/// How much of each of a guard's streams its reason holds, in characters.
const REASON_CHARS: usize = 4_000;

/// A function's reason can be of any length, and a variable cannot.
const REASON_VARIABLE_CHARS: usize = 16_000;

const ATTEMPT: &str = "HYPERCHART_VALIDATION_ATTEMPT";
const REASON: &str = "HYPERCHART_REJECT_REASON";

#[derive(Default)]
struct Printed {
    stdout: Tail,
    stderr: Tail,
    last_line: LastLine,
}

impl Printed {
    fn said(&self) -> Said {
        match self.last_line.said() {
            Said::Nothing(why) => self.stdout.failure().map_or(Said::Nothing(why), Said::Failed),
            said => said,
        }
    }
}

pub(super) async fn perform(job: &Job, context: &JobContext) -> Tried {
    let (exit, printed) = execute(job, context).await?;
    if job.claim.is_some() {
        return judge(job, context, &exit, &printed).await;
    }
    if !exit.success() {
        return Err(Trouble::Failed(Value::object([
            ("code", exit.code.map_or(Value::Null, |code| i64::from(code).into())),
            ("signal", exit.signal.map_or(Value::Null, Value::from)),
            ("stderr", printed.stderr.text(FAILURE_CHARS).into()),
        ])));
    }
    let (event, doubt) = event_of(&printed, job.contract.implicit_event().map(|name| Event::new(name, None)), job)?;
    context.accept(job, event).await?.map_err(|problem| Trouble::failed(problem + &doubt))
}

/// What to run, and its stdin.
async fn command(job: &Job, context: &JobContext) -> Tried<(Command, Option<String>)> {
    let Order::Script { run, env, stdin } = &job.order else {
        return Err(Trouble::failed("the state is not a script"));
    };
    let (place, mut variables) = (&context.place, Vec::new());
    for (name, operand) in env {
        variables.push((name.to_string(), context.fetch(operand).await?.to_text()));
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
        dir: place.workspace.dir().into(),
    };
    let stdin = job.claim.as_ref().map(|claim| claim.event.to_value().to_string()).or_else(|| stdin.clone());
    Ok((command, stdin))
}

/// Runs the script to its end. What is kept of its output has no secrets; only its reply is read as printed.
async fn execute(job: &Job, context: &JobContext) -> Tried<(Exit, Printed)> {
    let ((command, stdin), shared) = (command(job, context).await?, &context.place.shared);
    let guard = if job.claim.is_some() { ".guard" } else { "" };
    let stem = format!("{}/{}{guard}", names::visit(&context.place.branch, &job.state, job.invoke), job.attempt);
    let (mut printed, mut kept) = (Printed::default(), Ok(()));
    let mut keep = |stream, bytes: Vec<u8>| {
        let (name, tail) =
            if stream == Stream::Stdout { ("stdout", &mut printed.stdout) } else { ("stderr", &mut printed.stderr) };
        tail.push(&bytes);
        if kept.is_ok() && !bytes.is_empty() {
            kept = shared.run.store().append(&format!("{stem}.{name}.log"), &bytes);
            kept.as_ref().inspect_err(|_| context.cancellation.cancel()).ok();
        }
    };
    let (mut stdout, mut stderr) = (Mask::default(), Mask::default());
    let on_output = |stream, bytes: &[u8]| match stream {
        Stream::Stdout => {
            printed.last_line.push(bytes);
            keep(stream, stdout.pass(bytes, &shared.secrets));
        }
        Stream::Stderr => keep(stream, stderr.pass(bytes, &shared.secrets)),
    };
    let ran = shared.supervisor.run(command, stdin.map(String::into_bytes), on_output, &context.cancellation).await;
    keep(Stream::Stdout, stdout.rest());
    keep(Stream::Stderr, stderr.rest());
    kept.map_err(Error::from)?;
    match ran {
        Ok(_) | Err(ProcessError::Cancelled) if context.cancellation.is_cancelled() => Err(Trouble::Cancelled),
        Ok(exit) => Ok((exit, printed)),
        Err(error) => Err(Trouble::failed(error)),
    }
}

/// The event on the last line, or else `implicit`, with a remark to add if that is then refused.
fn event_of(printed: &Printed, implicit: Option<Event>, job: &Job) -> Tried<(Event, String)> {
    let doubt = match printed.said() {
        Said::Event(event) => return Ok((event, String::new())),
        Said::Failed(error) => return Err(Trouble::Failed(error)),
        Said::Unusable(why) => {
            return Err(Trouble::failed(format_args!("the event on the last line of stdout cannot be stored: {why}")));
        }
        Said::Nothing(why) => {
            why.map(|why| format!(" (the last line of stdout is no event: {why})")).unwrap_or_default()
        }
    };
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
        None => Err(Trouble::failed(format_args!(
            "the script exited without choosing among {}; end stdout with a line such as {example}{doubt}",
            events.join(", ")
        ))),
    }
}

async fn judge(job: &Job, context: &JobContext, exit: &Exit, printed: &Printed) -> Tried {
    if !exit.success() {
        let ends = [printed.stderr.text(REASON_CHARS), printed.stdout.text(REASON_CHARS)];
        let reason = ends.iter().map(|end| end.trim()).filter(|end| !end.is_empty()).collect::<Vec<_>>().join("\n");
        return Err(Trouble::failed(if reason.is_empty() { exit.to_string() } else { reason }));
    }
    if !matches!(job.contract.task().reply, Reply::Any) {
        let (event, doubt) = event_of(printed, Some(Event::new("DONE", None)), job)?;
        job.contract
            .check(event)
            .map_err(|refusal| Trouble::failed(format_args!("the guard's own reply: {refusal}{doubt}")))?;
    } else if let Said::Failed(error) = printed.said() {
        return Err(Trouble::Failed(error));
    }
    Ok(Report::Judged { verdict: Verdict::Accepted, artifacts: context.pin(job).await?.map_err(Trouble::failed)? })
}
