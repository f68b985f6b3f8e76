//! Gives one task to several models at once. The first to pass the tests lands, and the others are cancelled.
//!
//! `cargo run --example race -- --work-dir path/to/crate task="Fix the flaky test"`

use hyperchart::Duration;

hyperchart::chart! {
    /// Gives the model that won.
    pub chart Race(task: String, models: Vec<String> = ["haiku", "sonnet", "opus"], deadline: Duration = 30m) -> String {
        race tries for model in models -> String {
            checkout: own,
            agent attempt {
                task: "{task}",
                model: model,
                validate: script { run: ["cargo", "test"] },
                after deadline => lost,
                on DONE => land,
            }
            merge land { match { Merged => won, Conflict { .. } => lost } }
            final won = model;
            failed lost;
        } => announce
        final announce = tries { notify: "{tries} won.", files: [diff()] }
    }
}

fn main() -> std::process::ExitCode {
    hyperchart_runner::main::<Race>()
}
