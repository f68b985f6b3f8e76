//! Stays with a run in the foreground: shows its progress, asks its questions and hears Ctrl-C.

use super::ask::{Keyboard, ask};
use super::context::{CliContext, tell};
use super::progress::{BranchActivity, Progress};
use super::start::STOPPED;
use crate::run::{Gate, RunState, Status};
use crate::{Ending, Error, NextStep, Result, RunEvent, Session, Stand, platform};
use std::collections::VecDeque;
use std::io::IsTerminal;
use std::pin::Pin;
use std::time::{Duration, Instant};
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

/// Events are taken in batches, so that the engine has to wake this thread only when they pile up.
const FRAME: Duration = Duration::from_millis(50);

/// Actions get five seconds to end. After this long, what is left is a function that blocks.
const STOP_PATIENCE: Duration = Duration::from_secs(8);

/// A stop that takes longer than this is explained.
const SLOW_STOP: Duration = Duration::from_millis(500);

/// A question that is on the screen.
struct Asking {
    gate: Gate,
    form: Pin<Box<dyn Future<Output = bool>>>,
}

/// The outer error means that the run never got going; the inner, that it broke off.
pub(super) async fn watch(
    cli: &CliContext,
    session: Session,
    jobs: &Handle,
    may_ask: bool,
) -> Result<Result<Vec<Ending>>> {
    let listen = |kind| signal(kind).map_err(Error::system("listen for signals"));
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    // With a listener, passing a limit on the size of files is an error that can be reported.
    drop(listen(SignalKind::from_raw(libc::SIGXFSZ))?);
    // Under `nohup` there is no terminal to hang up.
    let mut hangup = std::io::stderr().is_terminal().then(|| listen(SignalKind::hangup())).transpose()?;
    let mut keyboard =
        (may_ask && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()).then(Keyboard::default);
    tell(&format!("run {}", session.run().id()));
    let branch = session.first_branch();
    let mut execution = session.drive(jobs)?;
    let remote = (*execution).clone();
    let mut progress = Progress::new();
    let mut unasked = VecDeque::<Gate>::new();
    let mut asking: Option<Asking> = None;
    let mut stopping: Option<Instant> = None;
    let mut is_explained = false;
    let mut was_terminated = false;
    let mut next_frame = Instant::now() + FRAME;
    loop {
        let mut endings = None;
        let (mut is_signalled, mut has_answer) = (false, false);
        tokio::select! {
            ended = execution.endings_before(next_frame) => endings = ended,
            _ = interrupt.recv() => is_signalled = true,
            _ = terminate.recv() => (is_signalled, was_terminated) = (true, true),
            Some(_) = async { hangup.as_mut()?.recv().await } => (is_signalled, was_terminated) = (true, true),
            Some(was_answered) = async { Some(asking.as_mut()?.form.as_mut().await) } => {
                has_answer = true;
                if let Some(left) = asking.take() && !was_answered {
                    // The terminal's input has ended, so this and every later question is left to `respond`.
                    keyboard = None;
                    for gate in [left.gate].into_iter().chain(unasked.drain(..)) {
                        progress.say(cli.question_with_commands(&gate));
                    }
                }
            }
        }
        if is_signalled && stopping.is_some() || stopping.is_some_and(|since| since.elapsed() > STOP_PATIENCE) {
            // Every fact is synced, and the keepers end whatever is left.
            progress.clear();
            tell(&format!(
                "stopped without waiting\n  next: {}",
                cli.suggest(&NextStep::resume(remote.run().id(), &branch))
            ));
            if cli.wants_json()
                && let Ok(status) = remote.run().status(&branch, None)
            {
                _ = cli.answer(&Status { state: RunState::at_rest(status.view.outcome), ..status }, String::new);
            }
            std::process::exit(STOPPED.into());
        }
        if is_signalled {
            remote.stop();
            stopping = Some(Instant::now());
        }
        while let Some(event) = execution.try_event() {
            match event {
                RunEvent::Gate(gate) if keyboard.is_some() => unasked.push_back(*gate),
                RunEvent::Gate(gate) => progress.say(cli.question_with_commands(&gate)),
                RunEvent::Stopping => _ = stopping.get_or_insert_with(Instant::now),
                other => progress.note(other),
            }
            if progress.is_full() && asking.is_none() {
                progress.flush();
            }
        }
        if endings.is_some() || stopping.is_some() {
            unasked.clear();
            if asking.take().is_some() && keyboard.as_ref().is_some_and(Keyboard::is_waiting) {
                tell("");
            }
        }
        if let Some(endings) = endings {
            progress.clear();
            if was_terminated && platform::is_shutting_down() && !remote.run().was_asked_to_stop()? {
                let unfinished = endings.iter().flatten().filter(|ending| ending.stand == Stand::Stopped(None));
                let branches: Vec<_> = unfinished.map(|ending| ending.branch.clone()).collect();
                if !branches.is_empty() {
                    remote.run().resume_after_restart(branches)?;
                }
            }
            return Ok(endings);
        }
        if stopping.is_some_and(|since| since.elapsed() > SLOW_STOP) && !std::mem::replace(&mut is_explained, true) {
            progress.say("stopping: waiting for actions to end; Ctrl-C leaves at once".into());
        }
        // A backlog is no reason to draw.
        if Instant::now() < next_frame && !has_answer && !is_signalled {
            continue;
        }
        let wants_activities = progress.wants_activities() || asking.is_some() || !unasked.is_empty();
        let looked = if wants_activities {
            tokio::time::timeout(FRAME * 10, remote.inspect(BranchActivity::of)).await.ok()
        } else {
            None
        };
        next_frame = Instant::now() + FRAME;
        let Some(Ok(activities)) = looked else {
            if asking.is_none() {
                progress.flush();
            }
            continue;
        };
        let is_open = |gate: &Gate| activities.iter().any(|activity| activity.has(gate));
        if let Some(closed) = asking.take_if(|asking| !is_open(&asking.gate))
            && keyboard.as_ref().is_some_and(Keyboard::is_waiting)
        {
            tell(&format!("\n{} no longer needs an answer", closed.gate.state));
        }
        unasked.retain(is_open);
        if let (None, Some(keyboard)) = (&asking, &keyboard)
            && let Some(gate) = unasked.pop_front()
        {
            progress.clear();
            asking = Some(Asking { form: Box::pin(ask(gate.clone(), remote.clone(), keyboard.clone())), gate });
        }
        if asking.is_none() {
            progress.draw(&activities);
        }
    }
}
