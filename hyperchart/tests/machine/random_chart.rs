//! Seeded random charts, as `chart.json`. Every loop has a limit, so every run ends.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Map, Value, json};

const MAX_DEPTH: usize = 3;

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u8) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<'a, T>(&mut self, options: &'a [T]) -> &'a T {
        &options[self.below(options.len())]
    }
}

pub fn random_chart(dice: &mut Dice) -> Value {
    chart(dice, 0)
}

fn chart(dice: &mut Dice, depth: usize) -> Value {
    let mut builder = Builder { dice, states: Map::new(), actors: Map::new(), in_sight: Vec::new() };
    builder.scope("", depth);
    let Builder { states, actors, .. } = builder;
    let args =
        json!({"none": {"default": []}, "two": {"default": [1, 2]}, "three": {"default": {"b": 1, "a.md": 2, "c": 3}}});
    let closed = dice.one_in(2);
    json!({"kind": "chart", "id": "random", "args": args, "closedArgs": closed, "initial": "s0", "states": states, "actors": actors})
}

struct Builder<'a> {
    dice: &'a mut Dice,
    states: Map<String, Value>,
    actors: Map<String, Value>,
    /// The actors that the state being built may send to.
    in_sight: Vec<String>,
}

fn join(parent: &str, id: &str) -> String {
    if parent.is_empty() { id.into() } else { format!("{parent}.{id}") }
}

fn placed(mut node: Value, parent: &str, id: &str) -> Value {
    node["id"] = id.into();
    if !parent.is_empty() {
        node["parent"] = parent.into();
    }
    node
}

impl Builder<'_> {
    /// Fills a container with a chain of states from `s0` to `end`.
    fn scope(&mut self, path: &str, depth: usize) {
        let owns_actor = self.dice.one_in(4);
        if owns_actor {
            self.actor(path);
        }
        let length = 1 + self.dice.below(2) + usize::from(depth == 0);
        let ids: Vec<_> = (0..length).map(|at| format!("s{at}")).chain(["end".into()]).collect();
        let user = self.dice.below(length);
        for (at, pair) in ids.windows(2).enumerate() {
            let (own, next) = (join(path, &pair[0]), &pair[1]);
            let back = self.dice.pick(&ids).clone();
            let mut node = match self.in_sight.last().filter(|_| owns_actor && at == user) {
                Some(actor) => self.post(&actor.clone(), next),
                None => self.state(&own, depth, next, &back),
            };
            node["limit"] = json!({"entries": 2, "target": "end"});
            if self.dice.one_in(3) {
                node["catch"] = json!({"target": next});
            }
            self.states.insert(own, placed(node, path, &pair[0]));
        }
        self.states.insert(join(path, "end"), placed(json!({"kind": "final", "outcome": "complete"}), path, "end"));
        self.in_sight.truncate(self.in_sight.len() - usize::from(owns_actor));
    }

    fn state(&mut self, path: &str, depth: usize, next: &str, back: &str) -> Value {
        let mut container = match self.dice.below(if depth < MAX_DEPTH { 8 + 3 * depth } else { 1 }) {
            1 => json!({"kind": "compound", "initial": "s0"}),
            2 | 3 => {
                let over = json!({"kind": "arg", "name": self.dice.pick(&["none", "two", "two", "three"])});
                json!({"kind": "map", "initial": "s0", "over": over, "concurrency": self.dice.pick(&[1, 2, 9])})
            }
            4 => json!({"kind": "parallel", "regions": ["l", "r"]}),
            5 => return json!({"kind": "chart", "chart": chart(self.dice, depth + 1), "args": {}, "onDone": next}),
            6 | 7 if !self.in_sight.is_empty() => {
                let actor = self.dice.pick(&self.in_sight).clone();
                return self.post(&actor, next);
            }
            _ => return self.action(path, next, back),
        };
        if container["kind"] == "parallel" {
            for id in ["l", "r"] {
                let region = json!({"kind": "region", "initial": "s0", "transitions": {}});
                self.states.insert(join(path, id), placed(region, path, id));
                self.scope(&join(path, id), depth + 1);
            }
        } else {
            self.scope(path, depth + 1);
        }
        container["onDone"] = next.into();
        container["transitions"] =
            if self.dice.one_in(3) { json!({format!("UP{depth}"): {"target": back}}) } else { json!({}) };
        container
    }

    fn action(&mut self, path: &str, next: &str, back: &str) -> Value {
        let task = json!({"kind": "template", "strings": ["Visit ", ""], "refs": [{"kind": "visit"}]});
        let uid = json!({"chart": "random", "state": path, "action": "agent"});
        let reply = json!({"kind": "jsonSchema", "schema": {"type": "string"}});
        let mut state = json!({
            "kind": "state",
            "action": {"kind": "agent", "uid": uid, "name": "worker", "task": task, "reply": reply},
            "transitions": {"NEXT": {"target": next}, "OTHER": {"target": back}},
        });
        if self.dice.one_in(4) {
            state["validate"] = json!({"kind": "script", "command": "true"});
            (state["onReject"], state["retries"]) = ("resume".into(), 2.into());
        }
        if self.dice.one_in(4) {
            state["after"] = json!({"delayMs": 1000 + self.dice.below(3) * 500, "target": back});
        }
        if self.dice.one_in(3) {
            state["retry"] = json!({"attempts": 3, "backoffMs": 700});
        }
        state
    }

    fn post(&mut self, actor: &str, next: &str) -> Value {
        let kind = *self.dice.pick(&["send", "call", "sendBatch", "callBatch"]);
        let (key, content) =
            if kind.ends_with("Batch") { ("inputs", json!(["a", "b"])) } else { ("input", json!("a")) };
        json!({"kind": kind, "to": actor, "event": "ASK", key: content, "target": next, "transitions": {}})
    }

    fn actor(&mut self, owner: &str) {
        let (path, is_pool) = (join(owner, "@clerk"), self.dice.one_in(2));
        let home = if is_pool { join(&path, "$worker") } else { path.clone() };
        let relay = self.in_sight.last().cloned().filter(|_| self.dice.one_in(2));
        let mut states = vec![
            ("idle", json!({"kind": "receive", "on": {"ASK": "work"}})),
            ("work", self.action(&join(&home, "work"), if relay.is_some() { "relay" } else { "answer" }, "answer")),
            ("answer", json!({"kind": "reply", "target": "idle", "message": "ASK", "output": "done"})),
        ];
        states.extend(relay.map(|outer| ("relay", self.post(&outer, "answer"))));
        let states: Map<_, _> = states.into_iter().map(|(id, node)| (id.into(), placed(node, &home, id))).collect();
        let text = json!({"kind": "jsonSchema", "schema": {"type": "string"}});
        let protocol = json!({"ASK": {"input": text, "reply": {"kind": "single", "schema": text}}});
        let worker = json!({"input": text, "protocol": protocol, "initial": "idle", "states": states});
        let mut actor = if is_pool {
            json!({"input": text, "protocol": protocol, "concurrency": 2, "worker": worker})
        } else {
            worker
        };
        actor["kind"] = if is_pool { "actorPool" } else { "actor" }.into();
        (actor["name"], actor["path"], actor["inputValue"]) = ("clerk".into(), path.clone().into(), "desk".into());
        if !owner.is_empty() {
            actor["owner"] = owner.into();
        }
        self.actors.insert(path.clone(), actor);
        self.in_sight.push(path);
    }
}
