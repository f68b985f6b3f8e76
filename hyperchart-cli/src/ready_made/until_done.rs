//! Works towards a goal in rounds, each with a fresh agent, until the check passes and an auditor agrees.

use super::common::{Commands, Decision, commands, conflicts};

#[hyperchart::events]
pub enum Progress {
    /// A piece is finished, and more remains.
    Advanced {
        /// For the next agent: what you did, what you learned, and what comes next.
        note: String,
    },
    /// The whole goal is reached, and the check passes.
    Reached {
        /// For the person: what has been done in all the rounds, and anything that they should check.
        summary: String,
    },
    /// Nothing more can be done without a person's decision.
    Blocked {
        /// The question, with the choices that you see and the one that you would take.
        question: String,
    },
}

#[hyperchart::events]
pub enum Audit {
    /// Every part of the goal is met.
    Met,
    /// Some part is not.
    Unmet {
        /// Each part that is missing or wrong, with its file and what shows it.
        gaps: String,
    },
}

#[hyperchart::events]
pub enum Guidance {
    /// Answer the question, and go on.
    Answer { text: String },
    /// Look at what has been done so far.
    Stop,
}

fn with(mut notes: Vec<String>, note: String) -> Vec<String> {
    notes.push(note);
    notes
}

fn unfinished(notes: &[String]) -> String {
    format!("The goal has not been reached. The last note is:\n\n{}", notes.last().map_or("", String::as_str))
}

hyperchart::chart! {
    /// Works on a large goal in rounds, until the check passes and a second agent finds nothing missing.
    pub chart UntilDone(
        /// What to reach, or which file says so.
        goal: String,
        /// The most rounds. Each is a fresh agent, which has the notes of the earlier ones.
        rounds: u32 = 20,
        /// The shell command that must pass at the end; by default, the project's tests.
        check: String = "",
        /// The shell command that fetches the dependencies; by default, the usual one.
        setup: String = "",
    ) -> String {
        id: "until-done",

        fn project -> Commands { run: commands(setup, check, cx), on DONE => work }

        compound work -> String {
            checkout: own,
            setup: ["sh", "-c", project.setup],

            agent round(notes: Vec<String> = []) -> Progress {
                task: include "src/ready_made/prompts/round.md",
                limit rounds => approve(summary: { unfinished(&notes) }),
                match {
                    Advanced { note } => round(notes: { with(notes, note) }),
                    Reached { summary } => test(notes, summary),
                    Blocked { question } => ask(notes, question),
                }
            }

            user ask(notes: Vec<String>, question: String) -> Guidance {
                prompt: "{question}",
                match {
                    Answer { text } => round(notes: { with(notes, format!("Asked: {question}\nThe person answered: {text}")) }),
                    Stop => approve(summary: { unfinished(&with(notes, question)) }),
                }
            }

            script test(notes: Vec<String>, summary: String) {
                run: ["sh", "-c", project.check],
                sandbox: {},
                on PASSED => audit(notes, summary),
                exit _ => round(notes: { with(notes, format!("{summary}\nBut the check fails:\n{output}")) }),
            }

            agent audit(notes: Vec<String>, summary: String) -> Audit {
                task: include "src/ready_made/prompts/audit.md",
                tools: ["Read", "Grep", "Glob"],
                reads: [diff()],
                match {
                    Met => approve(summary),
                    Unmet { gaps } => round(notes: { with(notes, format!("{summary}\nBut an audit found:\n{gaps}")) }),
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

            /// It has no check, so that a person can take unfinished work.
            merge apply(summary: String) {
                match { Merged => applied(summary), Conflict { files } => revise(notes: { conflicts(&files) }) }
            }

            final applied(summary: String) = { format!("{summary}\n\nThe changes are in your directory, uncommitted.") };
            final discarded = "Your directory is as it was.";
        } => done

        final done = work;
    }
}
