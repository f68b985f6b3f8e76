hyperchart::chart! {
    chart Broken(topic: String) {
        script test { run: "make test", on PASSED => ask }
        user ask { prompt: "Go?", on YES -> done }
        receive idle { PING => done }
        final done;
    }
}

// The chart and its arguments are still defined.
fn main() {
    let _ = <Broken as hyperchart::Chart>::TABLES;
    let _ = BrokenArgs::new("owls".into());
}
