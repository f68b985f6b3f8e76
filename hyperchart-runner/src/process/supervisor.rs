//! Admits a run's actions and starts them.

use super::Lease;
use super::child::Pipes;
use super::pool::Keeper;
use super::wire::{Descriptors, Report, TOO_LATE};
use super::{Child, Command, Exit, Inherited, OutputSink, ProcessError, strays};
use crate::platform::limits;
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
    lease: Option<Arc<dyn Lease>>,
    inherited: Inherited,
}

#[derive(Debug)]
struct Run {
    /// Each action's keeper holds a shared lock on this file.
    lock_file: Arc<Path>,
    predecessors_gone: OnceCell<()>,
}

impl Supervisor {
    /// Makes the supervisor of the run whose private directory is `local_dir`. Does no I/O.
    pub fn new(local_dir: &Path) -> Self {
        let run = Run { lock_file: local_dir.join("processes.lock").into(), predecessors_gone: OnceCell::new() };
        Self { run: Arc::new(run), lease: None, inherited: Inherited::default() }
    }

    /// The same for the process that drives the run. Its processes start and last only while `lease` holds, even if
    /// this process is frozen. Once that has lapsed, a start counts as cancelled.
    pub(crate) fn under_lease(local_dir: &Path, lease: Arc<dyn Lease>, inherited: Inherited) -> Self {
        Self { lease: Some(lease), inherited, ..Self::new(local_dir) }
    }

    /// The variables that its processes get besides this process's own.
    pub(crate) fn added_variables(&self) -> std::collections::BTreeMap<String, String> {
        (*self.inherited.added).clone()
    }

    /// Waits until every process that an earlier supervisor of this run started is gone.
    ///
    /// [`run`](Self::run) and [`spawn`](Self::spawn) do this themselves, so that an attempt never overlaps its retry.
    pub async fn wait_for_predecessors(&self) -> Result<(), ProcessError> {
        let wait = || async {
            let Some(file) = self.open_lock_file()? else { return Ok(()) };
            loop {
                match file.try_lock() {
                    Ok(()) => {
                        return crate::blocking::blocking(move || strays::end_all_of_run(&file).and(file.unlock()))
                            .await;
                    }
                    Err(TryLockError::WouldBlock) => tokio::time::sleep(RETRY_INTERVAL).await,
                    Err(TryLockError::Error(error)) => return Err(error),
                }
            }
        };
        self.run.predecessors_gone.get_or_try_init(wait).await.copied().map_err(|source| self.lock_error(source))
    }

    /// The same, for a caller that may block and will start nothing.
    pub(crate) fn outwait_predecessors(&self) -> io::Result<()> {
        let Some(file) = self.open_lock_file()? else { return Ok(()) };
        file.lock()?;
        strays::end_all_of_run(&file).and(file.unlock())
    }

    /// Absent if the run has never started a process.
    fn open_lock_file(&self) -> io::Result<Option<File>> {
        match File::options().read(true).append(true).open(&self.run.lock_file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => file.map(Some),
        }
    }

    /// Runs `command` until it and all that it started are gone, passing what they print to `output`.
    /// What it leaves running gets some time to finish that output, and the files in `artifacts`.
    ///
    /// Its stdin is empty unless `stdin` is given. After `cancel`, this returns how the program ended,
    /// or [`ProcessError::Cancelled`] if it had not started.
    pub async fn run(
        &self,
        command: Command,
        stdin: Option<Vec<u8>>,
        artifacts: Vec<PathBuf>,
        output: &mut impl OutputSink,
        cancel: &Cancellation,
    ) -> Result<Exit, ProcessError> {
        let child = self.start(command, stdin.is_some(), Some(artifacts), cancel).await?;
        child.communicate(stdin.unwrap_or_default(), output, cancel).await
    }

    /// The file that `command` would run, or why it cannot.
    pub(crate) fn locate(&self, command: &Command) -> Result<PathBuf, ProcessError> {
        Ok(command.resolve(&self.inherited)?.program)
    }

    /// Starts `command` with a pipe for each of stdin, stdout and stderr.
    ///
    /// Keep reading both outputs: the program waits when either pipe is full.
    pub async fn spawn(&self, command: Command) -> Result<Child, ProcessError> {
        self.start(command, true, None, &Cancellation::default()).await
    }

    async fn start(
        &self,
        command: Command,
        with_stdin: bool,
        artifacts: Option<Vec<PathBuf>>,
        cancel: &Cancellation,
    ) -> Result<Child, ProcessError> {
        let turn = async {
            self.wait_for_predecessors().await?;
            let closed = |_| ProcessError::Cancelled;
            Ok((SLOTS.acquire().await.map_err(closed)?, STARTING.acquire().await.map_err(closed)?))
        };
        let (permit, _starting) = unless_cancelled(cancel, turn).await??;
        let mut tries_alone = 0;
        loop {
            match self.launch(&command, with_stdin, artifacts.clone()).await {
                Ok((pid, pipes, keeper)) => {
                    return Ok(Child::new(pid, pipes, keeper, Slot::occupy(permit), self.run.lock_file.clone()));
                }
                Err(ProcessError::Io { source, .. }) if source.raw_os_error() == Some(TOO_LATE) => {}
                Err(error) if error.is_shortage() && tries_alone < TRIES_WHEN_ALONE => {
                    tries_alone = if RUNNING.load(Ordering::Relaxed) == 0 { tries_alone + 1 } else { 0 };
                    unless_cancelled(cancel, tokio::time::sleep(RETRY_INTERVAL)).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn launch(
        &self,
        command: &Command,
        with_stdin: bool,
        artifacts: Option<Vec<PathBuf>>,
    ) -> Result<(i32, Pipes, Keeper), ProcessError> {
        let mut launch = command.resolve(&self.inherited)?;
        launch.artifacts = artifacts;
        if let Some(lease) = &self.lease {
            let now = crate::clock::now();
            let left = lease.time_left().ok_or(ProcessError::Cancelled)?;
            launch.not_after = now.saturating_add(left.as_millis().try_into().unwrap_or(u64::MAX));
            launch.heartbeat = lease.heartbeat();
        }
        let mut keeper = Keeper::hire().await.map_err(ProcessError::while_trying_to("start a keeper process"))?;
        let lock = self.shared_lock().map_err(|source| self.lock_error(source))?;
        let (pipes, descriptors) = connect(lock, with_stdin).map_err(ProcessError::while_trying_to("make a pipe"))?;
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
    fn shared_lock(&self) -> io::Result<OwnedFd> {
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
