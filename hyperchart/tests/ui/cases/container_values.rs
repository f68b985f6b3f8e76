hyperchart::chart! {
    chart Finals(ids: Vec<u32>) {
        compound draft -> String { final ok; } => plain
        compound plain { final ok = 1; } => each
        map each for id in ids -> String { final ok = id; } => done
        final done;
    }

    chart Reads(ids: Vec<u32>) -> u32 {
        race first for id in ids {
            script work -> u32 { run: ["work"], on DONE => ok }
            final ok;
        } => show
        script show { run: ["echo", results(first.work)], on DONE => done }
        final done = first;
    }

    chart List(ids: Vec<u32>) -> u32 {
        map each for id in ids -> u32 { final ok = id; } => done
        final done = each;
    }

    chart Both {
        parallel both -> u32 { compound one { final ok; } } => done
        final done;
    }
}

fn main() {}
