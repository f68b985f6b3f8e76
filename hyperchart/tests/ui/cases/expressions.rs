#[hyperchart::data]
struct Fate {
    id: u32,
}

async fn accept(_: u32) -> Result<(), String> {
    Ok(())
}

hyperchart::chart! {
    chart Types(names: Vec<String>) -> String {
        fn count -> u32 = names.len() => show(text: { count + 1 });
        fn show(text: String) { run: accept({ text }), on DONE => done }
        final done = { format!("{cuont}") };
    }

    chart NoType {
        fn count = () => done;
        final done { notify: "{count}" }
    }

    chart NoTarget {
        fn count -> u32 = 1;
        final done;
    }

    chart StructLiteral {
        fn fate -> Fate = Fate { id: 1 } => done;
        final done;
    }

    chart InAGuard {
        script count -> u32 { run: ["count"], validate: fn { run: accept({ event + 1 }) }, on DONE => done }
        final done;
    }

    chart Index(names: Vec<String>, at: usize) {
        script greet { run: ["echo", names[at]], on DONE => done }
        final done;
    }

    chart Sum(a: u32, b: u32) -> u32 {
        final done = a + b;
    }

    chart Range {
        map each for n in 0..3 { final ok; } => done
        final done;
    }

    chart Method(name: String) -> String {
        final done = name.trim();
    }

    chart Hole(a: u32, b: u32) {
        final done { notify: "{a + b}" }
    }
}

fn main() {}
