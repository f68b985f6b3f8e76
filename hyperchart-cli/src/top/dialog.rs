//! Whatever takes the keyboard for a while. Each holds its own target, which news cannot change.

use super::actions::{Request, UserAction};
use hyperchart::{Str, Value};
use hyperchart_runner::agents::SessionProgress;
use hyperchart_runner::internal::form::{self, Prompt};
use hyperchart_runner::internal::text::with_lf;
use hyperchart_runner::run::{Answer, Gate, Signal};
use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

pub(super) enum Dialog {
    Form(Box<Form>),
    Steer { run: String, session: Box<SessionProgress>, input: Input },
    Confirm(Request),
    Filter(Input),
}

/// What a key came to.
pub(super) enum Outcome {
    Open,
    Closed,
    Act(Request),
}

/// The key, unless it is held with another.
fn plain_key(event: &Event) -> Option<KeyCode> {
    event.as_key_press_event().filter(|key| (key.modifiers - KeyModifiers::SHIFT).is_empty()).map(|key| key.code)
}

fn edit(input: &mut Input, event: &Event) {
    let added = match (event, event.as_key_press_event().map(|key| (key.code, key.modifiers))) {
        (Event::Paste(text), _) => with_lf(text),
        (_, Some((KeyCode::Enter, KeyModifiers::ALT) | (KeyCode::Char('j'), KeyModifiers::CONTROL))) => "\n".into(),
        _ => {
            input.handle_event(event);
            return;
        }
    };
    let value = input.value().chars();
    let cursor = input.cursor();
    let value: String = value.clone().take(cursor).chain(added.chars()).chain(value.skip(cursor)).collect();
    *input = Input::new(value).with_cursor(cursor + added.chars().count());
}

impl Dialog {
    /// The agent that is being steered.
    pub fn session(&self) -> Option<&SessionProgress> {
        if let Self::Steer { session, .. } = self { Some(session) } else { None }
    }

    pub fn input(&mut self, event: &Event) -> Outcome {
        match (self, plain_key(event)) {
            (Self::Form(form), _) => return form.input(event),
            (Self::Confirm(action), Some(KeyCode::Char('y' | 'Y'))) => return Outcome::Act(action.clone()),
            (Self::Filter(input), Some(KeyCode::Esc)) => {
                input.reset();
                return Outcome::Closed;
            }
            (Self::Confirm(_), _) | (_, Some(KeyCode::Esc)) | (Self::Filter(_), Some(KeyCode::Enter)) => {
                return Outcome::Closed;
            }
            (Self::Steer { run, session, input }, Some(KeyCode::Enter)) if !input.value().trim().is_empty() => {
                let action = UserAction::Steer { session: session.key(), message: input.value().into() };
                return Outcome::Act(Request { run: run.clone(), branch: session.branch_id.clone(), action });
            }
            (Self::Steer { input, .. } | Self::Filter(input), _) => edit(input, event),
        }
        Outcome::Open
    }
}

/// An event or a signal that can be sent.
#[derive(Clone)]
pub(super) struct Choice {
    pub name: Str,
    /// What a signal is about.
    pub subject: Option<Str>,
    /// The schema of what must go with it.
    pub schema: Option<Value>,
}

impl std::fmt::Display for Choice {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.subject {
            Some(subject) => write!(out, "{} for {subject}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

/// An answer or a signal in the making: first it is chosen, then its fields are filled in.
pub(super) struct Form {
    run: String,
    branch: Str,
    /// The gate that it answers, unless it sends a signal.
    pub gate: Option<Gate>,
    pub choices: Vec<Choice>,
    pub choice: usize,
    /// The fields of each choice.
    fields: Vec<Vec<(Prompt, Input)>>,
    /// The field with the cursor, once the event is chosen.
    pub field: Option<usize>,
    pub problem: Option<String>,
}

impl Form {
    pub fn for_gate(gate: &Gate) -> Self {
        let choices =
            gate.choices.iter().map(|it| Choice { name: it.event.clone(), subject: None, schema: it.schema.clone() });
        Self { gate: Some(gate.clone()), ..Self::for_signal(&gate.run_id, &gate.branch_id, choices.collect()) }
    }

    pub fn for_signal(run: &str, branch: &Str, choices: Vec<Choice>) -> Self {
        let blank = |schema| form::Input::of(schema).prompts().into_iter().map(|field| (field, Input::default()));
        let fields = choices.iter().map(|choice| choice.schema.iter().flat_map(blank).collect()).collect();
        Self {
            run: run.into(),
            branch: branch.clone(),
            gate: None,
            choices,
            choice: 0,
            fields,
            field: None,
            problem: None,
        }
    }

    /// The fields of the chosen event.
    pub fn fields(&self) -> &[(Prompt, Input)] {
        self.fields.get(self.choice).map_or(&[], Vec::as_slice)
    }

    fn input(&mut self, event: &Event) -> Outcome {
        let choices = self.choices.len();
        let count = self.fields().len();
        self.problem = None;
        match (self.field, plain_key(event)) {
            (None, Some(KeyCode::Esc)) => return Outcome::Closed,
            (None, Some(KeyCode::Up | KeyCode::BackTab | KeyCode::Char('k'))) => {
                self.choice = self.choice.saturating_sub(1)
            }
            (None, Some(KeyCode::Down | KeyCode::Tab | KeyCode::Char('j'))) if self.choice + 1 < choices => {
                self.choice += 1
            }
            (None, Some(KeyCode::Char(digit @ '1'..='9'))) if digit as usize - ('1' as usize) < choices => {
                self.choice = digit as usize - '1' as usize;
            }
            (None, Some(KeyCode::Enter)) if count > 0 => self.field = Some(0),
            (None, Some(KeyCode::Enter)) => return self.submit(),
            (None, _) => {}
            (Some(_), Some(KeyCode::Esc)) => self.field = None,
            (Some(at), Some(KeyCode::Up | KeyCode::BackTab)) => self.field = at.checked_sub(1),
            (Some(at), Some(KeyCode::Down | KeyCode::Tab)) => self.field = Some((at + 1).min(count - 1)),
            (Some(at), Some(KeyCode::Enter)) if at + 1 == count => return self.submit(),
            (Some(at), Some(KeyCode::Enter)) => self.field = Some(at + usize::from(self.value(at).is_some())),
            (Some(at), _) => edit(&mut self.fields[self.choice][at].1, event),
        }
        Outcome::Open
    }

    /// One field's value. If what is typed there will not do, the cursor goes there and the form says why.
    fn value(&mut self, at: usize) -> Option<Option<hyperchart::Value>> {
        let (field, input) = &self.fields()[at];
        let value = field.read(input.value()).map_err(|problem| format!("{}: {problem}", field.label));
        if let Err(problem) = &value {
            self.field = Some(at);
            self.problem = Some(problem.clone());
        }
        value.ok()
    }

    fn submit(&mut self) -> Outcome {
        let values: Option<Vec<_>> = (0..self.fields().len()).map(|at| self.value(at)).collect();
        let (Some(values), Some(choice)) = (values, self.choices.get(self.choice)) else { return Outcome::Open };
        let output = choice.schema.as_ref().map(|schema| form::Input::of(schema).assemble(values));
        let action = match &self.gate {
            Some(gate) => UserAction::Answer(Answer::new(choice.name.clone(), output).to(gate)),
            None => UserAction::Signal(Signal {
                subject: choice.subject.clone(),
                branch: self.branch.clone(),
                ..Signal::new(choice.name.clone(), output)
            }),
        };
        Outcome::Act(Request { run: self.run.clone(), branch: self.branch.clone(), action })
    }
}
