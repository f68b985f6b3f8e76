hyperchart::chart! {
    actor Counter(start: u32) {
        message ADD(u32);

        receive idle { ADD => add }
        script add { run: ["add", AD, topic], on DONE => added }
        reply added => idle;
    }

    chart Names(topic: String) {
        let counter = Counter();
        let other = Countr(strat: 1);

        compound inner {
            let hidden = Counter(start: 1);
            send one = hidden.ADD(1) => ok;
            final ok;
        } => outside
        send outside = hidden.ADD(1) => misspelt;
        send misspelt = countr.ADD(1) => message;
        send message = counter.ADDD(1) => empty;
        send empty = other.ADD() => own;
        send own = self.ADD(1) => done;
        final done;
    }
}

hyperchart::chart! {
    actor Unplaced() {
        message PING;
        receive idle { PING => pong }
        reply pong => idle;
    }
}

fn main() {}
