//! Finds the causes of failing tests, and has an agent fix each in a checkout of its own.

use super::common::{Commands, Decision, commands, conflicts, listed};
use super::unit_tests::keeps_unit_tests;
use std::convert::Infallible;

#[hyperchart::data]
pub struct Cause {
    /// What is wrong, in one line.
    pub title: String,
    /// Which tests fail for this reason, where the fault is, and what shows that.
    pub diagnosis: String,
    /// A line of shell that runs just those tests. It must fail now, and succeed once they pass.
    pub command: String,
}

#[hyperchart::events]
pub enum Diagnosis {
    /// The failures can be fixed in the code.
    Causes { causes: Vec<Cause> },
    /// No change to the code would help, as when a service or a program is missing.
    NotTheCode { reason: String },
}

#[hyperchart::events]
pub enum Repair {
    /// The tests pass.
    Fixed {
        /// What was wrong and what you changed, in a sentence or two.
        summary: String,
    },
    /// There is no honest fix, as when the test itself is wrong.
    GaveUp { reason: String },
}

#[hyperchart::data]
pub struct Fate {
    pub is_fixed: bool,
    pub text: String,
}

fn report(fates: &[Fate]) -> String {
    let texts = |is_fixed| fates.iter().filter(move |fate| fate.is_fixed == is_fixed).map(|fate| fate.text.clone());
    listed("Fixed:", texts(true)) + &listed("Not fixed:", texts(false))
}

/// A cause that was not fixed earlier has been diagnosed afresh.
async fn add_up(earlier: Vec<Fate>, latest: Vec<Fate>) -> Result<Vec<Fate>, Infallible> {
    Ok(earlier.into_iter().filter(|fate| fate.is_fixed).chain(latest).collect())
}

async fn conclude(fates: Vec<Fate>, why: String) -> Result<String, Infallible> {
    Ok(report(&fates) + &why)
}

hyperchart::chart! {
    /// Makes the failing tests pass, without changing any test.
    pub chart FixTests(
        /// The shell command that runs the tests; by default, the usual one for the project.
        check: String = "",
        /// The shell command that fetches the dependencies; by default, the usual one.
        setup: String = "",
        /// How many agents work at once.
        agents: u32 = 4,
        /// How often the failures that remain are diagnosed.
        rounds: u32 = 3,
    ) -> String {
        id: "fix-tests",

        fn project -> Commands { run: commands(setup, check, cx), on DONE => work }

        compound work -> String {
            checkout: own,
            setup: ["sh", "-c", project.setup],
            // The tests, and the files that say which of them run.
            protect: [
                "test/", "tests/", "__tests__/", "__snapshots__/", "spec/", "testdata/",
                "*.test.*", "*.spec.*", "*_test.*", "*_spec.rb", "test_*.py", "test.*", "tests.*", "conftest.py",
                "Cargo.toml", ".cargo/", "package.json", "jest.config.*", "vitest.config.*", ".mocharc.*",
                "pyproject.toml", "setup.cfg", "pytest.ini", "tox.ini", "Makefile",
            ],

            script test(fates: Vec<Fate> = []) {
                run: ["sh", "-c", project.check],
                sandbox: {},
                on PASSED if fates.is_empty() => healthy,
                on PASSED => approve(summary: { report(&fates) + "Every test passes." }),
                exit _ => diagnose(fates, log: output),
            }

            agent diagnose(fates: Vec<Fate>, log: String) -> Diagnosis {
                task: include "src/ready_made/prompts/diagnose.md",
                validate: fn { run: keeps_unit_tests(diff(), cx) },
                limit rounds => stop(fates, why: "Some tests still fail after the last round."),
                match {
                    Causes { causes } => fixes(earlier: fates, causes),
                    NotTheCode { reason } => stop(fates, why: reason),
                }
            }

            map fixes(earlier: Vec<Fate>, causes: Vec<Cause>) for cause in causes -> Fate {
                concurrency: agents,
                checkout: own,
                setup: ["sh", "-c", project.setup],

                agent fix(notes: String = "") -> Repair {
                    task: include "src/ready_made/prompts/fix-cause.md",
                    reenter: resume("Your fix has not landed yet. {notes}"),
                    validate: fn { run: keeps_unit_tests(diff(), cx) },
                    limit 4 => gave_up(reason: "its fix did not land in four tries"),
                    catch => gave_up(reason: error),
                    match { Fixed { summary } => land(summary), GaveUp { reason } => gave_up(reason) }
                }

                merge land(summary: String) {
                    validate: script { run: ["sh", "-c", cause.command] },
                    match {
                        Merged => fixed(summary),
                        Conflict { files } => fix(notes: { conflicts(&files) }),
                        Rejected { reason } => fix(notes: { format!("The tests still fail:\n\n{reason}") }),
                    }
                }

                final fixed(summary: String) = { Fate { is_fixed: true, text: summary } };
                final gave_up(reason: String) = { Fate { is_fixed: false, text: format!("{}: {reason}", cause.title) } };
            } => tally(earlier)

            fn tally(earlier: Vec<Fate>) -> Vec<Fate> {
                run: add_up(earlier, fixes),
                // Another round is worth its cost only if this one has fixed something.
                on DONE if fixes.iter().any(|fate| fate.is_fixed) => test(fates: event),
                on DONE => stop(fates: event, why: "Some tests still fail."),
            }

            fn stop(fates: Vec<Fate>, why: String) -> String {
                run: conclude(fates, why),
                on DONE if fates.iter().any(|fate| fate.is_fixed) => approve(summary: event),
                on DONE => unfixed(why: event),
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
                match {
                    Merged => applied(summary),
                    Conflict { files } => revise(notes: { conflicts(&files) }),
                    Rejected { reason } => revise(notes: reason),
                }
            }

            final applied(summary: String) = { format!("{summary}\n\nThe changes are in your directory, uncommitted.") };
            final discarded = "Your directory is as it was.";
            final healthy = "Every test passes already.";
            failed unfixed(why: String) { notify: "{why}" }
        } => done

        final done = work;
    }
}
