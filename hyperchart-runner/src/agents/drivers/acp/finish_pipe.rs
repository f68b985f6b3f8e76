//! Carries the MCP server `hyperchart` over two named pipes, so that no port is opened.

use super::cannot_write;
use crate::agents::drivers::finish_server;
use crate::agents::{Fault, Line};
use crate::process::Command;
use hyperchart::limits::MAX_VALUE_BYTES;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::path::Path;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;

/// What the agent starts as the server. It is given the folder of the pipes.
const RELAY: &str = r#"cat "$0/answers" & cat > "$0/requests"; kill $!"#;

/// The longest request: a value in which every byte is escaped.
const MAX_REQUEST_BYTES: usize = 6 * MAX_VALUE_BYTES;

pub(super) struct FinishPipe {
    dir: TempDir,
    requests: BufReader<pipe::Receiver>,
    answers: pipe::Sender,
    partial_request: Vec<u8>,
    unsent: VecDeque<u8>,
}

impl FinishPipe {
    pub async fn open(parent: &Path, line: &Line) -> Result<Self, Fault> {
        let dir = tempfile::Builder::new().prefix("finish-").tempdir_in(parent).map_err(cannot_write(parent))?;
        let args = vec!["requests".into(), "answers".into()];
        let make = Command { program: "mkfifo".into(), args, dir: dir.path().into(), ..Command::default() };
        _ = line.spawn(make).await?.wait().await;
        // Opened both ways, a pipe neither waits for its other end nor ends with it.
        let open = |name| std::fs::File::options().read(true).write(true).open(dir.path().join(name));
        let requests = open("requests").and_then(pipe::Receiver::from_file).map_err(cannot_write(dir.path()))?;
        let answers = open("answers").and_then(pipe::Sender::from_file).map_err(cannot_write(dir.path()))?;
        Ok(Self {
            dir,
            requests: BufReader::new(requests),
            answers,
            partial_request: Vec::new(),
            unsent: VecDeque::new(),
        })
    }

    /// The server, as `session/new` takes it.
    pub fn server(&self) -> Value {
        json!({"name": finish_server::NAME, "command": "/bin/sh", "args": ["-c", RELAY, self.dir.path().to_string_lossy()], "env": []})
    }

    pub fn send(&mut self, answer: &Value) {
        self.unsent.extend(format!("{answer}\n").as_bytes());
    }

    /// Writes the answers that wait, and gives the next request. Cancel safe.
    pub async fn next_request(&mut self) -> String {
        loop {
            let room = MAX_REQUEST_BYTES.saturating_sub(self.partial_request.len()) as u64;
            let mut limited = (&mut self.requests).take(room);
            tokio::select! {
                biased;
                written = self.answers.write(self.unsent.as_slices().0), if !self.unsent.is_empty() => {
                    self.unsent.drain(..written.unwrap_or(self.unsent.len()));
                }
                _ = limited.read_until(b'\n', &mut self.partial_request) => {
                    return String::from_utf8_lossy(&std::mem::take(&mut self.partial_request)).into_owned();
                }
            }
        }
    }
}
