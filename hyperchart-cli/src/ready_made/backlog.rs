//! Has an agent work on each issue in a checkout of its own, and queues their merges behind the project's check.

use super::common::{Commands, Decision, commands, conflicts, listed};
use super::issues::{Issue, parse_issues, read_issues};
use std::convert::Infallible;

#[hyperchart::events]
pub enum Outcome {
    /// The issue is resolved, and the check passes.
    Resolved {
        /// The body of the commit message: what you changed and why, in a few plain sentences.
        summary: String,
    },
    /// It should not be done as it stands, or needs no change.
    Skipped {
        /// Why, and what a person would have to decide or provide.
        reason: String,
    },
}

#[hyperchart::data]
pub struct Fate {
    pub title: String,
    /// Absent if it has landed.
    pub problem: Option<String>,
}

async fn conclude(fates: Vec<Fate>) -> Result<String, Infallible> {
    let landed = fates.iter().filter(|fate| fate.problem.is_none()).map(|fate| fate.title.clone());
    let left = fates.iter().filter_map(|fate| Some(format!("{}: {}", fate.title, fate.problem.as_ref()?)));
    Ok((listed("Resolved:", landed) + &listed("Not resolved:", left)).trim_end().into())
}

fn commit_message(issue: &Issue, summary: &str) -> String {
    let reference = issue.number.map(|number| format!(" (#{number})")).unwrap_or_default();
    format!("{}{reference}\n\n{summary}", issue.title)
}

hyperchart::chart! {
    /// Resolves a list of issues, several at a time, with one checked commit for each.
    pub chart Backlog(
        /// A file of issues in Markdown, JSON or one to a line; or `gh`, for the open ones on GitHub.
        issues: String,
        /// With `gh`: which issues, as in GitHub's search, such as `label:bug`.
        search: String = "",
        /// The shell command that each commit must pass; by default, the project's tests.
        check: String = "",
        /// The shell command that fetches the dependencies; by default, the usual one.
        setup: String = "",
        /// How many agents work at once.
        agents: u32 = 4,
    ) -> String {
        id: "backlog",

        fn project -> Commands {
            run: commands(setup, check, cx),
            on DONE if issues == "gh" => github,
            on DONE => from_file,
        }

        script github -> String {
            run: ["sh", "-c", "exec gh issue list --limit 1000 --json number,title,body --search \"$1\"", "sh", search],
            reply: stdout,
            on DONE => list(text: event),
        }

        fn from_file -> String { run: read_issues(issues, cx), on DONE => list(text: event) }

        fn list(text: String) -> Vec<Issue> {
            run: parse_issues(text),
            on DONE if event.is_empty() => nothing,
            on DONE => work,
        }

        compound work -> String {
            checkout: own,
            setup: ["sh", "-c", project.setup],

            /// A check that fails already would refuse every merge.
            script baseline {
                run: ["sh", "-c", project.check],
                sandbox: {},
                on PASSED => fixes,
                exit _ => unresolved(why: {
                    format!("{output}\n\n`{}` fails before any change. Run fix-tests first, or give another check.", project.check)
                }),
            }

            map fixes for issue in list -> Fate {
                concurrency: agents,
                checkout: own,
                setup: ["sh", "-c", project.setup],

                agent fix(notes: String = "") -> Outcome {
                    task: include "src/ready_made/prompts/fix-issue.md",
                    reenter: resume("Your change has not landed yet. {notes}"),
                    limit 5 => left(reason: "its change did not land in five tries"),
                    catch => left(reason: error),
                    match {
                        Resolved { summary } => land(message: { commit_message(&issue, &summary) }),
                        Skipped { reason } => left(reason),
                    }
                }

                merge land(message: String) {
                    validate: script { run: ["sh", "-c", project.check] },
                    commit: "{message}",
                    match {
                        Merged => landed,
                        Conflict { files } => fix(notes: { conflicts(&files) }),
                        Rejected { reason } => fix(notes: {
                            format!("Together with the changes that have landed, which are now here too, the check fails:\n\n{reason}")
                        }),
                    }
                }

                final landed = { Fate { title: issue.title, problem: None } };
                final left(reason: String) = { Fate { title: issue.title, problem: Some(reason) } };
            } => tally

            fn tally -> String {
                run: conclude(fixes),
                on DONE if fixes.iter().any(|fate| fate.problem.is_none()) => approve(summary: event),
                on DONE => unresolved(why: event),
            }

            user approve(summary: String) -> Decision {
                prompt: "{summary}\n\nAdd these commits to your branch? {diff()}",
                match { Apply => apply, Revise { notes } => revise(notes), Discard => discarded }
            }

            agent revise(notes: String) -> String {
                task: include "src/ready_made/prompts/revise.md",
                on REVISED => approve(summary: { format!("{tally}\n\n{event}") }),
            }

            merge apply {
                validate: script { run: ["sh", "-c", project.check] },
                commit: each,
                match {
                    Merged => applied,
                    Conflict { files } => revise(notes: { conflicts(&files) }),
                    Rejected { reason } => revise(notes: { format!("The check fails:\n\n{reason}") }),
                }
            }

            final applied = tally;
            final discarded = "Your directory is as it was.";
            failed unresolved(why: String) { notify: "{why}" }
        } => done

        final done = work;
        final nothing = "There are no open issues.";
    }
}
