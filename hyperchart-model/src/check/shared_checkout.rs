//! The lint `shared_checkout`: two agents that can edit never work at once in one checkout.

use super::{Checker, Code, Proviso};
use crate::chart::*;
use std::collections::{BTreeMap, HashSet};

const FIXES: &str = "or give the agent read-only `tools`, such as `[\"Read\", \"Grep\", \"Glob\"]`";

/// An agent that can edit, or an inner chart that may hold one.
#[derive(Clone, Copy)]
struct Editor {
    /// The agent's or the chart's state.
    state: NodeId,
    /// It works while this node is active: itself, a `call` of its actor, or an actor that messages are sent to.
    during: NodeId,
    /// Whether `during` can give its actor several messages at once.
    has_many_messages: bool,
}

/// The editors under one container and in one checkout. Those in different groups can run at once.
type Groups = BTreeMap<Option<NodeId>, Vec<Editor>>;

impl Checker<'_> {
    pub(super) fn check_shared_checkouts(&self) {
        let chart = self.chart;
        let mut reported = HashSet::new();
        let mut containers: BTreeMap<(NodeId, Option<NodeId>), Groups> = BTreeMap::new();
        for editor in self.editors() {
            if self.check_own_instances(editor, &mut reported) {
                continue;
            }
            let checkout = chart.checkouts_around(editor.state).next();
            let steps = chart.ancestry(editor.during).zip(chart.ancestry(editor.during).skip(1));
            for (child, outer) in steps.take_while(|&(child, _)| Some(child) != checkout) {
                // A container's states take turns, while its regions and actors each go their own way.
                let goes_alone = matches!(chart[child].kind, NodeKind::Region { .. } | NodeKind::Actor(_));
                let groups = containers.entry((outer, checkout)).or_default();
                groups.entry(goes_alone.then_some(child)).or_default().push(editor);
            }
        }
        for ((container, _), groups) in containers.iter().filter(|(_, groups)| groups.len() > 1) {
            self.check_groups(*container, groups, &mut reported);
        }
    }

    /// Whether `node` is an agent that can edit or, as far as can be seen, a chart that may hold one.
    pub(super) fn may_edit(&self, node: &Node) -> bool {
        match &node.kind {
            NodeKind::Action(action) => action.can_edit(),
            NodeKind::Chart(inner) => !self.whole || inner.chart.footprint.edits,
            _ => false,
        }
    }

    /// Whether only rustc can tell if the editor edits.
    fn is_unseen(&self, editor: &Editor) -> bool {
        !self.whole && matches!(self.chart[editor.state].kind, NodeKind::Chart(_))
    }

    fn editors(&self) -> Vec<Editor> {
        let chart = self.chart;
        let behind = self.behind_posts(|node| self.may_edit(node));
        let mut editors = Vec::new();
        for (id, node) in chart.iter() {
            let is_in_actor = chart.actor_around(id).is_some();
            match (&node.kind, behind[id.index()]) {
                (NodeKind::Post(post), Some(state)) if !post.call => {
                    editors.push(Editor { state, during: post.to, has_many_messages: true });
                }
                (NodeKind::Post(post), Some(state)) if !is_in_actor => {
                    editors.push(Editor { state, during: id, has_many_messages: post.batch });
                }
                _ if !is_in_actor && self.may_edit(node) => {
                    editors.push(Editor { state: id, during: id, has_many_messages: false });
                }
                _ => {}
            }
        }
        editors
    }

    /// The actor that the editor is in, if that handles one message at a time.
    fn serial_actor(&self, editor: Editor) -> Option<NodeId> {
        let (id, actor) = self.chart.actor_around(editor.state)?;
        actor.pool.is_none_or(|workers| workers == 1).then_some(id)
    }

    /// Reports an editor that a map or a pool runs several of at once. Says whether it is such a one.
    fn check_own_instances(&self, editor: Editor, reported: &mut HashSet<NodeId>) -> bool {
        let chart = self.chart;
        let checkout = chart.checkouts_around(editor.state).next();
        let serial_actor = self.serial_actor(editor);
        let runs_several = |&outer: &NodeId| {
            matches!(&chart[outer].kind, NodeKind::Map(map) if !matches!(map.concurrency, Some(Setting::Literal(1))))
                && serial_actor.is_none_or(|actor| chart.encloses(outer, actor))
        };
        let map = chart.ancestry(editor.during).take_while(|&outer| Some(outer) != checkout).find(runs_several);
        let who = self.editor_name(editor);
        let message = match (chart.actor_around(editor.state), map) {
            (Some((pool, _)), _) if serial_actor.is_none() && (editor.has_many_messages || map.is_some()) => format!(
                "the workers of `{}` run {who} at once in one checkout, and can undo each other's edits; \
                 use a map with `checkout: own` or `concurrency: 1`, a single worker, {FIXES}",
                self.name(pool)
            ),
            (_, Some(map)) => format!(
                "the items of {} run {who} at once in one checkout, and can undo each other's edits; \
                 give the map `checkout: own` or `concurrency: 1`, {FIXES}",
                self.declared(map)
            ),
            _ => return false,
        };
        if reported.insert(editor.state) {
            self.report(Code::SharedCheckout, chart[editor.state].mark, message);
            if self.is_unseen(&editor) {
                self.provided(Proviso::Edits { groups: vec![vec![editor.state]], needed: 1 });
            }
        }
        true
    }

    fn check_groups(&self, container: NodeId, groups: &Groups, reported: &mut HashSet<NodeId>) {
        let numbered = || groups.values().enumerate().flat_map(|(at, group)| group.iter().map(move |&it| (at, it)));
        let seen: Vec<_> = numbered().filter(|(_, editor)| !self.is_unseen(editor)).collect();
        let all: Vec<_> = numbered().collect();
        let Some((first, second)) = self.rivals(&seen).or_else(|| self.rivals(&all)) else { return };
        if !reported.insert(second.state) {
            return;
        }
        let own = match self.chart[container].kind {
            NodeKind::Parallel { .. } => "give their regions `checkout: own`",
            _ => "`call` the actor, put one in a compound with `checkout: own`",
        };
        let message = format!(
            "{} and {} can run at once in one checkout, and undo each other's edits; \
             {own}, run them one at a time as with `concurrency: 1`, {FIXES}",
            self.editor_name(first),
            self.editor_name(second),
        );
        self.report(Code::SharedCheckout, self.chart[second.state].mark, message);
        self.also(self.chart[first.state].mark, format!("`{}` edits here", self.name(first.state)));
        if self.is_unseen(&first) || self.is_unseen(&second) {
            let unseen = groups.values().filter(|group| group.iter().all(|editor| self.is_unseen(editor)));
            let unseen: Vec<_> = unseen.map(|group| group.iter().map(|editor| editor.state).collect()).collect();
            let needed = if unseen.len() == groups.len() { 2 } else { 1 };
            self.provided(Proviso::Edits { groups: unseen, needed });
        }
    }

    /// Two editors of different groups, which are not both behind one actor that takes its messages in turn.
    fn rivals(&self, editors: &[(usize, Editor)]) -> Option<(Editor, Editor)> {
        let lane = |editor: Editor| self.serial_actor(editor).ok_or(editor.during);
        let rival_of = |&(group, editor): &(usize, Editor)| {
            let rival = editors.iter().find(|&&(other, rival)| other != group && lane(rival) != lane(editor))?;
            Some((editor, rival.1))
        };
        // If the first has no rival, every editor of another group is in its lane, so any one stands for them all.
        let first = editors.first()?;
        rival_of(first).or_else(|| rival_of(editors.iter().find(|(group, _)| *group != first.0)?))
    }

    fn editor_name(&self, editor: Editor) -> String {
        match self.chart[editor.state].kind {
            NodeKind::Chart(_) => format!("an agent of {}", self.declared(editor.state)),
            _ => self.declared(editor.state),
        }
    }
}
