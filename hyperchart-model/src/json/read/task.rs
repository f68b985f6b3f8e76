//! Actions and guards.

use super::cursor::At;
use super::{Reader, types};
use crate::chart::*;
use crate::check::Code;
use crate::json::JAVASCRIPT;
use crate::{Str, Value};

const FIELDS: &str = "kind uid name task model thinking tools reads command args env stdin module export reply \
    eventReply artifacts prompt options context";

impl Reader<'_> {
    pub(super) fn action(self, state: At) -> Action {
        let at = state.field("action");
        if at.value.is_none() {
            at.fail(Code::MissingAction, "the state has no `action`; give it an agent, a script or a user");
        }
        let work = match at.object(Code::InvalidAction, "an action").kind() {
            "agent" => Work::Agent(self.agent(at)),
            "script" => Work::Script(self.script(at, Code::InvalidScript)),
            "user" => Work::User(User {
                prompt: self.template(at.field("prompt"), Code::InvalidUserPrompt),
                options: at.list("options", Code::InvalidUserOption, |at| at.text(Code::InvalidUserOption)),
            }),
            "fn" => Work::Function(self.function(at)),
            _ => {
                at.field("kind").expected(Code::InvalidActionKind, r#""agent", "script", "user" or "fn""#);
                absent(Str::default())
            }
        };
        Action {
            task: self.task(at, work),
            guard: self.guard(state),
            after: state.optional("after").map(|at| self.after(at)),
            retry: state.optional("retry").map(retry),
            reenter: self.reenter(state),
        }
    }

    fn task(self, at: At, work: Work) -> Task {
        at.check_spelling(Code::InvalidAction, FIELDS);
        let reply = match (at.optional("reply"), at.optional("eventReply")) {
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
        let artifact = |(name, at): (&Str, At)| Artifact {
            name: name.clone(),
            path: self.template(at.object(code, "`{path, shape}`").field("path"), code),
            shape: at.optional("shape").map(types::ty),
            mark: at.mark,
        };
        Task { work, reply, artifacts: at.table("artifacts", code, artifact) }
    }

    fn agent(self, at: At) -> Agent {
        let code = Code::InvalidAgentOption;
        Agent {
            profile: at.optional("name").map(|at| at.name(Code::InvalidAgentName)),
            task: at.optional("task").map(|at| self.template(at, Code::InvalidTemplate)),
            model: at.optional("model").map(|at| at.name(code)),
            thinking: at.optional("thinking").map(|at| at.name(code)),
            tools: at.optional("tools").map(|at| at.items(code).into_iter().map(|at| at.text(code)).collect()),
            reads: self.exprs(at, "reads", Code::InvalidTemplate),
        }
    }

    fn script(self, at: At, code: Code) -> Script {
        let command = at.field("command");
        if !matches!(command.value, Some(Value::Object(_))) {
            command.name(code);
        }
        let word = |at: At| match at.value {
            Some(Value::Object(_)) => self.expr(at, code),
            _ => Expr::Const(Const::Json(at.text(code).into())),
        };
        let variable = |(name, at): (&Str, At)| Binding {
            name: name.clone(),
            value: self.expr(at, Code::InvalidTemplate),
            mark: at.mark,
        };
        let args = at.optional("args").map(|args| args.items(code)).unwrap_or_default();
        Script {
            run: [command].into_iter().chain(args).map(word).collect(),
            env: at.table("env", Code::InvalidScript, variable),
            stdin: at.optional("stdin").map(|at| self.template(at, Code::InvalidTemplate)),
        }
    }

    fn function(self, at: At) -> Function {
        let code = Code::InvalidFunction;
        Function {
            name: at.field("name").name(code),
            args: self.exprs(at, "args", code),
            takes_context: at.flag("context", code),
            call: None,
        }
    }

    fn guard(self, state: At) -> Option<Guard> {
        let (on_reject, retries) = (state.optional("onReject"), state.optional("retries"));
        let Some(at) = state.optional("validate") else {
            // TypeScript Hyperchart lets an actor's states carry these, to no effect.
            if self.outline.actor_around(self.node).is_none() {
                let message = "this applies to a guard, and the state has no `validate`";
                on_reject.inspect(|at| at.fail(Code::InvalidOnReject, message));
                retries.inspect(|at| at.fail(Code::InvalidRetries, message));
            }
            return None;
        };
        let code = Code::InvalidGuard;
        let work = match at.object(code, "a guard").kind() {
            "script" => Work::Script(self.script(at, code)),
            "fn" => Work::Function(self.function(at)),
            "tsImport" => {
                let (module, export) = (at.field("module").name(code), at.field("export").name(code));
                let message = format!("the guard `{export}` is written in JavaScript, so it cannot run here");
                at.notes.report(Code::NeedsJavascript, at.mark, message);
                absent(format!("{JAVASCRIPT}{module}#{export}").into())
            }
            _ => {
                at.field("kind").expected(code, r#""script" or "fn""#);
                absent(Str::default())
            }
        };
        if let Some(policy) = on_reject.filter(|at| !matches!(at.as_str(), Some("resume" | "restart"))) {
            policy.expected(Code::InvalidOnReject, r#""resume" or "restart""#);
        }
        Some(Guard {
            task: self.task(at, work),
            retries: retries.map(|at| at.count(0, Code::InvalidRetries)),
            restart: on_reject.and_then(At::as_str) == Some("restart"),
        })
    }

    fn after(self, at: At) -> After {
        let code = Code::InvalidAfter;
        let delay = at.object(code, "`{delayMs, target}`").field("delayMs");
        let number = delay.value.and_then(Value::as_number).filter(|number| number.as_f64() > 0.0);
        if number.is_none() {
            delay.expected(code, "a number of milliseconds above 0");
        }
        After {
            delay_ms: number.map_or(1, |number| number.as_u64().unwrap_or(number.as_f64().ceil() as u64)),
            target: self.target(at, (code, Code::UnknownAfterTarget)),
        }
    }

    pub(super) fn reenter(self, state: At) -> Option<Reenter> {
        let (at, code) = (state.optional("onReenter")?, Code::InvalidOnReenter);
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
fn absent(name: Str) -> Work {
    Work::Function(Function { name, args: List::EMPTY, takes_context: false, call: None })
}

fn retry(at: At) -> Retry {
    let code = Code::InvalidRetry;
    Retry {
        attempts: at.object(code, "`{attempts, backoffMs}`").field("attempts").count(1, code),
        backoff_ms: at.optional("backoffMs").map_or(0, |at| at.whole(0, code)),
    }
}
