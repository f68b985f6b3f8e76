//! Resumes the runs of this machine that nobody has stopped and that have work to do.

use super::Duty;
use super::chores::{CHORE_POLL, Chores};
use crate::error::{Error, Result};
use crate::platform::host_name;
use crate::run::custody::{Custody, Resumable, is_progress};
use crate::run::{Run, Runner, StopCause};
use crate::schedule::Scheduler;
use crate::stored::{Environment, FileLock, LockedRun, MachineFiles, ServerLink};
use hyperchart::log::Millis;
use std::collections::HashMap;
use std::sync::Arc;

/// How often it looks for word from runners, and the shortest time between two looks at a live run.
const POLL_INTERVAL: Millis = 500;

/// With very many live runs, each is looked at less often.
const LOOKS_PER_SECOND: Millis = 50;

/// How often every run is looked at, in case word of a change was lost.
const SCAN_INTERVAL: Millis = 60 * 60_000;

/// A run is stopped for good after this many attempts with no progress. The pause between them doubles.
const MOST_ATTEMPTS: u32 = 10;
const FIRST_PAUSE: Millis = 125;
const LONGEST_PAUSE: Millis = 30_000;

type Log = Arc<dyn Fn(&str) + Send + Sync>;

pub(super) struct Resumer {
    runner: Runner,
    log: Log,
    link: ServerLink,
    /// Absent while another server on this machine does this.
    lock: Option<FileLock>,
    scanned_at: Millis,
    polled_at: Millis,
    /// By id. A run that only an answer or a signal can move is not among them.
    watched: HashMap<String, Watched>,
    resuming: Chores<Option<Attempts>>,
}

#[derive(Clone, Copy, Default)]
struct Watched {
    look_at: Millis,
    is_live: bool,
    attempts: Attempts,
}

/// The attempts to resume a run since it last made progress.
#[derive(Clone, Copy, Default)]
struct Attempts {
    count: u32,
    /// How many of its records showed progress then.
    progress: usize,
    /// No further one is made before this.
    pause_until: Millis,
}

impl Resumer {
    /// `None` if this process has no way to start a runner.
    pub fn new(scheduler: &Scheduler) -> Result<Option<Self>> {
        let runner = scheduler.runner.clone();
        let (Some(link), Some(machine_dir), Some(_)) =
            (runner.runs.server_link(), &runner.runs.machine_dir, &runner.command_line)
        else {
            return Ok(None);
        };
        let made = MachineFiles::new(machine_dir.to_path_buf()).make(&link.changed_runs);
        made.map_err(Error::system(format!("create {}", link.changed_runs.display())))?;
        let (log, lock) = (scheduler.log.clone(), FileLock::try_take(&link.lock)?);
        let (watched, resuming) = (HashMap::new(), Chores::new());
        Ok(Some(Self { runner, log, link, lock, scanned_at: 0, polled_at: 0, watched, resuming }))
    }

    /// Notes which runs may have changed.
    fn poll(&mut self, now: Millis) -> Result<()> {
        if self.lock.is_none() {
            self.lock = FileLock::try_take(&self.link.lock)?;
        }
        if self.lock.is_none() {
            return Ok(());
        }
        let mut changed = Vec::new();
        if now.abs_diff(self.scanned_at) >= SCAN_INTERVAL {
            changed = self.runner.run_ids()?;
            self.scanned_at = now;
        }
        for file in std::fs::read_dir(&self.link.changed_runs).into_iter().flatten().flatten() {
            // Removed before the run is looked at, so that a later change is heard of too.
            _ = std::fs::remove_file(file.path());
            changed.extend(file.file_name().into_string());
        }
        // Any other run would go on without its variables, and may be another machine's to look after.
        for id in changed.into_iter().filter(|id| Environment::among(&self.runner.runs, id).exists()) {
            self.watched.entry(id).or_default().look_at = now;
        }
        Ok(())
    }

    /// Looks at one run, and starts to resume it if that is due. Says how to go on watching it, if at all.
    fn look(&mut self, id: &str, watched: Watched, now: Millis, live_pause: Millis) -> Result<Option<Watched>> {
        let Some(run) = self.runner.open_if_there(id)? else { return Ok(None) };
        let again_soon = Some(Watched { look_at: now + live_pause, is_live: true, ..watched });
        let (resumable, otherwise) = match run.custody()? {
            Custody::Process if run.has_live_runner() || run.stored.queued()?.is_some() => return Ok(again_soon),
            // It may be only a command, such as one of many that bring signals, and the last runner may be dead.
            Custody::Process if run.runner_status().is_some() => (run.resumable()?, again_soon),
            Custody::Process => return Ok(again_soon),
            Custody::Resumable(resumable) => (Some(resumable), None),
            Custody::Workers | Custody::Nobody => return Ok(None),
        };
        let Some(resumable) = resumable.filter(|_| !is_another_machines(&run)) else { return Ok(otherwise) };
        let Some(due_at) = resumable.due_at.map(|due_at| due_at.max(watched.attempts.pause_until)) else {
            return Ok(otherwise);
        };
        if due_at > now && otherwise.is_some() {
            return Ok(otherwise);
        }
        if due_at <= now {
            let log = self.log.clone();
            self.resuming.start(id.into(), move || resume(&run, &resumable, watched.attempts, &log))?;
        }
        Ok(Some(Watched { look_at: due_at, is_live: false, ..watched }))
    }
}

impl Duty for Resumer {
    fn attend(&mut self, now: Millis) -> Result<Millis> {
        if now.abs_diff(self.polled_at) >= POLL_INTERVAL {
            self.polled_at = now;
            self.poll(now)?;
        }
        for (id, attempts) in self.resuming.take_finished() {
            match attempts.flatten() {
                Some(attempts) => self.watched.entry(id).or_default().attempts = attempts,
                None => _ = self.watched.remove(&id),
            }
        }
        let live = self.watched.values().filter(|watched| watched.is_live).count() as Millis;
        let live_pause = POLL_INTERVAL.max(live * 1000 / LOOKS_PER_SECOND);
        let due = self.watched.iter().filter(|(id, watched)| watched.look_at <= now && self.resuming.can_start(id));
        let mut due: Vec<_> = due.map(|(id, watched)| (id.clone(), *watched)).collect();
        due.sort_by_key(|(_, watched)| watched.look_at);
        for (id, watched) in due {
            if !self.resuming.can_start(&id) {
                break;
            }
            // One run that cannot be read must not keep the others waiting.
            let next = self.look(&id, watched, now, live_pause).unwrap_or_else(|error| {
                (self.log)(&format!("run {id}: {error}"));
                Some(Watched { look_at: now + LONGEST_PAUSE, ..watched })
            });
            match next {
                Some(next) => self.watched.insert(id, next),
                None => self.watched.remove(&id),
            };
        }
        Ok(if self.resuming.is_idle() { self.polled_at + POLL_INTERVAL } else { now + CHORE_POLL })
    }
}

/// Whether a run that many machines can reach was last driven on another.
fn is_another_machines(run: &Run) -> bool {
    run.has_workers() && run.runner_status().is_some_and(|last| !last.host.is_empty() && last.host != host_name())
}

/// Starts a runner, or gives up on the run. `None` means that it needs no more watching.
fn resume(run: &Run, resumable: &Resumable, earlier: Attempts, log: &Log) -> Option<Attempts> {
    let say = |what: &str| log(&format!("run {}: {what}", run.id()));
    let progress = progress_of(run);
    let count = if progress == earlier.progress { earlier.count + 1 } else { 1 };
    let attempt = if count > MOST_ATTEMPTS && resumable.cause != StopCause::LeftToWait {
        Err(format!(
            "its runner died {MOST_ATTEMPTS} times in a row with no progress; one of its steps may be the cause"
        ))
    } else {
        match run.resume_unattended() {
            Ok(None) => return Some(Attempts { pause_until: crate::clock::now() + FIRST_PAUSE, ..earlier }),
            Ok(Some(notes)) => Ok(notes),
            // An embedding program resumes its own runs.
            Err(Error::NoProgram { program: None, .. }) => return None,
            Err(error) => Err(format!("it cannot be resumed: {error}")),
        }
    };
    match attempt {
        Ok(notes) => {
            say(&format!("resumed, as {}", resumable.cause.description()));
            notes.iter().for_each(|note| say(note));
        }
        Err(reason) if count > MOST_ATTEMPTS => match give_up(run, &reason) {
            Ok(()) => say(&format!("stopped: {reason}")),
            Err(error) => say(&error.to_string()),
        },
        Err(reason) => say(&reason),
    }
    let pause = FIRST_PAUSE.saturating_mul(2u64.saturating_pow(count)).min(LONGEST_PAUSE);
    Some(Attempts { count, progress, pause_until: crate::clock::now() + pause })
}

/// How many of the run's records show progress.
fn progress_of(run: &Run) -> usize {
    let mut count = 0;
    // A damaged log makes no progress, and resuming it says why.
    _ = run.log().refresh(|line| count += line.records().iter().filter(|record| is_progress(&record.fact)).count());
    count
}

fn give_up(run: &Run, reason: &str) -> Result<()> {
    let _locked = LockedRun::acquire(&run.stored)?;
    run.resumable()?.map_or(Ok(()), |resumable| run.give_up(&resumable.branches, reason))
}
