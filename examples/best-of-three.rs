//! Has three agents try one task apart, and keeps the patch that a fourth likes best among those that pass the tests.
//!
//! `cargo run --example best-of-three -- --work-dir path/to/crate task="Make parsing faster"`

hyperchart::chart! {
    /// Gives the number of the try that was kept, from 0.
    pub chart BestOfThree(task: String, count: usize = 3) -> usize {
        map tries for _try in { 0..count } -> bool {
            checkout: own,
            agent attempt { task: "{task}", validate: script { run: ["cargo", "test"] }, catch => red, on DONE => green }
            final green = true;
            final red = false;
        } => passing
        fn passing -> Vec<usize> = (0..count).filter(|number| tries[*number]).collect() {
            on DONE if event.is_empty() => stuck,
            on DONE => judge,
        }
        agent judge -> usize {
            task: "The patches are numbered from 0. Which of {passing:json} does this best? {task}",
            reads: [diffs(tries)],
            tools: ["Read"],
            limit 3 => stuck,
            on CHOSEN if passing.contains(&event) => keep,
            on CHOSEN => judge,
        }
        merge keep { from: tries[judge], match { Merged => done, Conflict { .. } => stuck } }
        final done = judge { files: [diff()] }
        failed stuck;
    }
}

fn main() -> std::process::ExitCode {
    hyperchart_runner::main::<BestOfThree>()
}
