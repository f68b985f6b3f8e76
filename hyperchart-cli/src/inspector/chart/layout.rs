//! Where each state goes. Transitions join siblings, so each container is laid out alone, innermost first.
//!
//! Sizes are in CSS pixels, and match the type in `page/graph/graph.css`.

use super::routing::{Link, Route, Router};
use super::tree::{Edge, Tree};
use dagre::graph::{Graph, GraphOptions};
use dagre::layout::types::LabelPos;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use std::collections::{BTreeSet, HashMap};

const NAME_CHAR: f64 = 7.9;
const CAPTION_CHAR: f64 = 6.1;
const LABEL_CHAR: f64 = 6.4;
const LABEL_LINE: f64 = 15.0;

const PADDING: f64 = 20.0;
const GAP: f64 = 28.0;

/// Room above a container's first state for the arrow that marks it.
const START: f64 = 28.0;

/// Beyond this many states and edges in one container, a layered drawing is slow and unreadable.
const MAX_LAYERED: usize = 600;

#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Frame {
    pub fn around((x, y): (f64, f64), width: f64, height: f64) -> Self {
        Self { x: (x - width / 2.0).round(), y: (y - height / 2.0).round(), width, height }
    }

    pub fn right(self) -> f64 {
        self.x + self.width
    }

    pub fn bottom(self) -> f64 {
        self.y + self.height
    }

    pub fn shift(&mut self, (x, y): (f64, f64)) {
        (self.x, self.y) = (self.x + x, self.y + y);
    }
}

pub(super) struct Layout {
    /// By state, from the drawing's corner.
    pub frames: Vec<Frame>,
    /// By state: the height of a container's heading.
    pub headers: Vec<Option<f64>>,
    /// By edge.
    pub routes: Vec<Route>,
}

/// An even width, so that centres fall on whole pixels.
fn text_width(text: &str, char_width: f64) -> f64 {
    let columns: f64 = text.chars().map(|c| if c < '\u{1100}' { 1.0 } else { 1.8 }).sum();
    (columns * char_width / 2.0).ceil() * 2.0
}

fn label_size(edge: &Edge) -> Option<(f64, f64)> {
    let widest = edge.labels.iter().map(|label| text_width(label, LABEL_CHAR)).reduce(f64::max)?;
    Some((widest + 12.0, edge.labels.len() as f64 * LABEL_LINE + 3.0))
}

impl Layout {
    pub fn of(tree: &Tree, captions: &[String], folded: &[&str]) -> Self {
        let count = tree.states.len();
        let mut layout = Self {
            frames: vec![Frame::default(); count],
            headers: vec![None; count],
            routes: vec![Route::default(); tree.edges.len()],
        };
        for number in (0..count).rev() {
            let is_folded = number > 0 && folded.contains(&tree.states[number].path.as_str());
            layout.size(tree, number, &captions[number], is_folded);
        }
        for (number, state) in tree.states.iter().enumerate() {
            let corner = (layout.frames[number].x, layout.frames[number].y);
            layout.shift(tree, &state.children, corner);
        }
        layout
    }

    /// Moves siblings and their edges.
    fn shift(&mut self, tree: &Tree, states: &[usize], by: (f64, f64)) {
        for &state in states {
            self.frames[state].shift(by);
        }
        for edge in edges_of(tree, states) {
            self.routes[edge].shift(by);
        }
    }

    fn size(&mut self, tree: &Tree, number: usize, caption: &str, is_folded: bool) {
        let state = &tree.states[number];
        let name = text_width(&state.name, NAME_CHAR);
        let caption = text_width(caption, CAPTION_CHAR);
        let (width, height) = match state.keyword {
            "final" | "failed" => (name + 48.0, 32.0),
            _ if is_folded || state.children.is_empty() => ((name.max(caption) + 88.0).max(168.0), 50.0),
            keyword => {
                let (header, least) = match keyword {
                    _ if state.parent.is_none() => (0.0, 0.0),
                    _ if state.has_items || keyword == "actor" => (72.0, (name + caption + 124.0).max(320.0)),
                    _ => (38.0, name + caption + 124.0),
                };
                self.headers[number] = Some(header);
                let (inner_width, inner_height) = self.arrange(tree, number);
                let width = (((inner_width + 2.0 * PADDING).max(least)) / 2.0).ceil() * 2.0;
                let top = header + if keyword == "parallel" { PADDING - 4.0 } else { START + 4.0 };
                self.shift(tree, &state.children, (((width - inner_width) / 2.0).round(), top));
                (width, top + inner_height + PADDING)
            }
        };
        self.frames[number] = Frame { x: 0.0, y: 0.0, width, height };
    }

    /// Places a container's contents from its corner, and gives their size. Regions and actors stand side by side.
    fn arrange(&mut self, tree: &Tree, container: usize) -> (f64, f64) {
        let state = &tree.states[container];
        // A loaded chart may have transitions between regions, which need room like any others.
        let is_row = state.keyword == "parallel" && edges_of(tree, &state.children).is_empty();
        let stands_apart = |&child: &usize| is_row || tree.states[child].keyword == "actor";
        let (apart, flow): (Vec<_>, Vec<_>) = state.children.iter().copied().partition(stands_apart);
        let edges = edges_of(tree, &flow);
        match state.initial.or(flow.first().copied()) {
            Some(initial) if flow.len() + edges.len() <= MAX_LAYERED => self.layer(tree, &flow, initial),
            _ => self.grid(&flow),
        }
        let (mut width, mut height) = self.normalize(tree, &flow);
        for child in apart {
            self.frames[child].x = if width > 0.0 { width + GAP } else { 0.0 };
            (width, height) = (self.frames[child].right(), height.max(self.frames[child].height));
        }
        if is_row {
            for &region in &state.children {
                self.frames[region].height = height;
            }
        }
        (width, height)
    }

    /// Moves siblings and their edges up against the corner, and gives their size.
    fn normalize(&mut self, tree: &Tree, states: &[usize]) -> (f64, f64) {
        let routes = edges_of(tree, states).into_iter().map(|edge| &self.routes[edge]);
        let frames = states.iter().map(|&state| self.frames[state]).chain(routes.flat_map(Route::frames));
        let bounds = frames.map(|frame| [frame.x, frame.y, frame.right(), frame.bottom()]);
        let [left, top, right, bottom] =
            bounds.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]).unwrap_or_default();
        self.shift(tree, states, (-left, -top));
        (right - left, bottom - top)
    }

    /// Rows of states with no arrows.
    fn grid(&mut self, states: &[usize]) {
        let mut y = 0.0;
        for row in states.chunks(states.len().isqrt().div_ceil(2).max(1)) {
            let mut x = 0.0;
            let top = y;
            for &state in row {
                self.frames[state].shift((x, top));
                (x, y) = (self.frames[state].right() + GAP, f64::max(y, self.frames[state].bottom() + GAP));
            }
        }
    }

    fn layer(&mut self, tree: &Tree, states: &[usize], initial: usize) {
        let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
        let edges = edges_of(tree, states);
        let depth = finishing_order(tree, states, initial);
        let (loops, edges): (Vec<_>, Vec<_>) =
            edges.into_iter().partition(|&edge| tree.edges[edge].from == tree.edges[edge].to);
        let loop_size = |edge: usize| label_size(&tree.edges[edge]).unwrap_or((0.0, 18.0));
        for &state in states {
            let beside =
                loops.iter().find(|&&edge| tree.edges[edge].from == state).map_or(0.0, |&edge| loop_size(edge).0 + GAP);
            let Frame { width, height, .. } = self.frames[state];
            graph.set_node(
                state.to_string(),
                Some(NodeLabel { width: width + 2.0 * beside, height, ..NodeLabel::default() }),
            );
        }
        // Edges that close a loop are laid out backwards, so that the first state stays on top.
        let ends =
            |edge: &Edge| if depth[&edge.from] > depth[&edge.to] { (edge.from, edge.to) } else { (edge.to, edge.from) };
        for &number in &edges {
            let (edge, (upper, lower)) = (&tree.edges[number], ends(&tree.edges[number]));
            let (width, height) = label_size(edge).unwrap_or_default();
            let weight = if edge.is_exceptional || upper != edge.from { 1 } else { 4 };
            let label = EdgeLabel { width, height, weight, labelpos: LabelPos::Center, ..EdgeLabel::default() };
            graph.set_edge(upper.to_string(), lower.to_string(), Some(label), Some(&number.to_string()));
        }
        let options = LayoutOptions {
            nodesep: GAP,
            edgesep: 14.0,
            ranksep: 36.0,
            tie_keep_first: true,
            ..LayoutOptions::default()
        };
        dagre::layout(&mut graph, Some(options));

        for &state in states {
            let centre = graph.node(&state.to_string()).and_then(|node| node.x.zip(node.y)).unwrap_or_default();
            self.frames[state] = Frame::around(centre, self.frames[state].width, self.frames[state].height);
        }
        let link = |&number: &usize| {
            let (edge, (upper, lower)) = (&tree.edges[number], ends(&tree.edges[number]));
            let laid = graph.edge(&upper.to_string(), &lower.to_string(), Some(&number.to_string()));
            let inner = laid.and_then(|laid| laid.points.get(1..laid.points.len().checked_sub(1)?)).unwrap_or_default();
            let centre = laid.and_then(|laid| laid.x.zip(laid.y));
            let label =
                centre.zip(label_size(edge)).map(|(centre, (width, height))| Frame::around(centre, width, height));
            Link {
                upper,
                lower,
                is_upward: upper != edge.from,
                via: inner.iter().map(|point| (point.x.round(), point.y)).collect(),
                label,
            }
        };
        let links: Vec<_> = edges.iter().map(link).collect();
        let looped: Vec<_> = loops.iter().map(|&edge| tree.edges[edge].from).collect();
        for (number, found) in edges.into_iter().zip(Router::new(&mut self.frames, states, &looped, links).route()) {
            self.routes[number] = found;
        }
        for number in loops {
            self.routes[number] = Route::around(self.frames[tree.edges[number].from], label_size(&tree.edges[number]));
        }
    }
}

fn edges_of(tree: &Tree, states: &[usize]) -> BTreeSet<usize> {
    states.iter().flat_map(|&state| tree.edges_from(state)).collect()
}

/// When a depth-first walk from `initial` finishes each state. Only an edge that closes a loop leads to a later one.
fn finishing_order(tree: &Tree, states: &[usize], initial: usize) -> HashMap<usize, usize> {
    fn walk(tree: &Tree, state: usize, seen: &mut BTreeSet<usize>, order: &mut HashMap<usize, usize>) {
        if seen.insert(state) {
            for edge in tree.edges_from(state) {
                walk(tree, tree.edges[edge].to, seen, order);
            }
            order.insert(state, order.len());
        }
    }
    let mut seen = BTreeSet::new();
    let mut order = HashMap::new();
    for &state in [initial].iter().chain(states) {
        walk(tree, state, &mut seen, &mut order);
    }
    order
}
