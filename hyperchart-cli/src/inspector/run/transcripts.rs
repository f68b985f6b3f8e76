//! What agents said, read only when it is asked for.

use super::lists::VisitRow;
use super::visit::VisitRecords;
use super::{BranchView, Moment, plain};
use crate::inspector::error::{InspectorError, Result};
use crate::inspector::query::{MAX_PAGE, Query, required};
use hyperchart::log::{Seq, StatePath};
use hyperchart::model::chart::ActionKind;
use hyperchart_runner::agents::{Entry, Transcript};
use hyperchart_runner::{Error, Run};
use serde::Serialize;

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

/// A visit in a line, with its agent's newest messages.
#[derive(Serialize)]
pub(in crate::inspector) struct VisitWithTranscript {
    #[serde(flatten)]
    row: VisitRow,
    #[serde(skip_serializing_if = "Option::is_none")]
    transcript: Option<Transcript>,
}

/// Removes the codes for a terminal that tools print.
fn without_codes(mut entry: Entry) -> Entry {
    entry.text = plain(&entry.text);
    if let Some(result) = entry.tool.as_mut().and_then(|tool| tool.result.as_mut()) {
        *result = plain(result);
    }
    entry
}

impl BranchView {
    pub(in crate::inspector) fn transcript(
        &mut self,
        query: &Query,
        reader: &dyn TranscriptReader,
    ) -> Result<Transcript> {
        let moment = self.moment(&Query::default())?;
        moment.transcript(&moment.records_of(query)?, query, reader)
    }

    /// One entry, with nothing left out.
    pub(in crate::inspector) fn transcript_entry(
        &mut self,
        query: &Query,
        reader: &dyn TranscriptReader,
    ) -> Result<Entry> {
        let index = *required(&query.entry, "entry")?;
        let moment = self.moment(&Query::default())?;
        let records = moment.records_of(query)?;
        let found = moment.requests(&records).find_map(|request| reader.entry(request, index).transpose());
        let entry = found.ok_or_else(|| InspectorError::Missing(format!("entry {index} in that transcript")))??;
        Ok(without_codes(entry))
    }

    /// Every visit. Transcripts are read only if there is a reader.
    pub(in crate::inspector) fn all_visits(
        &mut self,
        query: &Query,
        reader: Option<&dyn TranscriptReader>,
    ) -> Result<Vec<VisitWithTranscript>> {
        let moment = self.moment(query)?;
        let rows = moment.index.visits_until(moment.at).iter().enumerate().map(|(number, visit)| {
            let transcript = match reader {
                Some(reader) if visit.kind == ActionKind::Agent => {
                    Some(moment.transcript(&moment.records_of_number(number)?, query, reader)?)
                }
                _ => None,
            };
            Ok(VisitWithTranscript { row: moment.row(visit), transcript })
        });
        rows.collect()
    }
}

impl Moment<'_> {
    fn requests<'a>(&'a self, records: &'a VisitRecords) -> impl Iterator<Item = TranscriptRequest<'a>> {
        let run = self.follower.run();
        let visit = records.visit;
        records.branches.iter().map(move |branch| TranscriptRequest {
            run,
            branch,
            state: &visit.state,
            invoke: visit.invoke,
        })
    }

    fn transcript(&self, records: &VisitRecords, query: &Query, reader: &dyn TranscriptReader) -> Result<Transcript> {
        for request in self.requests(records) {
            let found = reader.read(request, query.limit.unwrap_or(NEWEST).min(MAX_PAGE), query.before)?;
            if !found.entries.is_empty() {
                return Ok(Transcript { entries: found.entries.into_iter().map(without_codes).collect(), ..found });
            }
        }
        Ok(Transcript::default())
    }
}
