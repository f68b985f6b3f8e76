//! States and their targets.

use super::cursor::Cursor;
use super::sandbox::sandbox_entry;
use super::{Reader, types};
use crate::chart::*;
use crate::check::Code;
use crate::{Str, Value};

/// The codes for a target that is malformed, and for one that names no sibling.
pub(super) type TargetCodes = (Code, Code);
pub(super) const TRANSITION: TargetCodes = (Code::InvalidTransitionTarget, Code::UnknownTransitionTarget);

const KINDS: &str = r#"a kind of state, such as "state", "final", "compound", "parallel" or "map""#;

const FIELDS: &str = "kind id parent action transitions input inputs params after validate onReject retries onReenter \
    retry catch limit concurrency outcome output notify args on to event target description initial onDone over \
    regions chart message self checkout setup protect sandbox signal payload for race exits";

impl Reader<'_> {
    pub(super) fn read_node(self) -> Node {
        let outlined = &self.outline[self.node];
        let at = outlined.at;
        let mut node = Node {
            id: outlined.id.into(),
            path: outlined.path.clone(),
            doc: Str::default(),
            parent: outlined.parent,
            inputs: List::EMPTY,
            on: List::EMPTY,
            output: None,
            catch: None,
            limit: None,
            checkout: None,
            sandbox: sandbox_entry(at),
            kind: NodeKind::Receive,
            mark: at.mark,
        };
        if outlined.parent.is_none()
            && let Some(checkout) = at.optional("checkout")
        {
            let fix = "put its states in a compound that has one, or run it with `--checkout own`";
            checkout.fail(Code::InvalidCheckout, format!("a chart has no `checkout`; {fix}"));
        }
        if outlined.parent.is_none() {
            node.kind = NodeKind::Root { initial: self.initial(at) };
            return node;
        }
        node.doc = at.description(Code::InvalidState);
        if outlined.is_actor {
            node.kind = NodeKind::Actor(self.actor(at));
            return node;
        }
        at.check_spelling(Code::InvalidState, FIELDS);
        let inputs = if outlined.has_inputs() { "input" } else { "params" };
        node.inputs = at.table(inputs, Code::InvalidInput, |input| types::input(self, input));
        node.output =
            matches!(at.kind(), "compound" | "region" | "map").then(|| at.optional("output").map(types::ty)).flatten();
        node.kind = self.kind(at);
        node.checkout = self.checkout(at);
        node.on = match at.kind() {
            "receive" => self.transitions(at, "on", Code::InvalidReceive, Code::InvalidReceive),
            _ => self.transitions(at, "transitions", Code::InvalidTransitions, Code::InvalidTransitionTarget),
        };
        node.catch = at.optional("catch").map(|at| self.target(at, (Code::InvalidCatch, TRANSITION.1)));
        node.limit = at.optional("limit").map(|at| Limit {
            entries: self.count(
                at.object(Code::InvalidLimit, "`{entries, target}`").field("entries"),
                1,
                Code::InvalidLimit,
            ),
            target: self.target(at, (Code::InvalidLimit, TRANSITION.1)),
        });
        node
    }

    fn kind(self, at: Cursor) -> NodeKind {
        match at.kind() {
            "state" => NodeKind::Action(self.action(at)),
            "final" => NodeKind::Final(self.final_state(at)),
            "compound" if self.in_parallel() => {
                at.field("kind").expected(Code::InvalidRegion, r#""region", as a parallel holds only regions"#);
                NodeKind::Receive
            }
            "compound" => NodeKind::Compound { initial: self.initial(at), done: self.on_done(at) },
            "region" => {
                if let Some(done) = at.optional("onDone") {
                    done.fail(Code::RegionOnDone, "a region waits for the others; put `onDone` on its parallel");
                }
                NodeKind::Region { initial: self.initial(at) }
            }
            "parallel" => NodeKind::Parallel { regions: self.regions(at), done: self.on_done(at) },
            "map" => NodeKind::Map(Map {
                over: self.collection(at.field("over").object(Code::InvalidMap, "a selector")),
                is_race: at.flag("race", Code::InvalidMap),
                concurrency: at.optional("concurrency").map(|at| self.count(at, 1, Code::InvalidMap)),
                reenter: Self { has_item: true, ..self }.reenter(at),
                initial: self.initial(at),
                done: self.on_done(at),
            }),
            "chart" => self.embedded(at),
            "send" | "sendBatch" | "call" | "callBatch" => NodeKind::Post(self.post(at)),
            "signal" => NodeKind::SendSignal(SendSignal {
                signal: at.field("signal").name(Code::InvalidSignal),
                payload: at.optional("payload").map(|at| self.expr(at, Code::InvalidSignal)),
                subject: at.optional("for").map(|at| self.word(at, Code::InvalidSignal)),
                done: self.on_done(at),
            }),
            "receive" => NodeKind::Receive,
            "reply" => NodeKind::Reply(self.answer(at)),
            _ => {
                let code = if at.peek("action").is_some() { Code::InvalidState } else { Code::MissingAction };
                at.field("kind").expected(code, KINDS);
                NodeKind::Receive
            }
        }
    }

    /// What a map runs over: any expression but a template, which gives only text.
    fn collection(self, at: Cursor) -> Expr {
        let code = Code::InvalidTemplate;
        if at.kind() == "template" { Expr::Ref(self.selector(at, code)) } else { self.expr(at, code) }
    }

    fn in_parallel(self) -> bool {
        self.outline[self.node].parent.is_some_and(|parent| self.outline[parent].at.kind() == "parallel")
    }

    fn child(self, at: Cursor, (malformed, unknown): TargetCodes) -> NodeId {
        let id = at.name(malformed);
        self.outline.child(self.node, &id).unwrap_or_else(|| {
            let message = match self.outline[self.node].path.as_str() {
                "" => format!("the chart has no top-level state `{id}`"),
                path => format!("`{path}` has no state `{id}`"),
            };
            at.unknown(unknown, message, &id, self.outline.child_ids(self.node));
            NodeId::ROOT
        })
    }

    pub(super) fn initial(self, at: Cursor) -> NodeId {
        let malformed = if self.outline[self.node].is_actor { Code::UnknownInitialState } else { Code::InvalidInitial };
        self.child(at.field("initial"), (malformed, Code::UnknownInitialState))
    }

    fn regions(self, at: Cursor) -> List<NodeId> {
        let code = Code::InvalidRegion;
        at.field("regions").items(code).into_iter().map(|region| self.child(region, (code, code))).collect()
    }

    fn on_done(self, at: Cursor) -> Target {
        let done = at.field("onDone");
        if done.value.is_none() {
            done.fail(Code::MissingOnDone, "`onDone` is missing; name the state that follows this one");
        }
        self.target(done, (Code::InvalidOnDone, Code::UnknownOnDoneTarget))
    }

    pub(super) fn transitions(self, at: Cursor, key: &'static str, table: Code, entry: Code) -> List<Transition> {
        let arms = |(event, at): (&Str, Cursor)| {
            let arm = |at: Cursor| Transition {
                event: event.clone(),
                condition: at.optional("if").map(|at| self.expr(at, Code::InvalidCondition).into()),
                target: self.target(at, (entry, TRANSITION.1)),
                mark: at.mark,
            };
            at.one_or_many(entry).into_iter().map(arm).collect::<Vec<_>>()
        };
        at.table(key, table, arms).iter().flatten().cloned().collect()
    }

    /// A sibling's name, or an object with that as `target`.
    pub(super) fn target(self, at: Cursor, (malformed, unknown): TargetCodes) -> Target {
        let name = if matches!(at.value, Some(Value::Object(_))) { at.field("target") } else { at };
        let id = name.name(malformed);
        let parent = self.outline[self.node].parent.unwrap_or(NodeId::ROOT);
        let node = self.outline.child(parent, &id).unwrap_or_else(|| {
            let own = &self.outline[self.node].path;
            let mut message = format!("there is no state `{id}` beside `{own}`");
            if id.contains('.') || self.outline.find(&id).is_some() {
                message += ": a target is the bare name of a sibling, and containers are entered at their first state";
            }
            name.unknown(unknown, message, &id, self.outline.child_ids(parent));
            NodeId::ROOT
        });
        Target { node, bindings: self.bindings(at, "input", Code::InvalidBinding), mark: name.mark }
    }

    fn final_state(self, at: Cursor) -> Final {
        if let Some(action) = at.optional("action") {
            action.fail(Code::InvalidFinalState, "a final state does no work; move the action to a state before it");
        }
        let outcome = at.optional("outcome");
        if let Some(outcome) = outcome.filter(|at| !matches!(at.as_str(), Some("complete" | "failed"))) {
            outcome.expected(Code::InvalidFinalOutcome, r#""complete" or "failed""#);
        }
        Final {
            failed: outcome.and_then(Cursor::as_str) == Some("failed"),
            output: at.optional("output").map(|at| self.expr(at, Code::InvalidOutput)),
            notify: at.optional("notify").map(|at| self.notify(at)),
        }
    }

    fn notify(self, at: Cursor) -> Notify {
        let code = Code::InvalidTerminalNotification;
        let scope = at.object(code, "`{prompt, artifacts, scope}`").optional("scope");
        let scope = match scope.map(|scope| self.state(scope, code, Code::UnknownNotificationScope)) {
            Some(None) => return Notify { text: None, files: List::EMPTY, scope: None },
            scope => scope.flatten(),
        };
        let reader = Self { node: scope.unwrap_or(self.node), ..self };
        // A notice lists paths, whatever is selected from the files.
        let file = |at| match reader.selector(at, code) {
            file @ Ref { source: Source::Read(id), .. } => Ref { source: Source::File(id), path: List::EMPTY, ..file },
            file => file,
        };
        Notify {
            text: at.optional("prompt").map(|at| reader.template(at, Code::InvalidTemplate)),
            files: at.list("artifacts", code, file),
            scope,
        }
    }

    fn embedded(self, at: Cursor) -> NodeKind {
        let args = self.bindings(at, "args", Code::InvalidBinding);
        let done = self.on_done(at);
        match super::chart(at.field("chart")) {
            Some(chart) => NodeKind::Chart(Embedded { chart: chart.into(), args, done }),
            None => NodeKind::Receive,
        }
    }
}
