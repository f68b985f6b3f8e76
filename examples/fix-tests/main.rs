//! Fixes a crate's failing tests: a plan that you approve, then one agent for each failure, all at once and each in a
//! checkout of its own. None of them can pass by editing a test.
//!
//! ```text
//! cargo run --example fix-tests -- --work-dir path/to/crate
//! ```
//!
//! To try it with no agent:
//!
//! ```text
//! cp -r examples/fix-tests/demo /tmp/demo && git init /tmp/demo
//! cargo run --example fix-tests -- --work-dir /tmp/demo --replies examples/fix-tests/replies.json
//! ```

use hyperchart::{Context, chart};
use std::collections::BTreeSet;

#[hyperchart::events]
enum Health {
    Passing,
    Failing { tests: Vec<String> },
    Broken,
}

#[hyperchart::data]
struct Plan {
    /// What is wrong and what will change, in a few lines for the person who approves it.
    summary: String,
    /// One for each failing test. They are made at the same time.
    fixes: Vec<Fix>,
}

#[hyperchart::data]
struct Fix {
    /// The test's name, exactly as it was listed.
    test: String,
    /// Why it fails, and what to change.
    diagnosis: String,
}

#[hyperchart::events]
enum Verdict {
    Approve,
    Revise {
        /// What the plan should do differently.
        notes: String,
    },
    Abandon,
}

chart! {
    /// Fixes the failing tests of the crate in the working directory.
    chart FixTests {
        /// Runs again after each round of fixes, since one fix can break another test.
        script survey {
            run: ["sh", asset("examples/fix-tests/survey.sh")],
            artifact log = "target/fix-tests/test.log",
            limit 4 => gave_up,
            on SURVEYED => triage,
        }

        fn triage -> Health {
            run: read_log(cx, file(survey.log)),
            match {
                Passing => done,
                Failing { tests } => plan(tests),
                Broken => broken,
            }
        }

        agent plan(tests: Vec<String>, notes: String = "None so far.") -> Plan {
            task: include "examples/fix-tests/prompts/plan.md",
            tools: ["read", "grep", "find"],
            reads: [file(survey.log)],
            validate: fn { run: covers(event, tests) },
            on PLANNED => review(tests),
        }

        user review(tests: Vec<String>) -> Verdict {
            prompt: "{plan.summary}\n\nMake these changes?",
            match {
                Approve => fixes,
                Revise { notes } => plan(tests, notes),
                Abandon => gave_up,
            }
        }

        map fixes for fix in plan.fixes {
            concurrency: 4,
            checkout: own,
            setup: ["cargo", "fetch"],
            protect: ["tests/", "Cargo.toml"],

            agent repair(notes: String = "") {
                task: include "examples/fix-tests/prompts/repair.md",
                validate: script { run: ["sh", asset("examples/fix-tests/passes.sh"), fix.test] },
                limit 3 => unfixed,
                on FIXED => land,
            }

            /// The test must still pass together with the fixes that have landed meanwhile.
            merge land {
                validate: script { run: ["sh", asset("examples/fix-tests/passes.sh"), fix.test] },
                match {
                    Merged => fixed,
                    Conflict { .. } => repair(notes: "Another fix has landed. Resolve the conflict markers, keeping both."),
                    Rejected { reason } => repair(notes: reason),
                }
            }

            final fixed;
            final unfixed;
        } => survey

        final done { notify: "Every test passes." }
        failed broken { notify: "`cargo test` failed before any test did.", files: [file(survey.log)] }
        failed gave_up;
    }
}

async fn read_log(cx: Context, log: String) -> std::io::Result<Health> {
    Ok(health(&String::from_utf8_lossy(&std::fs::read(cx.work_dir().join(log))?)))
}

fn health(log: &str) -> Health {
    let failed = log.lines().filter_map(|line| line.strip_prefix("test ")?.strip_suffix(" ... FAILED"));
    match Vec::from_iter(failed.map(String::from).collect::<BTreeSet<_>>()) {
        _ if log.ends_with("cargo test exited with 0\n") => Health::Passing,
        tests if tests.is_empty() => Health::Broken,
        tests => Health::Failing { tests },
    }
}

/// Sends back a plan that skips a failing test, or invents one.
async fn covers(plan: Plan, mut failing: Vec<String>) -> Result<(), String> {
    let mut planned: Vec<_> = plan.fixes.into_iter().map(|fix| fix.test).collect();
    planned.sort();
    failing.sort();
    if planned == failing { Ok(()) } else { Err(format!("plan exactly one fix for each of {failing:?}")) }
}

fn main() -> std::process::ExitCode {
    hyperchart_runner::main::<FixTests>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use hyperchart::Merge;
    use hyperchart::machine::Outcome;
    use hyperchart::testing::Sim;

    fn plan_for(test: &str) -> Plan {
        Plan { summary: "Swap a sign.".into(), fixes: vec![Fix { test: test.into(), diagnosis: "A sign.".into() }] }
    }

    #[test]
    fn a_plan_is_checked_and_revised_and_its_fix_is_held_to_the_test() {
        let mut run = Sim::<FixTests>::start(FixTestsArgs {});
        run.emit("survey", "SURVEYED").reply("triage", health("test adds ... FAILED\ncargo test exited with 101\n"));
        run.reply("plan", plan_for("invented")).call("plan");
        run.reply("plan", plan_for("adds")).call("plan");
        run.reply("review", Verdict::Revise { notes: "Keep the API.".into() });
        assert!(run.prompt("plan").contains("Keep the API."));
        run.reply("plan", plan_for("adds")).call("plan").reply("review", Verdict::Approve);

        run.emit("fixes#0.repair", "FIXED").reject("fixes#0.repair", "it still fails");
        run.emit("fixes#0.repair", "FIXED").accept("fixes#0.repair");
        run.reply("fixes#0.land", Merge::Conflict { files: vec!["src/lib.rs".into()] });
        assert!(run.prompt("fixes#0.repair").contains("conflict markers"));
        run.emit("fixes#0.repair", "FIXED").accept("fixes#0.repair").reply("fixes#0.land", Merge::Merged);
        run.emit("survey", "SURVEYED").reply("triage", health("test adds ... ok\ncargo test exited with 0\n"));
        assert_eq!(run.outcome(), Some(Outcome::Complete));
    }

    #[test]
    fn a_crate_that_does_not_build_is_not_mistaken_for_a_healthy_one() {
        assert!(matches!(health("error[E0425]\ncargo test exited with 101\n"), Health::Broken));
    }
}
