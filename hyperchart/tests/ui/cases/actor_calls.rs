#[hyperchart::events]
enum Answer {
    Yes,
}

hyperchart::chart! {
    actor Ping() {
        message PING;
        receive idle { PING => ask }
        call ask = pong.PONG() => answered;
        reply answered => idle;
    }

    actor Pong() {
        message PONG;
        receive idle { PONG => ask }
        call ask = ping.PING() => answered;
        reply answered => idle;
    }

    chart Cycle() {
        let ping = Ping();
        let pong = Pong();
        send start = ping.PING() => done;
        final done;
    }

    actor Oracle() {
        message ASK -> match Answer;
        message NOTE(u32);
        receive idle { ASK => yes, NOTE => again }
        reply yes = Yes => idle;
        call again = self.NOTE(1) => noted;
        reply noted => idle;
    }

    chart Calls() {
        let oracle = Oracle();
        call unmatched = oracle.ASK() => matched;
        call matched = oracle.NOTE(1) match { Yes => batch }
        call batch = oracle.NOTE(..[1]) => none;
        send none = oracle.NOTE(..[]) => done;
        final done;
    }

    actor Idle() {
        message PING;
        receive idle { PING => pong }
        reply pong => idle;
    }

    chart Unused() {
        let idle = Idle();
        final done;
    }
}

fn main() {}
