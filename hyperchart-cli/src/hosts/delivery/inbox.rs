//! Chooses what a conversation is told next, and keeps the receipts.

use super::news::{News, NewsKind, WatchedRun};
use super::{Conversation, wording};
use crate::hosts::digest::{self, Fields};
use hyperchart::Value;
use hyperchart_runner::internal::safe_dir_name;
use hyperchart_runner::store::StoreError;
use hyperchart_runner::{Error, Result, Run, Runner};
use std::collections::BTreeMap;

/// Hosts cut long notices short, so what does not fit in about this many bytes waits for the next.
const NOTICE_BYTES: usize = 6000;

/// The runs that a conversation follows, in the order of their ids.
pub(crate) struct Inbox {
    runner: Runner,
    conversation: Conversation,
    watches: BTreeMap<String, WatchedRun>,
}

/// How far a piece of news has come.
#[derive(Clone, Copy)]
enum Stage {
    Claimed,
    Shown,
}

/// One receipt, whether or not it exists.
struct Receipt<'a> {
    run: &'a Run,
    news: &'a News,
    audience: String,
}

impl Receipt<'_> {
    fn exists(&self) -> Result<bool> {
        self.run.receipts(&self.news.branch).has(self.news.seq, &self.audience)
    }

    /// Of all who ask, only one gets true.
    fn claim(&self) -> Result<bool> {
        Ok(!self.exists()? && self.run.receipts(&self.news.branch).claim(self.news.seq, &self.audience)?)
    }
}

impl Inbox {
    pub fn new(runner: &Runner, conversation: &Conversation) -> Self {
        Self { runner: runner.clone(), conversation: conversation.clone(), watches: BTreeMap::new() }
    }

    pub fn watches(&self) -> impl DoubleEndedIterator<Item = &WatchedRun> {
        self.watches.values()
    }

    /// Looks at each run again. One that cannot be reached just now has no news.
    pub fn refresh(&mut self) {
        self.look(false, None);
        self.conversation.note_look();
    }

    fn look(&mut self, is_settled: bool, except: Option<&Run>) {
        let mut known = std::mem::take(&mut self.watches);
        let except = except.map(|run| safe_dir_name(run.id()));
        for entry in self.conversation.entries().into_iter().filter(|entry| Some(entry) != except.as_ref()) {
            let find = || self.runner.find(&self.conversation.address(&entry).unwrap_or_default()).map(WatchedRun::new);
            let watch = known.remove(&entry).map_or_else(find, Ok);
            match watch.and_then(|mut watch| watch.refresh(is_settled).map(|()| watch)) {
                Ok(watch) if watch.damage.is_none() || exists(&watch.run) => _ = self.watches.insert(entry, watch),
                Ok(_) | Err(Error::Store(StoreError::NoSuchRun(_))) => self.conversation.forget(&entry),
                Err(_) => {}
            }
        }
    }

    fn receipt<'a>(&self, watch: &'a WatchedRun, news: &'a News, stage: Stage) -> Receipt<'a> {
        let stage = match stage {
            Stage::Claimed => "claimed",
            Stage::Shown => "shown",
        };
        Receipt { run: &watch.run, news, audience: format!("{}-{}-{stage}", self.conversation.name, news.occasion) }
    }

    /// The one gate that the person is being asked, or else is to be asked next.
    fn current_gate<'a>(
        &self,
        watches: impl Iterator<Item = &'a WatchedRun>,
    ) -> Result<Option<(&'a WatchedRun, &'a News)>> {
        let mut gates: Vec<_> = news_of(watches).filter(|(_, news)| news.kind == NewsKind::Gate).collect();
        gates.sort_by_key(|(watch, news)| (watch.run.id(), news.seq));
        for &(watch, news) in &gates {
            if self.receipt(watch, news, Stage::Claimed).exists()? {
                return Ok(Some((watch, news)));
            }
        }
        Ok(gates.first().copied())
    }

    /// Every ending, and then the current gate.
    fn due(&self) -> Result<impl Iterator<Item = (&WatchedRun, &News)>> {
        let endings = news_of(self.watches()).filter(|(_, news)| news.kind != NewsKind::Gate);
        Ok(endings.chain(self.current_gate(self.watches())?))
    }

    /// Claims what is due, and gives the notice for the host to show.
    pub fn take(&self) -> Result<Option<String>> {
        let Ok(_turn) = self.conversation.turn() else { return Ok(None) };
        let mut parts = Vec::new();
        for (watch, news) in self.due()? {
            let claim = self.receipt(watch, news, Stage::Claimed);
            let mut tell = || -> Result<bool> {
                if claim.exists()? || self.conversation.is_held(&watch.run) {
                    return Ok(true);
                }
                let part = part(watch, news)?;
                let fits =
                    parts.is_empty() || parts.iter().chain([&part]).map(String::len).sum::<usize>() <= NOTICE_BYTES;
                parts.extend((fits && claim.claim()?).then_some(part));
                Ok(fits)
            };
            // What has been claimed must be handed over, whatever becomes of the rest.
            if !tell().unwrap_or(true) {
                break;
            }
        }
        Ok((!parts.is_empty()).then(|| format!("{}\n\n{}", wording::PREAMBLE, parts.join("\n\n"))))
    }

    /// Notes that a tool's answer tells how `branch` stands in `watch`. Says whether its gate is the current one.
    pub fn report(&mut self, watch: &WatchedRun, branch: &str) -> Result<bool> {
        self.mark_told(watch, |news| news.branch == branch)
    }

    /// Notes that the conversation itself left `run` stopped.
    pub fn report_stop(&mut self, run: &Run) -> Result<()> {
        let mut watch = WatchedRun::new(run.clone());
        watch.refresh(true)?;
        self.mark_told(&watch, |news| matches!(news.kind, NewsKind::Stopped | NewsKind::Died)).map(drop)
    }

    /// A gate that is not the current one stays untold. Says whether a gate was told.
    fn mark_told(&mut self, watch: &WatchedRun, is_meant: impl Fn(&News) -> bool) -> Result<bool> {
        let Ok(_turn) = self.conversation.turn() else { return Ok(false) };
        let mut has_asked = false;
        for news in watch.news.iter().filter(|news| is_meant(news)) {
            if news.kind == NewsKind::Gate {
                self.look(true, Some(&watch.run));
                let current = self.current_gate(self.watches().chain([watch]))?;
                if !current.is_some_and(|(_, current)| std::ptr::eq(current, news)) {
                    continue;
                }
                has_asked = true;
            }
            self.receipt(watch, news, Stage::Claimed).claim()?;
            self.receipt(watch, news, Stage::Shown).claim()?;
        }
        Ok(has_asked)
    }

    /// The host has shown what was claimed. A complete run that has been told of is followed no more.
    pub fn confirm(&mut self) -> Result<()> {
        self.settle(|inbox, watch, news| inbox.receipt(watch, news, Stage::Shown).claim().map(drop))
    }

    /// The host has lost what was claimed and not shown, so it is due again.
    pub fn withdraw(&mut self) -> Result<()> {
        self.settle(|inbox, watch, news| {
            let claim = inbox.receipt(watch, news, Stage::Claimed);
            watch.run.receipts(&news.branch).withdraw(news.seq, &claim.audience)
        })
    }

    fn settle(&mut self, unconfirmed: impl Fn(&Self, &WatchedRun, &News) -> Result<()>) -> Result<()> {
        let Ok(_turn) = self.conversation.turn() else { return Ok(()) };
        self.look(true, None);
        for (entry, watch) in &self.watches {
            let mut finished = 0;
            for news in &watch.news {
                let shown = self.receipt(watch, news, Stage::Shown);
                if self.receipt(watch, news, Stage::Claimed).exists()? && !shown.exists()? {
                    unconfirmed(self, watch, news)?;
                }
                finished += usize::from(news.kind == NewsKind::Complete && shown.exists()?);
            }
            if finished > 0 && finished == watch.branches.len() && !self.conversation.is_held(&watch.run) {
                self.conversation.forget(entry);
            }
        }
        self.refresh();
        Ok(())
    }
}

fn news_of<'a>(watches: impl Iterator<Item = &'a WatchedRun>) -> impl Iterator<Item = (&'a WatchedRun, &'a News)> {
    watches.flat_map(|watch| watch.news.iter().map(move |news| (watch, news)))
}

/// Our words, and then all that others wrote as one line of JSON.
fn part(watch: &WatchedRun, news: &News) -> Result<String> {
    let branch = watch.branch(&news.branch);
    let facts: Value = match (branch, branch.and_then(|branch| branch.gate.as_ref())) {
        (Some(_), Some(gate)) if news.kind == NewsKind::Gate => digest::gate(gate),
        (Some(branch), _) => digest::result(&branch.overview()?, branch.follower.machine()).done(),
        (None, _) => (Fields::default().with("runId", watch.run.id()))
            .with("error", watch.damage.as_ref().map(|damage| digest::clipped(damage, digest::PASSAGE)))
            .done(),
    };
    Ok(format!("{} {}\n{}", wording::headline(news.kind), wording::advice(news.kind), digest::inert(&facts)))
}

/// A run that has been deleted can look damaged.
fn exists(run: &Run) -> bool {
    !matches!(run.store().read_log(0), Err(StoreError::NoSuchRun(_)))
}
