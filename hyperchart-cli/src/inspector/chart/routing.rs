//! Turns the lanes of a layered layout into lines of right angles, which turn only in the gaps between layers.

use super::layout::Frame;
use std::collections::BTreeMap;

/// How close to a state's corner a line may meet it.
const CORNER: f64 = 18.0;

const PORT_SPACING: f64 = 14.0;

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

impl Route {
    /// A loop on the right of a state.
    pub fn around(state: Frame, label: Option<(f64, f64)>) -> Self {
        let (near, far, middle) = (state.right(), state.right() + 20.0, state.y + (state.height / 2.0).min(25.0));
        Self {
            points: vec![(near, middle + 10.0), (far, middle + 10.0), (far, middle - 10.0), (near, middle - 10.0)],
            label: label.map(|(width, height)| Frame::around((far + 3.0 + width / 2.0, middle), width, height)),
        }
    }

    pub fn shift(&mut self, by: Point) {
        self.points.iter_mut().for_each(|point| *point = (point.0 + by.0, point.1 + by.1));
        self.label.iter_mut().for_each(|label| label.shift(by));
    }

    /// All that it covers.
    pub fn frames(&self) -> impl Iterator<Item = Frame> {
        self.points.iter().map(|&point| Frame::around(point, 0.0, 0.0)).chain(self.label)
    }
}

/// A sideways step of one line.
struct Jog {
    link: usize,
    from: f64,
    to: f64,
}

pub(super) fn route(frames: &[Frame], states: &[usize], links: &[Link]) -> Vec<Route> {
    let layers = Layers::of(states.iter().map(|&state| frames[state]).chain(
        links.iter().flat_map(|link| link.via.iter().map(|&point| Frame::around(point, 0.0, 0.0)).chain(link.label)),
    ));
    let middle =
        |state: usize| (frames[state].x + frames[state].width / 2.0, frames[state].y + frames[state].height / 2.0);
    let exits = ports(
        frames,
        links.iter().map(|link| (link.upper, link.via.first().map_or(middle(link.lower).0, |point| point.0))),
    );
    let entries = ports(
        frames,
        links.iter().map(|link| (link.lower, link.via.last().map_or(middle(link.upper).0, |point| point.0))),
    );

    let mut gaps = BTreeMap::<usize, Vec<Jog>>::new();
    for (number, link) in links.iter().enumerate() {
        let mut at = (exits[number], middle(link.upper).1);
        for &next in link.via.iter().chain([&(entries[number], middle(link.lower).1)]) {
            if next.0 != at.0 {
                gaps.entry(layers.at(at.1)).or_default().push(Jog { link: number, from: at.0, to: next.0 });
            }
            at = next;
        }
    }
    let mut lines: Vec<_> = links.iter().zip(&exits).map(|(link, &x)| vec![(x, frames[link.upper].bottom())]).collect();
    for (layer, jogs) in gaps {
        let (top, bottom) = layers.gap_after(layer);
        for (jog, share) in tracks(jogs) {
            let y = (top + (bottom - top) * share).round();
            lines[jog.link].extend([(jog.from, y), (jog.to, y)]);
        }
    }
    let finish = |((link, mut points), x): ((&Link, Vec<Point>), f64)| {
        points.push((x, frames[link.lower].y));
        if link.is_upward {
            points.reverse();
        }
        Route { points, label: link.label }
    };
    links.iter().zip(lines).zip(entries).map(finish).collect()
}

/// Where each line meets its state: as near to its lane as the state's other lines allow.
fn ports(frames: &[Frame], wishes: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
    let mut wishes: Vec<_> = wishes.enumerate().collect();
    wishes.sort_by(|(_, a), (_, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut ports = vec![0.0; wishes.len()];
    for side in wishes.chunk_by(|(_, a), (_, b)| a.0 == b.0) {
        let frame = frames[side[0].1.0];
        let (mut least, most) = (frame.x + CORNER, frame.right() - CORNER);
        let spacing = PORT_SPACING.min((most - least) / side.len() as f64);
        for (place, &(line, (_, lane))) in side.iter().enumerate() {
            let x = lane.max(least).min(most - spacing * (side.len() - 1 - place) as f64);
            (ports[line], least) = (x.round(), x + spacing);
        }
    }
    ports
}

/// Gives jogs that overlap different heights in their gap, from 0 to 1, in an order that spares crossings.
fn tracks(mut jogs: Vec<Jog>) -> impl Iterator<Item = (Jog, f64)> {
    let lead = |jog: &Jog| if jog.to > jog.from { -jog.from } else { jog.from };
    jogs.sort_by(|a, b| lead(a).total_cmp(&lead(b)));
    let overlap =
        |a: &Jog, b: &Jog| a.from.min(a.to) <= b.from.max(b.to) + 4.0 && b.from.min(b.to) <= a.from.max(a.to) + 4.0;
    let mut levels: Vec<f64> = Vec::new();
    for jog in &jogs {
        let above = jogs.iter().zip(&levels).filter(|(other, _)| overlap(jog, other)).map(|(_, level)| *level);
        levels.push(above.fold(0.0, f64::max) + 1.0);
    }
    let count = levels.iter().copied().fold(0.0, f64::max) + 1.0;
    jogs.into_iter().zip(levels).map(move |(jog, level)| (jog, level / count))
}

/// The top and bottom of each layer, from the top down.
struct Layers(Vec<(f64, f64)>);

impl Layers {
    fn of(frames: impl Iterator<Item = Frame>) -> Self {
        let mut spans: Vec<_> = frames.map(|frame| (frame.y, frame.bottom())).collect();
        spans.sort_by(|a, b| a.0.total_cmp(&b.0));
        spans.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1 + 1.0;
            kept.1 = if overlaps { kept.1.max(next.1) } else { kept.1 };
            overlaps
        });
        Self(spans)
    }

    fn at(&self, y: f64) -> usize {
        self.0.partition_point(|&(top, _)| top <= y + 1.0).saturating_sub(1)
    }

    fn gap_after(&self, layer: usize) -> (f64, f64) {
        let top = self.0[layer].1;
        (top, self.0.get(layer + 1).map_or(top, |next| next.0))
    }
}
