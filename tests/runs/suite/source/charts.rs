//! Charts whose steps are shell code from their arguments.

use hyperchart::chart;
use serde_json::Value;

chart! {
    pub chart Steps(one: String, two: String) {
        script first { run: ["sh", "-ec", one], on DONE => between }
        user between { prompt: "Go on?", on YES => second }
        script second { run: ["sh", "-ec", two], on DONE => review }
        user review { prompt: "Ship {diff()}?", on YES => done }
        final done;
    }
}

chart! {
    pub chart OneAgent {
        agent edit { task: "Edit.", on DONE => review }
        user review { prompt: "Good?", on YES => done }
        final done;
    }
}

chart! {
    pub chart Items(codes: Vec<String>, check: String = "true", mend: String = "true", prepare: String = "true") {
        map items for (n, code) in codes {
            concurrency: 2,
            checkout: own,
            setup: ["sh", "-ec", prepare],
            protect: ["tests/**"],
            script work { run: ["sh", "-ec", code], on DONE => land }
            merge land {
                validate: script { run: ["sh", "-ec", check] },
                // The guard talks to its test through files outside the checkout.
                sandbox: off,
                commit: "Land item {n}",
                match {
                    Merged => landed,
                    Conflict { files } => resolve(files),
                    Rejected { reason } => repair(reason),
                }
            }
            script resolve(files: Vec<String>) {
                run: ["sh", "-ec", mend],
                env: { FILES: files },
                limit 2 => gave_up,
                on DONE => land,
            }
            script repair(reason: String) {
                run: ["sh", "-ec", mend],
                env: { REASON: reason },
                limit 2 => gave_up,
                on DONE => land,
            }
            final landed;
            final gave_up;
        } => review
        user review { prompt: "Ship {diff()}?", on YES => done }
        final done;
    }
}

/// The merge of [`Items`] in its JSON.
pub fn merge_of(chart: &mut Value) -> &mut serde_json::Map<String, Value> {
    chart["states"]["items.land"]["action"].as_object_mut().unwrap()
}

pub fn one_at_a_time(chart: &mut Value) {
    chart["states"]["items"]["concurrency"] = 1.into();
}

chart! {
    pub chart Nested(codes: Vec<String>) {
        compound batch {
            checkout: own,
            map items for (n, code) in codes {
                concurrency: 2,
                checkout: own,
                script work { run: ["sh", "-ec", code], on DONE => land }
                merge land {
                    commit: "Land item {n}",
                    match { Merged => landed, Conflict { .. } => gave_up }
                }
                final landed;
                final gave_up;
            } => approve
            user approve { prompt: "Ship {diff()}?", on SHIP => ship, on DISCARD => over }
            merge ship { commit: each, match { Merged => over, Conflict { .. } => stuck } }
            final over;
            failed stuck;
        } => done
        final done;
    }
}
