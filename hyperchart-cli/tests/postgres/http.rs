//! A small HTTP server on the loopback address, which stands in for a collector or for AWS.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

pub struct MockServer {
    pub url: String,
    requests: mpsc::Receiver<String>,
}

impl MockServer {
    /// `answer` gets the first line of a request, and gives the body of a successful answer.
    pub fn start(answer: impl Fn(&str) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = mpsc::channel();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten().map(BufReader::new) {
                let head: Vec<_> =
                    client.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut body = vec![0; length.unwrap_or(0)];
                client.read_exact(&mut body).unwrap();
                _ = sender.send(format!("{}\n\n{}", head.join("\n"), String::from_utf8_lossy(&body)));
                let answer = answer(&head[0]);
                let headers = format!("etag: \"1\"\r\ncontent-length: {}\r\nconnection: close", answer.len());
                write!(client.get_mut(), "HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{answer}").unwrap();
            }
        });
        Self { url, requests }
    }

    /// The whole text of each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}
