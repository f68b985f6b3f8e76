//! Actions and guards.

use super::{Fields, Writer, describe_type};
use crate::chart::*;
use crate::json::JAVASCRIPT;
use crate::{Str, Value};

impl Writer<'_> {
    pub(super) fn action_state(self, fields: Fields, action: &Action) -> Fields {
        let after = |after: &After| {
            self.target(Fields::default().with("delayMs", self.setting(&after.delay_ms)), &after.target)
        };
        let retry = |retry: &Retry| {
            Fields::default()
                .with("attempts", self.setting(&retry.attempts))
                .with("backoffMs", self.setting(&retry.backoff_ms))
        };
        let by_status = |exit: &Transition| Transition { event: exit.event[EXIT.len()..].into(), ..exit.clone() };
        let exits: Vec<_> = action.exits.iter().map(by_status).collect();
        let exits = (!exits.is_empty()).then(|| self.arms(&exits, |to| self.target(Fields::default(), to).into()));
        self.guards(fields.with("action", self.action(&action.task)), action)
            .maybe("exits", exits)
            .maybe("after", action.after.as_ref().map(after))
            .maybe("retry", action.retry.as_ref().map(retry))
            .maybe("onReenter", action.reenter.as_ref().map(|policy| self.reenter(policy)))
    }

    /// A lone guard's policy stands on its state, as TypeScript Hyperchart has it.
    fn guards(self, state: Fields, action: &Action) -> Fields {
        let with_policy = |fields: Fields, guard: &Guard| match action.task.work {
            // A merge's guard is not asked twice, so it has no policy.
            Work::Merge(_) => fields,
            _ => fields
                .with("onReject", if guard.restart { "restart" } else { "resume" })
                .maybe("retries", guard.retries.as_ref().map(|retries| self.setting(retries))),
        };
        let listed = |guard: &Guard| {
            let fields = self.guard(&guard.task).as_object().map(|fields| fields.to_vec()).unwrap_or_default();
            Value::from(with_policy(Fields(fields), guard))
        };
        match &*action.guards {
            [] => state,
            [only] => with_policy(state.with("validate", self.guard(&only.task)), only),
            several => state.with("validate", several.iter().map(listed).collect::<Value>()),
        }
    }

    pub(super) fn reenter(self, policy: &Reenter) -> Value {
        match policy {
            Reenter::Restart => "restart".into(),
            Reenter::Resume(message) => Fields::kind("resume").with("message", self.template(message)).into(),
        }
    }

    pub(super) fn action(self, task: &Task) -> Value {
        let kind = task.work.kind().name();
        let uid = Fields::default()
            .with("chart", self.chart.id.clone())
            .with("state", self.chart[self.node].path.clone())
            .with("action", kind);
        self.task(Fields::kind(kind).with("uid", uid), task, false)
    }

    pub(super) fn guard(self, task: &Task) -> Value {
        if let Work::Function(Function { name, call: None, .. }) = &task.work
            && let Some((module, export)) = name.strip_prefix(JAVASCRIPT).and_then(|name| name.rsplit_once('#'))
        {
            return Fields::kind("tsImport").with("module", module).with("export", export).into();
        }
        self.task(Fields::kind(task.work.kind().name()), task, true)
    }

    fn task(self, fields: Fields, task: &Task, is_guard: bool) -> Value {
        let fields = match &task.work {
            Work::Agent(agent) => fields
                .maybe("name", agent.profile.clone())
                .maybe("task", agent.task.as_ref().map(|task| self.template(task)))
                .list("reads", &agent.reads, |read| self.expr(read))
                .maybe("model", agent.model.as_ref().map(|name| self.setting(name)))
                .maybe("thinking", agent.thinking.as_ref().map(|name| self.setting(name)))
                .maybe("tools", agent.tools.as_deref().map(texts))
                .list("protect", &agent.protect, |pattern| pattern.text.clone().into())
                .maybe("client", agent.client.as_ref().map(|name| self.setting(name)))
                .list("mcp", &agent.mcp, |name| name.clone().into())
                .maybe("context", (!agent.project_context).then_some("none")),
            Work::Script(script) => {
                let mut words = script.run.iter().map(|word| self.word(word));
                let fields = fields
                    .maybe("command", words.next())
                    .maybe("args", (!is_guard || words.len() > 0).then(|| words.collect::<Value>()));
                self.bindings(fields, "env", &script.env)
                    .maybe("stdin", script.stdin.as_ref().map(|stdin| self.template(stdin)))
                    .maybe("replyFrom", script.replies_on_stdout.then_some("stdout"))
            }
            Work::User(user) => {
                fields.with("prompt", self.template(&user.prompt)).with("options", texts(&user.options))
            }
            Work::Function(function) => fields
                .with("name", function.name.clone())
                .maybe("form", form_name(function.form))
                .list("args", &function.args, |arg| self.expr(arg))
                .flag("context", function.takes_context),
            Work::Wait(wait) => fields.maybe("for", wait.subject.as_ref().map(|subject| self.word(subject))),
            // Its reply is always the same, and it has no artifacts.
            Work::Merge(merge) => return self.merge(fields, merge).into(),
        };
        let fields = fields.table("artifacts", &task.artifacts, |artifact| {
            let path = Fields::default().with("path", self.template(&artifact.path));
            let typed = path.maybe("shape", artifact.shape.as_ref().map(describe_type));
            (artifact.name.clone(), typed.flag("existing", artifact.existing).into())
        });
        match &task.reply {
            Reply::Any => fields.into(),
            Reply::Output(ty) => fields.with("reply", describe_type(ty)).into(),
            Reply::Event(ty) => fields.with("eventReply", describe_type(ty)).into(),
        }
    }

    fn merge(self, fields: Fields, merge: &Merge) -> Fields {
        let commit = |commit: &Commit| match commit {
            Commit::One(message) => self.template(message),
            Commit::Each => "each".into(),
        };
        let item = |item: &MapItem| {
            Fields::default().with("map", self.chart[item.map].path.clone()).with("key", self.expr(&item.key))
        };
        fields.maybe("commit", merge.commit.as_ref().map(commit)).maybe("from", merge.from.as_ref().map(item))
    }

    pub(super) fn word(self, word: &Expr) -> Value {
        match word {
            Expr::Const(literal) if literal.value().as_str().is_some() => literal.value(),
            _ => self.expr(word),
        }
    }
}

fn form_name(form: FunctionForm) -> Option<&'static str> {
    match form {
        FunctionForm::Call => None,
        FunctionForm::Expression => Some("expression"),
        FunctionForm::AsyncExpression => Some("asyncExpression"),
    }
}

fn texts(texts: &[Str]) -> Value {
    texts.iter().cloned().map(Value::String).collect()
}
