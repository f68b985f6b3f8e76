//! Progress on stderr: plain lines in a pipe, and a live display on a terminal.

use super::context::tell;
use super::screen::Screen;
use super::words::{account, map_progress, phase, span, spending, turn};
use crate::run::Gate;
use crate::{RunEvent, clock};
use hyperchart::Str;
use hyperchart::log::{Fact, MAIN, Seq, StatePath, Usage, Verdict};
use hyperchart::machine::{Machine, MapView, PendingView, QueuedMerge};
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// The most maps, and the most actions, that the display lists.
const ROWS: usize = 8;

/// Lines are printed when this many have gathered, so that a wide map's are not all held at once.
const MOST_LINES_HELD: usize = 1_000;

/// The display takes no more than this share of the engine's time.
const ENGINE_SHARE: u32 = 10;

/// What the display needs to know of one branch.
pub(super) struct BranchActivity {
    branch: Str,
    maps: Vec<MapView>,
    pending: Vec<PendingView>,
    merges: Vec<QueuedMerge>,
    gates: HashSet<Seq>,
    usage: Usage,
    cost: Duration,
}

impl BranchActivity {
    pub fn of(branch: &Str, machine: &Machine) -> Self {
        let began = Instant::now();
        let pending = machine.pending_views(ROWS + 1);
        let mut maps = machine.maps();
        maps.truncate(ROWS);
        let gates = machine.gates().iter().map(|gate| gate.attempt).collect();
        Self {
            branch: branch.clone(),
            maps,
            pending,
            merges: machine.merge_queue(),
            gates,
            usage: machine.usage(),
            cost: began.elapsed(),
        }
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
    next_look: Instant,
}

fn on_branch(branch: &str, line: String) -> String {
    if branch == MAIN { line } else { format!("[{branch}] {line}") }
}

/// The notice of a `final` that does not end the run.
pub(super) fn nested_notice(branch: &str, state: &StatePath, notice: &hyperchart::machine::Notice) -> String {
    let files: String = notice.artifacts.iter().map(|path| format!("\n  {path}")).collect();
    on_branch(branch, format!("{state}: {}{files}", notice.text.as_deref().unwrap_or_default()))
}

impl Progress {
    pub fn new() -> Self {
        Self {
            screen: Screen::open(),
            shown: Vec::new(),
            lines: Vec::new(),
            activity: HashMap::new(),
            next_look: Instant::now(),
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
                self.lines.push(nested_notice(&branch, &state, &notice));
            }
            RunEvent::Warning { branch, state, text } => {
                self.lines.push(on_branch(&branch, format!("{state}: {text}")))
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
            Fact::Snapshot(snapshot) => snapshot.changes.is_some() || !snapshot.notes.is_empty(),
            Fact::Invoked { .. } | Fact::Computed(_) | Fact::Actor(_) => self.screen.is_none(),
            Fact::Completed { action, .. } | Fact::Validated { action, verdict: Verdict::Accepted, .. } => {
                self.screen.is_none() || !action.state.as_str().contains(['#', '@'])
            }
            _ => true,
        }
    }

    pub fn is_full(&self) -> bool {
        self.lines.len() >= MOST_LINES_HELD
    }

    pub fn wants_activities(&self) -> bool {
        self.screen.is_some() && Instant::now() >= self.next_look
    }

    /// Prints the lines that stay. The display makes way, and then comes back under them.
    pub fn flush(&mut self) {
        if !self.lines.is_empty() {
            if let Some(screen) = &mut self.screen {
                screen.clear();
            }
            tell(&std::mem::take(&mut self.lines).join("\n"));
        }
        if let Some(screen) = &mut self.screen {
            screen.draw(&self.shown);
        }
    }

    /// Takes the display off the screen, until it is drawn again.
    pub fn clear(&mut self) {
        self.shown.clear();
        self.flush();
    }

    pub fn draw(&mut self, activities: &[BranchActivity]) {
        self.next_look =
            Instant::now() + activities.iter().map(|activity| activity.cost).sum::<Duration>() * ENGINE_SHARE;
        self.shown = activities.iter().flat_map(|activity| self.rows(activity)).collect();
        self.flush();
    }

    fn rows(&self, activity: &BranchActivity) -> Vec<String> {
        let mut rows: Vec<_> =
            activity.maps.iter().map(|map| format!("{}: {}", map.state, map_progress(map))).collect();
        for pending in activity.pending.iter().take(ROWS) {
            let doing = describe_pending(pending, &activity.merges);
            let activity = self.activity.get(&(activity.branch.clone(), pending.state.clone()));
            rows.push(format!("{doing}{}", activity.map(|text| format!(": {text}")).unwrap_or_default()));
        }
        if activity.pending.len() > ROWS {
            rows.push("and more".into());
        }
        if activity.usage != Usage::default() {
            rows.push(format!("spent: {}", spending(&activity.usage)));
        }
        rows.into_iter().map(|row| on_branch(&activity.branch, row)).collect()
    }
}

/// A pending action in a line: `write (agent, 3m 20s)`.
pub(super) fn describe_pending(pending: &PendingView, merges: &[QueuedMerge]) -> String {
    let now = clock::now();
    let age = now.saturating_sub(pending.started_at) / 1000 * 1000;
    format!("{} ({}, {}{}{})", pending.state, pending.kind.name(), span(age), phase(pending), turn(merges, pending))
}
