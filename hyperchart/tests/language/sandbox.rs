//! `sandbox` entries, and an agent's `client`, `mcp` and `context`.

use crate::round_trip::assert_round_trip;
use hyperchart::Chart;
use hyperchart::model::chart::{Network, Sandbox};
use hyperchart::model::json::describe;
use hyperchart::testing::Sim;

hyperchart::chart! {
    chart Confined {
        sandbox: { network: ["crates.io"], secrets: ["TOKEN"] },
        agent plain { task: "a", validate: script { run: ["true"] }, on DONE => wider }
        agent wider {
            task: "b",
            client: "codex",
            mcp: ["github"],
            context: none,
            sandbox: { writes: ["~/.cache/tool"], network: all, secrets: ["KEY", "TOKEN"] },
            on DONE => free,
        }
        agent free { task: "c", sandbox: off, on DONE => script }
        script script { run: ["true"], validate: script { run: ["true"] }, on DONE => fenced }
        script fenced { run: ["true"], sandbox: {}, on DONE => done }
        final done;
    }

    chart Freed {
        sandbox: off,
        agent free { task: "a", on DONE => fenced }
        agent fenced { task: "b", sandbox: {}, on DONE => done }
        final done;
    }
}

fn allowing(writes: &[&str], network: Network, secrets: &[&str]) -> Option<Sandbox> {
    let texts = |texts: &[&str]| texts.iter().map(|&text| text.into()).collect();
    Some(Sandbox { writes: texts(writes), network, secrets: texts(secrets) })
}

#[test]
fn a_job_is_allowed_what_its_state_and_its_chart_allow() {
    let of_chart = allowing(&[], Network::Hosts(vec!["crates.io".into()].into()), &["TOKEN"]);
    let mut run = Sim::<Confined>::start(ConfinedArgs {});
    assert_eq!(run.job("plain").contract.sandbox(), of_chart);
    assert_eq!(run.emit("plain", "DONE").job("plain").contract.sandbox(), of_chart, "its guard");
    let wider = run.accept("plain").job("wider").contract.sandbox();
    assert_eq!(wider, allowing(&["~/.cache/tool"], Network::All, &["KEY", "TOKEN"]));
    assert_eq!(run.emit("wider", "DONE").job("free").contract.sandbox(), None);
    assert_eq!(run.emit("free", "DONE").job("script").contract.sandbox(), None);
    assert_eq!(run.emit("script", "DONE").job("script").contract.sandbox(), None, "its guard");
    assert_eq!(run.accept("script").job("fenced").contract.sandbox(), of_chart);
}

#[test]
fn the_nearest_entry_says_whether_a_job_is_confined() {
    let mut run = Sim::<Freed>::start(FreedArgs {});
    assert_eq!(run.job("free").contract.sandbox(), None);
    assert_eq!(run.emit("free", "DONE").job("fenced").contract.sandbox(), Some(Sandbox::default()));
}

#[test]
fn they_are_written_to_chart_json_and_read_back() {
    assert_round_trip::<Confined>();
    assert_round_trip::<Freed>();
    let chart = describe(Confined::TABLES);
    let state = chart.get("states").unwrap().get("wider").unwrap();
    let sandbox = r#"{"writes":["~/.cache/tool"],"network":"all","secrets":["KEY","TOKEN"]}"#;
    assert_eq!(state.get("sandbox").unwrap().to_string(), sandbox);
    let action = state.get("action").unwrap().to_string();
    assert!(action.contains(r#""client":"codex","mcp":["github"],"context":"none""#), "{action}");
}
