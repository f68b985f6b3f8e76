#[hyperchart::data]
struct Round {
    score: f64,
    left: Vec<String>,
}

#[hyperchart::events]
enum Review {
    Pass,
    Fail { count: u32 },
}

hyperchart::chart! {
    chart NoLastArm {
        script work -> Round { run: ["work"], on DONE if event.score > 0.5 => done }
        final done;
    }

    chart NeverTried {
        user review -> Review {
            prompt: "Well?",
            match { Pass => done, Fail { .. } => done, Fail { count } if count > 1 => done }
        }
        final done;
    }

    chart Types(least: u32) {
        script work -> Round {
            run: ["work"],
            on DONE if event.score => done,
            on DONE if event.scor > 0.5 => done,
            on DONE if event.score > least => done,
            on DONE if event.left.len() > leest => done,
            on DONE => done,
        }
        final done;
    }

    chart MayNotExist {
        script work -> Round { run: ["work"], exit 1 => check, on DONE => check }
        script check { run: ["check"], on DONE if work.score > 0.5 => done, on DONE => done }
        final done;
    }

    chart Waits {
        script work { run: ["work"], on DONE if ready().await => done, on DONE => done }
        final done;
    }

    chart OnADeadline {
        script work { run: ["work"], after 1m if true => done, on DONE => done }
        final done;
    }

    chart StructLiteral {
        script work -> Round { run: ["work"], on DONE if event == Round { score: 1.0 } => done, on DONE => done }
        final done;
    }
}

fn main() {}
