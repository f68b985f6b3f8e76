//! A value goes through its Rust type on its way into the log, and again on its way out.

use hyperchart::chart;
use hyperchart::log::Event;
use hyperchart::testing::Sim;
use std::collections::{HashMap, HashSet};

#[hyperchart::data]
struct Login {
    #[serde(skip_serializing)]
    #[allow(dead_code, reason = "it is only decoded")]
    token: String,
}

#[hyperchart::events]
enum Entry {
    Entered(Login),
}

chart! {
    chart Forgets {
        agent plain -> Login { task: "Log in.", on ENTERED => named, catch => named }
        agent named -> Entry { task: "Log in.", match { Entered(_) => done } }
        final done;
    }
}

#[test]
fn a_reply_that_would_not_replay_is_refused() {
    let mut run = Sim::<Forgets>::start(ForgetsArgs::new());
    for state in ["plain", "named"] {
        let answer = Event::new("ENTERED", Some(r#"{"token":"x"}"#.parse().unwrap()));
        let refusal = run.try_answer(state, answer).unwrap_err().to_string();
        assert!(refusal.contains("cannot read back what it writes (missing field `token`)"), "{refusal}");
        run.fail(state, "no login");
    }
}

#[hyperchart::data]
struct Stock {
    counts: HashMap<String, u32>,
    shelves: Vec<HashSet<u32>>,
}

#[hyperchart::events]
enum Counted {
    Found(Stock),
}

chart! {
    actor Clerk {
        message CHECK(Stock) -> match Counted;
        receive idle { CHECK => checked }
        reply checked = Found(CHECK) => idle;
    }

    chart Inventory(before: HashMap<String, u32>) {
        let clerk = Clerk();
        script count -> Stock { run: ["count"], on DONE => recount }
        script recount -> Counted { run: ["count"], match { Found(_) => check } }
        call check = clerk.CHECK(count) match { Found(_) => report }
        script report { run: ["report", before, count, recount, check], on DONE => done }
        final done;
    }
}

#[test]
fn hashed_collections_keep_their_order_across_a_resume() {
    let stock = Stock { counts: (0..30).map(|n| (format!("k{n}"), n)).collect(), shelves: vec![(0..30).collect(); 2] };
    let mut run = Sim::<Inventory>::start(InventoryArgs::new(stock.counts.clone()));
    run.reply("count", &stock).reply("recount", Counted::Found(stock));
    assert_eq!(Sim::<Inventory>::resume(run.log()).unwrap().command("report"), run.command("report"));
}
