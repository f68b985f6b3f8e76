#[hyperchart::data]
struct Report {
    passed: bool,
}

hyperchart::chart! {
    chart Untaken {
        signal CI(Report);
        wait pause { after 1m => done }
        final done;
    }

    chart Unknown {
        signal CANCEL;
        wait first { on CANCLE => second }
        wait second { on DEPLOYED => done }
        final done;
    }

    chart Misplaced {
        signal CANCEL;
        script build { run: ["make"], on DONE => pause, on CANCEL => done }
        wait pause { for: "build", after 1m => done }
        final done;
    }

    chart Payloads {
        signal CI(Report);
        signal CANCEL;
        send tell = chart.CI("green") => again;
        send again = chart.CI() => ci;
        wait ci { on CI => done(passed: event.pased), on CANCEL => done(passed: event) }
        final done(passed: bool) { notify: "{ci}" }
    }

    chart Early {
        signal CANCEL;
        compound work {
            script count -> u32 { run: ["./count.sh"], on DONE => ok }
            final ok;
            on CANCEL => done
        } => done
        final done { notify: "{work.count}" }
    }
}

hyperchart::chart! {
    chart Nested {
        compound work {
            signal CI;
            final ok;
        } => done
        final done;
    }
}

fn main() {}
