//! What a state declares: its settings in words, and its contracts as schemas.

use super::Tree;
use super::source::Spelling;
use crate::inspector::json::{object, said};
use hyperchart::Value;
use hyperchart::machine::ProgramNode;
use hyperchart::model::chart::*;
use hyperchart_runner::cli::words::{count, shortened, span};

const CAPTION_CHARS: usize = 32;

/// The line under a state's name.
pub(super) fn caption(place: &ProgramNode) -> String {
    let (spelling, node) = (Spelling(place.chart), place.node);
    let detail = match &node.kind {
        NodeKind::Action(action) => match &action.task.work {
            Work::Agent(agent) => agent.profile.as_ref().or(agent.model.as_ref()).map(ToString::to_string),
            Work::Script(script) => script
                .run
                .first()
                .map(|program| spelling.expr(program).trim_matches('"').rsplit('/').next().unwrap_or_default().into()),
            Work::Function(function) => function.name.rsplit("::").next().map(str::to_owned),
            Work::User(_) => return "asks a person".into(),
            Work::Merge(_) | Work::Wait(_) => None,
        },
        NodeKind::Map(map) => map.concurrency.map(|most| format!("{most} at a time")),
        NodeKind::Chart(embedded) => Some(embedded.chart.id.to_string()),
        NodeKind::Actor(actor) => actor.pool.map(|workers| count(workers as usize, "worker")),
        NodeKind::Post(post) => Some(receiver(place.chart, post)),
        NodeKind::Reply(answer) => answer.event.as_ref().map(ToString::to_string),
        _ => None,
    };
    let guarded = node.action().and_then(|action| action.guard.as_ref()).map(|_| "guarded".to_owned());
    let parts: Vec<_> = [Some(node.keyword().to_owned()), detail, guarded].into_iter().flatten().collect();
    shortened(&parts.join(" · "), CAPTION_CHARS)
}

fn receiver(chart: &Chart, post: &Post) -> String {
    format!("{}.{}", if post.to_self { "self" } else { &chart[post.to].id }, post.message)
}

pub(super) fn of(place: &ProgramNode, tree: &Tree) -> Value {
    let (spelling, node) = (Spelling(place.chart), place.node);
    let chart = match &node.kind {
        NodeKind::Root { .. } => Some(place.chart),
        NodeKind::Chart(embedded) => Some(&*embedded.chart),
        _ => None,
    };
    let inputs = node.inputs.iter().chain(chart.into_iter().flat_map(|chart| &chart.args)).map(|input| {
        object! {
            "name": &input.name,
            "doc": said(&input.doc),
            "schema": input.ty.as_ref().map(Type::schema),
            "default": input.default.as_ref().map(Const::value),
        }
    });
    let ways = node.edges().map(|(way, target)| {
        let to = &tree.states[place.number_of(target.node)];
        object! { "when": way.to_string(), "to": to.path.as_str(), "with": said(&spelling.bindings(&target.bindings, ", ")) }
    });
    let artifacts = node.action().into_iter().flat_map(Action::artifacts).map(|artifact| {
        object! { "name": &artifact.name, "path": spelling.template(&artifact.path), "schema": artifact.shape.as_ref().map(Type::schema) }
    });
    let protocol = if let NodeKind::Actor(actor) = &node.kind { &actor.protocol[..] } else { &[] };
    let reply = node.action().and_then(|action| match &action.task.reply {
        Reply::Any => None,
        Reply::Output(ty) | Reply::Event(ty) => Some(ty),
    });
    let settings = settings(spelling, node)
        .into_iter()
        .filter_map(|(name, text)| Some((name, text.filter(|text| !text.is_empty())?.into())));
    object! {
        "doc": said(&node.doc).or(chart.and_then(|chart| said(&chart.doc))),
        "settings": Value::object(settings),
        "inputs": inputs.collect::<Value>(),
        "reply": reply.or(chart.and_then(|chart| chart.output.as_ref())).map(Type::schema),
        "artifacts": artifacts.collect::<Value>(),
        "messages": protocol.iter().map(message).collect::<Value>(),
        "ways": ways.collect::<Value>(),
    }
}

fn message(message: &Message) -> Value {
    let reply = match &message.returns {
        Returns::Void => None,
        Returns::Single(ty) | Returns::Event(ty) => Some(ty.schema()),
        Returns::Named(replies) => {
            let one = |(name, ty): &(_, Type)| {
                object! { "type": "object", "properties": object! { "type": object! { "const": name }, "output": ty.schema() } }
            };
            Some(object! { "oneOf": replies.iter().map(one).collect::<Value>() })
        }
    };
    object! { "name": &message.name, "schema": message.input.schema(), "reply": reply }
}

type Settings = Vec<(&'static str, Option<String>)>;

fn settings(spelling: Spelling, node: &Node) -> Settings {
    match &node.kind {
        NodeKind::Action(action) => {
            let guard = action.guard.as_ref().map(|guard| {
                let retries = guard.retries.map_or("any number of rejections".into(), |most| {
                    format!("up to {}", count(most as usize, "rejection"))
                });
                let run =
                    work(spelling, &guard.task.work).into_iter().next().and_then(|(_, run)| run).unwrap_or_default();
                format!("{run}\n{retries}{}", if guard.restart { ", each starting afresh" } else { "" })
            });
            let retry = action.retry.map(|retry| {
                format!("{}, first after {}", count(retry.attempts as usize, "attempt"), span(retry.backoff_ms))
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
                ("over", Some(spelling.selector(&map.over))),
                ("concurrency", map.concurrency.map(|most| most.to_string())),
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
        NodeKind::Reply(answer) => vec![
            ("answers", Some(answer.message.to_string())),
            ("output", answer.output.as_ref().map(|output| spelling.expr(output))),
        ],
        _ => Vec::new(),
    }
}

/// For a script or a function, what it runs comes first.
fn work(spelling: Spelling, work: &Work) -> Settings {
    let text = |text: &Option<hyperchart::Str>| text.as_ref().map(ToString::to_string);
    match work {
        Work::Agent(agent) => vec![
            ("profile", text(&agent.profile)),
            ("model", text(&agent.model)),
            ("thinking", text(&agent.thinking)),
            (
                "tools",
                agent.tools.as_ref().map(|tools| if tools.is_empty() { "none".into() } else { tools.join(", ") }),
            ),
            ("task", agent.task.as_ref().map(|task| spelling.template(task))),
            ("reads", Some(spelling.list(&agent.reads))),
        ],
        Work::Script(script) => vec![
            ("run", Some(format!("[{}]", spelling.list(&script.run)))),
            ("env", Some(spelling.bindings(&script.env, "\n"))),
            ("stdin", script.stdin.as_ref().map(|stdin| spelling.template(stdin))),
        ],
        Work::User(user) => vec![("prompt", Some(spelling.template(&user.prompt)))],
        Work::Merge(_) => Vec::new(),
        Work::Wait(wait) => vec![("for", wait.subject.as_ref().map(|subject| spelling.expr(subject)))],
        Work::Function(function) => {
            vec![("run", Some(format!("{}({})", function.name, spelling.list(&function.args))))]
        }
    }
}
