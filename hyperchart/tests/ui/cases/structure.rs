hyperchart::chart! {
    chart Containers() {
        compound open { script a { run: ["a"], on DONE => a } } => last
        compound last { final ok; }
        final done;
    }

    chart Regions() {
        parallel both {
            compound left { final ok; } => right
            script right { run: ["b"] }
        } => done
        final done;
    }

    chart Spin() {
        compound spin { final ok; } => spin
    }

    chart Inputs() {
        script first(text: String) { run: [text], on DONE => second }
        script second(text: String) { run: [text], on FAILED => done, on DONE => done }
        final done;
    }

    chart Limits() {
        script a { run: ["a"], limit 1 => b, on DONE => done }
        script b { run: ["b"], limit 1 => a, on DONE => done }
        final done;
    }

    chart Outputs() -> u32 {
        compound inner { final ok = 1; } => done
        final done;
    }

    chart Empty() {}
}

fn main() {}
