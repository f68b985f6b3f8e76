hyperchart::chart! {
    #[allow(dead_ends)]
    chart Entries(topic: String, topic: u32) {
        agent plan {
            tsak: "Plan.",
            model: "a",
            model: "b"
            after 90 => ask,
            on PLANNED => ask,
        }
        user ask { task: "Go?", limit 0 => done, on YES => test }
        script test { on PASSED => done }
        final done;
    }
}

fn main() {}
