//! A chart as one tree of boxes and arrows, with what each state declares.

mod definition;
mod layout;
mod routing;
mod source;
mod tree;

pub(super) use tree::{Cause, Tree};

use super::json::{merged, object, said};
use hyperchart::Value;
use hyperchart::machine::Program;
use layout::Layout;

/// A chart as the API gives it.
pub(super) struct Drawing {
    pub json: Value,
    /// Differs between charts that differ.
    pub version: String,
}

impl Drawing {
    pub fn of(program: &Program) -> Self {
        let (tree, places) = (Tree::of(program), program.nodes().collect::<Vec<_>>());
        let captions: Vec<_> = places.iter().map(definition::caption).collect();
        let layout = Layout::of(&tree, &captions);
        let states = tree.drawn().map(|number| {
            let (state, frame) = (&tree.states[number], layout.frames[number]);
            let outline = object! {
                "id": number,
                "parent": state.parent,
                "path": state.path.as_str(),
                "name": &state.name,
                "kind": state.keyword,
                "caption": captions[number].as_str(),
                "initial": state.initial,
                "frame": vec![frame.x, frame.y, frame.width, frame.height],
                "header": layout.headers[number],
            };
            merged(&outline, &definition::of(&places[number], &tree))
        });
        let edges = tree.edges.iter().zip(&layout.routes).map(|(edge, route)| {
            object! {
                "from": edge.from,
                "to": edge.to,
                "labels": edge.labels.clone(),
                "exceptional": edge.is_exceptional,
                "points": route.points.iter().map(|&(x, y)| vec![x, y]).collect::<Vec<_>>(),
                "labelFrame": route.label.map(|frame| vec![frame.x, frame.y, frame.width, frame.height]),
            }
        });
        let chart = program.chart();
        let json = object! {
            "id": &chart.id,
            "doc": said(&chart.doc),
            "states": states.collect::<Value>(),
            "edges": edges.collect::<Value>(),
        };
        let version = std::hash::BuildHasher::hash_one(
            &std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new(),
            json.to_string(),
        );
        Self { json, version: format!("{version:x}") }
    }
}
