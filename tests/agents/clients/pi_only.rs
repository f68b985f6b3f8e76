//! Pi's choice among its providers, a local one included.

use crate::rig::Rig;
use serde_json::json;
use test_support::assert_has;

/// An extension whose command has Pi list and remember the server's models, as `/llama` does in its terminal.
const LIST_LOCAL_MODELS: &str = r#"export default (pi) => pi.registerCommand("list", {
  handler: (_, context) => context.modelRegistry.refresh({ providers: ["llama.cpp"], allowNetwork: true }),
});"#;

#[test]
fn sonnet_is_used_only_where_the_runs_provider_has_it() {
    let rig = Rig::new("pi", "profiled", |call| json!([{"tools": [call.done()], "times": 2}]));
    rig.write("home/.agents/helper.md", "---\nmodel: sonnet\n---\nYou help.");
    let note = "`model: sonnet` is not a model of the provider that pi uses";
    assert_has(&rig.exits(3, &["--no-wait"]).err, note);
    assert_eq!(rig.last_path(), "/v1/chat/completions");

    assert!(!rig.exits(3, &["--no-wait", "--model", "anthropic/claude-haiku-4-5"]).err.contains(note));
    assert_has(&rig.last_path(), "/v1/messages");
    assert_has(&rig.requests()[1], r#""model":"claude-sonnet"#);
}

#[test]
fn a_local_model_of_llama_cpp_does_a_task() {
    let mut rig = Rig::new("pi", "single", |call| json!([{"tools": [call.done()]}]));
    rig.project.set("LLAMA_BASE_URL", rig.url.clone());
    rig.write("home/list.js", LIST_LOCAL_MODELS);
    rig.sh("pi --offline --no-session -e ../list.js -p /list < /dev/null");
    assert_eq!(rig.exits(0, &["--model", "llama.cpp/local"]).json(), json!({"n": 1}));
    assert_has(&rig.requests()[0], r#""model":"local""#);
}
