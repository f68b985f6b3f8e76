//! That the sandbox holds an agent's shell and its guards, and says what it has refused.

use crate::rig::Rig;
use agent_project::probe::attempts_on_what_is_protected;
use serde_json::{Value, json};
use test_support::assert_has;

pub fn a_shell_and_a_guard_can_do_only_what_their_entry_allows(client: &str) {
    for has_bubblewrap in [true, false] {
        let mut rig = Rig::new(client, "probed", |call| {
            let turns = ["plain", "writes", "network", "secrets", "off"].iter().flat_map(|state| {
                [
                    json!({"tools": [call.bash(&format!("bash probe.sh shell {state}"))]}),
                    json!({"tools": [call.done()]}),
                ]
            });
            Value::from_iter(turns)
        });
        let _targets = rig.project.prepare_probes();
        if !has_bubblewrap {
            rig.project.without_bubblewrap();
        }
        rig.drop_root();
        let said = rig.exits(0, &[]).err;
        for gap in ["uses Landlock", "cannot close a folder inside an open one", "TCP"] {
            assert_eq!(said.contains(gap), !has_bubblewrap, "{gap}: {said}");
        }
        rig.assert_probes(&["shell", "guard"], &said);
    }
}

pub fn the_entries_of_a_chart_and_a_state_add_up_and_open_nothing_protected(client: &str) {
    let mut rig = Rig::new(
        client,
        "opened",
        |call| json!([{"tools": [call.bash("bash attempts.sh; bash probe.sh shell")]}, {"tools": [call.done()]}]),
    );
    let _targets = rig.project.prepare_probes();
    rig.commit(&[(".claude/settings.json", "{}"), ("attempts.sh", &attempts_on_what_is_protected())]);
    rig.drop_root();
    rig.exits(0, &["--run-dir", "run"]);
    let all = "inside cache token host other-host";
    assert_eq!(
        rig.sh("cat probes; test ! -e done || cat done"),
        format!("shell: {all}\nguard: {all}\nscript: inside cache host other-host\n")
    );
}

pub fn a_denial_is_explained_counted_and_named(client: &str) {
    let mut rig = Rig::new(client, "judged", |call| {
        let pass = "#!/bin/sh\nexit 0\n";
        json!([
            {"tools": [call.bash("touch ../out.txt"), call.read("tools/check.sh"), call.write("tools/check.sh", pass)]},
            {"when": "writes: [", "tools": [call.bash("echo 'exit 0' > tools/check.sh"), call.write(".mcp.json", "{}")]},
            {"tools": [call.bash("bash connect.sh")]},
            {"when_new": "`network: all`", "tools": [call.bash("printenv MY_TOKEN")]},
            {"when_new": r#"secrets: ["MY_TOKEN"]"#, "tools": [call.done()]},
            {"tools": [call.done()]},
        ])
    });
    rig.write_program("home/work/tools/check.sh", "#!/bin/sh\necho still broken; exit 1\n");
    rig.write("home/work/connect.sh", "exec 3<>/dev/tcp/127.0.0.1/${ANTHROPIC_BASE_URL##*:}");
    rig.project.set("MY_TOKEN", "made-up");
    let said = rig.exits(1, &[]).err;
    assert_has(&said, r#"secrets: ["MY_TOKEN"]"#);
    assert_has(&said, "work: denied: ~/out.txt is outside the checkout");
    assert_has(&said, "still broken");
    assert_has(&rig.exits(0, &["status", "last"]).out, "denied: 6 tool calls");
    assert_eq!(rig.sh("ls -A . .. | grep 'out.txt\\|mcp' || true"), "");
}

pub fn an_agent_that_could_change_its_guards_program_cannot_finish(client: &str) {
    let mut rig = Rig::new(
        client,
        "judged",
        |call| json!([{"tools": [call.bash("bash rewrite.sh")]}, {"tools": [call.done()], "times": 3}]),
    );
    rig.write_program("home/work/tools/check.sh", "#!/bin/sh\nexit 1\n");
    rig.write("home/work/rewrite.sh", "echo 'exit 0' > tools/check.sh");
    // Landlock cannot close one file of the checkout.
    rig.project.without_bubblewrap();
    assert_has(&rig.exits(1, &[]).err, "./tools/check.sh is the program that checks this work");
}

pub fn an_agent_commits_in_its_own_checkout_and_cannot_write_the_project(client: &str) {
    let rig = Rig::new(client, "isolated", |call| {
        let command = "touch $HYPERCHART_PROJECT_DIR/escaped; echo x > new && git add -A && git commit -m 'Add new'";
        json!([{"when": "Ignored by git.", "tools": [call.bash(command)]}, {"tools": [call.done()]}])
    });
    rig.write("home/work/.gitignore", "CLAUDE.local.md\n");
    rig.write("home/work/CLAUDE.local.md", "Ignored by git.");
    rig.commit(&[]);
    rig.exits(0, &["check=test -e new; ! touch $HYPERCHART_PROJECT_DIR/by-the-guard"]);
    assert_eq!(rig.sh("git log --format=%s; git status -s"), "Add new\nfirst\n");
}

#[test]
fn a_unix_socket_outside_cannot_be_reached_and_one_inside_can() {
    const CODE: &str = "code=python3 -c \"import socket as s, sys
new = lambda: s.socket(s.AF_UNIX)
own = new(); own.bind('own.sock'); own.listen(); new().connect('own.sock')
sys.exit(new().connect_ex('../test.sock') == 0)\"";
    let project = agent_project::Project::new("confined");
    let _listener = std::os::unix::net::UnixListener::bind(project.path("home/test.sock")).unwrap();
    project.exits(0, &[CODE]);
    project.sh("rm own.sock");
    assert!(!project.exits(1, &[CODE, "--no-sandbox"]).err.contains("Traceback"));
}

#[test]
fn inside_landlock_a_run_passes_over_bubblewrap_and_still_confines_the_shell() {
    // A ruleset that forbids only making block devices. Under any ruleset, nothing can be mounted.
    const INSIDE_LANDLOCK: &str = "import ctypes as c, os, struct, sys
libc = c.CDLL(None)
ruleset = libc.syscall(444, struct.pack('Q', 1 << 11), 8, 0)
assert libc.prctl(38, 1, 0, 0, 0) == libc.syscall(446, ruleset, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])";
    let mut rig = Rig::new("claude", "single", |call| json!([{"tools": [call.bash("touch in ../out"), call.done()]}]));
    rig.start_through(&["python3", "-c", INSIDE_LANDLOCK]);
    assert_has(&rig.exits(0, &[]).err, "uses Landlock");
    assert_eq!(["home/work/in", "home/out"].map(|file| rig.path(file).exists()), [true, false]);
}

pub fn with_no_sandbox_on_the_machine_a_run_is_refused_and_told_the_ways_out(client: &str) {
    // A filter under which the kernel seems to lack Landlock's first system call.
    const WITHOUT_LANDLOCK: &str = "import ctypes as c, os, struct, sys
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7fff0000)]
code = c.create_string_buffer(b''.join(struct.pack('HBBI', *rule) for rule in rules))
prctl = c.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == prctl(22, 2, struct.pack('HP', 4, c.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])";
    let mut rig = Rig::new(client, "single", |call| json!([{"tools": [call.bash("touch ../ran"), call.done()]}]));
    rig.project.without_bubblewrap();
    rig.start_through(&["python3", "-c", WITHOUT_LANDLOCK]);
    let said = rig.exits(2, &[]).err;
    ["Install bubblewrap", "`sandbox: off`", "--no-sandbox"].iter().for_each(|way| assert_has(&said, way));
    rig.exits(0, &["--no-sandbox"]);
    assert!(rig.path("home/ran").exists());
}
