//! `transcript`.

use super::commands::TranscriptArgs;
use super::context::{CliContext, tell, write_out, write_while_read};
use super::words::timestamp;
use crate::agents::{Entry, EntryKind};
use crate::run::{AgentVisit, Follower};
use crate::text::{printable, printable_json};
use crate::{Error, Result};
use hyperchart::log::{Fact, Seq};
use serde::Serialize;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// An element of the array that `--json` prints.
#[derive(Serialize)]
struct VisitEntry<'a> {
    invoke: Seq,
    #[serde(flatten)]
    entry: &'a Entry,
}

/// What has been printed so far.
#[derive(Default)]
struct Printer {
    as_json: bool,
    has_printed: bool,
    /// The visit, and its next entry.
    invoke: Seq,
    next: u64,
    /// Whether that is a tool call, of which only the result is still to be printed.
    awaits_result: bool,
}

impl CliContext {
    pub(super) fn transcript(&self, args: &TranscriptArgs) -> Result<()> {
        let run = self.find(&args.run.name)?;
        let mut follower = run.follow(&args.branch.name, None)?;
        let mut printer = Printer { as_json: self.wants_json(), ..Printer::default() };
        let mut visits = Vec::new();
        let mut may_have_new_visit = true;
        loop {
            let is_live = args.follow && follower.state()?.is_under_way();
            follower.refresh(|_, record| may_have_new_visit |= matches!(record.fact, Fact::Invoked { .. }))?;
            if std::mem::take(&mut may_have_new_visit) || !is_live {
                visits = match run.agent_visits(&args.branch.name, &args.state) {
                    Err(Error::NoAgent { is_ambiguous: false, .. }) if is_live && has_state(&follower, &args.state) => {
                        Vec::new()
                    }
                    visits => visits?,
                };
            }
            let mut is_at_work = is_live && visits.is_empty();
            let first = printer.invoke;
            for visit in visits.iter().filter(|visit| visit.invoke >= first) {
                let machine = follower.machine();
                let open = machine.instance(&visit.state).and_then(|instance| machine.open_visit(instance));
                is_at_work = is_live && open == Some(visit.invoke);
                let entries = run.transcript_from(visit, if visit.invoke == first { printer.next } else { 0 })?;
                if !write_while_read(&printer.more(visit, &entries, is_at_work))? {
                    return Ok(());
                }
            }
            if !is_at_work {
                return printer.finish();
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}

/// Whether `target` could be a state of the chart, so that a misspelt one is not waited for.
fn has_state(follower: &Follower, target: &str) -> bool {
    let template = hyperchart::log::StatePath::from(target).template();
    let name = template.rsplit('.').next().unwrap_or_default();
    follower.machine().program().charts().flat_map(|(chart, _)| &chart.nodes).any(|node| node.id == name)
}

impl Printer {
    /// What to print of `entries`. While the agent `is_at_work`, it stops at a tool call that has yet to end.
    fn more(&mut self, visit: &AgentVisit, entries: &[Entry], is_at_work: bool) -> String {
        let mut text = String::new();
        if self.invoke != visit.invoke {
            (self.invoke, self.next, self.awaits_result) = (visit.invoke, 0, false);
            if !self.as_json {
                text += &format!("== {} (record {}) ==\n", visit.state, visit.invoke);
            }
        }
        for entry in entries {
            // A call of an earlier attempt will never end.
            let is_current = is_at_work && entries.last().is_some_and(|last| last.attempt == entry.attempt);
            let is_unfinished = is_current && entry.tool.as_ref().is_some_and(|tool| tool.result.is_none());
            if !self.as_json && !std::mem::replace(&mut self.awaits_result, is_unfinished) {
                text += &said(entry);
            }
            if is_unfinished {
                break;
            }
            if self.as_json {
                text += if self.has_printed { ",\n" } else { "[\n" };
                let entry = hyperchart::Value::encode(&VisitEntry { invoke: visit.invoke, entry });
                text += &entry.unwrap_or_default().to_string();
            } else {
                text += &result(entry);
            }
            (self.next, self.has_printed) = (entry.index + 1, true);
        }
        if self.as_json { printable_json(&text) } else { printable(&text).into_owned() }
    }

    fn finish(self) -> Result<()> {
        match (self.as_json, self.has_printed) {
            (true, true) => write_out("\n]\n")?,
            (true, false) => write_out("[]\n")?,
            (false, true) => {}
            (false, false) => tell("note: nothing was said; a dry run has no conversation"),
        }
        Ok(())
    }
}

/// Indented, so that an agent's text cannot pass for a heading.
fn indented(text: &str) -> String {
    text.trim_end().lines().map(|line| format!("  {line}\n")).collect()
}

fn said(entry: &Entry) -> String {
    let who = match (entry.kind, &entry.tool) {
        (_, Some(tool)) => format!("tool {}", crate::text::shortened(&tool.name, 80)),
        (EntryKind::Prompt, _) => "prompt".into(),
        (EntryKind::Steer, _) => "you".into(),
        (EntryKind::Thinking, _) => "thinking".into(),
        (EntryKind::Notice, _) => "note".into(),
        _ => "agent".into(),
    };
    format!("\n{} {who}:\n{}", timestamp(entry.time), indented(&entry.text))
}

fn result(entry: &Entry) -> String {
    let Some(tool) = &entry.tool else { return String::new() };
    match &tool.result {
        Some(result) => format!("{}:\n{}", if tool.is_error { "error" } else { "result" }, indented(result)),
        None => "no result\n".into(),
    }
}
