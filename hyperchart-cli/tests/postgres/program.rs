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

/// An agent that says what instructions it has, and which of some calls it may make.
struct Probe;

impl Driver for Probe {
    fn name(&self) -> &str {
        "probe"
    }

    fn converse(&self, setup: Setup, mut line: Line) -> Conversing<'_> {
        Box::pin(async move {
            while line.next_prompt().await.is_some() {
                line.tell(AgentEvent::Said(setup.instructions.clone())).await;
                for (tool, input) in [
                    ("Read", r#"{"file_path":"keys/main"}"#),
                    ("Bash", r#"{"command":"git push origin"}"#),
                    ("Bash", r#"{"command":"forbidden"}"#),
                    ("Bash", r#"{"command":"ls"}"#),
                ] {
                    let refusal = line.before_tool(input, tool, input).await.err();
                    line.tell(AgentEvent::Said(refusal.unwrap_or_else(|| format!("{input} is allowed")))).await;
                }
                _ = line.finish(r#"{"event":"DONE"}"#).await;
                line.tell(AgentEvent::TurnEnded).await;
            }
            Ok(())
        })
    }
}

fn with(driver: impl Driver + 'static) -> Options {
    Options { agent: AgentOptions { driver: Some(Arc::new(driver)), ..AgentOptions::default() }, ..Options::default() }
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
        "chat" => main_with::<charts::Chat>(with(Echo)),
        "chats" => main_with::<charts::Chats>(with(Echo)),
        "polite-chats" => main_with::<charts::PoliteChats>(with(Echo)),
        "probes" => main_with::<charts::Chats>(with(Probe)),
        _ => run::<charts::Shell>(),
    }
}
