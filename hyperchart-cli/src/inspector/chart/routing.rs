//! Turns the lanes of a layered layout into lines of right angles, with as few turns as there is room for.

use super::layout::Frame;
use std::collections::BTreeMap;

/// How close to a state's corner a line may meet it.
const CORNER: f64 = 18.0;

/// The least distance between a line or its label and anything beside it.
const CLEARANCE: f64 = 12.0;

/// The height that a gap gains for each level of lines that run along it.
const TRACK: f64 = 14.0;

type Point = (f64, f64);

/// An edge as it was laid out, from top to bottom.
pub(super) struct Link {
    pub upper: usize,
    pub lower: usize,
    /// Whether its arrow points up.
    pub is_upward: bool,
    /// Where it crosses each layer in between.
    pub via: Vec<Point>,
    pub label: Option<Frame>,
}

#[derive(Clone, Default)]
pub(super) struct Route {
    pub points: Vec<Point>,
    pub label: Option<Frame>,
}

/// The height at which lines meet a state's side. On a container, that is its heading.
fn waist(state: Frame) -> f64 {
    state.y + (state.height / 2.0).min(25.0)
}

impl Route {
    /// A loop on the right of a state.
    pub fn around(state: Frame, label: Option<(f64, f64)>) -> Self {
        let near = state.right();
        let far = state.right() + 20.0;
        let middle = waist(state) + 2.0;
        Self {
            points: vec![(near, middle + 10.0), (far, middle + 10.0), (far, middle - 10.0), (near, middle - 10.0)],
            label: label.map(|(width, height)| Frame::around((far + 3.0 + width / 2.0, middle), width, height)),
        }
    }

    pub fn shift(&mut self, by: Point) {
        for point in &mut self.points {
            *point = (point.0 + by.0, point.1 + by.1);
        }
        if let Some(label) = &mut self.label {
            label.shift(by);
        }
    }

    /// All that it covers.
    pub fn frames(&self) -> impl Iterator<Item = Frame> {
        self.points.iter().map(|&point| Frame::around(point, 0.0, 0.0)).chain(self.label)
    }
}

/// Where a line meets a state: at `x` on its top or bottom, or on its side, turning at `x`.
#[derive(Clone, Copy, Default)]
struct Port {
    x: f64,
    side: Option<f64>,
}

/// A sideways step of one line, on one of its gap's levels.
struct Jog {
    link: usize,
    from: f64,
    to: f64,
    level: f64,
}

/// The states of one container, and the links between them.
pub(super) struct Router<'a> {
    /// Of all states; only those of `states` are moved.
    frames: &'a mut [Frame],
    states: &'a [usize],
    /// States whose sides are taken by a loop.
    looped: &'a [usize],
    links: Vec<Link>,
    /// The top and bottom of each layer, from the top down.
    layers: Vec<(f64, f64)>,
}

impl<'a> Router<'a> {
    pub fn new(frames: &'a mut [Frame], states: &'a [usize], looped: &'a [usize], links: Vec<Link>) -> Self {
        let mut router = Self { frames, states, looped, links, layers: Vec::new() };
        let mut spans: Vec<_> = router.obstacles(usize::MAX).map(|frame| (frame.y, frame.bottom())).collect();
        spans.sort_by(|a, b| a.0.total_cmp(&b.0));
        spans.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1 + 1.0;
            kept.1 = if overlaps { kept.1.max(next.1) } else { kept.1 };
            overlaps
        });
        router.layers = spans;
        router
    }

    pub fn route(mut self) -> Vec<Route> {
        // A lane that has moved may have made room for one that was tried before it.
        for link in (0..self.links.len()).cycle().take(2 * self.links.len()) {
            self.straighten(link);
        }
        let mut sides = Vec::new();
        let exits = self.ports(&mut sides, |link| (link.upper, link.via.first()));
        let entries = self.ports(&mut sides, |link| (link.lower, link.via.last()));
        let gaps = self.jogs(&exits, &entries);
        let levels = |jogs: &[Jog]| jogs.iter().map(|jog| jog.level).fold(0.0, f64::max);
        for (&layer, jogs) in &gaps {
            self.widen_gap(layer, TRACK * levels(jogs));
        }

        let mut bends = vec![Vec::new(); self.links.len()];
        for (&layer, jogs) in &gaps {
            let top = self.layers[layer].1;
            let step = 1.0 / (levels(jogs) + 1.0);
            let height = self.layers.get(layer + 1).map_or(0.0, |next| next.0 - top);
            for jog in jogs {
                let y = (top + height * step * jog.level).round();
                bends[jog.link].extend([(jog.from, y), (jog.to, y)]);
            }
        }
        let line = |(number, (link, bends)): (usize, (&Link, Vec<Point>))| {
            let upper = self.frames[link.upper];
            let lower = self.frames[link.lower];
            let end = |port: Port, state, y| {
                port.side.map_or(vec![(port.x, y)], |side| vec![(side, waist(state)), (port.x, waist(state))])
            };
            let mut points = [end(exits[number], upper, upper.bottom()), bends].concat();
            points.extend(end(entries[number], lower, lower.y).into_iter().rev());
            if link.is_upward {
                points.reverse();
            }
            Route { points, label: link.label }
        };
        self.links.iter().zip(bends).enumerate().map(line).collect()
    }

    fn layer_at(&self, y: f64) -> usize {
        self.layers.partition_point(|&(top, _)| top <= y + 1.0).saturating_sub(1)
    }

    /// Every state, and the lane and label of every link but one.
    fn obstacles(&self, but: usize) -> impl Iterator<Item = Frame> {
        let others = self.links.iter().enumerate().filter(move |&(number, _)| number != but);
        let lanes =
            others.flat_map(|(_, link)| link.via.iter().map(|&point| Frame::around(point, 0.0, 0.0)).chain(link.label));
        self.states.iter().map(|&state| self.frames[state]).chain(lanes)
    }

    /// Slides a link's lane into one line, between its neighbours, and over its ends if it can.
    fn straighten(&mut self, number: usize) {
        let link = &self.links[number];
        let Some(&(was, _)) = link.via.get(link.via.len() / 2) else { return };
        let first = self.layer_at(link.via[0].1);
        let mut room = (f64::MIN, f64::MAX);
        for other in self.obstacles(number) {
            let layer = self.layer_at(other.y);
            let Some(&(x, _)) = layer.checked_sub(first).and_then(|place| link.via.get(place)) else { continue };
            let margin = CLEARANCE
                + link.label.filter(|label| self.layer_at(label.y) == layer).map_or(0.0, |label| label.width / 2.0);
            // What the layout put beside a state with a loop is already as near as it may be.
            let is_looped =
                self.looped.iter().any(|&state| self.frames[state].x == other.x && self.frames[state].y == other.y);
            let (left, right) = if is_looped { (x, x) } else { (other.x - margin, other.right() + margin) };
            room = if other.x < x { (room.0.max(right), room.1) } else { (room.0, room.1.min(left)) };
        }
        let over = |(from, to): (f64, f64), state: usize| {
            (from.max(self.frames[state].x + CORNER), to.min(self.frames[state].right() - CORNER))
        };
        let nearest = |(from, to): (f64, f64)| (from <= to).then(|| was.clamp(from, to).round());
        let is_over_one = [link.upper, link.lower].into_iter().any(|state| nearest(over(room, state)) == Some(was));
        let over_one = || nearest(over(room, link.lower)).filter(|x| !is_over_one && (x - was).abs() <= 3.0 * CORNER);
        let Some(x) = nearest(over(over(room, link.upper), link.lower)).or_else(over_one).or_else(|| nearest(room))
        else {
            return;
        };
        let link = &mut self.links[number];
        for point in &mut link.via {
            point.0 = x;
        }
        if let Some(label) = &mut link.label {
            label.x = (x - label.width / 2.0).round();
        }
    }

    /// Where each link meets the state at one of its ends: as near to its lane as that state's other links allow.
    /// `sides` has the room that is taken by lines which meet the side of a state.
    fn ports(&self, sides: &mut Vec<Frame>, end: impl Fn(&Link) -> (usize, Option<&Point>)) -> Vec<Port> {
        let wish = |(number, link)| (number, end(link).0, end(link).1.map_or(0.0, |lane| lane.0));
        let mut wishes: Vec<_> = self.links.iter().enumerate().map(wish).collect();
        wishes.sort_by(|a, b| a.1.cmp(&b.1).then(a.2.total_cmp(&b.2)));
        let mut ports = vec![Port::default(); wishes.len()];
        for mut lines in wishes.chunk_by(|a, b| a.1 == b.1) {
            let state = lines[0].1;
            let frame = self.frames[lines[0].1];
            for (is_right, side) in [(false, frame.x), (true, frame.right())] {
                let Some((&(number, _, lane), rest)) =
                    (if is_right { lines.split_last() } else { lines.split_first() })
                else {
                    break;
                };
                if self.is_open_beside(state, is_right, lane, sides) {
                    sides.push(Frame { x: side.min(lane), width: (side - lane).abs(), ..frame });
                    (ports[number], lines) = (Port { x: lane, side: Some(side) }, rest);
                }
            }
            let mut least = frame.x + CORNER;
            let most = frame.right() - CORNER;
            let spacing = CLEARANCE.min((most - least) / lines.len() as f64);
            for (place, &(number, _, lane)) in lines.iter().enumerate() {
                let x = lane.max(least).min(most - spacing * (lines.len() - 1 - place) as f64);
                (ports[number].x, least) = (x.round(), x + spacing);
            }
        }
        ports
    }

    /// Whether a line can run from one side of a state to a lane beyond it.
    fn is_open_beside(&self, state: usize, is_right: bool, lane: f64, sides: &[Frame]) -> bool {
        let frame = self.frames[state];
        let (from, to) = if is_right { (frame.right(), lane + CLEARANCE) } else { (lane - CLEARANCE, frame.x) };
        let is_in_the_way =
            |other: Frame| self.layer_at(other.y) == self.layer_at(frame.y) && other.x < to && from < other.right();
        to - from >= CORNER + CLEARANCE
            && !self.looped.contains(&state)
            && !self.obstacles(usize::MAX).chain(sides.iter().copied()).any(is_in_the_way)
    }

    /// The jogs in the gap after each layer. Those that overlap get different levels, in an order that spares crossings.
    fn jogs(&self, exits: &[Port], entries: &[Port]) -> BTreeMap<usize, Vec<Jog>> {
        let mut gaps = BTreeMap::<usize, Vec<Jog>>::new();
        for (number, link) in self.links.iter().enumerate() {
            let mut at = (exits[number].x, self.frames[link.upper].y);
            for &next in link.via.iter().chain([&(entries[number].x, self.frames[link.lower].y)]) {
                if next.0 != at.0 {
                    gaps.entry(self.layer_at(at.1)).or_default().push(Jog {
                        link: number,
                        from: at.0,
                        to: next.0,
                        level: 0.0,
                    });
                }
                at = next;
            }
        }
        let lead = |jog: &Jog| if jog.to > jog.from { -jog.from } else { jog.from };
        let overlap =
            |a: &Jog, b: &Jog| a.from.min(a.to) <= b.from.max(b.to) + 4.0 && b.from.min(b.to) <= a.from.max(a.to) + 4.0;
        for jogs in gaps.values_mut() {
            jogs.sort_by(|a, b| lead(a).total_cmp(&lead(b)));
            for place in 0..jogs.len() {
                let above = jogs[..place].iter().filter(|other| overlap(&jogs[place], other));
                jogs[place].level = above.map(|other| other.level).fold(0.0, f64::max) + 1.0;
            }
        }
        gaps
    }

    /// Moves all that lies below a layer down.
    fn widen_gap(&mut self, layer: usize, by: f64) {
        let line = self.layers[layer].1;
        let lower = |y: &mut f64| *y += if *y > line { by } else { 0.0 };
        for &state in self.states {
            lower(&mut self.frames[state].y);
        }
        for label in self.links.iter_mut().filter_map(|link| link.label.as_mut()) {
            lower(&mut label.y);
        }
        self.layers.iter_mut().flat_map(|(top, bottom)| [top, bottom]).for_each(lower);
    }
}
