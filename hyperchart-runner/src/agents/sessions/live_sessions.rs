//! The runner's side of `progress.json` and of steering, for all its sessions at once.

use super::progress::PROGRESS;
use super::{Progress, SessionProgress};
use crate::clock;
use crate::error::{Error, Result};
use crate::events::RunEvent;
use crate::inbox::{ReceivedSteering, Steering};
use crate::secrets::Secrets;
use crate::store::{Documents, Durability};
use crate::stored::JsonDocuments;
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

pub(in crate::agents) struct LiveSessions {
    secrets: Arc<Secrets>,
    /// Never held while the store is used, since the runtime's threads take it.
    sessions: Mutex<Sessions>,
    /// Held from a message's receipt to its delivery, so that no session ends in between.
    delivering: Mutex<()>,
    /// Held while the store is used, and absent unless the run is being driven.
    output: Mutex<Option<Output>>,
}

/// Where progress goes.
struct Output {
    documents: Arc<dyn Documents>,
    announce: Box<dyn Fn(RunEvent) + Send + Sync>,
    written_at: Instant,
}

#[derive(Default)]
struct Sessions {
    by_key: BTreeMap<String, LiveSession>,
    /// The keys of those that are over, oldest first.
    ended: VecDeque<String>,
    denials: BTreeMap<hyperchart::Str, u64>,
    has_news: bool,
}

struct LiveSession {
    progress: SessionProgress,
    /// Present for as long as the session takes steering.
    steers: Option<UnboundedSender<String>>,
    announced: String,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl LiveSessions {
    pub fn new(secrets: Arc<Secrets>) -> Self {
        Self { secrets, sessions: Mutex::default(), delivering: Mutex::default(), output: Mutex::new(None) }
    }

    /// Takes over from the last runner, and starts the thread that writes progress.
    pub fn open(
        self: &Arc<Self>,
        documents: Arc<dyn Documents>,
        announce: Box<dyn Fn(RunEvent) + Send + Sync>,
    ) -> Result<()> {
        let stored = Progress::read(&*documents).abandoned();
        lock(&self.sessions).denials = stored.denials;
        let mut earlier: Vec<_> = stored.sessions.into_values().collect();
        earlier.sort_by_key(|session| session.last_activity_at);
        for session in earlier {
            let key = session.key();
            self.register(session);
            self.end_steering(&key);
            self.retire(&key);
        }
        self.publish(lock(&self.output).insert(Output { documents, announce, written_at: Instant::now() }));
        let sessions = Arc::downgrade(self);
        let thread = std::thread::Builder::new().name("hyperchart agents".into());
        thread.spawn(move || Self::keep_publishing(&sessions)).map(drop).map_err(Error::system("start a thread"))
    }

    fn keep_publishing(sessions: &Weak<Self>) {
        loop {
            std::thread::sleep(PERIOD);
            let Some(sessions) = sessions.upgrade() else { return };
            let Some(output) = &mut *lock(&sessions.output) else { return };
            sessions.publish(output);
        }
    }

    /// Writes the last news. Nothing touches the run after this.
    pub fn close(&self) {
        let Some(mut output) = lock(&self.output).take() else { return };
        if lock(&self.sessions).has_news {
            std::thread::sleep(PERIOD.saturating_sub(output.written_at.elapsed()));
            self.publish(&mut output);
        }
    }

    /// Writes the file if there is news. The log is the truth, so a run goes on if this fails.
    fn publish(&self, output: &mut Output) {
        let mut sessions = lock(&self.sessions);
        if !std::mem::take(&mut sessions.has_news) {
            return;
        }
        let mut progress = Progress {
            version: 1,
            updated_at: clock::now(),
            sessions: BTreeMap::new(),
            denials: sessions.denials.clone(),
        };
        for (key, live) in &mut sessions.by_key {
            let mut shown = live.progress.clone();
            self.hide_and_shorten(&mut shown);
            if let Some(text) = shown.status.is_live().then(|| shown.activity()).filter(|it| *it != live.announced) {
                live.announced.clone_from(&text);
                (output.announce)(RunEvent::Activity {
                    branch: shown.branch_id.clone(),
                    state: shown.state.clone(),
                    text,
                });
            }
            progress.sessions.insert(key.clone(), shown);
        }
        drop(sessions);
        _ = output.documents.write(PROGRESS, &progress, Durability::Cached);
        output.written_at = Instant::now();
    }

    fn hide_and_shorten(&self, shown: &mut SessionProgress) {
        for text in [&mut shown.current_text, &mut shown.current_reasoning].into_iter().flatten() {
            *text = self.secrets.hide_unfinished(text);
            text.drain(..text.ceil_char_boundary(text.len().saturating_sub(SHOWN_BYTES)));
        }
    }

    /// What would be written of the session whose visit began at `invoke`.
    #[cfg(feature = "postgres")]
    pub(super) fn shown_for(&self, invoke: hyperchart::log::Seq) -> Option<SessionProgress> {
        let sessions = lock(&self.sessions);
        let mut shown = sessions.by_key.values().find(|it| it.progress.invoke_seq_id == invoke)?.progress.clone();
        self.hide_and_shorten(&mut shown);
        Some(shown)
    }

    /// Gives that session a message, and says whether it took it.
    #[cfg(feature = "postgres")]
    pub(super) fn pass(&self, invoke: hyperchart::log::Seq, text: String) -> bool {
        let sessions = lock(&self.sessions);
        let found = sessions.by_key.values().find(|it| it.progress.invoke_seq_id == invoke);
        found.and_then(|session| session.steers.as_ref()).is_some_and(|steers| steers.send(text).is_ok())
    }

    pub fn deliver(&self, received: ReceivedSteering) {
        let Steering { branch_id, action_key, invoke_seq_id, .. } = &received.steering;
        let key = format!("{branch_id}:{action_key}:invoke:{invoke_seq_id}");
        let _delivering = lock(&self.delivering);
        let steers = lock(&self.sessions).by_key.get(&key).and_then(|live| live.steers.clone());
        // A sender that cannot be answered gives up, and says so.
        if received.acknowledge(steers.is_some()).unwrap_or(false)
            && let Some(steers) = steers
        {
            _ = steers.send(received.steering.message);
        }
    }

    /// Shows a session, and gives the messages that people send to it.
    pub(super) fn register(&self, progress: SessionProgress) -> UnboundedReceiver<String> {
        let (key, (steers, inbox), mut sessions) = (progress.key(), unbounded_channel(), lock(&self.sessions));
        sessions.ended.retain(|ended| *ended != key);
        sessions.by_key.insert(key, LiveSession { progress, steers: Some(steers), announced: String::new() });
        sessions.has_news = true;
        inbox
    }

    pub(super) fn update<T>(&self, key: &str, change: impl FnOnce(&mut SessionProgress) -> T) -> Option<T> {
        let mut sessions = lock(&self.sessions);
        sessions.has_news = true;
        sessions.by_key.get_mut(key).map(|live| change(&mut live.progress))
    }

    pub(super) fn count_denial(&self, key: &str) {
        let branch = self.update(key, |session| {
            session.denial_count += 1;
            session.branch_id.clone()
        });
        if let Some(branch) = branch {
            self.add_denials(&branch, 1);
        }
    }

    pub(super) fn add_denials(&self, branch: &hyperchart::Str, count: u64) {
        if count > 0 {
            let mut sessions = lock(&self.sessions);
            *sessions.denials.entry(branch.clone()).or_default() += count;
            sessions.has_news = true;
        }
    }

    /// Blocks while a message is being delivered.
    pub(super) fn end_steering(&self, key: &str) {
        let _delivering = lock(&self.delivering);
        if let Some(live) = lock(&self.sessions).by_key.get_mut(key) {
            live.steers = None;
        }
    }

    /// Notes that a session which takes no more steering is over.
    pub(super) fn retire(&self, key: &str) {
        let sessions = &mut *lock(&self.sessions);
        sessions.ended.push_back(key.into());
        let surplus = sessions.ended.len().saturating_sub(ENDED_KEPT);
        sessions.ended.drain(..surplus).for_each(|oldest| _ = sessions.by_key.remove(&oldest));
    }
}
