//! Each selector means something where it stands.

use super::actors::Hands;
use super::completed::{Need, Wants};
use super::sites::{Moment, Site, selectors};
use super::{Checker, Code};
use crate::Value;
use crate::chart::*;

type Fault = (Code, String);

const PASS_IT_IN: &str = "an actor sees only its own input, messages and states; pass this in one of those";

impl<'a> Checker<'a> {
    /// Gives what the sound selectors need to have happened.
    pub(super) fn check_selectors(&self, hands: &Hands) -> Vec<Need<'a>> {
        let mut needs = Vec::new();
        for (site, selector) in selectors(self.chart) {
            match self.wants(site, selector, hands) {
                Ok(wants) => needs.extend(wants.map(|wants| Need { site, mark: selector.mark, wants })),
                Err((code, message)) => self.report(code, selector.mark, message),
            }
        }
        for (reader, node) in self.chart.iter() {
            let Some(item) = node.merge().and_then(|merge| merge.from.as_ref()) else { continue };
            let site = Site { reader, moment: Moment::Start, scope: reader, may_read: false, instructs: true };
            match self.check_has_checkouts(item.map, Code::InvalidMerge).and(self.check_visible(site, item.map, None)) {
                Ok(()) => needs.push(Need { site, mark: item.mark, wants: Wants::Completed(item.map) }),
                Err((code, message)) => self.bend(code, item.mark, message),
            }
        }
        needs
    }

    fn wants(&self, site: Site, selector: &'a Ref, hands: &Hands) -> Result<Option<Wants<'a>>, Fault> {
        let chart = self.chart;
        let misplaced = |message: &str| Err((Code::MisplacedSelector, message.into()));
        match &selector.source {
            Source::Arg(name) => self.check_argument(site, name)?,
            Source::Input { node, .. } => {
                self.check_visible(site, *node, None)?;
                if !chart.encloses(*node, site.scope) {
                    let message = format!("this is an input of `{}`, and only that state sees it", self.name(*node));
                    return Err((Code::UnknownInput, message));
                }
                return Ok((!chart.encloses(*node, site.reader)).then_some(Wants::Entered(*node)));
            }
            Source::Result(node) => {
                self.check_has_result(*node)?;
                self.check_visible(site, *node, Some(&format!("results({})", self.name(*node))))?;
                if chart.actor_around(*node).is_some()
                    && let Some(Action { task: Task { reply: Reply::Output(ty), .. }, .. }) = chart[*node].action()
                {
                    self.check_path(ty, &selector.path, Code::UnknownInputResult)?;
                }
                return Ok(Some(Wants::Completed(*node)));
            }
            Source::Visit(node) => {
                self.check_visible(site, *node, None)?;
                if chart[*node].action().is_none() {
                    let message =
                        format!("`visit` counts the starts of an action, and {} is not one", self.declared(*node));
                    return Err((Code::InvalidVisitRef, message));
                }
            }
            Source::Key(map) | Source::Item(map) => {
                self.check_visible(site, *map, None)?;
                if !matches!(chart[*map].kind, NodeKind::Map(_)) || !self.has_item(site, *map) {
                    let message = format!("only the states inside {} have its key and item", self.declared(*map));
                    return Err((Code::InvalidMapRef, message + "; after a map, read `results(…)`"));
                }
            }
            Source::Output | Source::Event if !self.has_event(site) => {
                return misplaced("there is no `event` here; it exists in an `on` transition and in a guard");
            }
            Source::Error if !matches!(site.moment, Moment::Leaving(Trigger::Catch)) => {
                return misplaced("there is no `error` here; pass it from a `catch`: `catch => state(why: error)`");
            }
            Source::Output | Source::Event | Source::Error | Source::Cost => {}
            Source::Read(_) if !site.may_read => {
                return misplaced(
                    "`read(…)` must be a whole `env` value, `reads` item or `fn` argument; use `file(…)` for the path",
                );
            }
            Source::File(artifact) | Source::Read(artifact) => return self.wants_file(site, *artifact),
            Source::Destination(artifact) if artifact.node == site.reader && site.instructs => {}
            Source::Destination(_) => {
                return misplaced("`artifactPath` tells an action where to write its own file; use `artifactOf` here");
            }
            Source::Files { artifact, maps } => {
                self.check_crossing(site, artifact.node, maps, "`file(…)`")?;
                self.refuse_race(maps, "give the path as the race's value")?;
                return Ok(Some(Wants::EachItem { node: artifact.node, maps, has_ok: false, optional: false }));
            }
            Source::Results { node, maps, optional } => {
                self.check_has_result(*node)?;
                self.check_crossing(site, *node, maps, "its name")?;
                if !optional {
                    let fix = format!("read the race's own value, or write `results({}).ok()`", self.name(*node));
                    self.refuse_race(maps, &fix)?;
                }
                return Ok(Some(Wants::EachItem { node: *node, maps, has_ok: true, optional: *optional }));
            }
            Source::Changed(_) if !site.may_read => {
                return misplaced(
                    "`changed(…)` must be a whole `env` value, `reads` item or `fn` argument; use `diff(…)` for a patch",
                );
            }
            Source::Diff(None) | Source::Changed(None) => {}
            Source::Diff(Some(node)) | Source::Changed(Some(node)) => return self.wants_visit(site, *node),
            Source::Diffs(maps) => {
                let Some((&map, outer)) = maps.split_last() else {
                    return Err((Code::InvalidDiffRef, "`diffs` needs a map".into()));
                };
                self.check_has_checkouts(map, Code::InvalidDiffRef)?;
                if outer.is_empty() {
                    self.check_visible(site, map, None)?;
                } else {
                    self.check_crossing(site, map, outer, "its name")?;
                }
                return Ok(Some(Wants::EachItem { node: map, maps, has_ok: false, optional: true }));
            }
            Source::Asset(name) => {
                let known = || chart.assets.iter().map(|asset| asset.name.as_str());
                if !known().any(|asset| asset == name) {
                    return Err((
                        Code::UnknownAsset,
                        format!("the chart has no asset `{name}`{}", self.hint(name, known())),
                    ));
                }
            }
            Source::ActorInput => {
                self.check_path(&self.own_actor(site)?.input, &selector.path, Code::InvalidActorInputRef)?
            }
            Source::Message(name) => self.check_in_hand(site, name, &selector.path, hands)?,
        }
        Ok(None)
    }

    /// Refuses to take a value from every item of a race.
    fn refuse_race(&self, maps: &[NodeId], fix: &str) -> Result<(), Fault> {
        match maps.iter().find(|&&map| self.chart[map].is_race()) {
            Some(&race) => {
                Err((Code::InvalidMapRef, format!("only one item of {} finishes; {fix}", self.declared(race))))
            }
            None => Ok(()),
        }
    }

    /// For `diff(state)` and `changed(state)`. A visit that was cut short has changes too, so it need only have begun.
    fn wants_visit(&self, site: Site, node: NodeId) -> Result<Option<Wants<'a>>, Fault> {
        let chart = self.chart;
        let own_items = chart.maps_around(node).next().filter(|&map| chart[map].checkout.is_some());
        self.check_visible(site, node, own_items.map(|map| format!("diffs({})", self.name(map))).as_deref())?;
        let name = self.name(node);
        let problem = match &chart[node].kind {
            NodeKind::Map(_) if chart[node].checkout.is_some() => {
                format!(
                    "each item of `map {name}` has its own checkout; write `diffs({name})` after it, or `diff()` inside it"
                )
            }
            NodeKind::Final(_)
            | NodeKind::Actor(_)
            | NodeKind::Receive
            | NodeKind::Post(_)
            | NodeKind::SendSignal(_)
            | NodeKind::Reply(_) => {
                format!("{} changes no file; name an action or a container", self.declared(node))
            }
            _ if node == site.reader && matches!(site.moment, Moment::Start) => {
                format!("`{name}` has not changed anything yet; for all that its checkout holds, leave the name out")
            }
            _ => return Ok(Some(Wants::Entered(node))),
        };
        Err((Code::InvalidDiffRef, problem))
    }

    /// Whether `map` is a map whose items have their own checkouts.
    fn check_has_checkouts(&self, map: NodeId, code: Code) -> Result<(), Fault> {
        let declared = self.declared(map);
        match (&self.chart[map].kind, &self.chart[map].checkout) {
            (NodeKind::Map(_), Some(_)) => Ok(()),
            (NodeKind::Map(_), None) => {
                Err((code, format!("the items of {declared} share one directory; give it `checkout: own`")))
            }
            _ => Err((code, format!("{declared} has no items; name a map that has `checkout: own`"))),
        }
    }

    fn check_argument(&self, site: Site, name: &str) -> Result<(), Fault> {
        let known = || self.chart.args.iter().map(|arg| arg.name.as_str());
        if self.chart.actor_around(site.reader).is_some() {
            Err((Code::ActorIsolationViolation, format!("`{name}` is the chart's argument: {PASS_IT_IN}")))
        } else if !self.chart.open_args && !known().any(|arg| arg == name) {
            Err((Code::UnknownArgument, format!("the chart has no argument `{name}`{}", self.hint(name, known()))))
        } else {
            Ok(())
        }
    }

    fn has_event(&self, site: Site) -> bool {
        match (site.moment, &self.chart[site.reader].kind) {
            (Moment::Leaving(Trigger::On(_)), kind) => !matches!(kind, NodeKind::Receive),
            (moment, _) => matches!(moment, Moment::Guard(_) | Moment::Leaving(Trigger::Exit(_))),
        }
    }

    /// Whether the selector is evaluated for one item of `map`.
    fn has_item(&self, site: Site, map: NodeId) -> bool {
        if map == site.reader {
            return matches!(site.moment, Moment::Item | Moment::Placement(_));
        }
        self.chart.encloses(map, site.reader)
    }

    /// Whether the reader knows which item's or worker's `node` is meant. If not, `instead` has all of them.
    fn check_visible(&self, site: Site, node: NodeId, instead: Option<&str>) -> Result<(), Fault> {
        let actor_of = |node| self.chart.actor_around(node).map(|(actor, _)| actor);
        let name = self.name(node);
        match (actor_of(node), actor_of(site.reader)) {
            (theirs, ours) if theirs == ours => {}
            (Some(actor), _) => {
                let message = format!("`{name}` is private to {}; `call` it and read the reply", self.declared(actor));
                return Err((Code::ActorIsolationViolation, message));
            }
            (None, _) => {
                return Err((Code::ActorIsolationViolation, format!("`{name}` is outside the actor: {PASS_IT_IN}")));
            }
        }
        let Some(map) = self.chart.maps_around(node).find(|&map| !self.has_item(site, map)) else { return Ok(()) };
        let message = format!("`{name}` runs once for each item of {}, and this is outside it", self.declared(map));
        Err(match instead {
            Some(instead) => (Code::NonDominatedRef, format!("{message}; `{instead}` has one value for each item")),
            None => (Code::InvalidMapRef, message),
        })
    }

    fn check_has_result(&self, node: NodeId) -> Result<(), Fault> {
        let why = match &self.chart[node].kind {
            _ if self.chart[node].wait().is_some() => "pass the signal's `event` on as an input".into(),
            _ if self.chart[node].output.is_some() => return Ok(()),
            NodeKind::Action(_) => return Ok(()),
            NodeKind::Chart(inner) if !self.whole || inner.chart.output.is_some() => return Ok(()),
            NodeKind::Chart(_) => "its chart declares no output".into(),
            NodeKind::Post(post) if post.call => match &self.chart[post.to].kind {
                NodeKind::Actor(to)
                    if to.message(&post.message).is_some_and(|m| matches!(m.returns, Returns::Void)) =>
                {
                    format!("`{}` has no reply", post.message)
                }
                _ => return Ok(()),
            },
            NodeKind::Post(_) => "use `call` to wait for a reply".into(),
            NodeKind::Map(_) => format!("use `results({}.state)` for a state in it", self.name(node)),
            NodeKind::Compound { .. } | NodeKind::Region { .. } | NodeKind::Parallel { .. } => {
                "name a state in it".into()
            }
            _ => "only an action, a call or a chart has one".into(),
        };
        Err((Code::UnknownInputResult, format!("{} has no result; {why}", self.declared(node))))
    }

    fn wants_file(&self, site: Site, artifact: ArtifactId) -> Result<Option<Wants<'a>>, Fault> {
        let node = artifact.node;
        let action = self.chart[node].action();
        let Some((action, declared)) = action.and_then(|a| Some((a, a.artifacts().nth(artifact.index as usize)?)))
        else {
            return Err((Code::UnknownFileSource, format!("{} has no artifacts", self.declared(node))));
        };
        self.check_visible(site, node, Some(&format!("files({}.{})", self.name(node), declared.name)))?;
        let (true, Moment::Guard(guard) | Moment::GuardArtifact(guard)) = (node == site.reader, site.moment) else {
            return Ok(Some(Wants::Completed(node)));
        };
        let written_by = |tasks: usize| action.tasks().take(tasks).map(|task| task.artifacts.len()).sum::<usize>();
        if artifact.index as usize >= written_by(guard + 1) {
            let whose =
                if (artifact.index as usize) < written_by(guard + 2) { "this guard's own" } else { "a later guard's" };
            let message =
                format!("`{}` is {whose} artifact, so it is not there yet; write its path out", declared.name);
            return Err((Code::UnknownArtifact, message));
        }
        Ok(None)
    }

    /// `maps` must be the innermost maps around `node`, and the reader must be in the rest.
    fn check_crossing(&self, site: Site, node: NodeId, maps: &[NodeId], plain: &str) -> Result<(), Fault> {
        let name = self.name(node);
        let Some(&outermost) = maps.first() else {
            return Err((Code::InvalidMapRef, format!("`{name}` is in no map, so there is one of it; use {plain}")));
        };
        if !self.chart.maps_around(node).take(maps.len()).eq(maps.iter().rev().copied()) {
            return Err((Code::InvalidMapRef, format!("`maps` must list the maps around `{name}`, outermost first")));
        }
        if self.chart.actor_around(node).is_some() {
            self.check_visible(site, node, None)?;
        }
        self.check_visible(site, outermost, None)
    }

    fn own_actor(&self, site: Site) -> Result<&'a Actor, Fault> {
        let outside =
            || (Code::ActorLocalRefOutsideActor, "only an actor's states can read its input or a message".into());
        self.chart.actor_around(site.reader).map(|(_, actor)| actor).ok_or_else(outside)
    }

    fn check_in_hand(&self, site: Site, name: &str, path: &[Step], hands: &Hands) -> Result<(), Fault> {
        let (actor, code) = (self.own_actor(site)?, Code::InvalidMessageInputRef);
        let Some(message) = actor.message(name) else {
            let hint = self.hint(name, actor.protocol.iter().map(|message| message.name.as_str()));
            return Err((code, format!("the actor has no message `{name}`{hint}")));
        };
        let in_hand = match (&self.chart[site.reader].kind, site.moment, hands[site.reader.index()].as_slice()) {
            (NodeKind::Receive, Moment::Leaving(Trigger::On(on)), _) => on.event.as_str(),
            (NodeKind::Reply(_), Moment::Leaving(Trigger::Done), _) => {
                return Err((code, format!("`{name}` is gone once it has been answered")));
            }
            (_, _, [only]) => only,
            // Reached from no message or from several, which is reported at the reply.
            _ => name,
        };
        if in_hand != name && actor.message(in_hand).is_some() {
            return Err((code, format!("the message here is `{in_hand}`, not `{name}`")));
        }
        self.check_path(&message.input, path, code)
    }

    /// Refuses a path that no value of a loaded type can have. Rust types are left to rustc.
    fn check_path(&self, ty: &Type, path: &[Step], code: Code) -> Result<(), Fault> {
        let (Type::Schema(schema) | Type::Contract { schema, .. }) = ty else { return Ok(()) };
        let mut schema = schema;
        for step in path {
            let Step::Field(key) = step else { break };
            let fields = schema.get("properties").and_then(Value::as_object);
            let sealed =
                schema.get("additionalProperties") == Some(&false.into()) && schema.get("patternProperties").is_none();
            let scalar =
                matches!(schema.get("type").and_then(Value::as_str), Some("string" | "number" | "integer" | "boolean"));
            match fields.and_then(|fields| fields.get(key)) {
                Some(field) => schema = field,
                None if sealed || scalar => {
                    let known = fields.into_iter().flat_map(|fields| fields.iter().map(|(name, _)| name.as_str()));
                    return Err((code, format!("its type has no field `{key}`{}", self.hint(key, known))));
                }
                None => break,
            }
        }
        Ok(())
    }
}
