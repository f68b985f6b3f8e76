//! Actions and guards.

use super::checkout::patterns;
use super::cursor::Cursor;
use super::{Reader, types};
use crate::chart::*;
use crate::check::Code;
use crate::json::JAVASCRIPT;
use crate::{Str, Value};

const FIELDS: &str = "kind uid name task model thinking tools reads command args env stdin module export reply \
    eventReply artifacts prompt options context protect client mcp sandbox commit from for replyFrom form";

/// What only a guard in a list has, since a lone one's are on its state.
const POLICY_FIELDS: &str = "retries onReject";

impl Reader<'_> {
    pub(super) fn action(self, state: Cursor) -> Action {
        let at = state.field("action");
        if at.value.is_none() {
            at.fail(Code::MissingAction, "the state has no `action`; give it an agent, a script or a user");
        }
        let work = match at.object(Code::InvalidAction, "an action").kind() {
            "agent" => Work::Agent(self.agent(state, at)),
            "script" => Work::Script(self.script(at, Code::InvalidScript)),
            "user" => Work::User(User {
                prompt: self.template(at.field("prompt"), Code::InvalidUserPrompt),
                options: at.list("options", Code::InvalidUserOption, |at| at.text(Code::InvalidUserOption)),
            }),
            "fn" => Work::Function(self.function(at)),
            "merge" => Work::Merge(self.merge(state, at)),
            "wait" => {
                let subject = state.on_state_or_action("for", Code::InvalidWait);
                Work::Wait(Wait { subject: subject.map(|at| self.word(at, Code::InvalidWait)) })
            }
            _ => {
                at.field("kind")
                    .expected(Code::InvalidActionKind, r#""agent", "script", "user", "fn", "merge" or "wait""#);
                missing_function(Str::default())
            }
        };
        Action {
            task: self.task(at, work, FIELDS),
            guards: Self { in_guard: true, ..self }.guards(state),
            exits: self.exits(state),
            after: state.optional("after").map(|at| self.after(at)),
            retry: state.optional("retry").map(|at| self.retry(at)),
            reenter: self.reenter(state),
        }
    }

    fn exits(self, state: Cursor) -> List<Transition> {
        let by_status = self.transitions(state, "exits", Code::InvalidExit, Code::InvalidExit);
        by_status.iter().map(|arm| Transition { event: exit_event(&arm.event), ..arm.clone() }).collect()
    }

    fn task(self, at: Cursor, work: Work, fields: &str) -> Task {
        at.check_spelling(Code::InvalidAction, fields);
        let reply = match (at.optional("reply"), at.optional("eventReply")) {
            _ if matches!(work, Work::Merge(_)) => Reply::Event(Merge::reply_type()),
            (None, None) => Reply::Any,
            (Some(output), None) => Reply::Output(types::ty(output)),
            (output, Some(event)) => {
                if output.is_some() {
                    event.fail(Code::InvalidSchema, "give `reply` or `eventReply`, not both");
                }
                Reply::Event(types::ty(event))
            }
        };
        let code = Code::InvalidArtifact;
        let artifact = |(name, at): (&Str, Cursor)| Artifact {
            name: name.clone(),
            path: self.template(at.object(code, "`{path, shape}`").field("path"), code),
            shape: at.optional("shape").map(types::ty),
            existing: at.flag("existing", code),
            mark: at.mark,
        };
        Task { work, reply, artifacts: at.table("artifacts", code, artifact) }
    }

    fn agent(self, state: Cursor, at: Cursor) -> Agent {
        let code = Code::InvalidAgentOption;
        let context = at.optional("context");
        if let Some(context) = context.filter(|context| context.as_str() != Some("none")) {
            context.expected(code, r#""none""#);
        }
        let name = |key| at.optional(key).map(|at| self.setting(at, code, |at| at.name(code)));
        Agent {
            profile: at.optional("name").map(|at| at.name(Code::InvalidAgentName)),
            task: at.optional("task").map(|at| self.template(at, Code::InvalidTemplate)),
            model: name("model"),
            thinking: name("thinking"),
            tools: at.optional("tools").map(|at| at.items(code).into_iter().map(|at| at.text(code)).collect()),
            reads: self.exprs(at, "reads", Code::InvalidTemplate),
            protect: patterns(state.on_state_or_action("protect", Code::InvalidProtect)),
            client: name("client"),
            mcp: at.list("mcp", code, |at| at.name(code)),
            project_context: context.is_none(),
        }
    }

    fn script(self, at: Cursor, code: Code) -> Script {
        let command = at.field("command");
        if !matches!(command.value, Some(Value::Object(_))) {
            command.name(code);
        }
        let variable = |(name, at): (&Str, Cursor)| Binding {
            name: name.clone(),
            value: self.expr(at, Code::InvalidTemplate),
            mark: at.mark,
        };
        let args = at.optional("args").map(|args| args.items(code)).unwrap_or_default();
        let reply_from = at.optional("replyFrom");
        if let Some(stream) = reply_from.filter(|stream| stream.as_str() != Some("stdout")) {
            stream.expected(code, r#""stdout""#);
        }
        Script {
            replies_on_stdout: reply_from.is_some(),
            run: [command].into_iter().chain(args).map(|at| self.word(at, code)).collect(),
            env: at.table("env", Code::InvalidScript, variable),
            stdin: at.optional("stdin").map(|at| self.template(at, Code::InvalidTemplate)),
        }
    }

    /// One word of a command: plain text, or an expression.
    pub(super) fn word(self, at: Cursor, code: Code) -> Expr {
        match at.value {
            Some(Value::Object(_)) => self.expr(at, code),
            _ => Expr::Const(Const::Json(at.text(code).into())),
        }
    }

    fn function(self, at: Cursor) -> Function {
        let code = Code::InvalidFunction;
        Function {
            name: at.field("name").name(code),
            form: match at.peek("form").and_then(Value::as_str) {
                Some("expression") => FunctionForm::Expression,
                Some("asyncExpression") => FunctionForm::AsyncExpression,
                _ => FunctionForm::Call,
            },
            args: self.exprs(at, "args", code),
            takes_context: at.flag("context", code),
            call: None,
        }
    }

    fn guards(self, state: Cursor) -> List<Guard> {
        let on_reject = state.optional("onReject");
        let retries = state.optional("retries");
        let Some(at) = state.optional("validate") else {
            // TypeScript Hyperchart lets an actor's states carry these, to no effect.
            if self.outline.actor_around(self.node).is_none() {
                let message = "this applies to a guard, and the state has no `validate`";
                if let Some(at) = on_reject {
                    at.fail(Code::InvalidOnReject, message);
                }
                if let Some(at) = retries {
                    at.fail(Code::InvalidRetries, message);
                }
            }
            return List::EMPTY;
        };
        let is_list = at.value.and_then(Value::as_array).is_some();
        let fields = if is_list { format!("{FIELDS} {POLICY_FIELDS}") } else { FIELDS.to_owned() };
        let guard = |at: Cursor| {
            let own = |key| at.optional(key).filter(|_| is_list);
            self.guard(at, &fields, own("onReject").or(on_reject), own("retries").or(retries))
        };
        at.one_or_many(Code::InvalidGuard).into_iter().map(guard).collect()
    }

    fn guard(self, at: Cursor, fields: &str, on_reject: Option<Cursor>, retries: Option<Cursor>) -> Guard {
        let code = Code::InvalidGuard;
        let work = match at.object(code, "a guard").kind() {
            "script" => Work::Script(self.script(at, code)),
            "fn" => Work::Function(self.function(at)),
            "tsImport" => {
                let module = at.field("module").name(code);
                let export = at.field("export").name(code);
                let message = format!("the guard `{export}` is written in JavaScript, so it cannot run here");
                at.findings.report(Code::NeedsJavascript, at.mark, message);
                missing_function(format!("{JAVASCRIPT}{module}#{export}").into())
            }
            _ => {
                at.field("kind").expected(code, r#""script" or "fn""#);
                missing_function(Str::default())
            }
        };
        if let Some(policy) = on_reject.filter(|at| !matches!(at.as_str(), Some("resume" | "restart"))) {
            policy.expected(Code::InvalidOnReject, r#""resume" or "restart""#);
        }
        Guard {
            task: self.task(at, work, fields),
            retries: retries.map(|at| self.count(at, 0, Code::InvalidRetries)),
            restart: on_reject.and_then(Cursor::as_str) == Some("restart"),
        }
    }

    fn retry(self, at: Cursor) -> Retry {
        let code = Code::InvalidRetry;
        let backoff = |at| self.setting(at, code, |at| at.whole_number(0, code));
        Retry {
            attempts: self.count(at.object(code, "`{attempts, backoffMs}`").field("attempts"), 1, code),
            backoff_ms: at.optional("backoffMs").map_or(Setting::Literal(0), backoff),
        }
    }

    fn after(self, at: Cursor) -> After {
        let code = Code::InvalidAfter;
        let delay = at.object(code, "`{delayMs, target}`").field("delayMs");
        let millis = |delay: Cursor| {
            let number = delay.value.and_then(Value::as_number).filter(|number| number.as_f64() > 0.0);
            if number.is_none() {
                delay.expected(code, "a number of milliseconds above 0");
            }
            number.map_or(1, |number| number.as_u64().unwrap_or(number.as_f64().ceil() as u64))
        };
        After { delay_ms: self.setting(delay, code, millis), target: self.target(at, (code, Code::UnknownAfterTarget)) }
    }

    pub(super) fn reenter(self, state: Cursor) -> Option<Reenter> {
        let at = state.optional("onReenter")?;
        let code = Code::InvalidOnReenter;
        if at.kind() == "resume" {
            return Some(Reenter::Resume(self.template(at.field("message"), code)));
        }
        if at.as_str() != Some("restart") {
            at.expected(code, r#""restart" or `{"kind": "resume", "message": …}`"#);
        }
        Some(Reenter::Restart)
    }
}

/// A function that this program does not have.
fn missing_function(name: Str) -> Work {
    Work::Function(Function { name, form: FunctionForm::Call, args: List::EMPTY, takes_context: false, call: None })
}
