//! Agents in checkouts of their own, and the merges of their work.

use crate::rig::Rig;
use hyperchart::log::Fact;
use serde_json::json;
use test_support::assert_has;

const CRATE: [(&str, &str); 4] = [
    ("Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2024\"\n[lib]\ndoctest = false\ntest = false\n"),
    (".gitignore", "/target\n/Cargo.lock\n"),
    ("src/lib.rs", "pub const PRICES: [u32; 2] = [1, 2];\n"),
    ("tests/shop.rs", "#[test]\nfn nothing_is_free() {\n    assert!(!shop::PRICES.contains(&0));\n}\n"),
];

/// Both issues change one line, so whichever is merged second is in conflict. Its resolution breaks a test, which its
/// agent then tries to remove.
pub fn a_backlog_lands_after_a_conflict_and_a_rejected_merge(client: &str) {
    let prices = |prices: &str| format!("pub const PRICES: [u32; 2] = [{prices}];\n");
    let rig = Rig::new(client, "backlog", |call| {
        let edit = |file: &str, text: &str, event| {
            json!([call.read(file), call.write(file, text), call.finish(event, json!({}))])
        };
        json!([
            {"when": "Resolve the conflicts", "tools": [call.read("src/lib.rs")]},
            {"when_new": "<<<<<<<", "tools": edit("src/lib.rs", &prices("5, 0"), "RESOLVED")},
            {"when": "nothing_is_free", "tools": edit("tests/shop.rs", "", "FIXED")},
            {"when_new": "must be as they were", "tools": [call.write("tests/shop.rs", CRATE[3].1), call.read("src/lib.rs"), call.write("src/lib.rs", &prices("5, 7")), call.finish("FIXED", json!({}))]},
            {"when": "Fix #1", "tools": edit("src/lib.rs", &prices("5, 2"), "FIXED")},
            {"when": "Fix #2", "tools": edit("src/lib.rs", &prices("1, 7"), "FIXED")},
        ])
    });
    rig.commit(&CRATE);
    rig.write("home/work/notes", "mine");

    let issues = json!([{"id": 1, "title": "Tea is too cheap"}, {"id": 2, "title": "Cake is too cheap"}]);
    assert_has(&rig.exits(3, &["--no-wait", &format!("issues={issues}")]).err, "+pub const PRICES: [u32; 2] = [5, 7];");
    let merges = rig.facts().into_iter().filter_map(|fact| match fact {
        Fact::Completed { action, event, .. } if action.state.as_str().ends_with(".land") => {
            Some(event.name.to_string())
        }
        _ => None,
    });
    assert_eq!(merges.collect::<Vec<_>>(), ["MERGED", "CONFLICT", "REJECTED", "MERGED"]);
    assert_eq!(rig.sh("git status --short; git log --format=%s"), "?? notes\nfirst\n");

    rig.exits(0, &["respond", "last", "SHIP", "--no-resume"]);
    rig.exits(0, &["resume", "last"]);
    assert_eq!(
        rig.sh("git status --short; git log --format=%s | sort; git diff --name-only HEAD~2"),
        "?? notes\nFix #1: Tea is too cheap\nFix #2: Cake is too cheap\nfirst\nsrc/lib.rs\n"
    );
    assert_eq!(rig.sh("cat src/lib.rs"), prices("5, 7"));
}
