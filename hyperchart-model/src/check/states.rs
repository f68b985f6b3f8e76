//! What each state must satisfy by itself.

use super::{Checker, Code, listed};
use crate::chart::*;
use std::collections::HashSet;

/// Pairs of an action and a transition that its events may bubble to.
const MAX_BUBBLING: usize = 2_000_000;

/// The event that means a failure.
pub(super) const FAILED: &str = "FAILED";

/// Whether this can name a state, an actor, a message or a reply.
pub(super) fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Whether a word of a command is the empty text.
pub(super) fn is_blank(word: &Expr) -> bool {
    matches!(word, Expr::Const(Const::Json(word)) if word.as_str() == Some(""))
}

fn has_one_event(node: &Node) -> bool {
    node.on.first().is_some_and(|first| node.on.iter().all(|on| on.event == first.event))
}

impl Checker<'_> {
    /// Whether the chart is small enough for the other checks.
    pub(super) fn check_size(&self) -> bool {
        let chart = self.chart;
        let root = chart[NodeId::ROOT].mark;
        let too_deep = |&(id, node): &(NodeId, &Node)| {
            let own = chart.actor_around(id).is_none() && !matches!(node.kind, NodeKind::Actor(_));
            own && chart.ancestry(id).nth(MAX_NESTING + 1).is_some()
        };
        let inherited = |id: NodeId| chart.ancestry(id).skip(1).map(|outer| chart[outer].on.len()).sum::<usize>();
        if chart.nodes.len() > MAX_STATES + 1 {
            self.report(
                Code::TooLarge,
                root,
                format!("a chart may have {MAX_STATES} states; use a map for repeated work"),
            );
        } else if let Some((_, node)) = chart.iter().find(too_deep) {
            let message = format!("states may nest {MAX_NESTING} deep; flatten this part of the chart");
            self.report(Code::TooLarge, node.mark, message);
        } else if chart.iter().map(|(id, _)| inherited(id)).sum::<usize>() > MAX_BUBBLING {
            let message = format!("states inherit over {MAX_BUBBLING} transitions in all; give containers fewer");
            self.report(Code::TooLarge, root, message);
        }
        self.found.borrow().is_empty()
    }

    pub(super) fn check_states(&self) {
        let chart = self.chart;
        if chart.id.is_empty() || chart.id.contains(|c: char| c == ':' || c.is_control()) {
            let message = format!("a chart's id is some text with no `:` or control character, not {:?}", chart.id);
            self.report(Code::InvalidChartId, chart[NodeId::ROOT].mark, message);
        }
        self.check_sandbox(NodeId::ROOT);
        for (id, node) in chart.iter().skip(1) {
            if !is_identifier(&node.id) {
                let code = match node.kind {
                    NodeKind::Actor(_) => Code::InvalidActorName,
                    _ if chart.actor_around(id).is_some() => Code::InvalidActorState,
                    _ => Code::InvalidStateId,
                };
                self.report(
                    code,
                    node.mark,
                    format!("`{}` cannot be a name; use ASCII letters, digits, `_` and `-`", node.id),
                );
            }
            self.check_place(id, node);
            self.check_ways(id, node);
            self.check_arms(node);
            self.check_defaults(node);
            self.check_checkout(id);
            self.check_sandbox(id);
            match &node.kind {
                NodeKind::Compound { .. } | NodeKind::Region { .. } => self.check_has_final(id),
                NodeKind::Parallel { regions, .. } => self.check_regions(id, regions),
                NodeKind::Map(map) => {
                    self.check_has_final(id);
                    if matches!(map.concurrency, Some(Setting::Literal(0))) {
                        self.report(
                            Code::InvalidMap,
                            node.mark,
                            "with `concurrency: 0` no item would start; use 1 or more",
                        );
                    }
                }
                NodeKind::Action(action) => self.check_action(id, action),
                NodeKind::Final(end) => self.check_output(id, end),
                _ => {}
            }
        }
    }

    /// Whether this kind of node may stand in its parent.
    fn check_place(&self, id: NodeId, node: &Node) {
        use NodeKind::*;
        let Some(parent) = node.parent else { return };
        let (code, problem) = match (&self.chart[parent].kind, &node.kind) {
            (Actor(_), Action(_) | Chart(_) | Post(_) | SendSignal(_) | Receive | Reply(_)) => return,
            (Actor(_), _) => {
                (Code::InvalidActorState, "an actor holds no containers or finals; end its work with a `reply`")
            }
            (_, Receive | Reply(_)) => (Code::ActorStateOutsideActor, "it belongs in an actor; move it into one"),
            (Parallel { .. }, Region { .. } | Actor(_)) => return,
            (Parallel { .. }, _) => {
                (Code::InvalidRegion, "a parallel holds only compounds; wrap it in one, with a `final`")
            }
            (_, Region { .. }) => (Code::InvalidRegion, "a region belongs in a parallel; say which state follows it"),
            _ => return,
        };
        self.bend(code, node.mark, format!("{} cannot stand here: {problem}", self.declared(id)));
    }

    fn check_ways(&self, id: NodeId, node: &Node) {
        let eventless =
            matches!(node.kind, NodeKind::Final(_) | NodeKind::Chart(_) | NodeKind::Reply(_) | NodeKind::SendSignal(_))
                || matches!(&node.kind, NodeKind::Post(post) if !post.call);
        for (trigger, target) in node.edges() {
            let refuse = |code, mark, problem: &str| self.bend(code, mark, format!("{} {problem}", self.declared(id)));
            match (trigger, &node.kind) {
                _ if target.node == NodeId::ROOT => self.bent.set(true),
                (Trigger::On(on), _) if eventless => {
                    refuse(Code::InvalidTransitions, on.mark, "gets no events; remove this")
                }
                (Trigger::On(on), _) if on.event == FAILED => {
                    refuse(
                        Code::ReservedFailedTransition,
                        on.mark,
                        "cannot route `FAILED`; write `catch => …` instead",
                    );
                }
                (Trigger::Catch, NodeKind::Final(_) | NodeKind::Receive) => {
                    refuse(Code::InvalidCatch, target.mark, "does no work that could fail; remove its `catch`");
                }
                (Trigger::Limit(_), NodeKind::Receive) => {
                    refuse(Code::InvalidLimit, target.mark, "has no message to count for; put the `limit` on the work");
                }
                (Trigger::Limit(Setting::Literal(0)), _) => {
                    refuse(Code::InvalidLimit, target.mark, "would never run with `limit 0`; use 1 or more")
                }
                (Trigger::After(Setting::Literal(0)), _) => {
                    refuse(Code::InvalidAfter, target.mark, "has no time to run; give `after` more than 0")
                }
                _ if self.may_enter(id, target.node) => {}
                (_, NodeKind::Region { .. }) => refuse(
                    Code::InvalidRegionTarget,
                    target.mark,
                    "is a region, so it can only restart itself; to leave the parallel, put this on the parallel",
                ),
                _ => refuse(Code::UnknownTransitionTarget, target.mark, "can only lead to a state beside it"),
            }
        }
    }

    fn check_defaults(&self, node: &Node) {
        for default in node.inputs.iter().filter_map(|input| input.default_from.as_ref()) {
            if !matches!(default.source, Source::Arg(_) | Source::ActorInput) {
                self.report(Code::InvalidInput, default.mark, "an input's default is a literal or an argument");
            }
        }
    }

    fn check_has_final(&self, id: NodeId) {
        if !self.states_of(id).any(|child| matches!(self.chart[child].kind, NodeKind::Final(_))) {
            let message = format!("{} can never finish; add a `final` state to it", self.declared(id));
            self.bend(Code::MissingFinal, self.chart[id].mark, message);
        }
    }

    fn check_regions(&self, id: NodeId, regions: &[NodeId]) {
        let distinct: HashSet<_> = regions.iter().collect();
        let is_region = |child: &NodeId| matches!(self.chart[*child].kind, NodeKind::Region { .. });
        let problem = if self.states_of(id).next().is_none() {
            "has no regions; put a `compound` in it for each".into()
        } else if let Some(left_out) = self.states_of(id).filter(is_region).find(|child| !distinct.contains(child)) {
            format!("would never start `{}`; add it to `regions`", self.chart[left_out].id)
        } else if distinct.len() < regions.len() {
            "lists a region twice".into()
        } else {
            return;
        };
        self.bend(Code::InvalidRegion, self.chart[id].mark, format!("{} {problem}", self.declared(id)));
    }

    fn check_action(&self, id: NodeId, action: &Action) {
        let node = &self.chart[id];
        let refuse = |code, mark, problem: &str| self.report(code, mark, format!("{} {problem}", self.declared(id)));
        match &action.task.work {
            Work::Script(script) => {
                self.check_script(node.mark, script, Code::InvalidScript);
                self.check_stdout_reply(id, action, script);
            }
            Work::User(user) => self.check_options(id, user),
            Work::Agent(agent) => {
                self.check_patterns(&agent.protect);
                // A server's tools are not listed, and may write.
                let owed = action.task.artifacts.iter().find(|artifact| !artifact.existing);
                if let Some(Artifact { name, mark, .. }) = owed.filter(|_| !agent.can_write() && agent.mcp.is_empty()) {
                    let fix = "add \"Write\" to its `tools`, or have it give the content as its reply";
                    refuse(
                        Code::UnwritableArtifact,
                        *mark,
                        &format!("must leave `{name}`, but has no tool that writes; {fix}"),
                    );
                }
            }
            Work::Merge(merge) => self.check_merge(id, action, merge),
            Work::Function(_) if !matches!(action.task.reply, Reply::Event(_)) && !has_one_event(node) => {
                self.bent.set(true);
                let second = node.on.iter().find(|on| on.event != node.on[0].event);
                let mark = second.map_or(node.mark, |second| second.mark);
                let problem = "needs exactly one `on EVENT => …`; to branch, return an `events` enum and `match` on it";
                refuse(Code::InvalidFunction, mark, problem);
            }
            _ => {}
        }
        if let Some(Reenter::Resume(message)) = &action.reenter
            && action.task.work.kind() != ActionKind::Agent
        {
            refuse(
                Code::InvalidOnReenter,
                message.mark,
                "has no conversation to resume; only an agent takes `reenter`",
            );
        }
        self.check_exits(id, action);
        if matches!(action.retry, Some(Retry { attempts: Setting::Literal(0), .. })) {
            refuse(Code::InvalidRetry, node.mark, "would never run: `attempts` counts the first too, so use 1 or more");
        }
        for guard in &action.guards {
            let Work::Script(script) = &guard.task.work else { continue };
            self.check_script(node.mark, script, Code::InvalidGuard);
            if script.replies_on_stdout {
                self.report(Code::InvalidGuard, node.mark, "a guard answers with its status, so it has no `replyFrom`");
            }
            if let Some(stdin) = &script.stdin {
                self.report(
                    Code::InvalidGuard,
                    stdin.mark,
                    "a guard reads the claimed event on stdin; pass this in `env`",
                );
            }
        }
    }

    fn check_stdout_reply(&self, id: NodeId, action: &Action, script: &Script) {
        let node = &self.chart[id];
        let problem = match action.task.reply {
            _ if !script.replies_on_stdout => return,
            Reply::Any => format!("replies with its stdout, so it needs a type; write `{} -> String {{`", node.id),
            Reply::Output(_) if !has_one_event(node) => {
                "replies with its stdout, which names no event, so it needs exactly one; \
                 to branch, write `on DONE if … =>` or `exit 1 =>`"
                    .into()
            }
            _ => return,
        };
        self.bend(Code::InvalidScript, node.mark, format!("{} {problem}", self.declared(id)));
    }

    fn check_script(&self, mark: Mark, script: &Script, code: Code) {
        if script.run.first().is_none_or(is_blank) {
            self.report(code, mark, "`run` must start with the program to run");
        }
        for variable in script.env.iter().filter(|variable| variable.name.contains(['=', '\0'])) {
            self.report(Code::InvalidScript, variable.mark, "an environment variable's name cannot hold `=` or NUL");
        }
    }

    fn check_options(&self, id: NodeId, user: &User) {
        let events = || self.chart.handlers(id).map(|(_, transition)| transition.event.as_str());
        let handled: HashSet<_> = events().collect();
        let mark = self.chart[id].mark;
        if user.options.iter().any(|option| option == FAILED) {
            self.report(
                Code::ReservedEventEmit,
                mark,
                "`FAILED` is reserved for failures; give the option another name",
            );
        }
        let offered = || user.options.iter().map(|option| option.as_str());
        let refused = || offered().filter(|option| *option != FAILED && !handled.contains(option));
        if let Some(first) = refused().next() {
            let fix = Some(self.hint(first, events())).filter(|hint| !hint.is_empty());
            let fix = fix.unwrap_or_else(|| format!("; add `on {first} => …`"));
            let message =
                format!("{} offers {} but has no transition for that{fix}", self.declared(id), listed(refused()));
            self.bend(Code::InvalidUserOption, mark, message);
        }
    }

    fn check_output(&self, id: NodeId, end: &Final) {
        let node = &self.chart[id];
        let parent = node.parent.unwrap_or(NodeId::ROOT);
        let is_top = parent == NodeId::ROOT;
        let declared = if is_top { &self.chart.output } else { &self.chart[parent].output };
        let problem = match (&end.output, declared) {
            (Some(_), _) if end.failed => "cannot give a value; only a `final` does".into(),
            (None, Some(_)) if !end.failed && is_top => {
                format!("must give the chart's output: `final {} = …;`", node.id)
            }
            (None, Some(_)) if !end.failed => {
                format!("must give the value of {}: `final {} = …;`", self.declared(parent), node.id)
            }
            (Some(_), None) if is_top => {
                "gives a value, but the chart declares none; add `-> Type` to the chart (`output`, in chart.json)"
                    .into()
            }
            (Some(_), None) => format!(
                "gives a value, but {} declares none; add `-> Type` before its `{{` (`output`, in chart.json)",
                self.declared(parent)
            ),
            _ => return,
        };
        self.report(Code::InvalidOutput, node.mark, format!("{} {problem}", self.declared(id)));
    }
}
