//! Bounds the memory of a wide map: the jobs of one state start only as those before them make room.
//!
//! A job that waits for room is not rendered, so it costs nothing. Its action is pending all the same, and the log
//! does not tell it from one that runs. Each state has a room of its own, so a crowded one holds up no other.

use super::Machine;
use super::job::{JobId, Operand, WorkSpec};
use super::program::Site;
use super::tree::Inst;
use crate::limits::{MAX_JOB_BYTES, MAX_JOBS, size_of_value};
use foldhash::HashMap;
use std::collections::{BTreeMap, VecDeque};

/// What every job weighs besides its text, so that [`MAX_JOBS`] of them fill a state's room.
const BARE_WEIGHT: u32 = (MAX_JOB_BYTES / MAX_JOBS) as u32;

#[derive(Clone, Default)]
pub(super) struct Pacing {
    /// The weight of each state's jobs that are out.
    loads: HashMap<Site, usize>,
    /// The actions that wait for room, in order. No queue is empty.
    waiting: BTreeMap<Site, VecDeque<Inst>>,
}

impl Pacing {
    pub fn has_room(&self, site: Site) -> bool {
        self.loads.get(&site).is_none_or(|&load| load < MAX_JOB_BYTES)
    }

    pub fn wait_for_room(&mut self, inst: Inst) {
        self.waiting.entry(inst.site).or_default().push_back(inst);
    }

    /// A state that has both room and an action that waits for it.
    pub fn ready_state(&self) -> Option<Site> {
        self.waiting.keys().copied().find(|&site| self.has_room(site))
    }

    pub fn take_ready(&mut self) -> Option<Inst> {
        let site = self.ready_state()?;
        let queue = self.waiting.get_mut(&site)?;
        let inst = queue.pop_front();
        if queue.is_empty() {
            self.waiting.remove(&site);
        }
        inst
    }

    pub fn forget_waiting(&mut self) {
        self.waiting.clear();
    }
}

/// About how much memory a job takes while it is out. A gate or a merge may be out for days, and weighs nothing.
pub(super) fn weight(work: &WorkSpec) -> u32 {
    let of_text = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let of_operand = |operand: &Operand| if let Operand::Value(value) = operand { size_of_value(value) } else { 0 };
    let bytes: usize = match work {
        WorkSpec::Agent { task, resume, .. } => of_text(task) + of_text(resume),
        WorkSpec::Script { run, env, stdin } => {
            let words = run.iter().map(String::len);
            words.chain(env.iter().map(|(_, value)| of_operand(value))).sum::<usize>() + of_text(stdin)
        }
        WorkSpec::Function { args } => args.iter().map(of_operand).sum(),
        WorkSpec::User { .. } | WorkSpec::Merge(_) => return 0,
    };
    BARE_WEIGHT + bytes.min(MAX_JOB_BYTES) as u32
}

impl Machine {
    /// Notes that a function has begun and now waits, so that it no longer counts against
    /// [`MAX_JOBS`]. Call it at most once for a job.
    pub fn note_waiting(&mut self, job: JobId) {
        if let Some(pending) = self.pending(job.inst).filter(|_| self.is_wanted(job)) {
            self.set_weight(job.inst, pending.weight.saturating_sub(BARE_WEIGHT));
        }
    }

    /// Sets the weight of the job that the action at `inst` has out.
    pub(super) fn set_weight(&mut self, inst: Inst, weight: u32) {
        let Some(pending) = self.pending_mut(inst).filter(|pending| pending.weight != weight) else { return };
        let earlier = std::mem::replace(&mut pending.weight, weight);
        if let Some(live) = &mut self.live {
            let load = live.pacing.loads.entry(inst.site).or_default();
            *load = (*load + weight as usize).saturating_sub(earlier as usize);
        }
    }
}
