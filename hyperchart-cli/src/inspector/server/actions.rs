//! What a person can do to a run. Each is one of the run's own operations.

use super::response::Json;
use crate::inspector::catalog::Catalog;
use crate::inspector::error::{InspectorError, Result};
use crate::inspector::query::Query;
use hyperchart::log::{Seq, present};
use hyperchart::{Object, Str, Value};
use hyperchart_runner::Run;
use hyperchart_runner::internal::form::Input;
use hyperchart_runner::internal::text;
use hyperchart_runner::run::{Answer, Fork, Resume, ResumeChanges, RewindOptions, RewindTo, Signal};
use serde::{Deserialize, Serialize};

/// A `draft` is what was typed into a form, which stands in for the value that it means.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Action {
    Respond(Respond),
    Steer(Steer),
    Signal(SendSignal),
    Stop {},
    Resume(GoOn),
    Retry(GoOn),
    Fork(MakeFork),
    Rewind(Rewind),
    Apply { branch: Option<Str> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Respond {
    event: Str,
    #[serde(default, deserialize_with = "present")]
    output: Option<Value>,
    #[serde(default, deserialize_with = "present")]
    draft: Option<Value>,
    gate: Option<Seq>,
    branch: Option<Str>,
    resume: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Steer {
    state: Option<String>,
    /// The one visit that the message is for, in place of whichever agent is at work in `state`.
    visit: Option<Seq>,
    message: String,
    branch: Option<Str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SendSignal {
    name: Str,
    #[serde(default, deserialize_with = "present")]
    data: Option<Value>,
    #[serde(default, deserialize_with = "present")]
    draft: Option<Value>,
    subject: Option<Str>,
    id: Option<Str>,
    branch: Option<Str>,
    resume: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct GoOn {
    branch: Option<Str>,
    /// Other branches to drive beside it.
    #[serde(default)]
    with: Vec<Str>,
    budget_usd: Option<f64>,
    /// Whether to go on with the run's `chart.json` as it has been edited.
    #[serde(default)]
    edited_chart: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct MakeFork {
    name: Str,
    at: Seq,
    reason: Option<String>,
    branch: Option<Str>,
    #[serde(default)]
    args: Object,
    draft: Option<Value>,
    /// Whether only to find out if it would be refused.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Rewind {
    at: Option<Seq>,
    after: Option<bool>,
    /// In place of `at`: as far as an edited chart needs.
    #[serde(default)]
    compatible: bool,
    branch: Option<Str>,
    #[serde(default)]
    keep_files: bool,
    #[serde(default)]
    dry_run: bool,
    /// The head that the sender saw. If the branch has moved on, nothing is done.
    head: Option<Seq>,
}

/// A run that has been set going.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Resumed {
    pub run_id: String,
    /// What the person should know.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stopped<'a> {
    run_id: &'a str,
    was_running: bool,
}

fn invalid(problem: impl ToString) -> InspectorError {
    InspectorError::BadRequest(problem.to_string())
}

pub(super) fn read_body(body: &[u8]) -> Result<Value> {
    text::decode_json(if body.is_empty() { b"{}" } else { body }).map_err(invalid)
}

/// The run that an action is for.
struct Target<'a> {
    catalog: &'a Catalog,
    key: &'a str,
    run: Run,
}

pub(super) fn act(catalog: &Catalog, key: &str, name: &str, body: &[u8]) -> Result<Json> {
    let target = Target { catalog, key, run: catalog.run(key)? };
    match Value::object([(name, read_body(body)?)]).decode().map_err(invalid)? {
        Action::Respond(respond) => target.respond(respond),
        Action::Steer(steer) => target.steer(steer),
        Action::Signal(signal) => target.signal(signal),
        Action::Stop {} => Json::of(&Stopped { run_id: target.run.id(), was_running: target.run.stop()? }),
        Action::Resume(how) => target.go_on(how, false),
        Action::Retry(how) => target.go_on(how, true),
        Action::Fork(fork) => target.fork(fork),
        Action::Rewind(rewind) => target.rewind(rewind),
        Action::Apply { branch } => Json::of(&target.run.apply(&target.branch(branch))?),
    }
}

impl Target<'_> {
    fn branch(&self, named: Option<Str>) -> Str {
        named.unwrap_or_else(|| self.run.latest_branch())
    }

    fn respond(&self, Respond { event, mut output, draft, gate, branch, resume }: Respond) -> Result<Json> {
        if let Some(draft) = draft {
            let gate = gate.ok_or_else(|| invalid("a `draft` needs its `gate`"))?;
            // A gate that has closed has no form. The run then says what became of it.
            let schema = self.catalog.view(self.key, branch.as_deref(), |view| view.answer_schema(gate, &event))?;
            output = schema.map(|schema| Input::of(&schema).read(&draft)).transpose()?;
        }
        let answer = Answer { gate, branch, resume: resume.unwrap_or(true), ..Answer::new(event, output) };
        Json::of(&self.run.respond(&answer)?)
    }

    fn steer(&self, Steer { state, visit, message, branch }: Steer) -> Result<Json> {
        let branch = self.branch(branch);
        let agent = match visit {
            None => state.ok_or_else(|| invalid("it needs a `state` or a `visit`"))?,
            Some(visit) => {
                let progress = self.run.progress()?;
                let session =
                    progress.live().find(|session| session.branch_id == branch && session.invoke_seq_id == visit);
                let ended = || {
                    InspectorError::Outdated(
                        "the agent of that visit is not at work, so the message was not sent".into(),
                    )
                };
                session.ok_or_else(ended)?.key()
            }
        };
        Json::of(&self.run.steer(&branch, &agent, &message)?)
    }

    fn signal(&self, SendSignal { name, mut data, draft, subject, id, branch, resume }: SendSignal) -> Result<Json> {
        if let Some(draft) = draft {
            let program = self.run.chart()?.program();
            let payload =
                program.signals().find(|signal| signal.name == name).and_then(|signal| signal.payload.as_ref());
            data = payload.map(|payload| Input::of(&payload.schema()).read(&draft)).transpose()?;
        }
        let signal = Signal {
            subject,
            id,
            branch: self.branch(branch),
            resume: resume.unwrap_or(true),
            ..Signal::new(name, data)
        };
        Json::of(&self.run.signal(&signal)?)
    }

    fn go_on(&self, how: GoOn, retry: bool) -> Result<Json> {
        let mut branches = vec![self.branch(how.branch)];
        for other in how.with {
            if !branches.contains(&other) {
                branches.push(other);
            }
        }
        let chart = if how.edited_chart { self.run.unoffered_edit() } else { None };
        let changes = ResumeChanges { budget_usd: how.budget_usd, chart };
        let notes = self.run.resume_in_background_with(&Resume { branches, retry }, &changes)?;
        Json::of(&Resumed { run_id: self.run.id().into(), notes })
    }

    fn fork(&self, MakeFork { name, at, reason, branch, mut args, draft, dry_run }: MakeFork) -> Result<Json> {
        if let Some(draft) = draft {
            let query = Query { at: Some(at), ..Query::default() };
            let before = self.catalog.view(self.key, branch.as_deref(), |view| view.args(&query))?;
            let typed = Input::of_arguments(self.run.chart()?.chart(), &before).read(&draft)?;
            let typed = typed.as_object().cloned().unwrap_or_default();
            args = typed.iter().filter(|(name, value)| before.get(name) != Some(value)).cloned().collect();
        }
        let fork = Fork { name, at, reason, args, source: branch, ..Fork::default() };
        if dry_run {
            self.run.check_fork(&fork)?;
            return Json::of(&Object::default());
        }
        Json::of(&self.run.fork(&fork)?)
    }

    fn rewind(&self, rewind: Rewind) -> Result<Json> {
        let branch = self.branch(rewind.branch);
        let to = match rewind.at {
            _ if rewind.compatible => RewindTo::Compatible(None),
            Some(seq) => RewindTo::Record { seq, after: rewind.after.unwrap_or(false) },
            None => return Err(invalid("it needs `at` or `compatible`")),
        };
        if rewind.head.is_some()
            && rewind.head
                != self
                    .catalog
                    .view(self.key, Some(&branch), |view| Ok(view.follower().log().index().branch(&branch)?.head))?
        {
            return Err(InspectorError::Outdated(
                "the branch has moved on since this was asked, so nothing was changed".into(),
            ));
        }
        let options =
            RewindOptions { keep_files: rewind.keep_files, dry_run: rewind.dry_run, ..RewindOptions::default() };
        Json::of(&self.run.rewind_with(&branch, to, &options)?)
    }
}
