hyperchart::chart! {
    chart Deadline() {
        script scan -> u32 { run: ["scan"], after 1m => report, on DONE => report }
        script report { run: ["report", scan], on DONE => done }
        final done;
    }

    chart Branch() {
        user ask { prompt: "Scan?", on YES => scan, on NO => report }
        script scan { run: ["scan"], artifact list = "list", on DONE => report }
        agent report { task: "Read {file(scan.list)}.", on DONE => done }
        final done;
    }

    chart Container() {
        compound build {
            script test -> u32 { run: ["test"], catch => skipped, on DONE => built }
            final built;
            final skipped;
        } => done
        final done { notify: "{build.test} passed" }
    }
}

#[hyperchart::events]
enum Verdict {
    Approve,
}

hyperchart::chart! {
    chart LeftByAContainersEvent() {
        compound review {
            user ask -> Verdict { prompt: "Good?", match { Approve => asked } }
            final asked;
            on ABORT => report
        } => report
        script report { run: ["report", review.ask], on DONE => done }
        final done;
    }
}

fn main() {}
