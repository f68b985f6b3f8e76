//! Works through a list of issues, four at a time. Each fix is reviewed, and lands only if the tests pass.
//!
//! `cargo run --example backlog -- --work-dir path/to/crate issues='["Fix the typo in --help"]'`

#[hyperchart::data]
pub struct Review {
    /// What must change before this can land. Empty if nothing must.
    pub problems: Vec<String>,
}

hyperchart::chart! {
    /// Fixes each issue in a checkout of its own.
    pub chart Backlog(issues: Vec<String>, width: u32 = 4, rounds: u32 = 3) -> String {
        map work for issue in issues -> bool {
            concurrency: width,
            checkout: own,
            agent fix(notes: String = "") { task: "Fix this: {issue}\n{notes}", limit rounds => gave_up, on FIXED => review }
            agent review -> Review {
                task: "Review the patch, which is meant to fix this: {issue}",
                reads: [diff()],
                tools: ["Read", "Grep", "Glob"],
                on REVIEWED if event.problems.is_empty() => land,
                on REVIEWED => fix(notes: { event.problems.join("\n") }),
            }
            merge land {
                validate: script { run: ["cargo", "test"] },
                commit: "{issue}",
                match {
                    Merged => landed,
                    Conflict { files } => fix(notes: { format!("Resolve the conflicts in {}.", files.join(", ")) }),
                    Rejected { reason } => fix(notes: reason),
                }
            }
            final landed = true;
            final gave_up = false;
        } => done
        final done = { format!("{} of {} landed", work.iter().filter(|landed| **landed).count(), work.len()) };
    }
}

fn main() -> std::process::ExitCode {
    hyperchart_runner::main::<Backlog>()
}
