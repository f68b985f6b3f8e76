//! What a state declares: its settings in words, and its contracts as schemas.

use super::Tree;
use super::source::Spelling;
use hyperchart::machine::ProgramNode;
use hyperchart::model::chart::*;
use hyperchart::{Object, Value};
use hyperchart_runner::cli::words::{count, shortened, span};
use hyperchart_runner::internal::form::Input;
use serde::Serialize;

const CAPTION_CHARS: usize = 32;

/// The line under a state's name.
pub(super) fn caption(place: &ProgramNode) -> String {
    let spelling = Spelling(place.chart);
    let node = place.node;
    let detail = match &node.kind {
        NodeKind::Action(action) => match &action.task.work {
            Work::Agent(agent) => {
                let model = || agent.model.as_ref().map(|model| place.chart.spell_setting(model));
                agent.profile.as_ref().map(ToString::to_string).or_else(model)
            }
            Work::Script(script) => script
                .run
                .first()
                .map(|program| spelling.expr(program).trim_matches('"').rsplit('/').next().unwrap_or_default().into()),
            Work::Function(function) if function.form != FunctionForm::Call => Some(function.name.to_string()),
            Work::Function(function) => function.name.rsplit("::").next().map(str::to_owned),
            Work::User(_) => return "asks a person".into(),
            Work::Merge(_) | Work::Wait(_) => None,
        },
        NodeKind::Map(map) => {
            map.concurrency.as_ref().map(|most| format!("{} at a time", place.chart.spell_setting(most)))
        }
        NodeKind::Chart(embedded) => Some(embedded.chart.id.to_string()),
        NodeKind::Actor(actor) => actor.pool.map(|workers| count(workers as usize, "worker")),
        NodeKind::Post(post) => Some(receiver(place.chart, post)),
        NodeKind::Reply(answer) => answer.event.as_ref().map(ToString::to_string),
        _ => None,
    };
    let guarded = node.action().and_then(|action| action.guards.first()).map(|_| "guarded".to_owned());
    let parts: Vec<_> = [Some(node.keyword().to_owned()), detail, guarded].into_iter().flatten().collect();
    shortened(&parts.join(" · "), CAPTION_CHARS)
}

fn receiver(chart: &Chart, post: &Post) -> String {
    format!("{}.{}", if post.to_self { "self" } else { &chart[post.to].id }, post.message)
}

/// What a state declares. Each type is given as its JSON Schema, and as the form that shows its parts.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Definition {
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<hyperchart::Str>,
    /// Each as it is written.
    settings: Object,
    /// Its inputs, or a chart's arguments.
    inputs: Vec<Parameter>,
    /// The type of its reply, or of a chart's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_form: Option<Input>,
    artifacts: Vec<DeclaredArtifact>,
    messages: Vec<DeclaredMessage>,
    ways: Vec<Way>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct Parameter {
    name: hyperchart::Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<hyperchart::Str>,
    #[serde(flatten)]
    ty: DeclaredType,
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<Value>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct DeclaredArtifact {
    name: hyperchart::Str,
    path: String,
    #[serde(flatten)]
    ty: DeclaredType,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct DeclaredMessage {
    name: hyperchart::Str,
    #[serde(flatten)]
    ty: DeclaredType,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_form: Option<Input>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct DeclaredType {
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    form: Option<Input>,
}

/// A transition.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct Way {
    when: String,
    /// The target's template path, and the inputs that it is given.
    to: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    with: Option<hyperchart::Str>,
}

pub(super) fn non_empty(text: &str) -> Option<hyperchart::Str> {
    (!text.is_empty()).then(|| text.into())
}

impl DeclaredType {
    fn of(ty: Option<&Type>) -> Self {
        let schema = ty.map(Type::schema);
        Self { form: schema.as_ref().map(Input::of), schema }
    }
}

impl Definition {
    pub fn of(place: &ProgramNode, tree: &Tree) -> Self {
        let spelling = Spelling(place.chart);
        let node = place.node;
        let chart = match &node.kind {
            NodeKind::Root { .. } => Some(place.chart),
            NodeKind::Chart(embedded) => Some(&*embedded.chart),
            _ => None,
        };
        let inputs = node.inputs.iter().chain(chart.into_iter().flat_map(|chart| &chart.args)).map(|input| Parameter {
            name: input.name.clone(),
            doc: non_empty(&input.doc),
            ty: DeclaredType::of(input.ty.as_ref()),
            default: input.default.as_ref().map(Const::value),
        });
        let ways = node.edges().map(|(way, target)| Way {
            when: place.chart.spell_trigger(way),
            to: tree.states[place.number_of(target.node)].path.clone(),
            with: non_empty(&spelling.bindings(&target.bindings, ", ")),
        });
        let artifacts = node.action().into_iter().flat_map(Action::artifacts).map(|artifact| DeclaredArtifact {
            name: artifact.name.clone(),
            path: spelling.template(&artifact.path),
            ty: DeclaredType::of(artifact.shape.as_ref()),
        });
        let protocol = if let NodeKind::Actor(actor) = &node.kind { &actor.protocol[..] } else { &[] };
        let reply = node.action().and_then(|action| match &action.task.reply {
            Reply::Any => None,
            Reply::Output(ty) | Reply::Event(ty) => Some(ty),
        });
        let reply = DeclaredType::of(reply.or(node.output.as_ref()).or(chart.and_then(|chart| chart.output.as_ref())));
        let settings = settings(spelling, node).into_iter();
        Self {
            doc: non_empty(&node.doc).or(chart.and_then(|chart| non_empty(&chart.doc))),
            settings: settings.filter_map(|(name, text)| Some((name, Value::from(non_empty(&text?)?)))).collect(),
            inputs: inputs.collect(),
            reply: reply.schema,
            reply_form: reply.form,
            artifacts: artifacts.collect(),
            messages: protocol.iter().map(DeclaredMessage::of).collect(),
            ways: ways.collect(),
        }
    }
}

impl DeclaredMessage {
    fn of(message: &Message) -> Self {
        let named_reply = |(name, ty): &(hyperchart::Str, Type)| {
            let tag = Value::object([("const", name.clone().into())]);
            Value::object([
                ("type", "object".into()),
                ("properties", Value::object([("type", tag), ("output", ty.schema())])),
            ])
        };
        let reply = match &message.returns {
            Returns::Void => None,
            Returns::Single(ty) | Returns::Event(ty) => Some(ty.schema()),
            Returns::Named(replies) => Some(Value::object([("oneOf", replies.iter().map(named_reply).collect())])),
        };
        Self {
            name: message.name.clone(),
            ty: DeclaredType::of(Some(&message.input)),
            reply_form: reply.as_ref().map(Input::of),
            reply,
        }
    }
}

type Settings = Vec<(&'static str, Option<String>)>;

fn settings(spelling: Spelling, node: &Node) -> Settings {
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
            ("model", agent.model.as_ref().map(|name| spelling.0.spell_setting(name))),
            ("thinking", agent.thinking.as_ref().map(|name| spelling.0.spell_setting(name))),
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
            ("reply", script.replies_on_stdout.then(|| "stdout".into())),
            ("stdin", script.stdin.as_ref().map(|stdin| spelling.template(stdin))),
        ],
        Work::User(user) => vec![("prompt", Some(spelling.template(&user.prompt)))],
        Work::Merge(_) => Vec::new(),
        Work::Wait(wait) => vec![("for", wait.subject.as_ref().map(|subject| spelling.expr(subject)))],
        Work::Function(function) if function.form != FunctionForm::Call => {
            vec![("run", Some(function.name.to_string()))]
        }
        Work::Function(function) => {
            vec![("run", Some(format!("{}({})", function.name, spelling.list(&function.args))))]
        }
    }
}
