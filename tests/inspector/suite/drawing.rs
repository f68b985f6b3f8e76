//! Layouts, over every chart that the tests have and over random ones.

use crate::support::{Project, at, cases, list, text};
use hyperchart::Value;
use hyperchart_cli::inspector::inspect_chart;
use hyperchart_runner::Runnable;

/// Left, top, right and bottom.
type Area = [f64; 4];

fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().unwrap().iter().map(|number| number.as_number().unwrap().as_f64()).collect()
}

fn area(frame: &Value) -> Area {
    let [x, y, width, height] = numbers(frame)[..] else { panic!("{frame}") };
    [x, y, x + width, y + height]
}

fn overlap(a: Area, b: Area) -> bool {
    a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3]
}

fn holds(outer: Area, inner: Area) -> bool {
    outer[0] <= inner[0] && outer[1] <= inner[1] && inner[2] <= outer[2] && inner[3] <= outer[3]
}

fn assert_tidy(chart: &Runnable, name: &str) {
    let drawing = inspect_chart(chart);
    let states = list(&drawing, "states");
    let find = |id: Value| states.iter().find(|state| at(state, "id") == id).unwrap();
    let frame = |state: &Value| area(&at(state, "frame"));
    let beside =
        |one: &Value| states.iter().filter(|state| at(state, "parent") == at(one, "parent")).collect::<Vec<_>>();
    for state in &states[1..] {
        assert!(holds(frame(find(at(state, "parent"))), frame(state)), "{name}: {} sticks out", text(state, "path"));
        let covered = beside(state).into_iter().filter(|other| overlap(frame(other), frame(state)));
        assert_eq!(covered.count(), 1, "{name}: {} overlaps a sibling", text(state, "path"));
    }
    let mut level_parts: Vec<Area> = Vec::new();
    for edge in list(&drawing, "edges") {
        let (from, to) = (find(at(&edge, "from")), find(at(&edge, "to")));
        let points: Vec<_> = list(&edge, "points").iter().map(numbers).collect();
        let span = |a: &[f64], b: &[f64]| [a[0].min(b[0]), a[1].min(b[1]), a[0].max(b[0]), a[1].max(b[1])];
        let (first, last) = (&points[0], &points[points.len() - 1]);
        assert!(
            holds(frame(from), span(first, first)) && holds(frame(to), span(last, last)),
            "{name}: {edge} is loose"
        );
        assert!(
            points.windows(2).all(|pair| pair[0][0] == pair[1][0] || pair[0][1] == pair[1][1]),
            "{name}: {edge} slants"
        );
        for part in points.windows(2).map(|pair| span(&pair[0], &pair[1])).filter(|part| part[1] == part[3]) {
            let shares = |other: &Area| other[1] == part[1] && other[0] < part[2] && part[0] < other[2];
            assert!(!level_parts.iter().any(shares), "{name}: {edge} runs along another arrow");
            level_parts.push(part);
        }
        for part in points.windows(2).map(|pair| span(&pair[0], &pair[1])).chain(edge.get("labelFrame").map(area)) {
            assert!(
                beside(from).into_iter().all(|state| !overlap(frame(state), part)),
                "{name}: {edge} crosses a state"
            );
        }
    }
}

#[test]
fn no_state_or_arrow_covers_another_state() {
    for case in cases() {
        assert_tidy(&Runnable::load(&case.join("chart.json")).unwrap(), &case.display().to_string());
    }
    let project = Project::new();
    let ready_made = ["backlog", "best-of", "fix-tests", "review", "until-done"].map(|name| ("hyperchart", Some(name)));
    for (program, chart) in [("journey", None), ("office", None)].into_iter().chain(ready_made) {
        let name = chart.unwrap_or(program);
        let printed = project.command(program).arg("describe").args(chart).output().unwrap().stdout;
        let described = String::from_utf8(printed).unwrap();
        assert_tidy(&Runnable::from_json(&described.parse().unwrap(), name).unwrap(), name);
    }
}

/// A chain of scripts, each with up to two more transitions to anywhere.
fn tangle(size: u64, mut seed: u64) -> Runnable {
    let mut random = move |below: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) % below
    };
    let state = |number: u64| {
        let targets = [number + 1, random(size), random(size + 1)].into_iter().take(1 + random(3) as usize);
        let ways: Vec<_> = targets
            .enumerate()
            .map(|(way, to)| format!(r#""{}":{{"target":"s{to}"}}"#, "GO".repeat(1 + way * 3)))
            .collect();
        let action = format!(
            r#"{{"kind":"script","uid":{{"chart":"tangle","state":"s{number}","action":"script"}},"command":"true","args":[]}}"#
        );
        format!(
            r#""s{number}":{{"kind":"state","id":"s{number}","action":{action},"transitions":{{{}}}}}"#,
            ways.join(",")
        )
    };
    let states: Vec<_> = (0..size)
        .map(state)
        .chain([format!(r#""s{size}":{{"kind":"final","id":"s{size}","outcome":"complete"}}"#)])
        .collect();
    let chart = format!(r#"{{"kind":"chart","id":"tangle","initial":"s0","states":{{{}}}}}"#, states.join(","));
    Runnable::from_json(&chart.parse().unwrap(), "a tangle").unwrap()
}

#[test]
fn a_tangled_chart_is_still_tidy() {
    (0..40).for_each(|seed| assert_tidy(&tangle(2 + seed % 9, seed), &format!("seed {seed}")));
}

#[test]
fn a_container_too_large_for_arrows_still_shows_every_state() {
    let drawing = inspect_chart(&tangle(2000, 1));
    let corners: std::collections::HashSet<_> =
        list(&drawing, "states").iter().map(|state| text(state, "frame")).collect();
    assert_eq!(corners.len(), 2002);
}
