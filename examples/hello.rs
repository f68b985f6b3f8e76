//! The smallest chart: one script, and the file that it must leave.
//!
//! `cargo run --example hello`

use hyperchart::chart;

chart! {
    /// Writes a greeting to hello.txt.
    chart Hello {
        script write {
            run: ["sh", "-c", "echo 'Hello from Hyperchart' > hello.txt"],
            artifact greeting = "hello.txt",
            on WRITTEN => done,
        }
        final done;
    }
}

fn main() -> std::process::ExitCode {
    hyperchart_runner::main::<Hello>()
}

#[test]
fn it_pins_the_greeting() {
    let mut run = hyperchart::testing::Sim::<Hello>::start(HelloArgs::new());
    assert_eq!(run.artifact_path("write", "greeting"), "hello.txt");
    run.emit("write", "WRITTEN");
    assert_eq!(run.active(), ["done"]);
}
