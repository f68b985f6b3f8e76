#[hyperchart::events]
enum Verdict {
    Approve,
    Revise { notes: String },
}

#[hyperchart::data]
enum Plain {
    Yes,
}

hyperchart::chart! {
    chart Matches() {
        user missing -> Verdict { prompt: "?", match { Approve => misspelt } }
        user misspelt -> Verdict { prompt: "?", match { Aprove => field, Revise { .. } => field } }
        user field -> Verdict { prompt: "?", match { Approve => binding, Revise { nots } => fix(notes: nots) } }
        user binding -> Verdict { prompt: "?", match { Approve => whole, Revise { notes } => count(pages: notes) } }
        user whole -> Verdict { prompt: "?", match { Approve => plain, Revise { .. } => fix(notes: event.notes) } }
        user plain -> Plain { prompt: "?", match { Yes => untyped } }
        user untyped { prompt: "?", match { Approve => done } }
        script fix(notes: String) { run: ["fix", notes], on DONE => done }
        script count(pages: u32) { run: ["count", pages], on DONE => done }
        final done;
    }
}

fn main() {}
