#[hyperchart::data]
struct Plan {
    title: String,
    pages: u32,
}

#[hyperchart::data]
enum Mode {
    Fast,
}

hyperchart::chart! {
    chart Values(tone: String = 3, pages: u32 = "many", tags: String = [], mode: Mode = Fats, note: String = None) -> Plan {
        agent plan -> Plan { task: "Plan.", on PLANNED => write(title: event.pages, pages: 1.5) }
        script write(title: String, pages: u32) { run: ["write", title.unwrap_or("x")], on DONE => each }
        map each for page in plan.pages {
            script draw { run: ["draw", page], on DONE => drawn }
            final drawn;
        } => pick
        user pick { prompt: "Which?", on A => done, on B => short }
        final done = plan.title;
        final short = Plan { title: "Short" };
    }
}

fn main() {}
