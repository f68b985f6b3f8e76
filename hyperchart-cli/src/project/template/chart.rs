use hyperchart::chart;

/// A state's reply. Later states select its fields, and the compiler checks that they can.
#[hyperchart::data]
struct Greeting {
    text: String,
}

chart! {
    /// Greets someone. `hyperchart list` shows this line.
    chart NewChart(
        /// Who to greet. Try `hyperchart run new-chart who=Ada`.
        who: String = "world",
    ) -> String {
        id: "new-chart",

        // A run begins in the first state, and each event leads to another.
        fn greet -> Greeting = (Greeting { text: format!("Hello, {who}!") }) => check;

        // A script that exits with an error fails the run, and `hyperchart retry` goes on from there.
        script check {
            run: ["test", "-n", greet.text],
            on PASSED => done,
        }

        // To put a coding agent to work and then ask a person, lead `check` to `polish` and uncomment:
        //
        // agent polish -> Greeting {
        //     task: "Make this greeting warmer: {greet.text}",
        //     on POLISHED => review,
        // }
        // user review {
        //     prompt: "Is this better? {polish.text}",
        //     on ACCEPT => done,
        //     on AGAIN => polish,
        // }

        final done = greet.text;
    }
}

fn main() -> std::process::ExitCode {
    hyperchart_runner::main::<NewChart>()
}
