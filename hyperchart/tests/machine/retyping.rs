//! A value goes through its Rust type on its way into the log, and again on its way out.

use hyperchart::chart;
use hyperchart::log::Event;
use hyperchart::testing::Sim;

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
