//! A running action and its pipes.

use super::pool::Keeper;
use super::supervisor::Slot;
use super::wire::Report;
use super::{Exit, Leftover, ProcessError, strays};
use hyperchart::log::Millis;
use hyperchart::model::Cancellation;
use rustix::process::{Pid, Signal, kill_process_group};
use std::io;
use std::path::Path;
use std::sync::Arc;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::mpsc::UnboundedSender;

const CHUNK: usize = 32 << 10;

/// The most that a pipe can hold.
const PIPE_CAPACITY: usize = 1 << 20;

/// One of a process's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Takes what a script prints, and what else is to be known of it.
pub trait OutputSink: Send {
    /// More of one stream.
    fn take(&mut self, stream: Stream, bytes: &[u8]);

    /// Returns when it is ready for more. The script waits meanwhile, once its pipe is full.
    fn flush(&mut self) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// The script itself exited `at` this time. What it left running may print more.
    fn exited(&mut self, _at: Millis) {}

    /// A process that the script left running is being ended.
    fn ending(&mut self, _leftover: Leftover) {}

    /// All the output has been passed on.
    fn close(&mut self) {}
}

/// A supervised process and all that it starts. Dropping it ends them, in the background.
#[derive(Debug)]
pub struct Child {
    /// Writes to its stdin, which closes when this is dropped.
    pub stdin: Option<pipe::Sender>,
    /// Reads its stdout.
    pub stdout: Option<pipe::Receiver>,
    /// Reads its stderr.
    pub stderr: Option<pipe::Receiver>,
    pid: i32,
    running: Running,
    cancelled: bool,
    exit: Option<Exit>,

    /// The run's `processes.lock`.
    lock_file: Arc<Path>,
}

#[derive(Debug)]
struct Running {
    /// Absent once every process is gone.
    kept: Option<(Keeper, Slot)>,
    heir: Option<UnboundedSender<Dying>>,
}

impl Drop for Running {
    fn drop(&mut self) {
        if let (Some((keeper, slot)), Some(heir)) = (self.kept.take(), &self.heir) {
            keeper.cancel();
            _ = heir.send(Dying { keeper, _slot: slot });
        }
    }
}

/// The processes of a [`Child`] that was dropped while they ran.
pub(crate) struct Dying {
    keeper: Keeper,
    _slot: Slot,
}

impl Dying {
    pub async fn wait(mut self) {
        _ = self.keeper.report().await;
    }
}

/// Our ends of an action's stdin, stdout and stderr.
pub(super) type Pipes = (Option<pipe::Sender>, pipe::Receiver, pipe::Receiver);

impl Child {
    pub(super) fn new(
        pid: i32,
        (stdin, stdout, stderr): Pipes,
        keeper: Keeper,
        slot: Slot,
        lock_file: Arc<Path>,
    ) -> Self {
        let running = Running { kept: Some((keeper, slot)), heir: None };
        Self {
            stdin,
            stdout: Some(stdout),
            stderr: Some(stderr),
            pid,
            running,
            cancelled: false,
            exit: None,

            lock_file,
        }
    }

    /// Lets `heir` wait for its processes, should it be dropped before they are gone.
    pub(crate) fn with_heir(mut self, heir: UnboundedSender<Dying>) -> Self {
        self.running.heir = Some(heir);
        self
    }

    /// The main process's id.
    pub fn id(&self) -> u32 {
        self.pid.cast_unsigned()
    }

    /// Waits until the main process and all that it started are gone. Leaves stdin open.
    ///
    /// Cancel safe, and gives the same exit when called again.
    pub async fn wait(&mut self) -> Result<Exit, ProcessError> {
        while self.next_news().await.is_some() {}
        let lost = || {
            ProcessError::while_trying_to("supervise the program")(io::Error::other("its keeper process was killed"))
        };
        self.exit.clone().ok_or_else(lost)
    }

    /// What the keeper says next of a script's end, or `None` once every process is gone. Cancel safe.
    async fn next_news(&mut self) -> Option<Report> {
        while let Some((keeper, _)) = &mut self.running.kept {
            match keeper.report().await {
                Ok(news @ (Report::Exited(_) | Report::Leftover(_))) => return Some(news),
                Ok(Report::Ended { status, at }) => {
                    self.exit = Some(Exit::from_wait_status(status));
                    if let Some((keeper, _slot)) = self.running.kept.take()
                        && !self.cancelled
                    {
                        keeper.release();
                    }
                    return Some(Report::Exited(at));
                }
                Ok(Report::Abandoned(status)) => {
                    (self.exit, self.running.kept) = (Some(Exit::from_wait_status(status)), None);
                }
                _ => {
                    let keeper = keeper.pid();
                    self.end_strays(keeper).await;
                    self.running.kept = None;
                }
            }
        }
        None
    }

    /// With the keeper gone, nothing else would end the action's processes.
    async fn end_strays(&self, keeper: Option<Pid>) {
        if let Some(group) = crate::platform::pid_of(self.pid) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        if let (Some(keeper), Ok(lock_file)) = (keeper, std::fs::File::open(&self.lock_file)) {
            _ = crate::blocking::blocking(move || strays::end_all_of_keeper(&lock_file, keeper)).await;
        }
    }

    /// Sends SIGTERM to every process, SIGKILL to those left after five seconds, and waits for the last.
    pub async fn terminate(&mut self) -> Result<Exit, ProcessError> {
        self.cancel();
        self.wait().await
    }

    fn cancel(&mut self) {
        self.cancelled = true;
        if let Some((keeper, _)) = &self.running.kept {
            keeper.cancel();
        }
    }

    /// Feeds it `input` and passes on its output until every process is gone.
    pub(super) async fn communicate(
        mut self,
        input: Vec<u8>,
        output: &mut impl OutputSink,
        cancel: &Cancellation,
    ) -> Result<Exit, ProcessError> {
        let stdin = self.stdin.take();
        let mut feeding = stdin.is_some();
        let mut feed = std::pin::pin!(async move {
            // A program need not read its input, so a broken pipe is no failure.
            let _ = stdin?.write_all(&input).await;
            Some(())
        });
        let mut stdout = Output { stream: Stream::Stdout, pipe: self.stdout.take() };
        let mut stderr = Output { stream: Stream::Stderr, pipe: self.stderr.take() };
        let exit = loop {
            tokio::select! {
                            () = cancel.cancelled(), if !self.cancelled => self.cancel(),
                            news = self.next_news() => match news {
                    Some(Report::Exited(at)) => output.exited(at),
                    Some(Report::Leftover(leftover)) => output.ending(leftover),
                    _ => break self.wait().await,
                },
                            _ = &mut feed, if feeding => feeding = false,
                            () = stdout.readable() => stdout.forward_chunk(output),
            () = stderr.readable() => stderr.forward_chunk(output),
            }
            output.flush().await;
            // A program that prints without pause must not starve other tasks.
            tokio::task::coop::consume_budget().await;
        };
        stdout.forward_rest(output);
        stderr.forward_rest(output);
        output.close();
        output.flush().await;
        exit
    }
}

/// An output pipe, until its end. It keeps no buffer, so a quiet action costs no memory.
struct Output {
    stream: Stream,
    pipe: Option<pipe::Receiver>,
}

impl Output {
    async fn readable(&self) {
        match &self.pipe {
            Some(pipe) => drop(pipe.readable().await),
            None => std::future::pending().await,
        }
    }

    fn forward_chunk(&mut self, output: &mut impl OutputSink) {
        let Some(pipe) = &self.pipe else { return };
        let mut chunk = [0; CHUNK];
        match pipe.try_read(&mut chunk) {
            Ok(length @ 1..) => output.take(self.stream, &chunk[..length]),
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => self.pipe = None,
        }
    }

    /// Takes what is in the pipe now, without waiting for a process beyond our reach to close it.
    fn forward_rest(self, output: &mut impl OutputSink) {
        let Some(pipe) = self.pipe else { return };
        let mut chunk = [0; CHUNK];
        for _ in 0..PIPE_CAPACITY / CHUNK {
            // Not `try_read`, which gives nothing until tokio has noticed the data.
            let Ok(length @ 1..) = rustix::io::read(&pipe, &mut chunk) else { break };
            output.take(self.stream, &chunk[..length]);
        }
    }
}
