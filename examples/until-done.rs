//! Has an agent work towards a goal, one step at a time, until it is reached and the tests pass.
//!
//! `cargo run --example until-done -- --work-dir path/to/crate goal="Remove every unwrap from src/"`

#[hyperchart::data]
pub struct Step {
    /// What you did, in a line.
    pub note: String,
    /// Whether the whole goal is now reached.
    pub is_reached: bool,
}

hyperchart::chart! {
    /// Gives up after so many rounds, or so many dollars.
    pub chart UntilDone(goal: String, rounds: u32 = 20, dollars: f64 = 5) -> String {
        agent work(notes: Vec<String> = [], problem: String = "") -> Step {
            task: "Take the next step towards this goal: {goal}\nSo far: {notes:json}\n{problem}",
            limit rounds => gave_up,
            on DONE if !event.is_reached && cost() >= dollars => gave_up,
            on DONE => test(notes: { [notes, vec![event.note]].concat() }),
        }
        script test(notes: Vec<String>) {
            run: ["cargo", "test"],
            exit _ => work(notes, problem: { format!("The tests fail:\n{output}") }),
            on PASSED if work.is_reached => done,
            on PASSED => work(notes),
        }
        final done = { format!("reached in {} rounds, for ${:.2}", visit(work), cost()) };
        failed gave_up;
    }
}

fn main() -> std::process::ExitCode {
    hyperchart_runner::main::<UntilDone>()
}
