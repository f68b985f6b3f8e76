//! Admits a run's actions and starts them.

use super::child::Pipes;
use super::pool::Keeper;
use super::wire::{Descriptors, Report, TOO_LATE};
use super::{Child, Command, Exit, ProcessError, Stream};
use crate::platform::limits;
use crate::store::RunStore;
use hyperchart::model::Cancellation;
use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tokio::net::unix::pipe;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

/// The most actions that this process runs at once, however generous the system's limits.
const MOST_AT_ONCE: u64 = 1024;

const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// How often a start is tried when the system is short of resources and no action of ours holds any.
const TRIES_WHEN_ALONE: u32 = 50;

/// Shared by all runs, as the limits are.
static SLOTS: LazyLock<Semaphore> = LazyLock::new(|| {
    // An action takes a socket and up to three pipes. A fifth of the limit is left for everything else.
    let by_files = limits::raise_open_files(8 * MOST_AT_ONCE) / 5;
    // It takes a keeper and its main process, and needs room for that one's children.
    let by_processes = limits::processes() / 4;
    Semaphore::new(by_files.min(by_processes).clamp(1, MOST_AT_ONCE) as usize)
});

/// An action holds more descriptors than usual while it starts, so only a few start at once.
static STARTING: Semaphore = Semaphore::const_new(8);

static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// A running action's place among [`SLOTS`].
#[derive(Debug)]
pub(super) struct Slot {
    _permit: SemaphorePermit<'static>,
}

impl Slot {
    fn occupy(permit: SemaphorePermit<'static>) -> Self {
        RUNNING.fetch_add(1, Ordering::Relaxed);
        Self { _permit: permit }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Runs the processes of one run. Make one for the run and clone it.
///
/// Up to 1,024 actions run at once in a process, or fewer under tight system limits; the rest wait their turn.
#[derive(Clone)]
pub struct Supervisor {
    run: Arc<Run>,
    /// The handle through which the run's lock is held.
    writer: Option<Arc<dyn RunStore>>,
}

#[derive(Debug)]
struct Run {
    /// Each action's keeper holds a shared lock on this file.
    lock_file: PathBuf,
    predecessors_gone: OnceCell<()>,
}

impl Supervisor {
    /// Makes the supervisor of the run whose private directory is `local_dir`. Does no I/O.
    pub fn new(local_dir: &Path) -> Self {
        let run = Run { lock_file: local_dir.join("processes.lock"), predecessors_gone: OnceCell::new() };
        Self { run: Arc::new(run), writer: None }
    }

    /// The same for the run's writer. Its processes get none of the store's credentials, and start and last only
    /// while its lock holds, even if this process is frozen. Once that has lapsed, a start counts as cancelled.
    pub(crate) fn under_lock(writer: Arc<dyn RunStore>) -> Self {
        Self { writer: Some(writer.clone()), ..Self::new(writer.local_dir()) }
    }

    /// Waits until every process that an earlier supervisor of this run started is gone.
    ///
    /// [`run`](Self::run) and [`spawn`](Self::spawn) do this themselves, so that an attempt never overlaps its retry.
    pub async fn wait_for_predecessors(&self) -> Result<(), ProcessError> {
        let wait = || async {
            let file = match File::open(&self.run.lock_file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
                file => file?,
            };
            loop {
                match file.try_lock() {
                    Ok(()) => return file.unlock(),
                    Err(TryLockError::WouldBlock) => tokio::time::sleep(RETRY_INTERVAL).await,
                    Err(TryLockError::Error(error)) => return Err(error),
                }
            }
        };
        self.run.predecessors_gone.get_or_try_init(wait).await.copied().map_err(|source| self.lock_error(source))
    }

    /// The same, for a caller that may block and will start nothing.
    pub(crate) fn outwait_predecessors(&self) -> io::Result<()> {
        match File::open(&self.run.lock_file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            file => file.and_then(|file| file.lock().and_then(|()| file.unlock())),
        }
    }

    /// Runs `command` until it and all that it started are gone, passing what they print to `output`.
    ///
    /// Its stdin is empty unless `stdin` is given. After `cancel`, this returns how the program ended,
    /// or [`ProcessError::Cancelled`] if it had not started.
    pub async fn run(
        &self,
        command: Command,
        stdin: Option<Vec<u8>>,
        output: impl FnMut(Stream, &[u8]) + Send,
        cancel: &Cancellation,
    ) -> Result<Exit, ProcessError> {
        let child = self.start(command, stdin.is_some(), cancel).await?;
        child.communicate(stdin.unwrap_or_default(), output, cancel).await
    }

    /// Starts `command` with a pipe for each of stdin, stdout and stderr.
    ///
    /// Keep reading both outputs: the program waits when either pipe is full.
    pub async fn spawn(&self, command: Command) -> Result<Child, ProcessError> {
        self.start(command, true, &Cancellation::default()).await
    }

    async fn start(&self, command: Command, with_stdin: bool, cancel: &Cancellation) -> Result<Child, ProcessError> {
        let turn = async {
            self.wait_for_predecessors().await?;
            let closed = |_| ProcessError::Cancelled;
            Ok((SLOTS.acquire().await.map_err(closed)?, STARTING.acquire().await.map_err(closed)?))
        };
        let (permit, _starting) = unless_cancelled(cancel, turn).await??;
        let mut tries_alone = 0;
        loop {
            match self.launch(&command, with_stdin).await {
                Ok((pid, pipes, keeper)) => return Ok(Child::new(pid, pipes, keeper, Slot::occupy(permit))),
                Err(ProcessError::Io { source, .. }) if source.raw_os_error() == Some(TOO_LATE) => {}
                Err(error) if error.is_shortage() && tries_alone < TRIES_WHEN_ALONE => {
                    tries_alone = if RUNNING.load(Ordering::Relaxed) == 0 { tries_alone + 1 } else { 0 };
                    unless_cancelled(cancel, tokio::time::sleep(RETRY_INTERVAL)).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn launch(&self, command: &Command, with_stdin: bool) -> Result<(i32, Pipes, Keeper), ProcessError> {
        let mut launch = command.resolve(self.writer.as_ref().map_or(&[], |writer| writer.credential_variables()))?;
        if let Some(writer) = &self.writer {
            let (now, left) = (crate::clock::now(), writer.confirm_lock().map_err(|_| ProcessError::Cancelled)?);
            launch.not_after = now.saturating_add(left.as_millis().try_into().unwrap_or(u64::MAX));
            launch.heartbeat = writer.heartbeat();
        }
        let mut keeper = Keeper::hire().await.map_err(ProcessError::while_trying_to("start a keeper process"))?;
        let lease = self.lease().map_err(|source| self.lock_error(source))?;
        let (pipes, descriptors) = connect(lease, with_stdin).map_err(ProcessError::while_trying_to("make a pipe"))?;
        let source = match keeper.launch(&launch.encode(), descriptors).await {
            Ok(Report::Started(pid)) => return Ok((pid, pipes, keeper)),
            Ok(Report::Refused(errno)) => {
                keeper.release();
                io::Error::from_raw_os_error(errno)
            }
            Ok(_) => io::ErrorKind::InvalidData.into(),
            Err(error) => error,
        };
        Err(command.explain(launch.program, source))
    }

    /// Taken here rather than by the keeper, so that it also covers a launch that is on its way when we die.
    fn lease(&self) -> io::Result<OwnedFd> {
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(&self.run.lock_file)?;
        file.lock_shared()?;
        Ok(file.into())
    }

    fn lock_error(&self, source: io::Error) -> ProcessError {
        ProcessError::Io { doing: format!("lock {}", self.run.lock_file.display()), source }
    }
}

async fn unless_cancelled<T>(cancel: &Cancellation, work: impl Future<Output = T>) -> Result<T, ProcessError> {
    tokio::select! {
        biased;
        () = cancel.cancelled() => Err(ProcessError::Cancelled),
        done = work => Ok(done),
    }
}

/// Makes an action's pipes: our ends, and the ends for its keeper.
fn connect(lease: OwnedFd, with_stdin: bool) -> io::Result<(Pipes, Descriptors)> {
    let output = || -> io::Result<_> {
        let (ours, theirs) = io::pipe()?;
        Ok((pipe::Receiver::from_owned_fd(ours.into())?, OwnedFd::from(theirs)))
    };
    let ((our_stdout, stdout), (our_stderr, stderr)) = (output()?, output()?);
    let readers = [our_stdout.as_fd().try_clone_to_owned()?, our_stderr.as_fd().try_clone_to_owned()?];
    let (stdin, our_stdin) = with_stdin.then(io::pipe).transpose()?.unzip();
    let our_stdin = our_stdin.map(|ours| pipe::Sender::from_owned_fd(ours.into())).transpose()?;
    Ok((
        (our_stdin, our_stdout, our_stderr),
        Descriptors { lease, readers, stdout, stderr, stdin: stdin.map(OwnedFd::from) },
    ))
}
