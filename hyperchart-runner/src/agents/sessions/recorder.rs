//! Turns what one agent does into its transcript and its progress, with secrets left out.

use super::progress::summary_name;
use super::transcript::TranscriptFiles;
use super::transcript_writer::TranscriptWriter;
use super::{EntryKind, LiveSessions, SessionProgress, SessionStatus};
use crate::agents::{AgentEvent, AgentPool, Prompt};
use crate::blocking::blocking_briefly;
use crate::clock;
use crate::error::Result;
use crate::secrets::Secrets;
use crate::store::Documents;
use crate::stored::document;
use hyperchart::log::Seq;
use std::sync::Arc;
use tokio::sync::mpsc::UnboundedReceiver;

/// How much of a tool's input, a message or an error `progress.json` holds.
const EXCERPT_BYTES: usize = 400;

/// Text that is still arriving is cut back to this much once it is twice as long.
const STREAM_BYTES: usize = 2 << 10;

pub(in crate::agents) struct Recorder<'a> {
    /// What people send to this session.
    pub steers: UnboundedReceiver<String>,
    live_sessions: &'a Arc<LiveSessions>,
    secrets: &'a Secrets,
    key: String,
    transcript_writer: TranscriptWriter,
}

fn excerpt(text: &str) -> String {
    text[..text.floor_char_boundary(EXCERPT_BYTES)].to_owned()
}

impl<'a> Recorder<'a> {
    /// Shows `session` as starting, with the counts of its earlier attempts.
    pub async fn open(
        pool: &'a AgentPool,
        documents: Arc<dyn Documents>,
        mut session: SessionProgress,
        attempt: Seq,
    ) -> Result<Self> {
        let (branch, state, invoke) = (session.branch_id.clone(), session.state.clone(), session.invoke_seq_id);
        let (stored, transcript_writer) = blocking_briefly(move || {
            let stored = SessionProgress::read(&*documents, &branch, &state, invoke);
            (stored, TranscriptWriter::open(documents, TranscriptFiles::of(&branch, &state, invoke), attempt))
        })
        .await;
        let transcript_writer = transcript_writer?;
        let key = session.key();
        let shown = pool.live_sessions.update(&key, |earlier| earlier.clone());
        if let Some(earlier) = shown.or(stored) {
            let SessionProgress { started_at, turn_count, tool_count, denial_count, token_count, usage, .. } = earlier;
            session =
                SessionProgress { started_at, turn_count, tool_count, denial_count, token_count, usage, ..session };
        }
        Ok(Self {
            steers: pool.live_sessions.register(session),
            live_sessions: &pool.live_sessions,
            secrets: &pool.secrets,
            key,
            transcript_writer,
        })
    }

    /// Stores what has been recorded so far.
    pub async fn flush(&mut self) -> Result<()> {
        Ok(self.transcript_writer.writes.flush().await?)
    }

    fn show(&self, change: impl FnOnce(&mut SessionProgress)) {
        self.live_sessions.update(&self.key, |session| {
            session.last_activity_at = clock::now();
            change(session);
        });
    }

    pub fn prompt(&mut self, prompt: &Prompt) -> Result<()> {
        let kind = if prompt.is_steer { EntryKind::Steer } else { EntryKind::Prompt };
        self.transcript_writer.add(kind, self.secrets.hide(&prompt.text))?;
        self.show(|session| session.turn_count += 1);
        Ok(())
    }

    pub fn notice(&mut self, text: &str) -> Result<()> {
        let text = self.secrets.hide(text);
        let shown = excerpt(&text);
        self.transcript_writer.add(EntryKind::Notice, text)?;
        self.show(|session| (session.last_message, session.current_text) = (Some(shown), None));
        Ok(())
    }

    pub fn count_denial(&self) {
        self.live_sessions.count_denial(&self.key);
    }

    pub fn event(&mut self, event: AgentEvent) -> Result<()> {
        match event {
            AgentEvent::Saying(more) => self.stream(&more, |session| &mut session.current_text),
            AgentEvent::Thinking(more) => self.stream(&more, |session| &mut session.current_reasoning),
            AgentEvent::Said(text) | AgentEvent::Thought(text) if text.trim().is_empty() => {}
            AgentEvent::Said(text) => {
                let text = self.secrets.hide(text);
                let shown = excerpt(&text);
                self.transcript_writer.add(EntryKind::Text, text)?;
                self.show_step(|session| session.last_message = Some(shown));
            }
            AgentEvent::Thought(text) => {
                self.transcript_writer.add(EntryKind::Thinking, self.secrets.hide(text))?;
                self.show_step(|_| ());
            }
            AgentEvent::ToolStarted { id, name, input } => {
                self.transcript_writer.call(id, excerpt(&name), self.secrets.hide(input))?;
                self.show_step(|session| session.tool_count += 1);
            }
            AgentEvent::ToolEnded { id, result, is_error } => {
                self.transcript_writer.result(&id, self.secrets.hide(result), is_error)?;
                self.show_step(|_| ());
            }
            AgentEvent::Spent(usage) => self.show(|session| {
                session.usage += usage;
                let total = session.usage;
                session.token_count =
                    total.input_tokens.saturating_add(total.output_tokens).saturating_add(total.cache_tokens);
            }),
            AgentEvent::Notice(text) => self.notice(&text)?,
            AgentEvent::Replying(_) | AgentEvent::Denied { .. } => {}
            AgentEvent::TurnEnded | AgentEvent::Read(_) | AgentEvent::Unread(_) => {}
        }
        Ok(())
    }

    fn stream(&self, more: &str, field: fn(&mut SessionProgress) -> &mut Option<String>) {
        self.show(|session| {
            session.status = SessionStatus::Running;
            let text = field(session).get_or_insert_default();
            text.push_str(more);
            if text.len() > 2 * STREAM_BYTES {
                // Hidden first, so that the cut leaves no end of a secret.
                let hidden = self.secrets.hide(std::mem::take(text));
                *text = hidden[hidden.ceil_char_boundary(hidden.len().saturating_sub(STREAM_BYTES))..].to_owned();
            }
        });
    }

    /// Shows that what was arriving is complete, and which tool now runs.
    fn show_step(&self, change: impl FnOnce(&mut SessionProgress)) {
        let call = self.transcript_writer.open_calls().min_by_key(|call| call.index);
        self.show(|session| {
            (session.status, session.current_text, session.current_reasoning) = (SessionStatus::Running, None, None);
            session.current_tool = call.and_then(|call| Some(call.tool.as_ref()?.name.clone()));
            session.current_tool_args = call.map(|call| excerpt(&call.text));
            session.current_tool_started_at = call.map(|call| call.time);
            change(session);
        });
    }

    /// Whether the model has called `finish`, and has had no answer.
    pub fn is_finishing(&self) -> bool {
        self.transcript_writer.open_calls().flat_map(|call| &call.tool).any(|tool| tool.name == "finish")
    }

    /// Notes that the client has gone.
    pub fn client_ended(&mut self) -> Result<()> {
        self.transcript_writer.abandon_calls()
    }

    /// Takes no more steering, and gives what was taken and not passed on.
    pub async fn end_steering(&mut self) -> Vec<String> {
        let (live_sessions, key) = (self.live_sessions.clone(), self.key.clone());
        blocking_briefly(move || live_sessions.end_steering(&key)).await;
        std::iter::from_fn(|| self.steers.try_recv().ok()).collect()
    }

    /// Ends the session, with the reason if it failed or waits.
    pub async fn end(mut self, status: SessionStatus, error: Option<&str>) -> Result<()> {
        let noted = error.map_or(Ok(()), |error| self.notice(error));
        self.end_steering().await;
        let noted = noted.and(self.flush().await);
        let last = self.live_sessions.update(&self.key, |session| {
            session.end(status, clock::now());
            session.error = error.map(|error| excerpt(&self.secrets.hide(error)));
            session.clone()
        });
        self.live_sessions.retire(&self.key);
        if let Some(last) = last {
            self.transcript_writer
                .writes
                .put(summary_name(&last.branch_id, &last.state, last.invoke_seq_id), document(&last)?);
        }
        noted.and(self.flush().await)
    }
}
