//! The runner's side of `progress.json` and of steering, for all its sessions at once.

use super::progress::PROGRESS;
use super::steering::{DELIVERED, Request, STEERING, receipt_name};
use super::{Progress, SessionProgress};
use crate::engine::Shared;
use crate::secrets::Secrets;
use crate::store::Durability;
use crate::{Error, Result, Run, RunEvent, clock};
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// The least time between two writes of `progress.json`.
const PERIOD: Duration = Duration::from_millis(250);

/// How many sessions that are over stay in the file, so that its size does not grow with the run.
const ENDED_KEPT: usize = 100;

/// How much of what a model is saying is shown.
const SHOWN_BYTES: usize = 400;

pub(in crate::agents) struct Board {
    secrets: Arc<Secrets>,
    sessions: Mutex<Sessions>,
    /// When the file was last written. It is held while the store is used, and absent once the board is closed.
    written: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Sessions {
    posts: BTreeMap<String, Post>,
    /// The keys of those that are over, oldest first.
    ended: VecDeque<String>,
    has_news: bool,
}

struct Post {
    progress: SessionProgress,
    /// Present for as long as the session takes steering.
    steers: Option<UnboundedSender<String>>,
    announced: String,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Board {
    pub fn new(secrets: Arc<Secrets>) -> Self {
        Self { secrets, sessions: Mutex::default(), written: Mutex::new(None) }
    }

    /// Takes over from the last runner, and starts the thread that writes progress and delivers steering.
    pub fn open(self: &Arc<Self>, shared: &Arc<Shared>) -> Result<()> {
        let mut earlier: Vec<_> = shared.run.abandoned_progress().sessions.into_values().collect();
        earlier.sort_by_key(|session| session.last_activity_at);
        for session in earlier {
            let key = session.key();
            self.post(session);
            self.retire(&key);
        }
        *lock(&self.written) = Some(self.publish(shared).unwrap_or_else(Instant::now));
        let (board, shared) = (self.clone(), Arc::downgrade(shared));
        let thread = std::thread::Builder::new().name("hyperchart agents".into());
        thread.spawn(move || board.attend(&shared)).map(drop).map_err(Error::system("start a thread"))
    }

    fn attend(&self, shared: &Weak<Shared>) {
        let Some(mut doorbell) = shared.upgrade().map(|shared| shared.doorbell.subscribe()) else { return };
        loop {
            std::thread::sleep(PERIOD);
            let mut written = lock(&self.written);
            let Some(shared) = shared.upgrade().filter(|_| written.is_some()) else { return };
            if doorbell.borrow_and_update().has_changed() {
                // A sender whose message cannot be read or answered gives up, and says so.
                _ = self.deliver(&shared.run);
            }
            *written = self.publish(&shared).or(*written);
        }
    }

    /// Writes the last news. Nothing touches the run after this.
    pub fn close(&self, shared: &Shared) {
        let written = lock(&self.written).take();
        if let Some(written) = written.filter(|_| lock(&self.sessions).has_news) {
            std::thread::sleep(PERIOD.saturating_sub(written.elapsed()));
            self.publish(shared);
        }
    }

    /// Writes the file if there is news, and says when. The log is the truth, so a run goes on if this fails.
    fn publish(&self, shared: &Shared) -> Option<Instant> {
        let mut sessions = lock(&self.sessions);
        std::mem::take(&mut sessions.has_news).then_some(())?;
        let mut progress = Progress { version: 1, updated_at: clock::now(), sessions: BTreeMap::new() };
        for (key, post) in &mut sessions.posts {
            let mut shown = post.progress.clone();
            for text in [&mut shown.current_text, &mut shown.current_reasoning].into_iter().flatten() {
                *text = self.secrets.hide_unfinished(text);
                text.drain(..text.ceil_char_boundary(text.len().saturating_sub(SHOWN_BYTES)));
            }
            if let Some(text) = shown.status.is_live().then(|| shown.activity()).filter(|it| *it != post.announced) {
                post.announced.clone_from(&text);
                shared.announce(RunEvent::Activity {
                    branch: shown.branch_id.clone(),
                    state: shown.state.clone(),
                    text,
                });
            }
            progress.sessions.insert(key.clone(), shown);
        }
        drop(sessions);
        _ = shared.run.write(PROGRESS, &progress, Durability::Cached);
        Some(Instant::now())
    }

    fn deliver(&self, run: &Run) -> Result<()> {
        for file in run.store().list(STEERING)?.into_iter().filter(|file| file.ends_with(".json")) {
            let name = format!("{STEERING}/{file}");
            let Ok(Some(request)) = run.read::<Request>(&name) else { continue };
            let key = format!("{}:{}:invoke:{}", request.branch_id, request.action_key, request.invoke_seq_id);
            // Held throughout, so that the session cannot end between the promise and the delivery.
            let sessions = lock(&self.sessions);
            let steers = sessions.posts.get(&key).and_then(|post| post.steers.as_ref());
            if run.store().put_new(&receipt_name(&file), if steers.is_some() { DELIVERED } else { b"ended" })? {
                _ = steers.map(|steers| steers.send(request.message));
            }
            drop(sessions);
            run.store().remove(&name)?;
        }
        Ok(())
    }

    /// Shows a session, and gives the messages that people send to it.
    pub(super) fn post(&self, progress: SessionProgress) -> UnboundedReceiver<String> {
        let (key, (steers, inbox), mut sessions) = (progress.key(), unbounded_channel(), lock(&self.sessions));
        sessions.ended.retain(|ended| *ended != key);
        sessions.posts.insert(key, Post { progress, steers: Some(steers), announced: String::new() });
        sessions.has_news = true;
        inbox
    }

    pub(super) fn update<T>(&self, key: &str, change: impl FnOnce(&mut SessionProgress) -> T) -> Option<T> {
        let mut sessions = lock(&self.sessions);
        sessions.has_news = true;
        sessions.posts.get_mut(key).map(|post| change(&mut post.progress))
    }

    pub(super) fn end_steering(&self, key: &str) {
        lock(&self.sessions).posts.get_mut(key).into_iter().for_each(|post| post.steers = None);
    }

    /// Notes that a session is over.
    pub(super) fn retire(&self, key: &str) {
        self.end_steering(key);
        let sessions = &mut *lock(&self.sessions);
        sessions.ended.push_back(key.into());
        let surplus = sessions.ended.len().saturating_sub(ENDED_KEPT);
        sessions.ended.drain(..surplus).for_each(|oldest| _ = sessions.posts.remove(&oldest));
    }
}
