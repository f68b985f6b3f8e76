//! All that needs a process that stays: firing schedules, resuming runs, and delivering notices that were left over.

mod chores;
mod notices;
mod resumer;
mod timetable;

use crate::clock;
use crate::error::{Error, Result};
use crate::schedule::Scheduler;
use hyperchart::log::Millis;
use notices::LeftoverNotices;
use resumer::Resumer;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;
use timetable::Timetable;

/// The wall clock can jump, and a machine can sleep, so no wait is trusted for longer than this.
const LONGEST_PAUSE: Millis = 1_000;

/// Looks after a store's runs, on a thread of its own, until it is dropped. Any number can share a store.
///
/// It fires schedules and delivers the notices that a killed process has left. If its runner has a
/// [command line](crate::Runner::with_command_line), it also resumes the runs of this machine whose runner has died,
/// or has left them to wait for a time that has now come.
pub struct Server {
    _stop: Sender<()>,
}

/// One of a server's tasks.
trait Duty: Send {
    /// Does what is due, and says when to call it again. It may be called sooner.
    fn attend(&mut self, now: Millis) -> Result<Millis>;
}

impl Server {
    /// Starts one for the store of `scheduler`, whose log is told of all that it does.
    pub fn start(scheduler: Scheduler) -> Result<Self> {
        let mut duties: Vec<Box<dyn Duty>> = Vec::new();
        if let Some(resumer) = Resumer::new(&scheduler)? {
            duties.push(Box::new(resumer));
        }
        duties.push(Box::new(Timetable::new(scheduler.clone())));
        duties.push(Box::new(LeftoverNotices::new(scheduler.runner.clone())));
        let (stop, stopped) = channel();
        let thread = std::thread::Builder::new().name("hyperchart server".into());
        thread.spawn(move || serve(duties, &*scheduler.log, &stopped)).map_err(Error::system("start a thread"))?;
        Ok(Self { _stop: stop })
    }
}

fn serve(mut duties: Vec<Box<dyn Duty>>, log: &dyn Fn(&str), stopped: &Receiver<()>) {
    let mut last_troubles = vec![None; duties.len()];
    loop {
        let mut next = clock::now() + LONGEST_PAUSE;
        for (duty, last_trouble) in duties.iter_mut().zip(&mut last_troubles) {
            let trouble = duty.attend(clock::now()).map(|due| next = next.min(due)).err();
            let trouble = trouble.map(|error| format!("{error}; trying again"));
            if let Some(trouble) = trouble.as_ref().filter(|_| trouble != *last_trouble) {
                log(trouble);
            }
            *last_trouble = trouble;
        }
        let pause = next.saturating_sub(clock::now()).min(LONGEST_PAUSE);
        if stopped.recv_timeout(Duration::from_millis(pause)) != Err(RecvTimeoutError::Timeout) {
            return;
        }
    }
}
