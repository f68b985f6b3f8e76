//! A chart as one tree of boxes and arrows, with what each state declares.

mod definition;
mod layout;
mod routing;
mod settings;
mod source;
mod tree;

pub(super) use tree::{Cause, Tree};

use definition::{Definition, non_empty};
use hyperchart::machine::Program;
use hyperchart::{Object, Str};
use hyperchart_runner::internal::form::Input;
use layout::{Frame, Layout};
use serde::Serialize;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Left, top, width and height, in CSS pixels.
type Rectangle = (f64, f64, f64, f64);

/// A chart, laid out.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Drawing {
    id: Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<Str>,
    /// The chart itself comes first, and a container before its states.
    states: Vec<DrawnState>,
    edges: Vec<DrawnEdge>,
    /// The form for its arguments.
    form: Input,
    signals: Vec<DeclaredSignal>,
    /// Differs between drawings that differ.
    #[serde(skip)]
    pub version: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct DrawnState {
    id: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<usize>,
    /// Its template path.
    path: String,
    name: Str,
    kind: &'static str,
    caption: String,
    /// The state that a container begins with.
    #[serde(skip_serializing_if = "Option::is_none")]
    initial: Option<usize>,
    frame: Rectangle,
    /// The height of a container's heading, unless it is folded.
    #[serde(skip_serializing_if = "Option::is_none")]
    header: Option<f64>,
    is_action: bool,
    has_items: bool,
    #[serde(flatten)]
    definition: Definition,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct DrawnEdge {
    from: usize,
    to: usize,
    labels: Vec<String>,
    /// Whether it is taken only on a failure, a deadline or a limit.
    exceptional: bool,
    points: Vec<(f64, f64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label_frame: Option<Rectangle>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct DeclaredSignal {
    name: Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<Str>,
    /// The form for its payload, if it carries one.
    #[serde(skip_serializing_if = "Option::is_none")]
    form: Option<Input>,
}

fn rectangle(frame: Frame) -> Rectangle {
    (frame.x, frame.y, frame.width, frame.height)
}

impl Drawing {
    /// The containers at the paths in `folded` are drawn as small as any other state.
    pub fn of(program: &Program, folded: &[&str]) -> Self {
        let tree = Tree::of(program);
        let places: Vec<_> = program.nodes().collect();
        let captions: Vec<_> = places.iter().map(definition::caption).collect();
        let layout = Layout::of(&tree, &captions, folded);

        let states = tree.drawn().map(|id| {
            let state = &tree.states[id];
            DrawnState {
                id,
                parent: state.parent,
                path: state.path.clone(),
                name: state.name.clone(),
                kind: state.keyword,
                caption: captions[id].clone(),
                initial: state.initial,
                frame: rectangle(layout.frames[id]),
                header: layout.headers[id],
                is_action: places[id].node.action().is_some(),
                has_items: state.has_items,
                definition: Definition::of(&places[id], &tree),
            }
        });
        let edges = tree.edges.iter().zip(&layout.routes).map(|(edge, route)| DrawnEdge {
            from: edge.from,
            to: edge.to,
            labels: edge.labels.clone(),
            exceptional: edge.is_exceptional,
            points: route.points.clone(),
            label_frame: route.label.map(rectangle),
        });
        let signals = program.signals().map(|signal| DeclaredSignal {
            name: signal.name.clone(),
            doc: non_empty(&signal.doc),
            form: signal.payload.as_ref().map(|payload| Input::of(&payload.schema())),
        });

        let chart = program.chart();
        let mut drawing = Self {
            id: chart.id.clone(),
            doc: non_empty(&chart.doc),
            states: states.collect(),
            edges: edges.collect(),
            form: Input::of_arguments(chart, &Object::default()),
            signals: signals.collect(),
            version: String::new(),
        };
        let json = serde_json::to_string(&drawing).unwrap_or_default();
        drawing.version = format!("{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(json));
        drawing
    }
}
