//! What scripts are given, and what becomes of what they print.

use crate::sandbox::*;
use hyperchart::chart;
use serde_json::{Value, json};

#[hyperchart::data]
struct Numbered {
    id: u64,
}

chart! {
    chart Exact(id: u64) -> u64 {
        script echo -> Numbered {
            run: ["sh", "-c", r#"echo "{\"type\":\"DONE\",\"output\":{\"id\":$ID}}""#],
            env: { ID: id },
            on DONE => ask,
        }
        user ask -> Numbered { prompt: "Is it {echo.id}?", on YES => done }
        final done = ask.id;
    }

    chart Passed(value: String) {
        script piped { run: ["sh", "-c", "cat > piped"], stdin: "{value}", on DONE => exported }
        script exported { run: ["true"], env: { PAYLOAD: value }, on DONE => done }
        final done;
    }

    chart Spin(value: String) {
        user turn { prompt: "{value}", limit 1000 => done, on AGAIN => turn }
        final done;
    }

    chart Impatient {
        script work {
            run: ["sh", "-c", "trap 'sleep 0.2; echo end >> trace; exit' TERM; echo begin >> trace; sleep 600 & wait"],
            after 300ms => work,
            limit 3 => done,
            on DONE => done,
        }
        final done;
    }

    chart Choosy(code: String) {
        script work { run: ["sh", "-c", code], on LEFT => done, on RIGHT => done }
        final done;
    }

    chart Judged(code: String) {
        script work { run: ["true"], validate: script { run: ["sh", "-c", code], retries: 0 }, on DONE => done }
        final done;
    }

    chart Linked {
        script work { run: ["ln", "-s", "../chart.json", "leak"], artifact leak = "leak", on DONE => done }
        final done;
    }
}

fn failure(code: &str) -> Value {
    let (sandbox, running) = Sandbox::shell(code);
    let error = running.wait().exits(1).json()["error"].clone();
    assert_eq!((&error["origin"], &sandbox.status()["error"]), (&json!("work"), &error));
    assert_eq!(sandbox.json("list", 0)[0]["state"], "failed");
    error
}

#[test]
fn a_large_integer_keeps_its_digits_everywhere() {
    let (sandbox, id) = (Sandbox::of::<Exact>(), 9007199254740993u64);
    let view = sandbox.json(&format!("run chart.json id={id} --run-dir run --no-wait"), 3);
    assert_eq!(json!([view["results"]["echo"]["id"], view["pending"][0]["text"]]), json!([id, format!("Is it {id}?")]));
    sandbox.json(&format!(r#"respond run YES --output {{"id":{id}}}"#), 0);
    assert_eq!(sandbox.run("resume run").exits(0).stdout, format!("{id}\n"));
}

#[test]
fn odd_bytes_are_stored_exactly_or_refused() {
    let (sandbox, running) =
        Sandbox::shell(r#"printf '\000\377\n'; printf '%s\n' '{"type":"DONE","output":"a\u0000b"}'"#);
    assert_eq!(running.wait().exits(0).json()["results"]["work"], "a\0b");
    assert!(std::fs::read(sandbox.path("run/sessions/main/work/2/2.stdout.log")).unwrap().starts_with(b"\0\xff\n"));
    for output in [r#""\377""#, r#""\\ud800""#, r#""\000""#, "1e999"] {
        let error = failure(&format!(r#"printf '{{"type":"DONE","output":{output}}}\n'"#));
        assert_holds(&text(&error["message"]), &["cannot be stored"]);
    }
}

#[test]
fn a_failure_keeps_the_exit_status_and_the_scripts_own_words() {
    assert_eq!(failure("echo oops >&2; exit 7")["error"], json!({"code": 7, "signal": null, "stderr": "oops\n"}));
    assert_eq!(failure("kill -9 $$")["error"]["signal"], "SIGKILL");
    assert_eq!(failure(r#"echo '{"type":"FAILED","error":"no luck"}'"#)["error"], "no luck");
    let sandbox = Sandbox::of::<Choosy>();
    sandbox.run("run chart.json code=true").exits(1).says(&["without choosing among LEFT, RIGHT"]);
}

#[test]
fn a_failure_is_not_taken_for_success_however_it_is_printed() {
    assert_eq!(
        failure(r#"printf '{\n  "type": "FAILED",\n  "error": {\n    "a": 1\n  }\n}\n'"#)["error"],
        json!({"a": 1})
    );
    assert_eq!(failure(r#"printf '50%%\r{"type":"FAILED","error":"no luck"}'"#)["error"], "no luck");
    for broken in [r#"{"type":"FAILED","error":"cannot open "x""}"#, r#"{"type":"DONE","output":NaN}"#] {
        assert_holds(&text(&failure(&format!("echo '{broken}'"))["message"]), &["cannot be stored"]);
    }
    let (sandbox, code) = (Sandbox::of::<Judged>(), r#"code=echo '{"type":"FAILED","error":"too long"}'"#);
    sandbox.spawn(&["run", "chart.json", code]).wait().exits(1).says(&["too long"]);
}

#[test]
fn other_json_that_a_script_prints_is_only_output() {
    for code in [r#"printf '{\n  "type": "module"\n}\n'"#, "echo '{not json'"] {
        let (_sandbox, running) = Sandbox::shell(code);
        running.wait().exits(0);
    }
}

#[test]
fn what_a_script_prints_cannot_steer_the_terminal() {
    let (sandbox, running) = Sandbox::shell(r"printf '\033[2J\033]0;title\007red' >&2; exit 1");
    let shown = [
        running.wait().exits(1).stderr,
        sandbox.run("status run").stdout,
        sandbox.run("log run").stdout,
        sandbox.run("list").stdout,
    ];
    assert!(shown.iter().all(|text| text.contains("red") && !text.contains(['\x1b', '\x07'])), "{shown:?}");
}

#[test]
fn a_large_argument_is_stored_once_however_long_the_loop() {
    let sandbox = Sandbox::of::<Spin>();
    sandbox.write("args.json", json!({"value": "x".repeat(1 << 20)}).to_string());
    sandbox.write("replies.json", json!({"turn": vec![json!({"event": "AGAIN"}); 1000]}).to_string());
    sandbox.json("run chart.json --args args.json --replies replies.json --run-dir run", 0);
    assert_eq!(states_with(&sandbox.records(), "complete").len(), 1000);
    assert!(sandbox.read("run/log.jsonl").len() + sandbox.read("run/meta.json").len() < 2 << 20);
}

#[test]
fn a_reply_of_5_mb_is_accepted() {
    let (_sandbox, running) =
        Sandbox::shell(r#"printf '{"type":"DONE","output":"'; head -c 5000000 /dev/zero | tr '\0' x; echo '"}'"#);
    assert_eq!(text(&running.wait().exits(0).json()["results"]["work"]).len(), 5_000_000);
}

#[test]
fn a_flood_of_output_goes_to_its_file_in_bounded_memory() {
    let (sandbox, running) = Sandbox::shell(&format!("head -c 200000000 /dev/zero; {HOLD}"));
    sandbox.await_lines("pids", 1);
    if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap();
        let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap();
        assert!(peak.parse::<u64>().unwrap() < 100_000, "{peak} kB");
    }
    sandbox.write("go", "");
    running.wait().exits(0);
    assert_eq!(sandbox.path("run/sessions/main/work/2/2.stdout.log").metadata().unwrap().len(), 200_000_000);
}

#[test]
fn a_reply_past_a_limit_fails_its_action() {
    let deep = failure(&format!(r#"echo '{{"type":"DONE","output":{}{}}}'"#, "[".repeat(500), "]".repeat(500)));
    assert_holds(&text(&deep["message"]), &["limit"]);
    let large = failure(r#"printf '{"type":"DONE","output":"'; head -c 70000000 /dev/zero"#);
    assert_holds(&text(&large["message"]), &["64 MiB", "artifact"]);
}

#[test]
fn a_value_that_no_variable_can_hold_goes_by_stdin() {
    for value in ["x".repeat(if cfg!(target_os = "linux") { 140_000 } else { 2_000_000 }), "a\0b".into()] {
        let sandbox = Sandbox::of::<Passed>();
        sandbox.write("args.json", json!({"value": value}).to_string());
        sandbox.run("run chart.json --args args.json").exits(1).says(&["`exported`", "PAYLOAD", "`stdin`"]);
        assert_eq!(sandbox.read("piped"), value);
    }
}

#[test]
fn stdin_is_closed_and_a_child_that_holds_stdout_ends_with_its_script() {
    let (sandbox, running) = Sandbox::shell("cat; sleep 600 & echo $! >> pids");
    running.wait().exits(0);
    assert_eq!((sandbox.lines("pids").len(), sandbox.survivors().len()), (1, 0));
}

#[test]
fn a_deadline_that_leads_back_to_its_script_waits_for_the_old_process() {
    let sandbox = Sandbox::of::<Impatient>();
    sandbox.json("run chart.json --run-dir run", 0);
    assert_eq!(states_with(&sandbox.records(), "timer_fired").len(), 3);
    assert!(!sandbox.lines("trace").windows(2).any(|pair| pair == ["begin", "begin"]), "{:?}", sandbox.lines("trace"));
}

#[test]
fn an_artifact_cannot_be_a_link_to_the_outside() {
    let sandbox = Sandbox::of::<Linked>();
    sandbox.run("run chart.json --run-dir run --work-dir work").exits(1).says(&["`leak`", "outside"]);
    assert!(!sandbox.has("run/artifact_store/objects"));
}

#[test]
fn a_key_that_a_script_prints_reaches_neither_the_log_nor_its_output_files() {
    const KEY: &str = "sk-test-0123456789abcdef";
    let sandbox = Sandbox::of::<Shell>();
    let mut command = sandbox.command(HYPERCHART);
    command.args(["run", "chart.json", "--run-dir=run", "code=set -x; echo $VENDOR_API_KEY; false"]);
    Running::start(command.env("VENDOR_API_KEY", KEY)).wait().exits(1).says(&["echo [VENDOR_API_KEY]"]);
    assert_eq!(sandbox.read("run/sessions/main/work/2/2.stdout.log"), "[VENDOR_API_KEY]\n");
    assert_eq!(sandbox.command("grep").args(["-rF", KEY, "run"]).status().unwrap().code(), Some(1));
}

#[test]
fn json_reaches_the_terminal_with_every_character_and_no_control() {
    const TEXT: &str = "a\u{9b}31m\u{7f}\u{202e}b";
    chart! {
        chart Listed(items: Vec<String>) -> Vec<String> { final done = items; }
    }
    let sandbox = Sandbox::of::<Listed>();
    sandbox.write("args.json", json!({"items": [TEXT]}).to_string());
    assert_eq!(sandbox.run("run chart.json --args args.json").exits(0).json(), json!([TEXT]));
    for command in ["status last --json", "log last --json"] {
        let printed = sandbox.run(command).exits(0);
        assert!(printed.stdout.is_ascii() && printed.json().to_string().contains(TEXT), "{printed:?}");
    }
}
