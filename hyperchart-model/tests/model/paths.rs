//! The check that a state has completed, against trying every run of a random chart.

use crate::fuzz::seeded;
use crate::shorthand::{chart, diagnostics};
use hyperchart_model::check::Code;
use proptest::prelude::*;
use std::collections::HashSet;

/// Scripts in each of the two regions, and after the parallel.
const SIZE: usize = 3;
const SCOPES: [&str; 3] = ["a.r.", "a.s.", ""];

/// Targets are places in the script's own scope, where `SIZE` is the final.
#[derive(Clone, Debug)]
struct Script {
    go: usize,
    after: Option<usize>,
    /// Without this, `STOP` bubbles to the parallel.
    stop: Option<usize>,
}

fn script() -> impl Strategy<Value = Script> {
    let target = |chance| prop::option::weighted(chance, 0..=SIZE);
    (1..=SIZE, target(0.2), target(0.7)).prop_map(|(go, after, stop)| Script { go, after, stop })
}

fn id(place: usize) -> String {
    if place == SIZE { "z".into() } else { format!("s{place}") }
}

fn path(script: usize) -> String {
    format!("{}{}", SCOPES[script / SIZE], id(script % SIZE))
}

/// Whether some run starts `reader` before `producer` has completed.
fn can_miss(scripts: &[Script], exit: usize, reader: usize, producer: usize) -> bool {
    let mut seen = HashSet::new();
    let mut pending = vec![[0, 0, SIZE]];
    while let Some(active) = pending.pop() {
        if !seen.insert(active) {
            continue;
        }
        for (scope, place) in active.into_iter().enumerate().filter(|&(_, place)| place < SIZE) {
            let at = scope * SIZE + place;
            if at == reader {
                return true;
            }
            let Script { go, after, stop } = scripts[at];
            let completions = [Some(go), stop].into_iter().filter(|_| at != producer);
            for target in completions.flatten().chain(after) {
                let mut next = active;
                next[scope] = target;
                pending.push(if scope < 2 && next == [SIZE; 3] { [SIZE, SIZE, 0] } else { next });
            }
            if scope < 2 && stop.is_none() && at != producer {
                pending.push([SIZE, SIZE, exit]);
            }
        }
    }
    false
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn a_read_is_refused_exactly_when_a_run_can_miss_it(
        scripts in prop::collection::vec(script(), 3 * SIZE),
        exit in 0..=SIZE,
        reader in 0..3 * SIZE,
        producer in 0..3 * SIZE,
    ) {
        let mut text = format!(
            "'a':{{'kind':'parallel','regions':['r','s'],'onDone':'s0',$ON{{'STOP':'{}'}}}},'a.r.z':$END,'a.s.z':$END,\
             'a.r':{{'kind':'region','initial':'s0'}},'a.s':{{'kind':'region','initial':'s0'}}",
            id(exit)
        );
        for (at, script) in scripts.iter().enumerate() {
            let work = if at == reader { format!("$READS('{}')$", path(producer)) } else { "$SCRIPT".into() };
            let stop = script.stop.map(|to| format!(",'STOP':'{}'", id(to))).unwrap_or_default();
            let after = script.after.map(|to| format!(",'after':{{'delayMs':1,'target':'{}'}}", id(to)));
            text += &format!(",'{}':{{{work},$ON{{'GO':'{}'{stop}}}{}}}", path(at), id(script.go), after.unwrap_or_default());
        }
        let refused = diagnostics(&chart(&text)).iter().any(|found| found.code == Code::NonDominatedRef);
        prop_assert_eq!(refused, can_miss(&scripts, exit, reader, producer), "{}", text);
    }
}
