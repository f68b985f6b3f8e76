//! Charts compile wherever an item may stand, whatever the names around them mean.

use hyperchart::Chart;

#[test]
fn inside_a_function() {
    #[hyperchart::data]
    struct Local {
        unread: u8,
    }
    async fn make() -> Result<Local, String> {
        Ok(Local { unread: 1 })
    }
    hyperchart::chart! {
        chart Inside(times: u8 = 1) -> Local {
            fn first -> Local { run: make(), on DONE => done }
            final done = first;
        }
    }
    assert_eq!(Inside::TABLES.nodes.len(), 3);
    assert_eq!(InsideArgs::default().times, 1);
}

#[test]
fn inside_another_macro() {
    macro_rules! counting {
        ($name:ident, $ty:ty, $default:literal, $task:literal, $step:path) => {
            hyperchart::chart! {
                chart $name(start: $ty = $default) {
                    agent count -> $ty { task: $task, on DONE => check }
                    fn check { run: $step(count), on DONE => done }
                    final done;
                }
            }
        };
    }
    async fn check(_: Option<u32>) -> Result<(), String> {
        Ok(())
    }
    counting!(Counting, Option<u32>, 4, "From {start:json}", check);
    assert_eq!(CountingArgs::new().start, Some(4));
}

#[test]
fn beside_shadowed_names() {
    assert_eq!(shadowed::Shadowed::TABLES.id, "shadowed");
}

/// Every lint that a public item could set off is on.
#[deny(missing_docs, unreachable_pub, unused, clippy::pedantic)]
pub mod shadowed {
    use std::string::String as Text;

    #[allow(dead_code, reason = "they only hide the names of the prelude and of the model")]
    mod decoys {
        pub(super) struct None;
        pub(super) struct Ok;
        pub(super) struct Err;
        pub(super) struct Option;
        pub(super) struct Box;
        pub(super) struct Vec;
        pub(super) struct Default;
        pub(super) type Result<T> = std::result::Result<T, std::io::Error>;
    }
    #[allow(unused_imports, clippy::wildcard_imports)]
    use decoys::*;

    #[hyperchart::data]
    struct Node {
        value: Text,
        #[serde(default)]
        list: std::vec::Vec<Text>,
    }

    #[hyperchart::events]
    enum Value {
        Ok(Node),
        None,
    }

    #[allow(clippy::unused_async)]
    async fn call(arguments: Text, _: hyperchart::Context) -> Result<Value> {
        std::result::Result::Ok(Value::Ok(Node { value: arguments, list: std::vec::Vec::new() }))
    }

    hyperchart::chart! {
        pub chart Shadowed(value: Text = "v", r#type: Text = "t") {
            fn future -> Value { run: call(value, cx), match { Ok(event) => r#loop(context: event.list), None => done } }
            map r#loop(context: std::vec::Vec<Text>) for item in context {
                script text { run: ["echo", item, r#type], stdin: "{type}", on DONE => ok }
                final ok;
            } => done
            final done;
        }
    }
}

#[test]
fn an_actor_sees_constants() {
    const DEPTH: u32 = 3;
    hyperchart::chart! {
        actor Gauge {
            message ASK -> u32;
            receive idle { ASK => told }
            reply told = DEPTH => idle;
        }

        chart Sound -> u32 {
            let gauge = Gauge();
            call ask = gauge.ASK() => done;
            final done = ask;
        }
    }
    assert_eq!(hyperchart::testing::Sim::<Sound>::start(SoundArgs::new()).output(), DEPTH);
}
