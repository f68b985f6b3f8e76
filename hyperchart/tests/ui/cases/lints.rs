hyperchart::chart! {
    chart Unreachable() {
        final done;
        script forgotten { run: ["a"], on DONE => done }
    }

    chart DeadEnd() {
        user ask { prompt: "Go?", on YES => stuck, on NO => done }
        script stuck { run: ["a"], on AGAIN => stuck }
        final done;
    }

    chart Unbounded() {
        agent fix { task: "Fix it.", on FIXED => test }
        script test { run: ["test"], on RED => fix, on GREEN => done }
        final done;
    }

    chart SharedByItems(names: Vec<String>) {
        map each for name in names {
            script write { run: ["write", name], artifact text = "out.md", on DONE => ok }
            final ok;
        } => done
        final done;
    }

    chart SharedByRegions() {
        parallel both {
            compound left { script a { run: ["a"], artifact text = "out.md", on DONE => ok } final ok; }
            compound right { script b { run: ["b"], artifact text = "out.md", on DONE => ok } final ok; }
        } => done
        final done;
    }
}

hyperchart::chart! {
    actor Fixer {
        message FIX;
        receive idle { FIX => fix }
        agent fix { task: "Fix it.", on FIXED => fixed }
        reply fixed => idle;
    }

    chart BehindACall() {
        let fixer = Fixer();
        call fix = fixer.FIX() => test;
        script test { run: ["test"], on RED => fix, on GREEN => done }
        final done;
    }

    chart Fix() {
        agent fix { task: "Fix it.", on FIXED => done }
        final done;
    }

    chart InAnInnerChart() {
        chart fix = Fix() => test;
        script test { run: ["test"], on RED => fix, on GREEN => done }
        final done;
    }
}

fn main() {}
