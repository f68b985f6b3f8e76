hyperchart::chart! {
    chart Repeats(plan: String) {
        script plan {
            run: ["plan"],
            env: { A: "1", A: "2" },
            artifact out = "a",
            validate: script { run: ["check"], artifact out = "b" },
            on DONE => fix(why: "a", why: "b"),
            on DONE => done,
        }
        script fix(why: String) { run: ["fix", why], on DONE => done }
        final done;
        failed done;
    }
}

fn main() {}
