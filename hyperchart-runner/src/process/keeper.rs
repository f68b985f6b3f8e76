//! What runs inside a keeper: one action at a time, each seen through to its last process.

use super::Heartbeat;
use super::leftovers::{self, BRIEF_WAIT, Outputs};
use super::strays;
use super::wire::{self, Descriptors, Launch, Report};
use crate::platform::keeper::take_sigterm;
use crate::platform::processes::file_id;
use crate::platform::tree;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpgid, kill_process, kill_process_group, test_kill_process_group};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);

/// How often a dying tree is looked at, since only the deaths of direct children are announced.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// How often what a script has left running is looked at.
const SURVEY_TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// How often a runner's heartbeat is looked at.
const LISTENING_TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };

/// Serves the runner until it closes the socket. `wake` becomes readable when a child ends.
fn serve(runner: UnixStream, wake: UnixStream) -> io::Result<()> {
    let report = |report: Report| (&runner).write_all(&report.encode());
    report(Report::Ready)?;
    while let Ok((mut launch, Descriptors { lease, readers, stdout, stderr, stdin })) = wire::receive(&runner) {
        take_sigterm();
        let lease = File::from(lease);
        let (name, value) = strays::marker(&lease)?;
        launch.env.push((name.into(), value.into()));
        let id_of = |pipe: &OwnedFd| Some(file_id(&File::from(pipe.try_clone().ok()?).metadata().ok()?));
        let outputs = launch.artifacts.take().map(|artifacts| Outputs {
            stdin: stdin.as_ref().and_then(id_of),
            stdout: id_of(&stdout),
            artifacts,
        });
        let mut listener = launch.heartbeat.clone().map(Listener::new);
        let presence = launch.heartbeat.as_ref().map(|heartbeat| {
            File::open(Heartbeat::actions_lock(&heartbeat.file)).and_then(|file| file.lock_shared().map(|()| file))
        });
        let outcome = match start(launch, stdin, stdout, stderr) {
            Err(error) => Report::Refused(error.raw_os_error().unwrap_or(libc::EINVAL)),
            Ok(main) => {
                strays::note(&lease, main);
                let mut action = Action { main, group: Some(main), status: None, asked: HashSet::new(), wake: &wake };
                if report(Report::Started(main.as_raw_pid())).is_ok() {
                    action.watch(&runner, &mut listener);
                }
                if let Some(outputs) = outputs {
                    // If the runner has gone, the processes must be ended all the same.
                    action.let_finish(&outputs, &runner, &mut listener, |news| _ = report(news));
                }
                action.end()
            }
        };
        drop((lease, presence, readers));
        let is_last = matches!(outcome, Report::Abandoned(_));
        report(outcome)?;
        if is_last {
            break;
        }
    }
    Ok(())
}

fn start(launch: Launch, stdin: Option<OwnedFd>, stdout: OwnedFd, stderr: OwnedFd) -> io::Result<Pid> {
    if crate::clock::now() > launch.not_after {
        return Err(io::Error::from_raw_os_error(wire::TOO_LATE));
    }
    let mut command = Command::new(launch.program);
    command.arg0(launch.name).args(launch.args).env_clear().envs(launch.env).current_dir(launch.dir).process_group(0);
    command.stdin(stdin.map_or_else(Stdio::null, Stdio::from)).stdout(stdout).stderr(stderr);
    let mut spawned = command.spawn();
    // A script that was just written stays busy while some other thread's child is between fork and exec.
    for attempt in 0..10 {
        if !spawned.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::ExecutableFileBusy) {
            break;
        }
        std::thread::sleep(Duration::from_millis(1 << attempt));
        spawned = command.spawn();
    }
    Ok(Pid::from_child(&spawned?))
}

/// Finds out that a runner has lost its lock, which a frozen one cannot say.
struct Listener {
    heartbeat: Heartbeat,
    last: Option<Vec<u8>>,
    since: Instant,
}

impl Listener {
    fn new(heartbeat: Heartbeat) -> Self {
        Self { heartbeat, last: None, since: Instant::now() }
    }

    /// A file that cannot be read proves nothing.
    fn is_alive(&mut self) -> bool {
        let (silence, content) = (self.since.elapsed(), std::fs::read(&self.heartbeat.file).ok());
        if content.is_some() && content == self.last {
            return silence <= self.heartbeat.patience;
        }
        (self.last, self.since) = (content, Instant::now());
        true
    }
}

/// The processes of one action.
struct Action<'a> {
    main: Pid,
    /// Forgotten once empty, because its number may then be given to a stranger.
    group: Option<Pid>,
    /// The main process's wait status, once it has ended.
    status: Option<i32>,
    /// The processes that have had their SIGTERM. Many programs take a second as an order to skip their cleanup.
    asked: HashSet<Pid>,
    wake: &'a UnixStream,
}

impl Action<'_> {
    /// Returns when the main process has ended, the runner has closed its side, or its heartbeat has stopped.
    fn watch(&mut self, runner: &UnixStream, listener: &mut Option<Listener>) {
        let timeout = listener.as_ref().map(|_| LISTENING_TICK);
        while self.status.is_none() && listener.as_mut().is_none_or(Listener::is_alive) {
            let mut watched = [PollFd::new(runner, PollFlags::IN), PollFd::new(self.wake, PollFlags::IN)];
            if poll(&mut watched, timeout.as_ref()).is_ok() && !watched[0].revents().is_empty() {
                return;
            }
            self.reap();
        }
        self.await_shutdown(runner);
    }

    /// A service manager sends SIGTERM to the runner, its keepers and their actions all at once. How an action ends
    /// then is not its answer, so the runner gets time to cancel it first.
    fn await_shutdown(&self, runner: &UnixStream) {
        let wait = |time: Duration| {
            let (began, mut watched) = (Instant::now(), [PollFd::new(runner, PollFlags::IN)]);
            while began.elapsed() < time && !poll(&mut watched, Some(&TICK)).is_ok_and(|ready| ready > 0) {}
        };
        if self.status.is_some_and(|status| ExitStatus::from_raw(status).signal() == Some(libc::SIGTERM)) {
            // Ours may be on its way.
            wait(Duration::from_millis(100));
        }
        if self.status.is_some() && take_sigterm() {
            wait(GRACE);
        }
    }

    /// After a script's exit, gives what it left running the time that each deserves, and reports those that take longer.
    fn let_finish(
        &mut self,
        outputs: &Outputs,
        runner: &UnixStream,
        listener: &mut Option<Listener>,
        report: impl Fn(Report),
    ) {
        if self.status.is_none() || !self.reap() {
            return;
        }
        report(Report::Exited(crate::clock::now()));
        let (exited, mut artifacts, mut changed_at) = (Instant::now(), outputs.artifact_states(), None);
        while self.reap() && listener.as_mut().is_none_or(Listener::is_alive) {
            // The wait comes first, so that a process that has only just been forked shows what it is.
            let mut watched = [PollFd::new(runner, PollFlags::IN), PollFd::new(self.wake, PollFlags::IN)];
            if poll(&mut watched, Some(&SURVEY_TICK)).is_ok() && !watched[0].revents().is_empty() {
                break;
            }
            if std::mem::replace(&mut artifacts, outputs.artifact_states()) != artifacts {
                changed_at = Some(Instant::now());
            }
            let mut left = outputs.survey(changed_at.is_some_and(|at| at.elapsed() < BRIEF_WAIT));
            // A process may have been adopted during the survey, and some systems list none.
            if left.is_empty() && exited.elapsed() < BRIEF_WAIT {
                continue;
            }
            left.retain(|background| !self.asked.contains(&background.processes[0].pid));
            let (overdue, waited_for): (Vec<_>, Vec<_>) = left.into_iter().partition(|it| it.wait <= exited.elapsed());
            for background in overdue {
                report(Report::Leftover(background.to_leftover()));
                self.ask_to_end(background.processes.iter().map(|process| process.pid));
            }
            if waited_for.is_empty() && leftovers::orphans().iter().all(|pid| self.asked.contains(pid)) {
                break;
            }
        }
    }

    /// Ends whatever is left.
    fn end(mut self) -> Report {
        let deadline = Instant::now() + GRACE;
        if self.reap() {
            self.ask_all_to_end();
        }
        while self.reap() {
            let _ = poll(&mut [PollFd::new(self.wake, PollFlags::IN)], Some(&TICK));
            if !self.reap() {
                break;
            }
            if Instant::now() < deadline {
                // Orphans that were born too late for the first round.
                self.ask_to_end(tree::children());
            } else if !self.kill_all() && self.reap() {
                return Report::Abandoned(self.status.unwrap_or(libc::SIGKILL));
            }
        }
        Report::Ended { status: self.status.unwrap_or(libc::SIGKILL), at: crate::clock::now() }
    }

    fn ask_all_to_end(&mut self) {
        let all = tree::descendants();
        // Only a signal to the group is sure to reach a process that is being forked.
        if let Some(group) = self.group.filter(|_| self.asked.is_empty()) {
            let _ = kill_process_group(group, Signal::TERM).and_then(|()| kill_process_group(group, Signal::CONT));
            self.asked.extend(all.iter().filter(|&&pid| getpgid(Some(pid)).ok() == Some(group)));
        }
        self.ask_to_end(all);
    }

    fn ask_to_end(&mut self, processes: impl IntoIterator<Item = Pid>) {
        for pid in processes.into_iter().filter(|&pid| self.asked.insert(pid)) {
            // A stopped process acts on SIGTERM only once it is continued.
            let _ = kill_process(pid, Signal::TERM).and_then(|()| kill_process(pid, Signal::CONT));
        }
    }

    /// Says whether waiting can still help: it cannot if all that is left belongs to another user.
    fn kill_all(&self) -> bool {
        let group = self.group.map(|group| kill_process_group(group, Signal::KILL));
        let main = self.status.is_none().then_some(self.main);
        let each = tree::descendants().into_iter().chain(main).map(|pid| kill_process(pid, Signal::KILL));
        let results: Vec<_> = each.chain(group).collect();
        results.is_empty() || results.iter().any(|result| *result != Err(Errno::PERM))
    }

    /// Collects the children that have ended, and says whether any process is left.
    fn reap(&mut self) -> bool {
        let _ = self.wake.read(&mut [0; 256]);
        let has_children = loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.main && self.status.is_none() => {
                    self.status = Some(status.as_raw());
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => break true,
                Err(_) => break false,
            }
        };
        self.group = self.group.filter(|&group| test_kill_process_group(group).is_ok());
        has_children || self.group.is_some()
    }
}

crate::platform::before_main::hook!(BEFORE_MAIN, || crate::platform::keeper::serve_if_keeper(serve));
