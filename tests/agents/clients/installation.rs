//! What a run says of a client before it starts: that it is too old, or that a program is missing.

use crate::rig::Rig;
use serde_json::json;
use test_support::assert_has;

pub fn an_old_version_is_refused_before_the_run(client: &str) {
    let mut rig = Rig::new(client, "single", |_| json!([]));
    let [old, path] = ["OLD_CLIENTS", "PATH"].map(|name| std::env::var(name).unwrap());
    rig.project.set("PATH", format!("{old}:{path}"));
    let said = rig.exits(2, &[]).err;
    ["is too old, as it has no `--", "update it with `npm install -g"].iter().for_each(|part| assert_has(&said, part));
    assert_eq!(rig.exits(0, &["list", "--json"]).json(), json!([]));
}

#[test]
fn missing_programs_are_named_before_the_run() {
    let mut rig = Rig::new("pi", "profiled", |call| json!([{"tools": [call.done()]}]));
    rig.write("home/.agents/helper.md", "---\ntools: Read, Grep, Glob\n---\nYou help.");
    rig.sh("mkdir ../../few; for name in pi node git sh; do ln -s $(command -v $name) ../../few; done");
    rig.project.set("PATH", rig.path("few").display());
    assert_has(&rig.exits(2, &["--agent", "claude"]).err, "`claude` is not in PATH; install it with");
    let said = rig.exits(3, &["--no-wait"]).err;
    assert_has(&said, "pi has no `grep` tool, since `rg` is not in PATH");
    assert_has(&said, "pi has no `find` tool, since `fd` is not in PATH");
    assert_eq!(["read", "grep", "find"].map(|tool| rig.was_offered(tool)), [true, false, false]);
}
