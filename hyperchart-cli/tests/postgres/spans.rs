//! Spans, as a collector receives them.

use crate::support::*;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

/// Its address, and the body of each request.
fn collector() -> (String, mpsc::Receiver<String>) {
    let (listener, (bodies, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten().map(BufReader::new) {
            let head: Vec<_> =
                client.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            assert_eq!(head[0], "POST /v1/traces HTTP/1.1");
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap()];
            client.read_exact(&mut body).unwrap();
            bodies.send(String::from_utf8_lossy(&body).into_owned()).unwrap();
            client.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
        }
    });
    (endpoint, received)
}

#[test]
fn live_work_has_spans_and_replay_has_none() {
    let (machine, (endpoint, received)) = (Cluster::new().machine(), collector());
    let exported = |args: &[&str]| {
        machine.command("review", args).env("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint).output().unwrap();
        let sent: String = received.try_iter().collect();
        // A span's name is field 5 of its message, after its length.
        let states: Vec<_> = ["draft", "publish"].into_iter().filter(|state| sent.contains(state)).collect();
        (sent.matches("*\x03run").count(), sent.matches("*\x06action").count(), states)
    };
    assert_eq!(exported(&["--no-wait"]), (1, 1, vec!["draft"]));
    assert_eq!(exported(&["status", "last"]), (0, 0, vec![]));
    assert_eq!(exported(&[&["respond", "last", "--no-resume"][..], &APPROVE].concat()), (0, 0, vec![]));
    assert_eq!(exported(&["resume", "last", "--no-wait"]), (1, 1, vec!["publish"]));
}
