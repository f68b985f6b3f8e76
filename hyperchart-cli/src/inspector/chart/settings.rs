//! A state's settings, each spelt much as its author wrote it.

use super::source::Spelling;
use hyperchart::Str;
use hyperchart::model::chart::*;
use hyperchart_runner::cli::words::{count, span};

/// By name. One that is absent or empty is not shown.
type Settings = Vec<(&'static str, Option<String>)>;

pub(super) fn of(spelling: Spelling, node: &Node) -> Settings {
    let mut settings = of_kind(spelling, node);
    if let Some(Checkout { setup, protect, .. }) = &node.checkout {
        let setup = (!setup.is_empty()).then(|| format!("[{}]", spelling.list(setup)));
        settings.extend([("checkout", Some("own".into())), ("setup", setup), ("protect", patterns(protect))]);
    }
    settings.push(("sandbox", node.sandbox.as_ref().map(sandbox)));
    settings
}

pub(super) fn receiver(chart: &Chart, post: &Post) -> String {
    format!("{}.{}", if post.to_self { "self" } else { &chart[post.to].id }, post.message)
}

fn patterns(patterns: &[Pattern]) -> Option<String> {
    Some(patterns.iter().map(|pattern| pattern.text.as_str()).collect::<Vec<_>>().join(", "))
}

fn sandbox(entry: &SandboxEntry) -> String {
    let Some(Sandbox { writes, network, secrets }) = &entry.allows else { return "off".into() };
    let network = match network {
        Network::All => "all".into(),
        Network::Hosts(hosts) => hosts.join(", "),
    };
    let allowed = [("writes", writes.join(", ")), ("network", network), ("secrets", secrets.join(", "))];
    let lines = allowed.into_iter().filter(|(_, what)| !what.is_empty()).map(|(name, what)| format!("{name}: {what}"));
    lines.reduce(|earlier, line| format!("{earlier}\n{line}")).unwrap_or("confined".into())
}

fn of_kind(spelling: Spelling, node: &Node) -> Settings {
    match &node.kind {
        NodeKind::Action(action) => {
            let counted = |setting: &Setting<u32>, noun: &str| match setting.literal() {
                Some(number) => count(*number as usize, noun),
                None => format!("`{}` {noun}s", spelling.0.spell_setting(setting)),
            };
            let guards = action.guards.iter().map(|guard| {
                let retries = (guard.retries.as_ref())
                    .map_or("any number of rejections".into(), |most| format!("up to {}", counted(most, "rejection")));
                let run =
                    work(spelling, &guard.task.work).into_iter().next().and_then(|(_, run)| run).unwrap_or_default();
                // A merge that is refused is not tried again: it takes its `REJECTED` transition.
                if matches!(action.task.work, Work::Merge(_)) {
                    return run;
                }
                format!("{run}\n{retries}{}", if guard.restart { ", each starting afresh" } else { "" })
            });
            let guard = Some(guards.collect::<Vec<_>>().join("\n"));
            let retry = action.retry.as_ref().map(|Retry { attempts, backoff_ms }| {
                let wait = backoff_ms.literal().map_or_else(|| spelling.0.spell_duration(backoff_ms), |ms| span(*ms));
                format!("{}, first after {wait}", counted(attempts, "attempt"))
            });
            let reenter = if let Some(Reenter::Resume(message)) = &action.reenter {
                Some(spelling.template(message))
            } else {
                None
            };
            [work(spelling, &action.task.work), vec![("validate", guard), ("retry", retry), ("reenter", reenter)]]
                .concat()
        }
        NodeKind::Map(map) => {
            vec![
                ("over", Some(spelling.expr(&map.over))),
                ("concurrency", map.concurrency.as_ref().map(|most| spelling.0.spell_setting(most))),
            ]
        }
        NodeKind::Final(end) => vec![
            ("output", end.output.as_ref().map(|output| spelling.expr(output))),
            ("notify", end.notify.as_ref().and_then(|notify| notify.text.as_ref()).map(|text| spelling.template(text))),
        ],
        NodeKind::Chart(embedded) => vec![("arguments", Some(spelling.bindings(&embedded.args, "\n")))],
        NodeKind::Actor(actor) => vec![("created with", Some(spelling.expr(&actor.input_value)))],
        NodeKind::Post(post) => vec![
            ("to", Some(receiver(spelling.0, post))),
            (if post.batch { "batch" } else { "message" }, Some(spelling.expr(&post.input))),
        ],
        NodeKind::SendSignal(send) => vec![
            ("signal", Some(send.signal.to_string())),
            ("data", send.payload.as_ref().map(|payload| spelling.expr(payload))),
            ("for", send.subject.as_ref().map(|subject| spelling.expr(subject))),
        ],
        NodeKind::Reply(answer) => vec![
            ("answers", Some(answer.message.to_string())),
            ("output", answer.output.as_ref().map(|output| spelling.expr(output))),
        ],
        _ => Vec::new(),
    }
}

/// For a script or a function, what it runs comes first.
fn work(spelling: Spelling, work: &Work) -> Settings {
    let text = |text: &Option<Str>| text.as_ref().map(ToString::to_string);
    match work {
        Work::Agent(agent) => vec![
            ("profile", text(&agent.profile)),
            ("client", agent.client.as_ref().map(|name| spelling.0.spell_setting(name))),
            ("model", agent.model.as_ref().map(|name| spelling.0.spell_setting(name))),
            ("thinking", agent.thinking.as_ref().map(|name| spelling.0.spell_setting(name))),
            (
                "tools",
                agent.tools.as_ref().map(|tools| if tools.is_empty() { "none".into() } else { tools.join(", ") }),
            ),
            ("task", agent.task.as_ref().map(|task| spelling.template(task))),
            ("reads", Some(spelling.list(&agent.reads))),
            ("protect", patterns(&agent.protect)),
            ("mcp", Some(agent.mcp.join(", "))),
            ("context", (!agent.project_context).then(|| "none".into())),
        ],
        Work::Script(script) => vec![
            ("run", Some(format!("[{}]", spelling.list(&script.run)))),
            ("env", Some(spelling.bindings(&script.env, "\n"))),
            ("reply", script.replies_on_stdout.then(|| "stdout".into())),
            ("stdin", script.stdin.as_ref().map(|stdin| spelling.template(stdin))),
        ],
        Work::User(user) => vec![("prompt", Some(spelling.template(&user.prompt)))],
        Work::Merge(Merge { commit, from }) => {
            let commit = commit.as_ref().map(|commit| match commit {
                Commit::One(message) => spelling.template(message),
                Commit::Each => "each".into(),
            });
            let from = from.as_ref().map(|item| format!("{}[{}]", spelling.0[item.map].id, spelling.expr(&item.key)));
            vec![("from", from), ("commit", commit)]
        }
        Work::Wait(wait) => vec![("for", wait.subject.as_ref().map(|subject| spelling.expr(subject)))],
        Work::Function(function) if function.form != FunctionForm::Call => {
            vec![("run", Some(function.name.to_string()))]
        }
        Work::Function(function) => {
            vec![("run", Some(format!("{}({})", function.name, spelling.list(&function.args))))]
        }
    }
}
