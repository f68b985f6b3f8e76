hyperchart::chart! {
    actor Worker() {
        message FORGOTTEN;
        message LEFT;
        message RIGHT;
        message SILENT -> u32;
        message LOUD;

        receive idle { FORGOTTEN => work, LEFT => shared, RIGHT => shared, SILENT => silent, LOUD => loud }
        script work { run: ["work"], on DONE => idle }
        reply shared => idle;
        reply silent => idle;
        reply loud = 1 => idle;
        reply spare => idle;
    }

    chart Replies() {
        let worker = Worker();
        send tell = worker.LEFT() => done;
        final done;
    }
}

fn main() {}
