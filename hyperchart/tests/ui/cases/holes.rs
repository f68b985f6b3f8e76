#[hyperchart::data]
struct Plan {
    title: String,
    tags: Vec<String>,
    note: Option<String>,
}

hyperchart::chart! {
    chart Holes() {
        agent plan -> Plan { task: "Answer like {\"a\": {\"b\": 1}}.", on PLANNED => write }
        agent write {
            task: "{plan.titel} {plan.tags} {plan.note} {plan.length}",
            reenter: resume("{plan:?}"),
            on WRITTEN => check,
        }
        agent check { task: include "no-such-prompt.md", reads: [asset("../secret")], on CHECKED => done }
        final done;
    }
}

fn main() {}
