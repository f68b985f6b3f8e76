//! What agents said, read only when it is asked for.

use super::visit::Opened;
use super::{Look, MAX_PAGE, Moment, Watched};
use crate::inspector::error::{InspectorError, Result};
use crate::inspector::json::{encoded, merged, object};
use hyperchart::Value;
use hyperchart::log::{Seq, StatePath};
use hyperchart::model::chart::ActionKind;
use hyperchart_runner::agents::{Entry, Transcript};
use hyperchart_runner::{Error, Run};

/// How many messages are given unless more are asked for.
const NEWEST: usize = 120;

/// The visit whose transcript is wanted.
#[derive(Clone, Copy)]
pub struct TranscriptRequest<'a> {
    /// The run.
    pub run: &'a Run,
    /// A branch that may have done the work. If it has no entries, the one that it was forked from is asked.
    pub branch: &'a str,
    /// The agent's state.
    pub state: &'a StatePath,
    /// The record that began the visit.
    pub invoke: Seq,
}

/// A source of transcripts, for a host whose agents keep them somewhere else.
pub trait TranscriptReader: Send + Sync {
    /// Up to `limit` entries that come just before entry `before`, or else the newest.
    fn read(&self, request: TranscriptRequest, limit: usize, before: Option<u64>) -> Result<Transcript, Error>;

    /// One entry with nothing left out. Only a reader that shortens entries needs its own.
    fn entry(&self, request: TranscriptRequest, index: u64) -> Result<Option<Entry>, Error> {
        Ok(self.read(request, 1, Some(index.saturating_add(1)))?.entries.pop().filter(|entry| entry.index == index))
    }
}

/// The transcripts that a run keeps itself.
pub struct StoredTranscripts;

impl TranscriptReader for StoredTranscripts {
    fn read(&self, request: TranscriptRequest, limit: usize, before: Option<u64>) -> Result<Transcript, Error> {
        request.run.transcript(request.branch, request.state, request.invoke, limit, before)
    }

    fn entry(&self, request: TranscriptRequest, index: u64) -> Result<Option<Entry>, Error> {
        request.run.transcript_entry(request.branch, request.state, request.invoke, index)
    }
}

impl Watched {
    pub fn transcript(&mut self, look: &Look, reader: &dyn TranscriptReader) -> Result<Value> {
        let moment = self.moment(&Look::default())?;
        let opened = moment.open(look)?;
        let Some(index) = look.entry else { return moment.messages(&opened, look, reader) };
        let entry = moment.requests(&opened).find_map(|request| reader.entry(request, index).transpose());
        Ok(encoded(&entry.ok_or_else(|| InspectorError::Missing(format!("entry {index} in that transcript")))??))
    }

    /// Every visit in a line, and each agent's newest messages if there is a reader.
    pub fn all_visits(&mut self, look: &Look, reader: Option<&dyn TranscriptReader>) -> Result<Value> {
        let moment = self.moment(look)?;
        let rows = moment.story.visits_until(moment.at).iter().enumerate().map(|(number, visit)| {
            let reader = reader.filter(|_| visit.kind == ActionKind::Agent);
            let transcript =
                reader.map(|reader| moment.messages(&moment.open_number(number)?, look, reader)).transpose()?;
            Ok(merged(&moment.row(visit), &object! { "transcript": transcript }))
        });
        rows.collect()
    }
}

impl Moment<'_> {
    fn requests<'a>(&'a self, opened: &'a Opened) -> impl Iterator<Item = TranscriptRequest<'a>> {
        let (run, visit) = (self.follower.run(), opened.visit);
        opened.branches.iter().map(move |branch| TranscriptRequest {
            run,
            branch,
            state: &visit.state,
            invoke: visit.invoke,
        })
    }

    fn messages(&self, opened: &Opened, look: &Look, reader: &dyn TranscriptReader) -> Result<Value> {
        let read = self
            .requests(opened)
            .map(|request| reader.read(request, look.limit.unwrap_or(NEWEST).min(MAX_PAGE), look.before));
        let mut found =
            read.filter(|transcript| !transcript.as_ref().is_ok_and(|transcript| transcript.entries.is_empty()));
        Ok(encoded(&found.next().transpose()?.unwrap_or_default()))
    }
}
