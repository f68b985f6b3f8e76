//! Runs that TypeScript Hyperchart began: the files beside their log.

use crate::sandbox::*;
use hyperchart::chart;
use serde_json::json;
use std::time::SystemTime;

chart! {
    chart Places {
        script work { run: ["sh", "-c", "echo $HYPERCHART_PROJECT_DIR > project-dir"], on DONE => done }
        final done;
    }
}

fn imported() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.describe::<Places>("run/chart.json");
    sandbox.write("project/README.md", "");
    let first = json!({"kind": "branch", "op": "create", "branchId": "main", "headSeqId": null, "committedAt": 1});
    sandbox.write("run/log.jsonl", format!("{first}\n"));
    let meta = json!({"chartPath": sandbox.path("places.ts"), "workDir": sandbox.path("project"), "chartId": "places"});
    sandbox.write("run/meta.json", meta.to_string());
    sandbox
}

#[test]
fn a_run_keeps_its_project_and_its_settings() {
    let sandbox = imported();
    sandbox.write(
        "run/runner.config.json",
        json!({"defaultModel": "small", "modelRoles": {"smart": "large"}}).to_string(),
    );
    sandbox.run("resume run --budget-usd 1").exits(0);
    assert_eq!(sandbox.read("run/workspaces/main/project-dir").trim(), sandbox.path("project").to_str().unwrap());
    let agents = &sandbox.read_json("run/runner.config.json")["agents"];
    assert_eq!((&agents["model"], &agents["roles"]), (&json!("small"), &json!({"smart": "large"})));
}

#[test]
fn a_run_whose_own_runner_is_alive_gets_no_second_writer() {
    let sandbox = imported();
    let mut runner = Running::start(sandbox.command("sleep").arg("600"));
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let say = |pid: u32, heartbeat: u64| {
        let status =
            json!({"version": 2, "state": "running", "branchIds": ["main"], "pid": pid, "heartbeatAt": heartbeat});
        sandbox.write("run/status.json", status.to_string());
    };
    let (pid, log) = (runner.pid(), sandbox.read("run/log.jsonl"));
    say(pid, 1);
    assert_eq!(sandbox.status()["state"], "running");
    for command in ["resume run", "rewind run --at 1", "respond run YES", "delete run"] {
        sandbox.run(command).exits(2).says(&["TypeScript Hyperchart", &pid.to_string()]);
    }
    runner.kill();
    runner.wait();
    say(pid, now + 60_000);
    sandbox.run("resume run").exits(2);
    assert_eq!(sandbox.read("run/log.jsonl"), log);
    say(pid, 1);
    sandbox.run("resume run").exits(0);
}
