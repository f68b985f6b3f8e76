//! States and actors.

use super::{Fields, Writer, describe, describe_node, describe_type};
use crate::chart::*;
use crate::{Str, Value};

impl Writer<'_> {
    pub(super) fn node(self) -> Value {
        let node = &self.chart[self.node];
        let id = |child: NodeId| self.chart[child].id.clone();
        let transitions = || self.arms(&node.on, |target| self.target(Fields::default(), target).into());
        let fields = match &node.kind {
            NodeKind::Root { .. } => return describe(self.chart),
            NodeKind::Actor(actor) => return self.actor(actor),
            NodeKind::Compound { .. } => self.head("compound"),
            NodeKind::Region { .. } => self.head("region"),
            NodeKind::Parallel { regions, .. } => self
                .head("parallel")
                .with("regions", regions.iter().map(|&region| id(region).into()).collect::<Value>()),
            NodeKind::Map(map) => self
                .head("map")
                .with("over", self.expr(&map.over))
                .flag("race", map.is_race)
                .maybe("concurrency", map.concurrency.as_ref().map(|most| self.setting(most)))
                .maybe("onReenter", map.reenter.as_ref().map(|policy| self.reenter(policy))),
            NodeKind::Action(action) => self.action_state(self.head("state"), action),
            NodeKind::Final(end) => self
                .head("final")
                .with("outcome", if end.failed { "failed" } else { "complete" })
                .maybe("output", end.output.as_ref().map(|output| self.expr(output)))
                .maybe("notify", end.notify.as_ref().map(|notify| self.notify(notify))),
            NodeKind::Chart(embedded) => {
                self.bindings(self.head("chart"), "args", &embedded.args).with("chart", describe(&embedded.chart))
            }
            NodeKind::Receive => self.head("receive").with("on", self.arms(&node.on, |to| self.short_target(to))),
            NodeKind::Post(post) => self.post(post),
            NodeKind::SendSignal(send) => self
                .head("signal")
                .with("signal", send.signal.clone())
                .maybe("payload", send.payload.as_ref().map(|payload| self.expr(payload)))
                .maybe("for", send.subject.as_ref().map(|subject| self.word(subject))),
            NodeKind::Reply(answer) => self
                .head("reply")
                .with("message", answer.message.clone())
                .maybe("event", answer.event.clone())
                .maybe("output", answer.output.as_ref().map(|output| self.content(output))),
        };
        let routes = node.is_container() || matches!(node.kind, NodeKind::Action(_) | NodeKind::Post(_));
        let done = if matches!(node.kind, NodeKind::Post(_) | NodeKind::Reply(_)) { "target" } else { "onDone" };
        let limit =
            |limit: &Limit| self.target(Fields::default().with("entries", self.setting(&limit.entries)), &limit.target);
        let fields = match &node.checkout {
            Some(checkout) => fields
                .with("checkout", "own")
                .list("setup", &checkout.setup, |word| self.word(word))
                .list("protect", &checkout.protect, |pattern| pattern.text.clone().into()),
            None => fields,
        };
        fields
            .maybe("output", node.output.as_ref().map(describe_type))
            .maybe("sandbox", node.sandbox.as_ref().map(sandbox))
            .maybe("initial", node.initial().map(id))
            .maybe("transitions", routes.then(transitions))
            .maybe(done, node.done().map(|target| self.short_target(target)))
            .maybe("catch", node.catch.as_ref().map(|target| self.target(Fields::default(), target)))
            .maybe("limit", node.limit.as_ref().map(limit))
            .into()
    }

    /// What every state starts with.
    fn head(self, kind: &'static str) -> Fields {
        let node = &self.chart[self.node];
        let inputs = if matches!(node.kind, NodeKind::Post(_)) { "params" } else { "input" };
        Fields::kind(kind)
            .with("id", node.id.clone())
            .maybe("parent", node.path.rsplit_once('.').map(|(parent, _)| parent))
            .description(&node.doc)
            .table(inputs, &node.inputs, |param| (param.name.clone(), self.declared_input(param)))
    }

    fn declared_input(self, param: &Param) -> Value {
        input(param).maybe("defaultFrom", param.default_from.as_ref().map(|from| self.selector(from))).into()
    }

    /// Each event's target as `only` writes it or, if it has conditions, the list of its arms.
    pub(super) fn arms(self, transitions: &[Transition], only: impl Fn(&Target) -> Value) -> Value {
        let arm = |on: &Transition| {
            let condition = Fields::default().maybe("if", on.condition.as_ref().map(|condition| self.expr(condition)));
            Value::from(self.target(condition, &on.target))
        };
        let has_conditions = transitions.iter().any(|on| on.condition.is_some());
        let entry = |on: &Transition| {
            let arms: Vec<_> = transitions.iter().filter(|other| has_conditions && other.event == on.event).collect();
            (on.event.clone(), if arms.len() > 1 { arms.into_iter().map(arm).collect() } else { only(&on.target) })
        };
        Value::object(transitions.iter().filter(|on| on.condition.is_none()).map(entry))
    }

    pub(super) fn target(self, fields: Fields, target: &Target) -> Fields {
        self.bindings(fields.with("target", self.chart[target.node].id.clone()), "input", &target.bindings)
    }

    /// The bare name, unless it has inputs to pass.
    fn short_target(self, target: &Target) -> Value {
        match *target.bindings {
            [] => self.chart[target.node].id.clone().into(),
            _ => self.target(Fields::default(), target).into(),
        }
    }

    fn notify(self, notify: &Notify) -> Fields {
        let scope = Self { node: notify.scope.unwrap_or(self.node), ..self };
        Fields::default()
            .maybe("prompt", notify.text.as_ref().map(|text| scope.template(text)))
            .list("artifacts", &notify.files, |file| scope.selector(file))
            .maybe("scope", notify.scope.map(|scope| self.chart[scope].path.clone()))
    }

    fn post(self, post: &Post) -> Fields {
        let kind = match (post.call, post.batch) {
            (false, false) => "send",
            (false, true) => "sendBatch",
            (true, false) => "call",
            (true, true) => "callBatch",
        };
        self.head(kind)
            .with("to", self.chart[post.to].path.clone())
            .flag("self", post.to_self)
            .with("event", post.message.clone())
            .with(if post.batch { "inputs" } else { "input" }, self.content(&post.input))
    }

    fn actor(self, actor: &Actor) -> Value {
        let node = &self.chart[self.node];
        let input = describe_type(&actor.input);
        let protocol = Value::object(actor.protocol.iter().map(message));
        // An actor's states follow it with no gap.
        let later = (self.node.0 + 1..).map(NodeId).zip(&self.chart.nodes[self.node.index() + 1..]);
        let is_own = |(_, state): &(NodeId, &Node)| state.parent == Some(self.node);
        let states = later.skip_while(|state| !is_own(state)).take_while(is_own);
        let states = Value::object(states.map(|(id, state)| (state.id.clone(), describe_node(self.chart, id))));
        let behaviour =
            |fields: Fields| fields.with("initial", self.chart[actor.initial].id.clone()).with("states", states);
        let fields = Fields::kind(if actor.pool.is_some() { "actorPool" } else { "actor" })
            .with("name", node.id.clone())
            .with("path", node.path.clone())
            .maybe("owner", node.path.rsplit_once('.').map(|(owner, _)| owner))
            .description(&node.doc)
            .with("input", input.clone())
            .with("inputValue", self.content(&actor.input_value))
            .with("protocol", protocol.clone());
        match actor.pool {
            None => behaviour(fields).into(),
            Some(workers) => {
                let worker = behaviour(Fields::default().with("input", input).with("protocol", protocol));
                fields.with("concurrency", u64::from(workers)).with("worker", worker).into()
            }
        }
    }
}

pub(super) fn sandbox(entry: &SandboxEntry) -> Value {
    let Some(sandbox) = &entry.allows else { return "off".into() };
    let text = |text: &Str| text.clone().into();
    let fields = Fields::default().list("writes", &sandbox.writes, text);
    let fields = match &sandbox.network {
        Network::All => fields.with("network", "all"),
        Network::Hosts(hosts) => fields.list("network", hosts, text),
    };
    fields.list("secrets", &sandbox.secrets, text).into()
}

/// The schema's `default` is the input's, whatever the type says.
fn input(param: &Param) -> Fields {
    let mut schema = param.ty.as_ref().map_or(Value::Bool(true), Type::schema);
    let default = param.default.as_ref().map(Const::value);
    if schema.get("default") != default.as_ref() {
        let others = schema.as_object().into_iter().flat_map(|all| all.iter()).filter(|(key, _)| key != "default");
        schema = Fields(others.cloned().collect()).maybe("default", default).into();
    }
    Fields::kind("jsonSchema").with("schema", schema).description(&param.doc)
}

fn message(message: &Message) -> (Str, Value) {
    let reply = match &message.returns {
        Returns::Void => Fields::kind("void"),
        Returns::Single(ty) => Fields::kind("single").with("schema", describe_type(ty)),
        Returns::Event(ty) => Fields::kind("event").with("schema", describe_type(ty)),
        Returns::Named(all) => {
            Fields::kind("named").table("schemas", all, |(name, ty)| (name.clone(), describe_type(ty)))
        }
    };
    (message.name.clone(), Fields::default().with("input", describe_type(&message.input)).with("reply", reply).into())
}
