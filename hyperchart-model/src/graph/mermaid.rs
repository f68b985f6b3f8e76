//! Mermaid's `stateDiagram-v2`.

use crate::chart::{Chart, Node, NodeId, NodeKind, Trigger};

/// The chart as a Mermaid state diagram, with actors and embedded charts drawn in place.
pub fn mermaid(chart: &Chart) -> String {
    let mut out = String::from("stateDiagram-v2\n");
    Drawing::of(chart, "s".into()).contents(NodeId::ROOT, 1, &mut out);
    out
}

struct Drawing<'a> {
    chart: &'a Chart,
    children: Vec<Vec<NodeId>>,
    /// Starts each id. Ids are numbered, since a state's name may be one of Mermaid's keywords.
    prefix: String,
}

impl<'a> Drawing<'a> {
    fn of(chart: &'a Chart, prefix: String) -> Self {
        Self { chart, children: chart.child_lists(), prefix }
    }

    fn id(&self, node: NodeId) -> String {
        format!("{}{}", self.prefix, node.0)
    }

    fn contents(&self, container: NodeId, depth: usize, out: &mut String) {
        let children = &self.children[container.index()];
        let side_by_side = matches!(self.chart[container].kind, NodeKind::Parallel { .. });
        for (place, &child) in children.iter().enumerate() {
            if side_by_side && place > 0 {
                line(out, depth, "--");
            }
            self.state(child, depth, out);
            if side_by_side {
                self.edges(child, depth, out);
            }
        }
        if let Some(initial) = self.chart[container].initial() {
            line(out, depth, &format!("[*] --> {}", self.id(initial)));
            children.iter().for_each(|&child| self.edges(child, depth, out));
        }
    }

    fn state(&self, node: NodeId, depth: usize, out: &mut String) {
        let head = format!("state \"{}\" as {}", self.label(&self.chart[node]), self.id(node));
        let inner = if let NodeKind::Chart(embedded) = &self.chart[node].kind { Some(&embedded.chart) } else { None };
        if inner.is_none() && self.children[node.index()].is_empty() {
            return line(out, depth, &head);
        }
        line(out, depth, &format!("{head} {{"));
        match inner {
            Some(inner) => Drawing::of(inner, format!("{}_", self.id(node))).contents(NodeId::ROOT, depth + 1, out),
            None => self.contents(node, depth + 1, out),
        }
        line(out, depth, "}");
    }

    fn edges(&self, node: NodeId, depth: usize, out: &mut String) {
        let from = self.id(node);
        for (trigger, target) in self.chart[node].edges() {
            let label = match trigger {
                Trigger::On(transition) if self.chart.is_signal_transition(node, transition) => {
                    format!(": signal {}", escape(&self.chart.spell_arm(transition)))
                }
                Trigger::On(transition) => format!(": {}", escape(&self.chart.spell_arm(transition))),
                Trigger::Done => String::new(),
                other => format!(": {}", escape(&self.chart.spell_trigger(other))),
            };
            line(out, depth, &format!("{from} --> {}{label}", self.id(target.node)));
        }
        if matches!(self.chart[node].kind, NodeKind::Final(_)) {
            line(out, depth, &format!("{from} --> [*]"));
        }
    }

    fn label(&self, node: &Node) -> String {
        let detail = match &node.kind {
            NodeKind::Map(map) => {
                map.concurrency.as_ref().map(|most| format!("{} at a time", escape(&self.chart.spell_setting(most))))
            }
            NodeKind::Action(_) => node
                .merge()
                .and_then(|merge| merge.from.as_ref())
                .map(|item| format!("from {}", escape(&self.chart[item.map].id))),
            NodeKind::Chart(embedded) => Some(escape(&embedded.chart.id)),
            NodeKind::Actor(actor) => actor.pool.map(|workers| format!("pool of {workers}")),
            NodeKind::Post(post) => {
                let to = if post.to_self { "self" } else { &self.chart[post.to].id };
                Some(format!("{}.{}{}", escape(to), escape(&post.message), if post.batch { ", batch" } else { "" }))
            }
            NodeKind::SendSignal(send) => Some(format!("chart.{}", escape(&send.signal))),
            NodeKind::Reply(answer) => answer.event.as_deref().map(escape),
            _ => None,
        };
        let mut details = Vec::from_iter(detail);
        if node.action().is_some_and(|action| !action.guards.is_empty()) {
            details.push("validated".into());
        }
        if node.checkout.is_some() {
            details.push("own checkout".into());
        }
        let detail = if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
        format!("{} {}{detail}", node.keyword(), escape(&node.id))
    }
}

fn line(out: &mut String, depth: usize, text: &str) {
    out.extend(std::iter::repeat_n("    ", depth).chain([text, "\n"]));
}

/// Anything that Mermaid, HTML or a terminal could act on becomes an entity code.
fn escape(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | ' ');
    text.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}
