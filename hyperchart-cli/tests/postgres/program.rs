//! The program of whichever chart its file is named after.

mod charts;

use hyperchart::log::Usage;
use hyperchart_runner::agents::{AgentEvent, AgentOptions, Conversing, Driver, Line, Setup};
use hyperchart_runner::{Options, main as run, main_with};
use std::process::ExitCode;
use std::sync::Arc;

/// An agent that repeats what it is told, and finishes once it has been steered.
struct Echo;

impl Driver for Echo {
    fn name(&self) -> &str {
        "echo"
    }

    fn converse(&self, _: Setup, mut line: Line) -> Conversing<'_> {
        Box::pin(async move {
            while let Some(prompt) = line.next_prompt().await {
                if prompt.is_steer {
                    line.tell(AgentEvent::Said(format!("heard {}", prompt.text))).await;
                    line.tell(AgentEvent::Spent(Usage { cost_usd: 1.0, ..Usage::default() })).await;
                    _ = line.finish(r#"{"event":"DONE"}"#).await;
                    line.tell(AgentEvent::TurnEnded).await;
                }
            }
            Ok(())
        })
    }
}

fn with_echo() -> Options {
    Options { agent: AgentOptions { driver: Some(Arc::new(Echo)), ..AgentOptions::default() }, ..Options::default() }
}

fn main() -> ExitCode {
    let program = std::env::current_exe().unwrap_or_default();
    match program.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "review" => run::<charts::Review>(),
        "reworded" => run::<charts::Reworded>(),
        "reshaped" => run::<charts::Reshaped>(),
        "maker" => run::<charts::Maker>(),
        "busy" => run::<charts::Busy>(),
        "sleeper" => run::<charts::Sleeper>(),
        "crasher" => run::<charts::Crasher>(),
        "gates" => run::<charts::Gates>(),
        "tally" => run::<charts::Tally>(),
        "printer" => run::<charts::Printer>(),
        "chat" => main_with::<charts::Chat>(with_echo()),
        "chats" => main_with::<charts::Chats>(with_echo()),
        _ => run::<charts::Shell>(),
    }
}
