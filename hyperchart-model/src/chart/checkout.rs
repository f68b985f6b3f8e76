//! Own checkouts, merges, and which agents can edit the source.

use super::{Action, Agent, Chart, Expr, List, Mark, Node, NodeId, NodeKind, Template, Type, Work};
use crate::Str;

/// The tools that cannot change a file, in lower case and without `_`, `-` and `/`. Any other is taken to write.
const READ_ONLY_TOOLS: [&str; 12] = [
    "read",
    "grep",
    "glob",
    "find",
    "ls",
    "notebookread",
    "webfetch",
    "websearch",
    "todoread",
    "todowrite",
    "toolsearch",
    "finish",
];

/// Whether a tool, as a chart names it, may change files. A shell may, whatever its rule.
pub fn tool_can_write(tool: &str) -> bool {
    let name = tool.split('(').next().unwrap_or(tool).trim();
    !READ_ONLY_TOOLS.contains(&name.to_ascii_lowercase().replace(['_', '-', '/'], "").as_str())
}

/// `checkout: own`: the container, or each item of a map, works in a copy of the source.
#[derive(Clone, Debug)]
pub struct Checkout {
    /// The program that prepares a directory, then its arguments; empty if there is none.
    pub setup: List<Expr>,
    /// The files that must stay as the parent has them.
    pub protect: List<Pattern>,
    /// Where it was written.
    pub mark: Mark,
}

/// A pattern of paths, written as a line of `.gitignore` is, and relative to the working directory.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// The pattern.
    pub text: Str,
    /// Where it was written.
    pub mark: Mark,
}

/// A `merge` state's work. Each `validate` is a guard of the action, which runs as part of the merge.
#[derive(Clone, Debug)]
pub struct Merge {
    /// How the changes are committed; absent if they arrive uncommitted.
    pub commit: Option<Commit>,
    /// The item to take into the current checkout; absent to land the enclosing checkout in its parent.
    pub from: Option<MapItem>,
}

impl Merge {
    /// The event of a merge that has landed.
    pub const MERGED: &str = "MERGED";
    /// The event of a merge that is not clean.
    pub const CONFLICT: &str = "CONFLICT";
    /// The event of a merge that `validate` or `protect` refuses.
    pub const REJECTED: &str = "REJECTED";

    /// The type of its reply in a loaded chart.
    pub(crate) fn reply_type() -> Type {
        const SCHEMA: &str = r#"{"oneOf": [
            {"type": "object", "required": ["type"], "properties": {"type": {"const": "MERGED"}}},
            {"type": "object", "required": ["type", "output"], "properties": {"type": {"const": "CONFLICT"},
                "output": {"type": "object", "required": ["files"],
                    "properties": {"files": {"type": "array", "items": {"type": "string"}}}}}},
            {"type": "object", "required": ["type", "output"], "properties": {"type": {"const": "REJECTED"},
                "output": {"type": "object", "required": ["reason"], "properties": {"reason": {"type": "string"}}}}}
        ]}"#;
        Type::Schema(SCHEMA.parse().expect("the schema is valid JSON"))
    }
}

/// How a merge commits.
#[derive(Clone, Debug)]
pub enum Commit {
    /// One commit, with this message.
    One(Template),
    /// The commits that were made in the checkout.
    Each,
}

/// One item of a finished map: `tries[judge.winner]`.
#[derive(Clone, Debug)]
pub struct MapItem {
    /// The map.
    pub map: NodeId,
    /// The item's index or key.
    pub key: Expr,
    /// Where it was written.
    pub mark: Mark,
}

/// What a chart does in the checkout that it is run in, which is all that the chart around it needs to know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// An agent that can edit works there.
    pub edits: bool,
    /// A merge lands there.
    pub merges: bool,
    /// A `diff` shows what has changed there.
    pub shows: bool,
}

impl Footprint {
    /// What either does.
    pub const fn or(self, other: Self) -> Self {
        Self { edits: self.edits || other.edits, merges: self.merges || other.merges, shows: self.shows || other.shows }
    }
}

impl Agent {
    /// Whether it has a tool that may write, as far as its state says.
    pub fn can_write(&self) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(|tool| tool_can_write(tool)))
    }
}

impl Action {
    /// Whether this is an agent that can edit the source: it declares no artifact, and has a tool that may write.
    pub fn can_edit(&self) -> bool {
        matches!(&self.task.work, Work::Agent(agent) if agent.can_write()) && self.task.artifacts.is_empty()
    }
}

impl Node {
    /// The merge, if this is a `merge` state.
    pub fn merge(&self) -> Option<&Merge> {
        if let Work::Merge(merge) = &self.action()?.task.work { Some(merge) } else { None }
    }
}

impl Chart {
    /// The containers around `node` that have their own checkout, innermost first.
    pub fn checkouts_around(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.ancestry(node).skip(1).filter(|&outer| self[outer].checkout.is_some())
    }

    /// For a `merge` state: the container whose checkout it takes. `None` if it has nothing to take.
    pub fn merge_source(&self, node: NodeId) -> Option<NodeId> {
        match &self[node].merge()?.from {
            Some(item) => Some(item.map),
            None => self.checkouts_around(node).next(),
        }
    }

    /// For a `merge` state: the container whose checkout it changes. `None` is the chart's own.
    pub fn merge_target(&self, node: NodeId) -> Option<NodeId> {
        let takes_item = self[node].merge().is_some_and(|merge| merge.from.is_some());
        self.checkouts_around(node).nth(if takes_item { 0 } else { 1 })
    }

    /// Whether a `merge` state has a `validate`, or is subject to a `protect` of this chart.
    pub fn merge_can_reject(&self, node: NodeId) -> bool {
        let protects = |owner: NodeId| self[owner].checkout.as_ref().is_some_and(|own| !own.protect.is_empty());
        self[node].action().is_some_and(|action| !action.guards.is_empty())
            || self.checkouts_around(node).chain(self.merge_source(node)).any(protects)
    }

    /// The embedded charts that work in this chart's own checkout.
    pub fn charts_in_own_directory(&self) -> impl Iterator<Item = NodeId> {
        let charts = self.iter().filter(|(_, node)| matches!(node.kind, NodeKind::Chart(_)));
        charts.map(|(id, _)| id).filter(|&id| self.checkouts_around(id).next().is_none())
    }
}
