//! Asks a gate on the terminal, with a form built from the reply's schema.
//!
//! It reads whole lines and leaves the terminal's mode alone, so it can be dropped at any moment:
//! when the gate is answered from elsewhere, or its deadline passes.

use super::context::tell;
use crate::Remote;
use crate::form::{Input, Prompt};
use crate::run::{Answer, Choice, Gate};
use crate::text::printable;
use hyperchart::Value;
use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;
use tokio::sync::oneshot;

/// The terminal's input. A line that a dropped form was waiting for goes to the next one.
#[derive(Clone, Default)]
pub(super) struct Keyboard(Rc<RefCell<Option<oneshot::Receiver<Option<String>>>>>);

impl Keyboard {
    /// Whether a prompt is on the screen.
    pub fn is_waiting(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// `None` at the end of input.
    async fn line(&self, prompt: &str) -> Option<String> {
        _ = write!(std::io::stderr(), "{}", printable(prompt));
        let mut reading = self.0.borrow_mut().take();
        // A line typed while nothing was asked answers nothing.
        reading.take_if(|reading| !matches!(reading.try_recv(), Err(oneshot::error::TryRecvError::Empty)));
        self.0.replace(Some(reading.unwrap_or_else(|| {
            let (typed, reading) = oneshot::channel();
            std::thread::spawn(move || typed.send(std::io::stdin().lines().next().map(Result::unwrap_or_default)));
            reading
        })));
        let line = std::future::poll_fn(|task| match self.0.borrow_mut().as_mut() {
            Some(reading) => std::pin::Pin::new(reading).poll(task).map(|line| line.ok().flatten()),
            None => None.into(),
        });
        let line = line.await;
        self.0.replace(None);
        line
    }
}

/// Asks until an answer is taken. False if the terminal's input ends first.
pub(super) async fn ask(gate: Gate, remote: Remote, keyboard: Keyboard) -> bool {
    tell(&format!("\n{}\n", gate.prompt.trim_end()));
    for line in super::diff::shown_at(&gate) {
        tell(&line);
    }
    if let Some(reason) = &gate.rejection {
        tell(&format!("The last answer was rejected: {reason}"));
    }
    for path in super::diff::files_of(&gate, remote.run()) {
        tell(&format!("Edit {} first if you wish; it is kept with your answer.", path.display()));
    }
    for (choice, number) in gate.choices.iter().zip(1..) {
        tell(&format!("  {number}. {}", choice.event));
    }
    while let Some(answer) = fill(&gate, &keyboard).await {
        match remote.respond(answer.to(&gate)).await {
            Ok(_) => return true,
            Err(error) => tell(&error.to_string()),
        }
    }
    tell("");
    false
}

async fn fill(gate: &Gate, keyboard: &Keyboard) -> Option<Answer> {
    let choice = loop {
        let typed = keyboard.line(&format!("{}> ", gate.state)).await?;
        match pick(&gate.choices, typed.trim()) {
            Some(choice) => break choice,
            None => tell("Type an answer's number or its name."),
        }
    };
    let form = choice.schema.as_ref().map(Input::of);
    let mut values = Vec::new();
    for prompt in form.iter().flat_map(Input::prompts) {
        values.push(ask_for(&prompt, keyboard).await?);
    }
    let output = form.map(|form| form.assemble(values));
    Some(Answer::new(choice.event.clone(), output))
}

fn pick<'a>(choices: &'a [Choice], typed: &str) -> Option<&'a Choice> {
    let named = choices.iter().find(|choice| choice.event == typed);
    let numbered = || choices.get(typed.parse::<usize>().ok()?.checked_sub(1)?);
    named.or_else(numbered).or_else(|| choices.iter().find(|choice| choice.event.eq_ignore_ascii_case(typed)))
}

/// One value, or `Some(None)` if an optional one is left out.
async fn ask_for(field: &Prompt, keyboard: &Keyboard) -> Option<Option<Value>> {
    if let Some(description) = field.description() {
        tell(&format!("  {description}"));
    }
    let heading = format!("  {} ({}): ", field.label, field.hint());
    loop {
        let mut typed = String::new();
        if field.is_list() {
            tell(&format!("{heading}end with an empty line"));
            while let line = keyboard.line("  - ").await?
                && !line.is_empty()
            {
                typed.extend([&line, "\n"]);
            }
        } else {
            typed = keyboard.line(&heading).await?;
        }
        match field.read(&typed) {
            Ok(value) => return Some(value),
            Err(problem) => tell(&format!("  {problem}")),
        }
    }
}
