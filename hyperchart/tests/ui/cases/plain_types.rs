struct Plain;

#[derive(hyperchart::serde::Serialize, hyperchart::serde::Deserialize, hyperchart::schemars::JsonSchema)]
#[serde(crate = "hyperchart::serde")]
#[schemars(crate = "hyperchart::schemars")]
struct Derived {
    title: String,
}

hyperchart::chart! {
    chart Types() {
        script first -> Plain { run: ["a"], on DONE => second }
        script second -> Derived { run: ["b"], on DONE => third }
        script third -> Missing { run: ["c", second.title], on DONE => fourth }
        script fourth { run: ["d", third.title], on DONE => fifth }
        script fifth { run: ["e", fourth.title], on DONE => done }
        final done;
    }
}

hyperchart::chart! {
    chart Arguments(plain: Plain) {
        final done;
    }
}

fn main() {}
