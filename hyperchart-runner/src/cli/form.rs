//! Asks a gate on the terminal, with a form built from the reply's schema.
//!
//! It reads whole lines and leaves the terminal's mode alone, so it can be dropped at any moment:
//! when the gate is answered from elsewhere, or its deadline passes.

use super::front::tell;
use super::words::{is_text, kinds, type_name};
use crate::Remote;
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
    gate.rejection.iter().for_each(|reason| tell(&format!("The last answer was rejected: {reason}")));
    gate.artifacts
        .iter()
        .for_each(|path| tell(&format!("Edit {path} first if you wish; it is kept with your answer.")));
    gate.choices.iter().zip(1..).for_each(|(choice, number)| tell(&format!("  {number}. {}", choice.event)));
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
    let output = match &choice.schema {
        Some(schema) => Some(field("output", "", schema, true, keyboard).await?.unwrap_or_default()),
        None => None,
    };
    Some(Answer::new(choice.event.clone(), output))
}

fn pick<'a>(choices: &'a [Choice], typed: &str) -> Option<&'a Choice> {
    let named = choices.iter().find(|choice| choice.event == typed);
    let numbered = || choices.get(typed.parse::<usize>().ok()?.checked_sub(1)?);
    named.or_else(numbered).or_else(|| choices.iter().find(|choice| choice.event.eq_ignore_ascii_case(typed)))
}

/// One value, or `Some(None)` if an optional one is left out. Its own fields are labelled from `prefix`.
async fn field(
    label: &str,
    prefix: &str,
    schema: &Value,
    is_required: bool,
    keyboard: &Keyboard,
) -> Option<Option<Value>> {
    if let Some(fields) = schema.get("properties").and_then(Value::as_object).filter(|_| is_required) {
        let required = schema.get("required").and_then(Value::as_array).unwrap_or_default();
        let mut filled = Vec::new();
        for (name, inner) in fields.iter() {
            let (label, is_required) = (format!("{prefix}{name}"), required.contains(&name.clone().into()));
            let value = Box::pin(field(&label, &format!("{label}."), inner, is_required, keyboard)).await?;
            filled.extend(value.map(|value| (name.clone(), value)));
        }
        return Some(Some(Value::object(filled)));
    }
    schema
        .get("description")
        .and_then(Value::as_str)
        .into_iter()
        .for_each(|description| tell(&format!("  {description}")));
    if schema.get("items").is_some_and(is_text) {
        tell(&format!("  {label}: one on each line, then an empty line"));
        let mut items = Vec::new();
        while let line = keyboard.line("  - ").await?
            && !line.is_empty()
        {
            items.push(Value::from(line));
        }
        return Some((is_required || !items.is_empty()).then(|| items.into()));
    }
    let default = schema.get("default");
    let hint = default
        .map(|default| format!(", default {default}"))
        .unwrap_or(if is_required { "" } else { ", optional" }.into());
    loop {
        let typed = keyboard.line(&format!("  {label} ({}{hint}): ", type_name(schema))).await?;
        let value = match (typed.trim().to_ascii_lowercase().as_str(), &kinds(schema)[..]) {
            ("", _) if default.is_some() || !is_required => return Some(default.cloned()),
            (_, ["string"]) => Ok(typed.into()),
            ("y" | "yes", ["boolean"]) => Ok(true.into()),
            ("n" | "no", ["boolean"]) => Ok(false.into()),
            _ => typed.parse().map_err(|_| format!("expected {}", type_name(schema))),
        };
        // A schema that points elsewhere cannot be checked alone, and is left to the check of the whole answer.
        let fits = |value: Value| crate::schema::compile(schema).map_or(Ok(()), |check| check(&value)).map(|()| value);
        match value.and_then(|value| fits(value).map_err(|error| error.to_string())) {
            Ok(value) => return Some(Some(value)),
            Err(problem) => tell(&format!("  {problem}")),
        }
    }
}
