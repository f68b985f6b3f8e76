//! Webhooks, on loopback.

use crate::site::*;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use test_support::assert_has;

/// With `Hello, World!`, this gives the signature that GitHub's documentation has for testing.
pub const SECRET: &str = "It's a Secret to Everybody";

pub struct Server {
    pub address: String,
    inspector: String,
    pub process: Process,
}

fn serve_command(site: &Site) -> Command {
    let mut command = site.command(&["serve", "--no-open", "--webhook-address", "127.0.0.1:0"]);
    command.env("HYPERCHART_WEBHOOK_SECRET", SECRET);
    command
}

/// Sends a request, and gives the answer's status and body. It is `None` if the server went away.
pub fn request(address: &str, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Option<(u16, Value)> {
    let mut head = format!("{line} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n");
    head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    if !headers.iter().any(|(name, _)| ["Content-Length", "Transfer-Encoding"].contains(name)) {
        head += &format!("Content-Length: {}\r\n", body.len());
    }
    let (mut connection, mut answer) = (TcpStream::connect(address).ok()?, Vec::new());
    // A server that refuses a request need not read all of it.
    _ = connection.write_all(&[head.as_bytes(), b"\r\n", body].concat());
    _ = connection.read_to_end(&mut answer);
    let (head, body) = str::from_utf8(&answer).ok()?.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, serde_json::from_str(body).ok()?))
}

fn signature(secret: &str, body: &[u8]) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body).finalize();
    format!("sha256={}", mac.into_bytes().iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

impl Server {
    pub fn start(site: &Site) -> Self {
        let process = site.spawn(&mut serve_command(site));
        process.says("serving");
        let said = process.said();
        let (_, url) = said.split_once("listening at http://").unwrap();
        Self { address: url.split('/').next().unwrap().into(), inspector: said.lines().next().unwrap().into(), process }
    }

    fn post(&self, hook: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, Value) {
        request(&self.address, &format!("POST /hooks/{hook}"), headers, body).unwrap()
    }

    /// Sends `body` with the headers that GitHub documents.
    fn github(&self, hook: &str, event: &str, delivery: &str, body: impl ToString) -> (u16, Value) {
        let body = body.to_string();
        let headers = [
            ("Content-Type", "application/json"),
            ("User-Agent", "GitHub-Hookshot/044aadd"),
            ("X-GitHub-Event", event),
            ("X-GitHub-Delivery", delivery),
            ("X-GitHub-Hook-ID", "1"),
            ("X-Hub-Signature-256", &signature(SECRET, body.as_bytes())),
        ];
        self.post(hook, &headers, body.as_bytes())
    }
}

fn site() -> Site {
    let site = Site::new();
    site.settings(&json!({"webhooks": {
        "_note": "A comment is no webhook.",
        "pull-request": {
            "event": "pull_request",
            "if": {"action": ["opened", "synchronize"], "pull_request.draft": false},
            "start": "land",
            "args": {"commits": ["{pull_request.head.sha}"]},
            "key": "pr-{number}",
        },
        "ci": {
            "event": "check_suite",
            "signal": "CI",
            "key": "pr-{check_suite.pull_requests.0.number}",
            "for": "{check_suite.head_sha}",
            "data": {"passed": "{check_suite.passed}"},
        },
        "job": {"start": "shell", "args": {"code": "{code}"}, "options": ["--env", "MOOD=calm"]},
    }}));
    site
}

fn opened(number: u32, sha: &str) -> Value {
    json!({"action": "opened", "number": number, "pull_request": {"draft": false, "head": {"sha": sha}}})
}

fn checked(number: u32, sha: &str, passed: impl Into<Value>) -> Value {
    json!({"check_suite": {"head_sha": sha, "passed": passed.into(), "pull_requests": [{"number": number}]}})
}

#[test]
fn a_pull_request_starts_one_run_and_its_build_finishes_that() {
    let site = site();
    let (server, _worker) = (Server::start(&site), site.worker());
    assert_eq!(server.github("pull-request", "ping", "0", json!({"zen": "Keep it simple."})).1["ignored"], true);
    let (status, started) = server.github("pull-request", "pull_request", "1", opened(7, "a1"));
    assert_eq!((status, &started["repeated"]), (200, &json!(false)));
    let repeat = server.github("pull-request", "pull_request", "1", opened(7, "a1"));
    assert_eq!(repeat, (200, json!({"runId": started["runId"], "repeated": true})));

    // It holds no process while it waits.
    let waiting = if site.url.is_some() { "waiting" } else { "stopped" };
    site.reaches("key:pr-7", "at", 3);
    site.reaches("key:pr-7", "state", waiting);
    assert_eq!(server.github("ci", "check_suite", "2", checked(7, "old", false)).0, 200);
    assert_eq!(server.github("ci", "check_suite", "3", checked(7, "a1", true)).1["repeated"], false);
    assert_eq!(site.reaches("key:pr-7", "state", "complete")["output"], json!([true]));
    assert_eq!(server.github("ci", "check_suite", "3", checked(7, "a1", true)).1["repeated"], true);
    assert_eq!(server.github("ci", "check_suite", "4", checked(7, "a1", true)).0, 409);
    assert_eq!(site.runs().len(), 1);
}

#[test]
fn a_bearer_token_and_a_form_work_too_and_no_step_sees_the_secret() {
    let site = site();
    let (server, _worker) = (Server::start(&site), site.worker());
    let (token, job) = (format!("Bearer {SECRET}"), br#"{"code":"echo $MOOD$HYPERCHART_WEBHOOK_SECRET >> trace"}"#);
    let repeats = [&[][..], &[], &[("Idempotency-Key", "again")]]
        .map(|more| server.post("job", &[&[("Authorization", &*token)], more].concat(), job).1["repeated"] == true);
    assert_eq!(repeats, [false, true, false]);
    assert_eq!(site.await_lines("trace", 2), ["calm", "calm"]);

    server.github("job", "push", "5", "payload=%7B%22code%22%3A%22echo+1%2B1+%3E+form%22%7D");
    assert_eq!(site.await_lines("form", 1), ["1+1"]);
}

#[test]
fn a_request_that_is_forged_too_large_or_unfit_changes_nothing() {
    let site = site();
    let server = Server::start(&site);
    site.exits(3, "run land --key pr-7 --no-wait");
    let (before, body) = (log_of(&site.runs()[0]), br#"{"code":"true"}"#);
    let (wrong_secret, wrong_body) = (signature("another secret, just as long", body), signature(SECRET, b"{}"));
    for header in [
        ("X-Note", "no secret at all"),
        ("X-Hub-Signature-256", &wrong_secret),
        ("X-Hub-Signature-256", &wrong_body),
        ("X-Hub-Signature-256", "sha256="),
        ("Authorization", "Bearer "),
        ("Authorization", &format!("Bearer {SECRET}!")),
        ("Authorization", SECRET),
    ] {
        assert_eq!(server.post("job", &[header], body).0, 401, "{header:?}");
    }
    let documented = ("X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17");
    assert_eq!(server.post("job", &[documented], b"Hello, World!").0, 400, "it is genuine, and no JSON");
    assert_eq!(server.post("job", &[documented, ("Content-Length", "26214401")], b"").0, 413);
    let chunked = [b"1900001\r\n".to_vec(), vec![b' '; 0x190_0001]].concat();
    assert_eq!(server.post("job", &[documented, ("Transfer-Encoding", "chunked")], &chunked).0, 413);

    let mut draft = opened(8, "b2");
    draft["pull_request"]["draft"] = true.into();
    for (hook, event, body, status, reason) in [
        ("pull-request", "pull_request", draft, 200, "ignored"),
        ("pull-request", "issues", opened(8, "b2"), 200, "ignored"),
        ("pull-request", "pull_request", opened(7, "b2"), 422, "another `commits`"),
        ("job", "push", json!({}), 422, "has no `code`"),
        ("job", "push", json!({"code": 1}), 422, "code"),
        ("ci", "check_suite", checked(7, "a1", "yes"), 422, "does not fit"),
        ("ci", "check_suite", checked(9, "a1", true), 404, "pr-9"),
        ("other", "push", json!({}), 404, "no such webhook"),
    ] {
        let answer = server.github(hook, event, "6", body);
        assert!(answer.0 == status && answer.1.to_string().contains(reason), "{hook}: {answer:?}");
    }
    assert_eq!(request(&server.address, "GET /hooks/job", &[], b"").unwrap().0, 405);
    let token = server.inspector.split('/').nth(3).unwrap();
    assert_eq!(request(&server.address, &format!("GET /{token}/"), &[], b"").unwrap().0, 404);
    assert_eq!((site.runs().len(), log_of(&site.runs()[0])), (1, before));
    assert!(!server.process.said().contains(SECRET));
}

#[test]
fn a_run_that_cannot_be_started_now_is_started_by_a_redelivery() {
    let site = Site::new();
    site.settings(&json!({"webhooks": {"job": {"start": "shell", "options": ["--replies", "replies.json"]}}}));
    let (server, _worker) = (Server::start(&site), site.worker());
    let (status, answer) = server.github("job", "push", "1", "{}");
    assert!(status == 503 && site.runs().is_empty(), "{status} {answer}");
    site.write("work/replies.json", "{}");
    assert_eq!(server.github("job", "push", "1", "{}").0, 200);
    site.reaches(site.runs()[0].id(), "state", "complete");
}

#[test]
fn too_many_requests_are_refused_and_forged_ones_do_not_count() {
    let site = site();
    let server = Server::start(&site);
    (0..50).for_each(|_| assert_eq!(server.post("ci", &[], b"").0, 401));
    // On a very slow machine a minute may end in between.
    let taken = (0..5_000).take_while(|_| server.github("ci", "ping", "7", "{}").0 == 200).count();
    assert!((1_200..5_000).contains(&taken), "{taken}");
    assert_eq!(server.github("job", "ping", "7", "{}").0, 200);
}

#[test]
fn a_connection_that_says_nothing_is_closed_and_holds_no_other_up() {
    let site = site();
    let server = Server::start(&site);
    let mut silent = TcpStream::connect(&server.address).unwrap();
    assert_eq!(server.github("ci", "ping", "7", "{}").0, 200);
    silent.set_read_timeout(Some(test_support::PATIENCE)).unwrap();
    silent.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn serve_refuses_webhooks_that_could_not_work() {
    let site = site();
    site.refuses("serve --no-open", "HYPERCHART_WEBHOOK_SECRET");
    for (webhook, reason) in [
        (json!({"start": "shel"}), "no chart `shel`"),
        (json!({"start": "shell", "signal": "CI"}), "either `start`"),
        (json!({"start": "shell", "options": ["--budget"]}), "--budget"),
        (json!({"start": "shell", "secretVariable": "TOKEN"}), "must start with"),
        (json!({"start": "shell", "secret": "in the file"}), "secretVariable"),
        (json!({"start": "shell", "key": "{number"}), "no partner"),
        (json!({"signal": "CI"}), "needs the `key`"),
    ] {
        site.settings(&json!({"webhooks": {"hook": webhook}}));
        let mut refused = site.spawn(&mut serve_command(&site));
        assert_eq!(refused.wait(), Some(2));
        assert_has(&refused.said(), reason);
    }
}

#[test]
fn the_examples_settings_are_sound() {
    let site = Site::new();
    site.write("work/.hypercharts/settings.json", include_str!("../../../examples/review-pr/settings.json"));
    site.write("work/.hypercharts/review-pr.json", &site.read("work/.hypercharts/shell.json"));
    let from_a_stranger = json!({"action": "opened", "pull_request": {"draft": false, "author_association": "NONE"}});
    assert_eq!(Server::start(&site).github("pull-request", "pull_request", "8", from_a_stranger).1["ignored"], true);
}
