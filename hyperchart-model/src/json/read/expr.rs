//! Expressions, templates and selectors.

use super::cursor::Cursor;
use super::{Reader, types};
use crate::chart::*;
use crate::check::Code;
use crate::json::{ESCAPE, is_data, is_escape, is_selector};
use crate::{Str, Value};

const MALFORMED: Code = Code::InvalidTemplate;

impl Reader<'_> {
    pub(super) fn expr(self, at: Cursor, code: Code) -> Expr {
        match at.kind() {
            "template" => Expr::Template(self.template(at, code)),
            "const" => Expr::Const(Const::Json(literal(at.field("value"), code))),
            "array" => Expr::Array(at.field("items").items(code).into_iter().map(|at| self.expr(at, code)).collect()),
            "object" => fields(at.field("fields"), code, |at| self.expr(at, code)),
            "rust" => Expr::Rust(Boxed::from(Computation {
                name: at.field("name").name(code),
                source: at.field("source").text(code),
                reads: at.list("reads", code, |at| self.selector(at, code)),
                ty: at.optional("schema").map(types::ty),
                evaluate: None,
                mark: at.mark,
            })),
            _ => Expr::Ref(self.selector(at.object(code, "a template or a selector"), code)),
        }
    }

    /// An expression, or else what `literal` reads.
    pub(super) fn setting<'c, T>(self, at: Cursor<'c>, code: Code, literal: impl Fn(Cursor<'c>) -> T) -> Setting<T> {
        if at.kind().is_empty() { Setting::Literal(literal(at)) } else { Setting::Value(self.expr(at, code).into()) }
    }

    /// A whole number from `least` up, or an expression.
    pub(super) fn count(self, at: Cursor, least: u64, code: Code) -> Setting<u32> {
        self.setting(at, code, |at| at.count(least, code))
    }

    /// The expressions listed under `key`.
    pub(super) fn exprs(self, at: Cursor, key: &'static str, code: Code) -> List<Expr> {
        at.list(key, code, |at| self.expr(at, code))
    }

    /// The expressions named under `key`.
    pub(super) fn bindings(self, at: Cursor, key: &'static str, code: Code) -> List<Binding> {
        let binding =
            |(name, at): (&Str, Cursor)| Binding { name: name.clone(), value: self.expr(at, code), mark: at.mark };
        at.table(key, code, binding)
    }

    /// What is sent to or from an actor: plain JSON with selectors in it.
    pub(super) fn content(self, at: Cursor, code: Code) -> Expr {
        match at.value.filter(|value| !is_data(value)) {
            None => Expr::Const(Const::Json(literal(at, code))),
            Some(value) if is_selector(value) => Expr::Ref(self.selector(at, MALFORMED)),
            Some(value) if is_escape(value) => self.expr(at.field(ESCAPE), MALFORMED),
            Some(Value::Array(_)) => Expr::Array(at.items(code).into_iter().map(|at| self.content(at, code)).collect()),
            Some(_) => fields(at, code, |at| self.content(at, code)),
        }
    }

    pub(super) fn template(self, at: Cursor, code: Code) -> Template {
        if at.kind() != "template" {
            at.expected(code, r#"a template, `{"kind": "template", "strings": […], "refs": […]}`"#);
        }
        let texts = at.field("strings");
        let selectors = at.field("refs");
        let strings: List<Str> = texts.items(MALFORMED).into_iter().map(|at| at.text(MALFORMED)).collect();
        let refs: List<Ref> = selectors.items(MALFORMED).into_iter().map(|at| self.selector(at, MALFORMED)).collect();
        if strings.len() != refs.len() + 1 && selectors.value.and_then(Value::as_array).is_some() {
            let strings = strings.len();
            let refs = refs.len();
            texts.fail(MALFORMED, format!("a template has one string more than it has refs, not {strings} and {refs}"));
        }
        Template { strings, refs, mark: at.mark }
    }

    pub(super) fn selector(self, at: Cursor, code: Code) -> Ref {
        let source = self.source(at.object(code, "a selector"), code).unwrap_or(Source::Error);
        let omissible = match source {
            Source::Visit(_) => Some("state"),
            Source::Key(_) | Source::Item(_) => Some("map"),
            Source::File(_) | Source::Destination(_) | Source::Read(_) | Source::Files { .. } => Some("artifact"),
            _ => None,
        };
        let path = at.optional(if matches!(source, Source::Read(_)) { "select" } else { "path" });
        let path_code = match source {
            Source::ActorInput => Code::InvalidActorInputRef,
            Source::Message(_) => Code::InvalidMessageInputRef,
            _ => code,
        };
        Ref {
            source,
            path: path.map(|at| steps(at, path_code)).unwrap_or_default(),
            or: at.peek("or").cloned().map(Const::Json),
            json: at.flag("json", code),
            implicit: omissible.is_some_and(|key| at.peek(key).is_none()),
            mark: at.mark,
        }
    }

    fn source(self, at: Cursor, code: Code) -> Option<Source> {
        let producer = || self.state(at.field("state"), code, Code::UnknownInputResult);
        Some(match at.kind() {
            "arg" => Source::Arg(at.field("name").name(code)),
            "input" => self.input(at, code)?,
            "result" => Source::Result(producer()?),
            "visit" => match at.optional("state") {
                Some(state) => Source::Visit(self.state(state, code, Code::InvalidVisitRef)?),
                None => Source::Visit(self.node),
            },
            "key" => Source::Key(self.map(at, code)?),
            "item" => Source::Item(self.map(at, code)?),
            "event" => Source::Output,
            "wholeEvent" => Source::Event,
            "error" => Source::Error,
            "cost" => Source::Cost,
            "artifactOf" if at.peek("select").is_some() => Source::Read(self.artifact(at, code)?),
            "artifactOf" => Source::File(self.artifact(at, code)?),
            "artifactPath" => Source::Destination(self.artifact(at, code)?),
            "joinArtifactOf" => {
                let artifact = self.artifact(at, code)?;
                Source::Files { artifact, maps: self.crossed_maps(at, artifact.node, code) }
            }
            "results" => {
                let node = producer()?;
                Source::Results { node, maps: self.crossed_maps(at, node, code), optional: at.flag("optional", code) }
            }
            "diff" => Source::Diff(self.named_state(at, code)?),
            "changed" => Source::Changed(self.named_state(at, code)?),
            "diffs" => {
                let map = self.state(at.field("map"), code, Code::InvalidDiffRef)?;
                let outer = at.list("maps", code, |at| self.state(at, code, Code::InvalidMapRef));
                Source::Diffs(outer.iter().flatten().copied().chain([map]).collect())
            }
            "asset" => Source::Asset(at.field("name").name(code)),
            "actorInput" => Source::ActorInput,
            "messageInput" => Source::Message(at.field("message").name(Code::InvalidMessageInputRef)),
            _ => {
                at.field("kind").expected(code, r#"a kind of selector, such as "arg", "result", "input" or "event""#);
                return None;
            }
        })
    }

    /// The `state` that a `diff` or a `changed` may name. The outer `None` is a mistake.
    fn named_state(self, at: Cursor, code: Code) -> Option<Option<NodeId>> {
        match at.optional("state") {
            Some(state) => self.state(state, code, Code::InvalidDiffRef).map(Some),
            None => Some(None),
        }
    }

    /// The state that is named by its path or, in an actor, by its id.
    pub(super) fn state(self, at: Cursor, malformed: Code, unknown: Code) -> Option<NodeId> {
        let name = at.name(malformed);
        let actor = self.outline.actor_around(self.node);
        let found = actor.and_then(|actor| self.outline.child(actor, &name)).or_else(|| self.outline.find(&name));
        match (found, actor) {
            (Some(_), _) => {}
            (None, Some(actor)) => {
                let message = format!("the actor has no state `{name}`");
                at.unknown(Code::ActorIsolationViolation, message, &name, self.outline.child_ids(actor));
            }
            (None, None) => at.unknown(unknown, format!("there is no state `{name}`"), &name, self.outline.paths()),
        }
        found
    }

    fn input(self, at: Cursor, code: Code) -> Option<Source> {
        let field = at.field("name");
        let name = field.name(code);
        let from = match at.optional("state") {
            Some(state) => self.state(state, code, Code::UnknownInput)?,
            None => self.node,
        };
        let found = self.outline.ancestry(from).find_map(|node| {
            let index = self.outline.inputs(node).position(|input| input == name)?;
            Some(Source::Input { node, index: index as u32 })
        });
        if found.is_none() {
            let code = self.outline.actor_around(from).map_or(Code::UnknownInput, |_| Code::ActorIsolationViolation);
            let known = self.outline.ancestry(from).flat_map(|node| self.outline.inputs(node));
            field.unknown(code, format!("neither this state nor one around it has an input `{name}`"), &name, known);
        }
        found
    }

    fn nearest_map(self, from: NodeId, has_item: bool) -> Option<NodeId> {
        let mut around = self.outline.ancestry(from).skip(usize::from(!has_item));
        around.find(|&node| self.outline[node].at.kind() == "map")
    }

    fn map(self, at: Cursor, code: Code) -> Option<NodeId> {
        if let Some(name) = at.optional("map") {
            return self.state(name, code, Code::InvalidMapRef);
        }
        let map = self.nearest_map(self.node, self.has_item);
        if map.is_none() {
            let code =
                self.outline.actor_around(self.node).map_or(Code::InvalidMapRef, |_| Code::ActorIsolationViolation);
            at.fail(code, format!("there is no map around this, so there is no {}", at.kind()));
        }
        map
    }

    fn crossed_maps(self, at: Cursor, producer: NodeId, code: Code) -> List<NodeId> {
        match at.optional("maps") {
            Some(maps) => {
                maps.items(code).into_iter().filter_map(|at| self.state(at, code, Code::InvalidMapRef)).collect()
            }
            None => self.nearest_map(producer, false).into_iter().collect(),
        }
    }

    fn artifact(self, at: Cursor, code: Code) -> Option<ArtifactId> {
        let state = at.field("state");
        let node = self.state(state, code, Code::UnknownFileSource)?;
        let path = &self.outline[node].path;
        let names = || self.outline.artifacts(node);
        if names().next().is_none() {
            state.fail(Code::UnknownFileSource, format!("`{path}` declares no artifact"));
            return None;
        }
        let Some(field) = at.optional("artifact") else {
            // A guard that reads its own state means the action's artifact, since its own are yet to be written.
            let guard_reads_action = self.in_guard && node == self.node && at.kind() == "artifactOf";
            let is_clear = guard_reads_action && self.outline.action_artifacts(node).count() == 1;
            if !is_clear && let Some(second) = names().nth(1) {
                let message = format!("`{path}` has several artifacts; name one, as in `\"artifact\": \"{second}\"`");
                at.fail(Code::AmbiguousArtifact, message);
            }
            return Some(ArtifactId { node, index: 0 });
        };
        let name = field.name(code);
        let index = names().position(|known| known == name);
        if index.is_none() {
            field.unknown(Code::UnknownArtifact, format!("`{path}` has no artifact `{name}`"), &name, names());
        }
        Some(ArtifactId { node, index: index? as u32 })
    }
}

fn literal(at: Cursor, code: Code) -> Value {
    at.value.cloned().unwrap_or_else(|| {
        at.expected(code, "a value");
        Value::Null
    })
}

fn fields<'a>(at: Cursor<'a>, code: Code, read: impl Fn(Cursor<'a>) -> Expr) -> Expr {
    let field = |(name, at): (&Str, Cursor<'a>)| Binding { name: name.clone(), value: read(at), mark: at.mark };
    Expr::Object(at.all_entries(code).into_iter().map(field).collect())
}

fn steps(at: Cursor, code: Code) -> List<Step> {
    if at.value.and_then(Value::as_array).is_none() {
        return at.name(code).split('.').map(|key| Step::Field(key.into())).collect();
    }
    let step = |at: Cursor| match (at.optional("optional"), at.optional("without")) {
        (Some(key), _) => Step::Optional(key.text(code)),
        (None, Some(keys)) => Step::Without(keys.items(code).into_iter().map(|key| key.text(code)).collect()),
        (None, None) => Step::Field(at.text(code)),
    };
    at.items(code).into_iter().map(step).collect()
}
