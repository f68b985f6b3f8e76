//! The variables that a run goes on with.

use crate::sandbox::*;
use hyperchart::chart;
use std::os::unix::fs::PermissionsExt;

chart! {
    chart Deploy {
        user ask { prompt: "Deploy?", on YES => deploy }
        script deploy {
            run: ["sh", "-c", "echo ${TARGET-default} ${EXTRA-none} ${API_TOKEN-none} ${TMUX-none} $(own-tool) > deployed"],
            on DONE => done,
        }
        final done;
    }
}

const SECRET: &str = "made-up-0123456789abcdef";

fn run_with(sandbox: &Sandbox, line: &str, variables: &[(&str, &str)]) -> Ran {
    Running::start(sandbox.command(HYPERCHART).env_remove("TMUX").args(line.split(' ')).envs(variables.iter().copied()))
        .wait()
}

/// A run that waits at its gate, and was begun with a target, two secrets and a tool of its own.
fn begun() -> Sandbox {
    let sandbox = Sandbox::of::<Deploy>();
    sandbox.write("bin/own-tool", "#!/bin/sh\necho tool");
    std::fs::set_permissions(sandbox.path("bin/own-tool"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    let database = format!("postgres://me:{SECRET}@db/app");
    let header = format!("Bearer {SECRET}");
    let variables = [
        ("TARGET", "staging"),
        ("HEADER", &header),
        ("API_TOKEN", SECRET),
        ("DB", &database),
        ("TMUX", "old"),
        ("PATH", &path),
    ];
    run_with(&sandbox, "run chart.json --run-dir run --no-wait", &variables).exits(3);
    sandbox
}

/// The files under `dir` that hold `text`.
fn files_with(sandbox: &Sandbox, dir: &str, text: &str) -> Vec<String> {
    let found = sandbox.command("grep").args(["-rl", text, dir]).output().unwrap().stdout;
    String::from_utf8(found).unwrap().lines().map(String::from).collect()
}

#[test]
fn an_answer_resumes_a_run_with_the_variables_that_it_began_with() {
    let sandbox = begun();
    assert_eq!([files_with(&sandbox, ".", SECRET), files_with(&sandbox, "run", "staging")].concat(), [""; 0]);
    let [kept] = &files_with(&sandbox, "home", "staging")[..] else { panic!("they are kept in one file") };
    assert_eq!(sandbox.path(kept).metadata().unwrap().permissions().mode() & 0o077, 0);

    let elsewhere = [("TARGET", "production"), ("EXTRA", "extra"), ("API_TOKEN", SECRET)];
    let answered = run_with(&sandbox, "respond run YES", &elsewhere).exits(0).says(&["goes on without DB, HEADER"]);
    assert!(!answered.stderr.contains("API_TOKEN"));
    sandbox.await_runner("complete");
    assert_eq!(sandbox.read("deployed"), format!("staging none {SECRET} none tool\n"));
    // A run that is over can be rewound, and go on again.
    sandbox.write("deployed", "");
    sandbox.run("rewind run --at 2 --after").exits(0);
    run_with(&sandbox, "respond run YES", &elsewhere).exits(0);
    sandbox.await_runner("complete");
    assert_eq!(sandbox.read("deployed"), format!("staging none {SECRET} none tool\n"));
    sandbox.run("delete run").exits(0);
    assert!(!sandbox.has(kept), "they are kept only for as long as the run");
}

#[test]
fn a_typed_resume_lets_the_shell_win_and_names_what_differs() {
    for (shell, expected) in [(&[("EXTRA", "extra")], "staging extra"), (&[("TARGET", "other")], "other none")] {
        let sandbox = begun();
        sandbox.run("respond run YES --no-resume").exits(0);
        run_with(&sandbox, "resume run", shell).exits(0).says(&[shell[0].0, "TARGET", "PATH", "without API_TOKEN, DB"]);
        assert_eq!(sandbox.read("deployed"), format!("{expected} none none\n"));
    }
}

#[test]
fn a_variable_that_is_passed_stays_with_the_run() {
    let sandbox = Sandbox::of::<Deploy>();
    sandbox.run("run chart.json --env NOT_SET_ANYWHERE").exits(2).says(&["NOT_SET_ANYWHERE=VALUE"]);
    sandbox.run("run chart.json --env =x").exits(2).says(&["cannot be a variable"]);
    let line =
        format!("run chart.json --run-dir run --no-wait --env TARGET=staging --env EXTRA --env API_TOKEN={SECRET}");
    run_with(&sandbox, &line, &[("TARGET", "production"), ("EXTRA", "extra")]).exits(3);
    assert_eq!(files_with(&sandbox, ".", SECRET), [""; 0]);
    sandbox.run("respond run YES --no-resume").exits(0);
    run_with(&sandbox, "resume run", &[("TARGET", "production")]).exits(0).says(&["without API_TOKEN"]);
    assert_eq!(sandbox.read("deployed"), "staging extra none none\n");
}

#[test]
fn the_settings_can_name_the_store() {
    let sandbox = Sandbox::of::<Deploy>();
    sandbox.write(".hypercharts/settings.json", r#"{"store": "mysql://db/runs"}"#);
    sandbox.run("list").exits(2).says(&["the store's URL is not valid"]);
    sandbox.run("list --store files").exits(0);
    sandbox.write(".hypercharts/settings.json", r#"{"stor": "files"}"#);
    sandbox.run("list").exits(2).says(&["did you mean `store`?"]);
}
