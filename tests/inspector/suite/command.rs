//! `hyperchart view`.

use crate::support::{Client, Project, lines, list, text};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

/// A `view` that has printed its first line, and said what to do with it.
struct Viewing {
    child: Child,
    url: String,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    advice: String,
}

impl Viewing {
    fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let advice = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, url, advice }
    }
}

impl Drop for Viewing {
    fn drop(&mut self) {
        _ = Command::new("kill").arg(self.child.id().to_string()).status();
        assert!(self.child.wait().unwrap().success() || std::thread::panicking());
    }
}

#[test]
fn it_prints_the_url_of_a_run_a_chart_or_the_list() {
    let project = Project::new();
    let run = project.run("long", &["steps=1"]);
    let view = |args: &[&str]| Viewing::of(project.command("hyperchart").args(["view", "--no-open"]).args(args));
    let of_run = view(&["last"]);
    assert!(of_run.url.ends_with(&format!("/#/runs/{}", run.id())), "{}", of_run.url);
    assert_eq!(text(&Client::of(&of_run.url).on(&run).get(""), "state"), "complete");

    let of_program = view(&["./journey"]);
    assert!(of_program.url.ends_with("/#/charts/journey"));
    let chart = Client::of(&of_program.url).get("api/charts/journey");
    assert_eq!(lines(&list(&chart, "states.0.inputs"), &["name", "default"]), ["note A note", "serial 1"]);
    assert_eq!(text(&chart, "states.1.settings.task"), "Write page {serial} about {note}. {notes}");

    std::fs::copy(run.dir().join("chart.json"), project.path(".hypercharts/count.json")).unwrap();
    let of_all = view(&["--json"]);
    let client = Client::of(&text(&of_all.url.parse().unwrap(), "url"));
    assert_eq!(text(&client.get("api/runs"), "0.runId"), run.id());
    let key = text(&client.get("api/charts"), "0.key");
    assert_eq!(text(&client.get(&format!("api/charts/{key}")), "id"), "long");
    assert!(view(&[&key]).url.ends_with("/#/charts/long"));
}

#[test]
fn what_it_cannot_show_or_listen_on_is_refused() {
    let project = Project::new();
    let refused = |args: &[&str], port: &str| {
        let ran = project
            .command("hyperchart")
            .arg("view")
            .args(args)
            .env("HYPERCHART_INSPECTOR_PORT", port)
            .output()
            .unwrap();
        assert_eq!((ran.status.code(), &ran.stdout[..]), (Some(2), &b""[..]));
        String::from_utf8(ran.stderr).unwrap()
    };
    assert!(refused(&["nothing"], "").contains("no run or chart `nothing`"));
    assert!(refused(&["missing.json"], "").contains("missing.json"));
    assert!(refused(&[], "70000").contains("HYPERCHART_INSPECTOR_PORT"));
}

#[test]
fn the_environment_chooses_the_host_and_the_port() {
    let project = Project::new();
    // Another test may take a port between its being found free and being used.
    let is_honoured = |_| {
        let port = TcpListener::bind("localhost:0").unwrap().local_addr().unwrap().port().to_string();
        let settings = [("HYPERCHART_INSPECTOR_HOST", "localhost"), ("HYPERCHART_INSPECTOR_PORT", &port)];
        let viewing = Viewing::of(project.command("hyperchart").arg("view").arg("--no-open").envs(settings));
        Client::of(&viewing.url).status("") == 200 && viewing.url.starts_with(&format!("http://localhost:{port}/"))
    };
    assert!((0..3).any(is_honoured));
}

/// On macOS the opener is `/usr/bin/open`, which nothing can stand in for.
#[cfg(target_os = "linux")]
#[test]
fn the_browser_gets_a_private_page_and_never_the_token_and_is_left_alone_under_ssh() {
    use std::os::unix::fs::PermissionsExt;
    let project = Project::new();
    std::fs::create_dir(project.path("bin")).unwrap();
    // A shell writes it, since a file that this process has open for writing may be too busy to execute.
    let script = r#"mkfifo opened; printf '#!/bin/sh\necho "$@" > opened\n' > bin/xdg-open; chmod +x bin/xdg-open"#;
    assert!(Command::new("sh").args(["-c", script]).current_dir(project.path("")).status().unwrap().success());
    let view = |variable| {
        Viewing::of(
            project
                .command("hyperchart")
                .arg("view")
                .env("PATH", project.path("bin"))
                .env("DISPLAY", ":99")
                .env(variable, "1"),
        )
    };
    assert!(view("SSH_CONNECTION").advice.starts_with("Open that URL"));

    let viewing = view("AT_THE_DESK");
    assert!(viewing.advice.starts_with("If no browser shows it"));
    let argument = std::fs::read_to_string(project.path("opened")).unwrap();
    let page = std::path::Path::new(argument.trim());
    assert!(!argument.contains(&Client::of(&viewing.url).token));
    assert!(std::fs::read_to_string(page).unwrap().contains(&viewing.url));
    assert_eq!(page.metadata().unwrap().permissions().mode() & 0o077, 0);
    drop(viewing);
    assert!(!page.exists());
}
