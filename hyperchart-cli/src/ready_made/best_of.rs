//! Has several agents do one task apart, and a judge choose among the attempts that pass the check.

use super::common::{Commands, Decision, commands, conflicts, listed};
use std::convert::Infallible;

/// Attempts from one prompt tend to be alike, so each is given one of these in turn.
const APPROACHES: [&str; 5] = [
    "Make the smallest change that does the whole task.",
    "Write the tests first, with the cases at the edges, and then the code that passes them.",
    "Choose the design that will be easiest to maintain, even if it touches more code.",
    "Find how this project has solved a similar problem, and reuse or follow that.",
    "Think of the obvious solution and of what is wrong with it, and then build one without that fault.",
];

#[hyperchart::data]
pub struct Attempt {
    /// Counted from 0.
    pub index: usize,
    pub has_passed: bool,
    /// What its author says of it, or why it has not passed.
    pub account: String,
}

#[hyperchart::data]
pub struct Ruling {
    /// The index of the best attempt among those that have passed.
    pub winner: usize,
    /// What sets it apart from the others, and any fault that it still has, for the person who decides.
    pub reasons: String,
}

#[hyperchart::data]
pub struct Brief {
    pub index: usize,
    pub approach: String,
    pub model: Option<String>,
}

async fn briefs(tries: u32, models: Vec<String>) -> Result<Vec<Brief>, String> {
    if !(2..=20).contains(&tries) {
        return Err(format!("tries is {tries}; give a number from 2 to 20"));
    }
    let approaches = APPROACHES.into_iter().cycle().take(tries as usize).enumerate();
    let mut models = models.into_iter().cycle();
    Ok(approaches.map(|(index, approach)| Brief { index, approach: approach.into(), model: models.next() }).collect())
}

async fn failures(attempts: Vec<Attempt>) -> Result<String, Infallible> {
    Ok(listed("Did not pass:", attempts.into_iter().filter(|it| !it.has_passed).map(|it| it.account)))
}

async fn has_passed(ruling: Ruling, attempts: Vec<Attempt>) -> Result<(), String> {
    let passed: Vec<_> = attempts.iter().filter(|it| it.has_passed).map(|it| it.index).collect();
    if passed.contains(&ruling.winner) { Ok(()) } else { Err(format!("The winner must be one of {passed:?}.")) }
}

hyperchart::chart! {
    /// Does one task in several ways, and offers the best attempt that passes the check.
    pub chart BestOf(
        /// What to do.
        task: String,
        /// How many attempts to make.
        tries: u32 = 3,
        /// The models that the attempts take in turn; by default, the run's.
        models: Vec<String> = [],
        /// The shell command that an attempt must pass; by default, the project's tests.
        check: String = "",
        /// The shell command that fetches the dependencies; by default, the usual one.
        setup: String = "",
        /// How many agents work at once.
        agents: u32 = 4,
    ) -> String {
        id: "best-of",

        fn project -> Commands { run: commands(setup, check, cx), on DONE => plan }
        fn plan -> Vec<Brief> { run: briefs(tries, models), on DONE => work }

        compound work -> String {
            checkout: own,
            setup: ["sh", "-c", project.setup],

            map attempts for brief in plan -> Attempt {
                concurrency: agents,
                checkout: own,
                setup: ["sh", "-c", project.setup],

                agent attempt -> String {
                    task: include "src/ready_made/prompts/attempt.md",
                    model: brief.model,
                    validate: script { run: ["sh", "-c", project.check] },
                    catch => ended(has_passed: false, account: error),
                    on DONE => ended(has_passed: true, account: event),
                }

                final ended(has_passed: bool, account: String) = { Attempt { index: brief.index, has_passed, account } };
            } => tally

            fn tally -> String {
                run: failures(attempts),
                on DONE if attempts.iter().any(|it| it.has_passed) => judge,
                on DONE => beaten(why: event),
            }

            agent judge -> Ruling {
                task: include "src/ready_made/prompts/judge.md",
                tools: ["Read", "Grep", "Glob"],
                reads: [diffs(attempts)],
                validate: fn { run: has_passed(event, attempts) },
                on CHOSEN => keep,
            }

            merge keep {
                from: attempts[judge.winner],
                match {
                    Merged => approve(summary: { format!("The judge chose attempts#{}. {}", judge.winner, judge.reasons) }),
                    Conflict { .. } => beaten(why: "The checkout of `work` has been edited, and conflicts with the best attempt."),
                }
            }

            user approve(summary: String) -> Decision {
                prompt: "{summary}\n\nApply these changes? {diff()}",
                match { Apply => apply(summary), Revise { notes } => revise(notes), Discard => discarded }
            }

            agent revise(notes: String) -> String {
                task: include "src/ready_made/prompts/revise.md",
                on REVISED => approve(summary: event),
            }

            merge apply(summary: String) {
                validate: script { run: ["sh", "-c", project.check] },
                match {
                    Merged => applied(summary),
                    Conflict { files } => revise(notes: { conflicts(&files) }),
                    Rejected { reason } => revise(notes: { format!("The check fails:\n\n{reason}") }),
                }
            }

            final applied(summary: String) = { format!("{summary}\n\nThe changes are in your directory, uncommitted.") };
            final discarded = "Your directory is as it was.";
            failed beaten(why: String) { notify: "{why}" }
        } => done

        final done = work;
    }
}
