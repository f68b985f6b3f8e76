//! Progress on stderr: plain lines in a pipe, and a live display on a terminal.

use super::front::tell;
use super::screen::Screen;
use super::words::{account, phase, span, spending, tally};
use crate::run::Gate;
use crate::{RunEvent, clock};
use hyperchart::Str;
use hyperchart::log::{Fact, MAIN, Seq, StatePath, Usage, Verdict};
use hyperchart::machine::{Machine, MapView, PendingView};
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// The most maps, and the most actions, that the display lists.
const ROWS: usize = 8;

/// The display takes no more than this share of the engine's time.
const ENGINE_SHARE: u32 = 10;

/// What the display needs to know of one branch.
pub(super) struct Glimpse {
    branch: Str,
    maps: Vec<MapView>,
    pending: Vec<PendingView>,
    gates: HashSet<Seq>,
    usage: Usage,
    cost: Duration,
}

impl Glimpse {
    pub fn of(branch: &Str, machine: &Machine) -> Self {
        let began = Instant::now();
        let (mut maps, pending) = (machine.maps(), machine.pending_views(ROWS + 1));
        maps.truncate(ROWS);
        let gates = machine.gates().iter().map(|gate| gate.attempt).collect();
        Self { branch: branch.clone(), maps, pending, gates, usage: machine.usage(), cost: began.elapsed() }
    }

    pub fn has(&self, gate: &Gate) -> bool {
        self.branch == gate.branch_id && self.gates.contains(&gate.seq_id)
    }
}

pub(super) struct Progress {
    screen: Option<Screen>,
    /// The display's rows.
    shown: Vec<String>,
    /// Lines that stay, and have not been printed.
    lines: Vec<String>,
    activity: HashMap<(Str, StatePath), String>,
    next_glimpse: Instant,
}

fn on_branch(branch: &str, line: String) -> String {
    if branch == MAIN { line } else { format!("[{branch}] {line}") }
}

impl Progress {
    pub fn new() -> Self {
        Self {
            screen: Screen::open(),
            shown: Vec::new(),
            lines: Vec::new(),
            activity: HashMap::new(),
            next_glimpse: Instant::now(),
        }
    }

    pub fn say(&mut self, line: String) {
        self.lines.push(line);
    }

    pub fn note(&mut self, event: RunEvent) {
        match event {
            RunEvent::Activity { branch, state, text } if self.screen.is_some() => {
                _ = self.activity.insert((branch, state), text)
            }
            RunEvent::Notice { branch, state, notice } => {
                self.lines.push(on_branch(&branch, format!("{state}: {}", notice.text.unwrap_or_default())));
                self.lines.extend(notice.artifacts.iter().map(|path| format!("  {path}")));
            }
            RunEvent::ReplyRefused { branch, state, reason } => {
                self.lines.push(on_branch(&branch, format!("{state}: its entry in the replies was refused: {reason}")))
            }
            RunEvent::Fact { branch, record } => {
                if let Fact::Invoked { action, .. } | Fact::Completed { action, .. } = &record.fact
                    && !self.activity.is_empty()
                {
                    self.activity.remove(&(branch.clone(), action.state.clone()));
                }
                if self.is_worth_a_line(&record.fact) {
                    self.lines.push(on_branch(&branch, account(&record.fact)));
                }
            }
            _ => {}
        }
    }

    /// The display already shows what has started, and counts a map's items.
    fn is_worth_a_line(&self, fact: &Fact) -> bool {
        match fact {
            Fact::Args { .. } | Fact::Session { .. } | Fact::Usage { .. } | Fact::Failed(_) => false,
            Fact::Invoked { .. } | Fact::Actor(_) => self.screen.is_none(),
            Fact::Completed { action, .. } | Fact::Validated { action, verdict: Verdict::Accepted, .. } => {
                self.screen.is_none() || !action.state.as_str().contains(['#', '@'])
            }
            _ => true,
        }
    }

    pub fn wants_glimpse(&self) -> bool {
        self.screen.is_some() && Instant::now() >= self.next_glimpse
    }

    /// Prints the lines that stay. The display makes way, and then comes back under them.
    pub fn flush(&mut self) {
        if !self.lines.is_empty() {
            self.screen.iter_mut().for_each(Screen::clear);
            tell(&std::mem::take(&mut self.lines).join("\n"));
        }
        self.screen.iter_mut().for_each(|screen| screen.draw(&self.shown));
    }

    /// Takes the display off the screen, until it is drawn again.
    pub fn clear(&mut self) {
        self.shown.clear();
        self.flush();
    }

    pub fn draw(&mut self, glimpses: &[Glimpse]) {
        self.next_glimpse =
            Instant::now() + glimpses.iter().map(|glimpse| glimpse.cost).sum::<Duration>() * ENGINE_SHARE;
        self.shown = glimpses.iter().flat_map(|glimpse| self.rows(glimpse)).collect();
        self.flush();
    }

    fn rows(&self, glimpse: &Glimpse) -> Vec<String> {
        let mut rows: Vec<_> = glimpse.maps.iter().map(|map| format!("{}: {}", map.state, tally(map))).collect();
        for pending in glimpse.pending.iter().take(ROWS) {
            let activity = self.activity.get(&(glimpse.branch.clone(), pending.state.clone()));
            rows.push(format!("{}{}", doing(pending), activity.map(|text| format!(": {text}")).unwrap_or_default()));
        }
        rows.extend((glimpse.pending.len() > ROWS).then(|| "and more".into()));
        rows.extend((glimpse.usage != Usage::default()).then(|| format!("spent: {}", spending(&glimpse.usage))));
        rows.into_iter().map(|row| on_branch(&glimpse.branch, row)).collect()
    }
}

/// A pending action in a line: `write (agent, 3m 20s)`.
pub(super) fn doing(pending: &PendingView) -> String {
    let now = clock::now();
    let age = now.saturating_sub(pending.started_at) / 1000 * 1000;
    format!("{} ({}, {}{})", pending.state, pending.kind.name(), span(age), phase(pending))
}
