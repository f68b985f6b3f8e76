//! The runner's side of its keepers: starting them, reusing them and collecting them when they exit.

use super::wire::{self, Descriptors, Report};
use crate::platform;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const MOST_IDLE: usize = 32;
const IDLE_LIFETIME: Duration = Duration::from_secs(1);
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);

/// A keeper belongs to no run and no tokio runtime between actions, so one pool serves the process.
static POOL: Mutex<Pool> = Mutex::new(Pool { idle: Vec::new(), leaving: Vec::new(), sweeping: false });

struct Pool {
    idle: Vec<Idle>,
    /// Keepers whose socket is closed, and which exit once their action has ended.
    leaving: Vec<Child>,
    sweeping: bool,
}

struct Idle {
    socket: UnixStream,
    process: Process,
    since: Instant,
}

fn pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    fn keep_sweeping(&mut self) {
        self.sweeping = self.sweeping || std::thread::Builder::new().name("keepers".into()).spawn(sweep).is_ok();
    }
}

/// Dismisses idle keepers and collects dead ones, until there are none of either.
fn sweep() {
    loop {
        std::thread::sleep(SWEEP_INTERVAL);
        let expired: Vec<Idle> = pool().idle.extract_if(.., |idle| idle.since.elapsed() > IDLE_LIFETIME).collect();
        drop(expired);
        let mut pool = pool();
        pool.leaving.retain_mut(is_running);
        if pool.idle.is_empty() && pool.leaving.is_empty() {
            pool.sweeping = false;
            return;
        }
    }
}

fn is_running(process: &mut Child) -> bool {
    matches!(process.try_wait(), Ok(None))
}

/// A keeper's process, which never stays a zombie. Dropping it locks the pool.
#[derive(Debug)]
struct Process(Option<Child>);

impl Drop for Process {
    fn drop(&mut self) {
        let mut pool = pool();
        pool.leaving.extend(self.0.take());
        pool.keep_sweeping();
    }
}

/// A keeper in use. Dropping it ends its action, and then the keeper.
#[derive(Debug)]
pub(super) struct Keeper {
    socket: tokio::net::UnixStream,
    process: Process,
    /// What has arrived of the next reports.
    partial: Vec<u8>,
}

impl Keeper {
    /// Takes an idle keeper, or starts one.
    pub async fn hire() -> io::Result<Self> {
        while let Some(Idle { socket, mut process, .. }) = { pool().idle.pop() } {
            if process.0.as_mut().is_some_and(is_running) {
                return Self::new(socket, process);
            }
        }
        // In its first moments a keeper is still in our process group, where a Ctrl-C can kill it.
        match Self::start().await {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Self::start().await,
            started => started,
        }
    }

    async fn start() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let mut keeper = Self::new(ours, Process(Some(platform::keeper::spawn(theirs, &super::keeper::BEFORE_MAIN)?)))?;
        keeper.report().await?;
        Ok(keeper)
    }

    fn new(socket: UnixStream, process: Process) -> io::Result<Self> {
        Ok(Self { socket: tokio::net::UnixStream::from_std(socket)?, process, partial: Vec::new() })
    }

    /// Asks for an encoded launch to be started, and returns the answer.
    pub async fn launch(&mut self, launch: &[u8], descriptors: Descriptors) -> io::Result<Report> {
        wire::send_header(self.socket.as_fd(), launch.len(), descriptors)?;
        self.socket.write_all(launch).await?;
        self.report().await
    }

    /// The next report. Cancel safe.
    pub async fn report(&mut self) -> io::Result<Report> {
        loop {
            if let Some(newline) = memchr::memchr(b'\n', &self.partial) {
                let line: Vec<_> = self.partial.drain(..=newline).collect();
                return Ok(serde_json::from_slice(&line)?);
            }
            if self.socket.read_buf(&mut self.partial).await? == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "its keeper process was killed"));
            }
        }
    }

    pub fn pid(&self) -> Option<rustix::process::Pid> {
        self.process.0.as_ref().map(rustix::process::Pid::from_child)
    }

    /// Has the action ended. The keeper still reports, but cannot be used again.
    pub fn cancel(&self) {
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Write);
    }

    /// Offers a keeper with no action to the next one.
    pub fn release(self) {
        let Ok(socket) = self.socket.into_std() else { return };
        let idle = Idle { socket, process: self.process, since: Instant::now() };
        let mut pool = pool();
        pool.idle.push(idle);
        pool.keep_sweeping();
        let surplus = (pool.idle.len() > MOST_IDLE).then(|| pool.idle.remove(0));
        drop(pool);
        drop(surplus);
    }
}
