//! Runs the notifier on each notice in a run's outbox, until it has taken them all.

use super::outbox::{PendingRun, has_notices};
use super::{Notice, OUTBOX, notifier_of};
use crate::error::{Error, Result};
use crate::process::{Command, OutputSink, Stream, Supervisor};
use crate::secrets::Secrets;
use crate::settings::Notifier;
use crate::store::Durability;
use crate::stored::{FileLock, JsonDocuments, StoredRun};
use crate::text;
use hyperchart::model::Cancellation;
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Says why the last attempt failed, for as long as notices wait.
const PROBLEM: &str = "user-interactions/.notices/problem.txt";

/// A notifier that takes longer than this is ended.
const TIME_LIMIT: Duration = Duration::from_secs(15);

/// The pause after a failure starts at this, and doubles.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// After this long, what is left waits for a server, a worker or the run's next runner.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// How often a pause is interrupted to look for new notices.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

const STDERR_BYTES: usize = 16 << 10;

/// Holds the locks of delivery, apart from the run's own, which its next runner would wait for.
pub(super) fn local_dir(run: &StoredRun) -> PathBuf {
    run.dir().join(".hyperchart-notifier")
}

/// Whether a process on this machine is at it, and so will see any notice that has been posted.
pub(crate) fn is_being_delivered(run: &StoredRun) -> bool {
    FileLock::is_held(&local_dir(run).join("lock"))
}

/// Why notices of the run have not been delivered, if that has been tried.
pub(crate) fn notifier_problem(run: &StoredRun) -> Option<String> {
    Some(String::from_utf8_lossy(&run.store.get(PROBLEM, 0).ok()??).into_owned())
}

/// Delivers the run's notices, and tells `report` of each failure. Returns at once if another process is at it.
pub(crate) fn deliver(run: &StoredRun, report: &dyn Fn(&str)) -> Result<()> {
    let dir = local_dir(run);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Error::system("start tokio"))?;
    loop {
        // Read first, so that it stays if another notice is posted from now on.
        let entry_name = PendingRun::entry_name(run);
        let entry = run.runs.registry().ok().and_then(|registry| registry.entry(&entry_name).ok().flatten());
        if !has_notices(run)? {
            if let Some(entry) = entry {
                run.runs.registry()?.swap(&entry_name, Some(&entry), None)?;
            }
            return Ok(());
        }
        run.make_local_folder(&dir)?;
        let Some(_lock) = take_lock(&dir)? else { return Ok(()) };
        let courier = Courier { run, supervisor: Supervisor::new(&dir), runtime: &runtime, report };
        if !courier.deliver_with_retries()? {
            return Ok(());
        }
    }
}

/// A runner that asks whether the lock is held has it for an instant, so this tries twice.
fn take_lock(dir: &std::path::Path) -> Result<Option<FileLock>> {
    if let Some(lock) = FileLock::try_take(&dir.join("lock"))? {
        return Ok(Some(lock));
    }
    std::thread::sleep(POLL_INTERVAL);
    FileLock::try_take(&dir.join("lock"))
}

struct Courier<'a> {
    run: &'a StoredRun,
    supervisor: Supervisor,
    runtime: &'a tokio::runtime::Runtime,
    report: &'a dyn Fn(&str),
}

impl Courier<'_> {
    /// Says whether the outbox was emptied.
    fn deliver_with_retries(&self) -> Result<bool> {
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let batches = self.run.store.list(OUTBOX)?;
            let Some(problem) = self.deliver_each(&batches)? else {
                self.run.store.remove(PROBLEM)?;
                return Ok(true);
            };
            (self.report)(&problem);
            if began.elapsed() > PATIENCE {
                return Ok(false);
            }
            let paused = Instant::now();
            while paused.elapsed() < pause && self.has_nothing_new(&batches)? {
                std::thread::sleep(POLL_INTERVAL);
            }
            pause = (pause * 2).min(PATIENCE / 5);
        }
    }

    /// False also once the run has been deleted.
    fn has_nothing_new(&self, batches: &[String]) -> Result<bool> {
        let now = self.run.store.list(OUTBOX)?;
        Ok(!now.is_empty() && now.iter().all(|batch| batches.contains(batch)))
    }

    /// Tries each notice once, so that one which is always refused does not hold up the others. Gives the last problem.
    fn deliver_each(&self, batches: &[String]) -> Result<Option<String>> {
        // The user's settings are read each time, so that mending them is enough.
        let notifier = match notifier_of(self.run) {
            Ok(notifier) => notifier,
            Err(error) => return self.note_problem(&error.to_string()).map(Some),
        };
        let store = &self.run.store;
        let (mut problem, mut refused) = (None, HashSet::new());
        for batch in batches {
            let name = format!("{OUTBOX}/{batch}");
            let mut is_done = true;
            for notice in store.read::<Vec<Notice>>(&name)?.unwrap_or_default() {
                // With no notifier, notices have been turned off since these were posted.
                let Some(notifier) = &notifier else { break };
                if store.size(&notice.receipt())?.is_some() {
                    continue;
                }
                if !refused.contains(&notice.id) {
                    match self.runtime.block_on(self.run_notifier(notifier, &notice)) {
                        Ok(()) => {
                            store.put(&notice.receipt(), b"", Durability::Cached)?;
                            continue;
                        }
                        Err(why) => problem = Some(self.note_problem(&why)?),
                    }
                }
                refused.insert(notice.id);
                is_done = false;
            }
            if is_done {
                store.remove(&name)?;
            }
        }
        Ok(problem)
    }

    fn note_problem(&self, why: &str) -> Result<String> {
        let why = Secrets::of_run(&Default::default()).hide(why);
        let problem = format!("a notice has not been delivered: {}", text::shortened(&text::printable(&why), 500));
        self.run.store.put(PROBLEM, problem.as_bytes(), Durability::Cached)?;
        Ok(problem)
    }

    async fn run_notifier(&self, notifier: &Notifier, notice: &Notice) -> Result<(), String> {
        let command = Command {
            program: notifier.program.clone(),
            args: notifier.args.clone(),
            dir: notifier.dir.clone(),
            env_remove: self.run.store.credential_variables().into(),
            ..Command::default()
        };
        let line = serde_json::to_string(notice).map_err(|error| error.to_string())? + "\n";
        let (mut stderr, cancellation) = (Stderr::default(), Cancellation::default());
        let time_limit = tokio::spawn({
            let cancellation = cancellation.clone();
            async move {
                tokio::time::sleep(TIME_LIMIT).await;
                cancellation.cancel();
            }
        });
        let ended = self.supervisor.run(command, Some(line.into()), Vec::new(), &mut stderr, &cancellation).await;
        time_limit.abort();
        let program = &notifier.program;
        match ended {
            _ if cancellation.is_cancelled() => Err(format!("`{program}` took over {} s", TIME_LIMIT.as_secs())),
            Ok(exit) if exit.success() => Ok(()),
            Ok(exit) => Err(format!("`{program}` failed ({exit}) {}", String::from_utf8_lossy(&stderr.0))),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// The start of what a notifier prints on stderr.
#[derive(Default)]
struct Stderr(Vec<u8>);

impl OutputSink for Stderr {
    fn take(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stderr && self.0.len() < STDERR_BYTES {
            self.0.extend_from_slice(bytes);
        }
    }
}
