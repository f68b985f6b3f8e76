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
    }

    chart Replies() {
        let worker = Worker();
        send tell = worker.LEFT() => done;
        final done;
    }
}

hyperchart::chart! {
    actor Spare() {
        message PING;
        receive idle { PING => pong }
        reply pong => idle;
        reply spare => idle;
    }

    chart Unreached() {
        let worker = Spare();
        send tell = worker.PING() => done;
        final done;
    }
}

fn main() {}
