//! Who gets an answer, and what an answer can hold.

use crate::support::{Project, list, text};
use hyperchart_cli::inspector::{Inspector, InspectorError, InspectorOptions};

#[test]
fn nothing_is_served_without_the_token() {
    let project = Project::new();
    let run = project.run("office", &["--no-wait"]);
    let ((_inspector, client), (_other, stranger)) = (project.inspect(), project.inspect());
    assert!(client.host.starts_with("127.0.0.1:") && client.token.len() == 32 && client.token != stranger.token);
    let (host, api) = (format!("Host: {}", client.host), format!("api/runs/{}", run.id()));
    for token in [
        "",
        "/x",
        &format!("/{}", &client.token[..31]),
        &format!("/{}0", client.token),
        &format!("/{}", stranger.token),
    ] {
        for (method, path) in [
            ("GET", ""),
            ("GET", "main.js"),
            ("GET", "api/runs"),
            ("GET", "api/events"),
            ("OPTIONS", &api),
            ("POST", &format!("{api}/respond")),
        ] {
            let refused = client.raw(&format!("{method} {token}/{path}"), &[&host], r#"{"event":"SIGNED"}"#);
            assert_eq!(refused.status, 403, "{method} {token}/{path}");
            assert!(!format!("{refused:?}").contains(&client.token));
        }
    }
    assert_eq!(list(&client.on(&run).get(""), "gates").len(), 1);
    assert_eq!(
        client.raw(&format!("GET /{}", client.token), &[&host], "").header("location"),
        Some(&*format!("/{}/", client.token))
    );
}

#[test]
fn the_host_and_the_origin_must_be_its_own() {
    let (_inspector, client) = Project::new().inspect();
    let (page, port) = (format!("GET /{}/", client.token), client.host.rsplit(':').next().unwrap());
    let status = |host: &str| client.raw(&page, &[&format!("Host: {host}:{port}")], "").status;
    assert_eq!(["localhost", "127.0.0.1", "[::1]"].map(status), [200; 3]);
    assert_eq!(
        ["other.example", "localhost.other.example", "127.0.0.1.other.example", "me@localhost", "192.0.2.1", ""]
            .map(status),
        [403; 6]
    );
    assert_eq!(client.raw(&page, &[], "").status, 403);
    // A tunnel may arrive under another port.
    assert_eq!(client.raw(&page, &["Host: localhost:1", "Origin: http://localhost:1"], "").status, 200);

    let from = |origin: &str| client.send("GET", "api/runs", &[&format!("Origin: {origin}")], "").status;
    assert_eq!(from(&format!("http://{}", client.host)), 200);
    assert_eq!(
        ["http://other.example", "null", "http://127.0.0.1:1", &format!("https://{}", client.host)].map(from),
        [403; 4]
    );
}

#[test]
fn an_allowed_origin_may_call_and_frame_it_with_the_token() {
    let project = Project::new();
    let allowing =
        |origin: &str| InspectorOptions { allowed_origins: vec![origin.into()], ..InspectorOptions::default() };
    let (_inspector, client) = project.inspect_with(allowing("http://Localhost:3000/"));
    let guest = "Origin: http://localhost:3000";
    let answer = client.send("GET", "api/runs", &[guest], "");
    assert_eq!((answer.status, answer.header("access-control-allow-origin")), (200, Some("http://localhost:3000")));
    assert!(answer.header("content-security-policy").unwrap().ends_with("frame-ancestors http://localhost:3000"));
    assert_eq!(client.send("OPTIONS", "api/runs", &[guest], "").status, 204);
    assert_eq!(client.raw("GET /api/runs", &[&format!("Host: {}", client.host), guest], "").status, 403);
    for wrong in ["*", "localhost:3000", "http://a/path", "http://a;b", "http://*"] {
        assert!(
            matches!(Inspector::open(project.runner(), allowing(wrong)), Err(InspectorError::BadOrigin(_))),
            "{wrong}"
        );
    }
}

#[test]
fn every_file_of_the_page_is_built_in_and_served_under_the_policy() {
    let (_inspector, client) = Project::new().inspect();
    let root = std::path::Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../hyperchart-cli/src/inspector/page"));
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if !path.to_str().unwrap().ends_with(".d.ts") {
            let served = client.send("GET", path.strip_prefix(root).unwrap().to_str().unwrap(), &[], "");
            assert_eq!(served.body, std::fs::read_to_string(&path).unwrap(), "{}", path.display());
            let policy = served.header("content-security-policy").unwrap();
            assert!(
                policy.starts_with("default-src 'none'")
                    && policy.ends_with("frame-ancestors 'none'")
                    && !policy.contains("unsafe")
            );
            assert_eq!(served.header("referrer-policy"), Some("no-referrer"));
            assert_eq!(served.header("x-content-type-options"), Some("nosniff"));
        }
    }
}

#[test]
fn files_come_only_from_inside_the_run() {
    let project = Project::new();
    let (run, secret) = (project.run("office", &["--no-wait"]), project.path("secret.log"));
    std::fs::write(&secret, "a secret").unwrap();
    let (_inspector, root) = project.inspect();
    let client = root.on(&run);
    let visit = text(&client.get("/visits?state=race.fast.quit"), "rows.0.visit");
    let file = text(&client.get(&format!("/visit?visit={visit}")), "files.0");
    let download = client.send("GET", &format!("/download?visit={visit}&file={file}"), &[], "");
    assert_eq!(
        (download.header("content-disposition"), download.header("content-type")),
        (Some("attachment"), Some("application/octet-stream"))
    );
    assert_eq!(download.body, "{\"type\":\"QUIT\"}\n");

    for query in [
        format!("visit={visit}&file=../../../../meta.json"),
        format!("visit={visit}&file={}", secret.display()),
        "hash=../../meta.json".into(),
    ] {
        assert_eq!(client.status(&format!("/download?{query}")), 404, "{query}");
    }
    let by_path = run.dir().to_str().unwrap().replace('/', "%2F");
    for path in [
        &format!("api/runs/{by_path}"),
        "api/runs/last",
        "api/runs/..",
        "api/charts/.%2Foffice",
        "../secret.log",
        "%2e%2e/Cargo.toml",
    ] {
        assert_eq!(root.status(path), 404, "{path}");
    }

    let stored = run.dir().join(&run.visit_files("main", &"race.fast.quit".into(), visit.parse().unwrap()).unwrap()[0]);
    std::fs::remove_file(&stored).unwrap();
    std::os::unix::fs::symlink(&secret, &stored).unwrap();
    for part in ["output", "download"] {
        let linked = client.send("GET", &format!("/{part}?visit={visit}&file={file}"), &[], "");
        assert!(linked.status != 200 && !linked.body.contains("a secret"), "{linked:?}");
    }
}

#[test]
fn a_bad_request_is_told_why_and_changes_nothing() {
    let project = Project::new();
    let run = project.run("office", &["--no-wait"]);
    let (_inspector, client) = project.inspect();
    let (client, log) = (client.on(&run), || std::fs::read(run.dir().join("log.jsonl")).unwrap());
    let before = log();
    let deep = format!(r#"{{"event":"SIGNED","output":{}}}"#, "[".repeat(100_000));
    let requests = [
        ("GET", "?at=soon", "", 400, "at"),
        ("GET", "?colour=red", "", 400, "colour"),
        ("GET", "?at=9999", "", 404, "record 9999"),
        ("GET", "?branch=other", "", 404, "other"),
        ("GET", "/items", "", 400, "`state`"),
        ("GET", "/visit?visit=1", "", 404, "visit"),
        ("GET", "/stop", "", 404, "stop"),
        ("POST", "/respond", "{", 400, "not valid"),
        ("POST", "/respond", &deep, 400, "not valid"),
        ("POST", "/respond", r#"{"event":"SIGNED","gait":1}"#, 400, "gait"),
        ("POST", "/respond", r#"{"event":"TORN"}"#, 409, "SIGNED"),
        ("POST", "/fork", r#"{"name":"../up","at":2}"#, 409, "branch"),
        ("POST", "/rewind", r#"{"at":9999}"#, 409, "9999"),
        ("POST", "/steer", r#"{"state":"sort","message":"Hello"}"#, 409, "not running"),
        ("POST", "/delete", "", 400, "delete"),
    ];
    for (method, path, body, status, words) in requests {
        let refused = client.send(method, path, &[], body);
        assert!(
            refused.status == status && text(&refused.body.parse().unwrap(), "error").contains(words),
            "{path}: {refused:?}"
        );
    }
    assert_eq!(list(&client.get(&format!("/facts?offset={}", usize::MAX)), "rows"), []);
    assert_eq!(list(&client.get(&format!("/visits?offset={0}&limit={0}", usize::MAX)), "rows"), []);
    assert_eq!(log(), before);
}
