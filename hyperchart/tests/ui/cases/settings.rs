hyperchart::chart! {
    chart Types(name: String, count: u32, seconds: u64 = 30s) {
        agent work { task: "Work.", model: count, limit name => done, after count => done, on DONE => done }
        final done;
    }

    chart Defaults(topic: String) {
        script first -> String { run: ["first"], on DONE => second }
        script second(a: String = first, b: u32 = topic, c: String = topc) { run: ["second"], on DONE => done }
        final done;
    }

    chart Limit(rounds: u32) {
        script work { run: ["work"], limit rounds + 1 => done, on DONE => done }
        final done;
    }

    chart Exits {
        script work { run: ["work"], exit 0 => done, exit 256 => done, on DONE => check }
        script check { run: ["check"], exit 1 => done }
        final done;
    }

    chart Stdout {
        script untyped { run: ["list"], reply: stdout, on DONE => forked }
        script forked -> String { run: ["list"], reply: stdout, on YES => done, on NO => done }
        final done;
    }

    chart Holes(model: String, id: u32) {
        agent work { task: "Work.", model: "{model}", on DONE => touch }
        script touch { run: ["touch", "fix-{id}"], on DONE => shell }
        script shell { run: ["sh", "-c", "echo ${id} {other} > fix-{id}"], on DONE => done }
        final done;
    }

    #[allow(literal_hole)]
    chart Meant(id: u32) {
        script touch { run: ["touch", "fix-{id}"], on DONE => done }
        final done;
    }

    chart Unwritable {
        agent review { task: "Review.", tools: ["Read"], artifact notes = "notes.md", on DONE => done }
        final done;
    }
}

fn main() {}
