//! The copies of the chart that records carry: each is written once, and again only when it changes.

use super::Machine;
use super::program::{Program, Site};
use crate::Value;
use crate::log::Sender;
use hyperchart_model::chart::{Actor, NodeKind, ReplyState, Returns, Type};
use hyperchart_model::json::{describe_action, describe_node, describe_type};

/// Which of a node's two copies is meant.
#[derive(Clone, Copy)]
pub(super) enum Part {
    /// Its action, its message or the like.
    Work,
    /// The text of its Rust expressions.
    Expressions,
}

#[derive(Clone, Default)]
pub(super) struct Definitions(Vec<[Definition; 2]>);

#[derive(Clone, Default)]
struct Definition {
    recorded: Option<Value>,
    /// Built on first use.
    current: Option<Option<Value>>,
    /// Whether the two agree, once that has been looked at.
    agrees: Option<bool>,
}

impl Definitions {
    fn of(&mut self, site: Site, part: Part) -> &mut Definition {
        if self.0.len() <= site.index() {
            self.0.resize_with(site.index() + 1, Default::default);
        }
        &mut self.0[site.index()][part as usize]
    }

    fn compared(&mut self, program: &Program, site: Site, part: Part) -> &Definition {
        let known = self.of(site, part);
        let current = known.current.get_or_insert_with(|| match part {
            Part::Work => describe(program, site),
            Part::Expressions => {
                let sources = &program[site].expression_sources;
                (!sources.is_empty()).then(|| sources.iter().cloned().map(Value::from).collect())
            }
        });
        known.agrees.get_or_insert_with(|| *current == known.recorded);
        known
    }

    pub fn record(&mut self, site: Site, part: Part, definition: Option<&Value>) {
        if let Some(definition) = definition {
            let known = self.of(site, part);
            (known.recorded, known.agrees) = (Some(definition.clone()), None);
        }
    }
}

impl Machine {
    /// The chart's definition of the work at `site`, unless the history's latest copy is the same.
    pub(super) fn unrecorded_definition(&mut self, site: Site) -> Option<Value> {
        self.unrecorded_copy(site, Part::Work)
    }

    /// The same for either part.
    pub(super) fn unrecorded_copy(&mut self, site: Site, part: Part) -> Option<Value> {
        let known = self.definitions.compared(&self.program, site, part);
        if known.agrees == Some(true) { None } else { known.current.clone().flatten() }
    }

    /// Whether the history's latest copy differs from the chart's definition.
    pub(super) fn is_reworded(&mut self, site: Site, part: Part) -> bool {
        let known = self.definitions.compared(&self.program, site, part);
        known.recorded.is_some() && known.agrees == Some(false)
    }

    pub(super) fn recorded_definition(&self, site: Site) -> Option<&Value> {
        self.definitions.0.get(site.index())?[Part::Work as usize].recorded.as_ref()
    }
}

fn describe(program: &Program, site: Site) -> Option<Value> {
    let (chart, id) = (program.chart_of(site), program.id(site));
    match &chart[id].kind {
        NodeKind::Action(_) => Some(describe_action(chart, id)),
        NodeKind::Actor(_) => Some(describe_node(chart, id)),
        NodeKind::Post(post) => {
            let message = program.actor(program.site(site, post.to))?.message(&post.message)?;
            Some(vec![describe_node(chart, id), describe_type(&message.input)].into())
        }
        NodeKind::Reply(answer) => reply_type(program.actor(program[site].scope)?, answer).map(describe_type),
        _ => None,
    }
}

/// The copy of a `send` or `call` that a record carries, in the form that [`describe`] gives.
pub(super) fn sender_definition(source: &Sender) -> Option<Value> {
    Some(vec![source.definition.clone()?, source.input_schema.clone()?].into())
}

/// The type that a `reply` state answers with.
pub(super) fn reply_type<'a>(actor: &'a Actor, answer: &ReplyState) -> Option<&'a Type> {
    match &actor.message(&answer.message)?.returns {
        Returns::Void => None,
        Returns::Single(ty) | Returns::Event(ty) => Some(ty),
        Returns::Named(replies) => {
            replies.iter().find(|(name, _)| Some(name) == answer.event.as_ref()).map(|(_, ty)| ty)
        }
    }
}
