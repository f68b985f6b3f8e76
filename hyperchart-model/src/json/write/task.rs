//! Actions and guards.

use super::{Fields, Writer, describe_type};
use crate::chart::*;
use crate::json::JAVASCRIPT;
use crate::{Str, Value};

impl Writer<'_> {
    pub(super) fn action_state(self, fields: Fields, action: &Action) -> Fields {
        let guard = action.guard.as_ref();
        // A merge's guard is not asked twice, so it has no policy.
        let policy = if matches!(action.task.work, Work::Merge(_)) { None } else { guard };
        let after = |after: &After| self.target(Fields::default().with("delayMs", after.delay_ms), &after.target);
        let retry = |retry: Retry| {
            Fields::default().with("attempts", u64::from(retry.attempts)).with("backoffMs", retry.backoff_ms)
        };
        fields
            .with("action", self.action(&action.task))
            .maybe("validate", guard.map(|guard| self.guard(&guard.task)))
            .maybe("onReject", policy.map(|guard| if guard.restart { "restart" } else { "resume" }))
            .maybe("retries", policy.and_then(|guard| guard.retries).map(u64::from))
            .maybe("after", action.after.as_ref().map(after))
            .maybe("retry", action.retry.map(retry))
            .maybe("onReenter", action.reenter.as_ref().map(|policy| self.reenter(policy)))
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
                .maybe("model", agent.model.clone())
                .maybe("thinking", agent.thinking.clone())
                .maybe("tools", agent.tools.as_deref().map(texts))
                .list("protect", &agent.protect, |pattern| pattern.text.clone().into())
                .maybe("client", agent.client.clone())
                .list("mcp", &agent.mcp, |name| name.clone().into())
                .maybe("context", (!agent.project_context).then_some("none")),
            Work::Script(script) => {
                let mut words = script.run.iter().map(|word| self.word(word));
                let fields = fields
                    .maybe("command", words.next())
                    .maybe("args", (!is_guard || words.len() > 0).then(|| words.collect::<Value>()));
                self.bindings(fields, "env", &script.env)
                    .maybe("stdin", script.stdin.as_ref().map(|t| self.template(t)))
            }
            Work::User(user) => {
                fields.with("prompt", self.template(&user.prompt)).with("options", texts(&user.options))
            }
            Work::Function(function) => fields
                .with("name", function.name.clone())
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

fn texts(texts: &[Str]) -> Value {
    texts.iter().cloned().map(Value::String).collect()
}
