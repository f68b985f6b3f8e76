#[hyperchart::data]
struct Plan {
    title: String,
}

hyperchart::chart! {
    chart Names(topic: String) {
        agent plan -> Plan { task: "Plan {topc}.", artifact outline = "outline.md", on PLANNED => biuld }
        compound build {
            script test { run: ["test", plna.title, file(plan.outlien)], on PASSED => fix(nots: "a"), on GAVE_UP => done }
            script fix(notes: String) { run: ["fix", notes, plan.titel], on FIXED => built }
            final built;
        } => done
        final done;
    }
}

fn main() {}
