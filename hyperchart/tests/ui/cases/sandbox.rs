hyperchart::chart! {
    chart Values {
        sandbox: { network: ["https://crates.io/"] },
        agent first { task: "Go.", sandbox: { secrets: ["KEY=abc"], network: ["all"] }, on DONE => done }
        final done;
    }

    chart Forms {
        agent first { task: "Go.", sandbox: on, context: all, mcp: "github", on DONE => second }
        script second { run: ["make"], sandbox: { write: ["out"] }, client: "codex", on DONE => third }
        user third { prompt: "Go?", sandbox: {}, on OK => done }
        final done;
    }
}

fn main() {}
