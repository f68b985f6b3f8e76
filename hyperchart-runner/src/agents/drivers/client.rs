//! A client's process, and the loop that serves it.

use super::json::Fields;
use super::stderr::Stderr;
use crate::agents::{AgentEvent, Fault, Line, Prompt};
use crate::process::{Child, Command};
use std::collections::VecDeque;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until, timeout};

/// The longest line that a client may print.
const MAX_LINE_BYTES: usize = 128 << 20;

/// Few clients at a time are read past this much of a line, so that memory does not grow with their number.
const LONG_LINE_BYTES: usize = 24 << 10;
static LONG_LINES: Semaphore = Semaphore::const_new(2);

/// After this long the others are read anyway, since those few may have frozen in mid-line.
const LONG_LINE_PATIENCE: Duration = Duration::from_secs(30);

/// How long a client gets to end its turn when asked, and then to exit, before it is signalled.
const GRACE: Duration = Duration::from_secs(2);

/// The same for the turn that `finish` ended, whose cost is still to be reported.
const FINISHING_GRACE: Duration = Duration::from_secs(7);

/// How much of a dead client's stderr is quoted, in characters.
const QUOTED_CHARS: usize = 2_000;

/// What differs between clients.
pub(super) trait Protocol: Send {
    /// Sends a prompt, and gives what the client will call it when it reads it.
    fn prompt(&mut self, client: &mut Client, text: &str) -> String;

    /// Ends the turn, and drops the prompts that wait.
    fn interrupt(&mut self, client: &mut Client);

    /// The next message from elsewhere than the client's stdout. It must be cancel safe.
    fn side_message(&mut self) -> impl Future<Output = String> + Send {
        std::future::pending()
    }

    /// Takes one message.
    fn receive(
        &mut self,
        message: Fields<'_>,
        client: &mut Client,
        line: &Line,
    ) -> impl Future<Output = Result<(), Fault>> + Send;
}

/// Where a client is in its work.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Turn {
    Idle,
    /// It has been sent a prompt, and has not begun.
    Prompted,
    Working,
    /// Its `finish` was taken, so it will stop by itself.
    Finishing,
}

pub(super) struct Client {
    pub turn: Turn,
    /// Whether it exits when its stdin is closed.
    pub ends_with_its_input: bool,
    /// The prompts that the model has not seen, by what the client calls them.
    pub unread: Vec<(String, Prompt)>,
    /// Those that it has seen, until that is reported.
    read: Vec<Prompt>,
    name: String,
    child: Child,
    stdout: Option<BufReader<pipe::Receiver>>,
    partial_line: Vec<u8>,
    /// Present once a long line has waited for its turn, and until it has been dealt with.
    long_line: Option<Option<SemaphorePermit<'static>>>,
    outbox: VecDeque<u8>,
    pub stderr: Stderr,
}

impl Client {
    pub async fn start(command: Command, line: &Line) -> Result<Self, Fault> {
        let name = command.program.clone();
        let mut child = line.spawn(command).await?;
        Ok(Self {
            turn: Turn::Idle,
            ends_with_its_input: true,
            unread: Vec::new(),
            read: Vec::new(),
            name,
            stdout: child.stdout.take().map(BufReader::new),
            child,
            partial_line: Vec::new(),
            long_line: None,
            outbox: VecDeque::new(),
            stderr: Stderr::default(),
        })
    }

    /// Queues a message. It is written while the client's output is read, so neither side can block the other.
    pub fn send(&mut self, message: impl std::fmt::Display) {
        self.outbox.extend(format!("{message}\n").as_bytes());
    }

    /// Notes that the model has seen a prompt.
    pub fn has_read(&mut self, name: &str) {
        let at = self.unread.iter().position(|(unread, _)| unread == name);
        self.read.extend(at.map(|at| self.unread.remove(at).1));
    }

    /// Notes that the client is at work.
    pub fn begin_turn(&mut self) {
        if self.turn != Turn::Finishing {
            self.turn = Turn::Working;
        }
    }

    /// Carries messages both ways until the line closes or the client fails, then ends the client.
    pub async fn serve(mut self, mut protocol: impl Protocol, mut line: Line) -> Result<(), Fault> {
        let served = self.exchange(&mut protocol, &mut line).await;
        // Closing stdin lets an idle client save its conversation, and does not stop a busy one.
        if self.turn == Turn::Idle && self.ends_with_its_input {
            self.child.stdin = None;
            _ = timeout(GRACE, self.wait_for_exit()).await;
        }
        _ = self.child.terminate().await;
        for (_, prompt) in self.unread {
            line.tell(AgentEvent::Unread(prompt)).await;
        }
        served
    }

    async fn exchange(&mut self, protocol: &mut impl Protocol, line: &mut Line) -> Result<(), Fault> {
        let mut deadline = None;
        while deadline.is_none() || matches!(self.turn, Turn::Working | Turn::Finishing) {
            tokio::select! {
                biased;
                prompt = line.next_prompt(), if deadline.is_none() => match prompt {
                    Some(prompt) => {
                        let name = protocol.prompt(self, &prompt.text);
                        self.unread.push((name, prompt));
                        self.turn = if self.turn == Turn::Idle { Turn::Prompted } else { self.turn };
                    }
                    None => {
                        deadline = Some(Instant::now() + if self.turn == Turn::Finishing { FINISHING_GRACE } else { GRACE });
                        if self.turn == Turn::Working {
                            protocol.interrupt(self);
                        }
                    }
                },
                () = async { sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => break,
                printed = self.next_line() => match printed? {
                    Some(text) => protocol.receive(Fields::parse(&text), self, line).await?,
                    None => return Err(self.crash_fault().await),
                },
                text = protocol.side_message() => protocol.receive(Fields::parse(&text), self, line).await?,
            }
            for prompt in std::mem::take(&mut self.read) {
                line.tell(AgentEvent::Read(prompt)).await;
            }
        }
        Ok(())
    }

    /// The next line of stdout, or `None` at its end. Cancel safe.
    async fn next_line(&mut self) -> Result<Option<String>, Fault> {
        let mut complaint = [0; 1024];
        while let Some(stdout) = &mut self.stdout {
            if self.partial_line.len() < LONG_LINE_BYTES {
                self.long_line = None;
            } else if self.long_line.is_none() {
                self.long_line =
                    Some(timeout(LONG_LINE_PATIENCE, LONG_LINES.acquire()).await.ok().and_then(Result::ok));
            }
            let (stdin, stderr, unsent) = (&mut self.child.stdin, &mut self.child.stderr, self.outbox.as_slices().0);
            tokio::select! {
                biased;
                Some(written) = async { Some(stdin.as_mut()?.write(unsent).await) }, if !unsent.is_empty() => {
                    // A client that has closed its stdin is about to be found dead.
                    self.outbox.drain(..written.unwrap_or(self.outbox.len()));
                }
                Some(read) = async { Some(stderr.as_mut()?.read(&mut complaint).await) } => match read {
                    Ok(length @ 1..) => self.stderr.push(&complaint[..length]),
                    _ => self.child.stderr = None,
                },
                filled = stdout.fill_buf() => {
                    let chunk = filled.unwrap_or_default();
                    let newline = memchr::memchr(b'\n', chunk);
                    let length = newline.map_or(chunk.len(), |at| at + 1);
                    self.partial_line.extend_from_slice(&chunk[..length]);
                    stdout.consume(length);
                    if self.partial_line.len() > MAX_LINE_BYTES {
                        let (name, limit) = (&self.name, MAX_LINE_BYTES >> 20);
                        return Err(Fault::Permanent(format!("{name} printed a line over the limit of {limit} MiB")));
                    }
                    if length == 0 {
                        self.stdout = None;
                    } else if newline.is_some() {
                        let text = String::from_utf8(std::mem::take(&mut self.partial_line));
                        return Ok(Some(text.unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned())));
                    }
                }
            }
            // A client that prints without pause must not starve other tasks.
            tokio::task::coop::consume_budget().await;
        }
        Ok(None)
    }

    /// Waits for the client to exit, discarding what it still prints.
    async fn wait_for_exit(&mut self) {
        while let Ok(Some(_)) = self.next_line().await {}
        _ = self.child.wait().await;
    }

    async fn crash_fault(&mut self) -> Fault {
        _ = timeout(GRACE, self.child.wait()).await;
        let exit = self.child.terminate().await.map_or_else(|error| error.to_string(), |exit| exit.to_string());
        let mut last_words = Vec::new();
        if let Some(stderr) = &mut self.child.stderr {
            _ = timeout(GRACE, stderr.take(1 << 20).read_to_end(&mut last_words)).await;
        }
        self.stderr.push(&last_words);
        Fault::Crashed(match self.stderr.last_words(QUOTED_CHARS).trim() {
            "" => format!("{} ended unexpectedly ({exit})", self.name),
            stderr => format!("{} ended unexpectedly ({exit}): {stderr}", self.name),
        })
    }
}
