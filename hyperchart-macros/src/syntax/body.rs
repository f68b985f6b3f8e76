//! What may stand between the braces of each kind of thing.

use super::{Body, Parser, is_braces, name, skip, word};
use crate::report::{nearest, one_of};
use hyperchart_model::chart::ActionKind;
use proc_macro2::{Ident, TokenTree};
use syn::parse::ParseStream;
use syn::{Attribute, Result, Token};

/// Whose braces these are.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Chart,
    Actor,
    Compound,
    Parallel,
    Map,
    Race,
    Action(ActionKind),
    /// `fn name = expression`.
    Expression,
    Guard(ActionKind),
    /// A merge's guard, which is asked once and leaves no files.
    MergeGuard(ActionKind),
    Final,
    Embedded,
    Post,
}

const CHART_STATES: &[&str] = &[
    "agent", "script", "user", "fn", "merge", "wait", "compound", "parallel", "map", "race", "final", "failed",
    "chart", "send", "call", "let",
];
const ACTOR_STATES: &[&str] = &["message", "receive", "agent", "script", "user", "fn", "wait", "send", "call", "reply"];
const ANY_ACTION: &[&str] = &["on", "match", "artifact", "validate", "after", "retry", "catch", "limit"];
const MERGE_ENTRIES: &[&str] = &["validate", "commit", "from", "sandbox", "match", "after", "retry", "catch", "limit"];

impl Owner {
    fn noun(self) -> &'static str {
        match self {
            Self::Chart => "a chart",
            Self::Actor => "an actor",
            Self::Compound => "a compound",
            Self::Parallel => "a parallel",
            Self::Map => "a map",
            Self::Race => "a race",
            Self::Expression => "a `fn` state with `=`",
            Self::Action(ActionKind::Agent) => "an `agent` state",
            Self::Action(ActionKind::Script) => "a `script` state",
            Self::Action(ActionKind::User) => "a `user` state",
            Self::Action(ActionKind::Function) => "a `fn` state",
            Self::Action(ActionKind::Merge) => "a `merge` state",
            Self::Action(ActionKind::Wait) => "a `wait` state",
            Self::Guard(_) => "a guard",
            Self::MergeGuard(_) => "a merge's guard",
            Self::Final => "a final state",
            Self::Embedded => "a chart used as a state",
            Self::Post => "a `send` or a `call`",
        }
    }

    /// The words that start a state or a declaration here.
    fn states(self) -> &'static [&'static str] {
        match self {
            Self::Chart | Self::Compound | Self::Parallel | Self::Map | Self::Race => CHART_STATES,
            Self::Actor => ACTOR_STATES,
            _ => &[],
        }
    }

    fn entries(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::Chart => &["id", "sandbox", "signal"],
            Self::Actor => &[],
            Self::Compound => &["checkout", "setup", "protect", "on", "catch", "limit"],
            Self::Parallel => &["on", "catch", "limit"],
            Self::Expression => &["on", "match", "after", "retry", "catch", "limit"],
            Self::Map | Self::Race => {
                &["concurrency", "reenter", "checkout", "setup", "protect", "on", "catch", "limit"]
            }
            Self::Action(ActionKind::Agent) => &[
                "task", "profile", "model", "thinking", "tools", "reads", "reenter", "protect", "sandbox", "client",
                "mcp", "context",
            ],
            Self::Action(ActionKind::Script) => &["run", "env", "stdin", "reply", "exit", "sandbox"],
            Self::Action(ActionKind::User) => &["prompt"],
            Self::Action(ActionKind::Function) => &["run"],
            Self::Action(ActionKind::Merge) => return MERGE_ENTRIES.to_vec(),
            Self::Action(ActionKind::Wait) => return vec!["on", "for", "after", "catch", "limit"],
            Self::MergeGuard(ActionKind::Script) => &["run", "env"],
            Self::MergeGuard(_) => &["run"],
            Self::Guard(ActionKind::Script) => &["run", "env", "artifact", "retries", "on_reject"],
            Self::Guard(_) => &["run", "artifact", "retries", "on_reject"],
            Self::Final => &["notify", "files"],
            Self::Embedded => &["catch", "limit"],
            Self::Post => &["for", "catch", "limit"],
        };
        [own, if matches!(self, Self::Action(_)) { ANY_ACTION } else { &[] }].concat()
    }

    /// The kind of work, for an action or a guard.
    pub fn work(self) -> Option<ActionKind> {
        if let Self::Action(kind) | Self::Guard(kind) | Self::MergeGuard(kind) = self { Some(kind) } else { None }
    }

    /// The entry that it cannot do without, and an example of what follows that word.
    fn required(self) -> Option<(&'static str, &'static str)> {
        Some(match self.work()? {
            ActionKind::Agent => ("task", ": \"…\""),
            ActionKind::Script => ("run", ": [\"program\", …]"),
            ActionKind::User => ("prompt", ": \"…\""),
            ActionKind::Function => ("run", ": function(…)"),
            ActionKind::Merge => ("match", " { Merged => …, Conflict { .. } => … }"),
            ActionKind::Wait => return None,
        })
    }

    /// What to write for a word that other tools, or other kinds of state, have.
    fn instead_of(self, found: &str) -> Option<&'static str> {
        let Self::Action(kind) = self else { return None };
        Some(match (found, kind) {
            ("prompt", ActionKind::Agent) => "write `task`",
            ("task", ActionKind::User) => "write `prompt`",
            ("command" | "cmd" | "args", ActionKind::Script) => "write `run: [\"program\", …]`",
            ("timeout" | "deadline", _) => "write `after 5m => state`",
            ("reply", _) => "write its type after `->`, before the braces",
            ("checkout", _) => "put the state in a `compound` that has `checkout: own`",
            ("on", ActionKind::Merge) => "write `match { Merged => …, Conflict { .. } => … }`",
            ("retries", _) => "a guard's go inside `validate`, and for failures write `retry: { attempts: 3 }`",
            _ => return None,
        })
    }

    /// Why `found` cannot stand here, where it is no slip for another word.
    fn refusal(self, found: &str) -> String {
        match found {
            "message" | "receive" | "reply" if self.states() == CHART_STATES => {
                format!("`{found}` belongs in an `actor`, not in {}", self.noun())
            }
            "signal" => format!("a signal is declared among the chart's top-level states, not in {}", self.noun()),
            "on" | "catch" if self == Self::Chart => {
                format!("`{found}` leads to a sibling, and a chart has none; put the states in a `compound`")
            }
            "checkout" if self == Self::Chart => {
                "a chart has no `checkout`; put its states in a `compound` that has one, or run it with `--checkout own`"
                    .into()
            }
            "checkout" if self == Self::Parallel => {
                "the regions of a parallel would still share it; put `checkout: own` on each".into()
            }
            "retries" | "on_reject" if matches!(self, Self::MergeGuard(_)) => {
                format!("a merge's guard gives `Rejected` at once, so it has no `{found}`; bound the loop with `limit`")
            }
            _ if let Some(instead) = self.instead_of(found) => format!("{} has no `{found}`; {instead}", self.noun()),
            _ => {
                let expected = one_of(&[&self.entries(), self.states()].concat());
                format!("{} has no `{found}`; expected {expected}", self.noun())
            }
        }
    }
}

impl Parser<'_> {
    /// `{ … }`. `subject` is where a missing entry is reported.
    pub fn body(&mut self, input: ParseStream, owner: Owner, subject: &Ident) -> Result<Body> {
        let content;
        syn::braced!(content in input);
        let (mut body, mut seen) = (Body::default(), Vec::new());
        let mut understood = true;
        while !content.is_empty() {
            if self.attempt(&content, |parser, input| parser.part(input, owner, &mut body, &mut seen)).is_none() {
                understood = false;
                skip_part(&content, owner);
            }
        }
        understood &= !seen.iter().any(String::is_empty);
        if let Some((entry, example)) = owner.required()
            && understood
            && !seen.iter().any(|seen| seen == entry)
        {
            self.report.error(subject, format!("{} needs `{entry}{example}`", owner.noun()));
        }
        Ok(body)
    }

    /// One entry or state, with its separator. `seen` gets its word, or an empty one if it was refused.
    fn part(&mut self, input: ParseStream, owner: Owner, body: &mut Body, seen: &mut Vec<String>) -> Result<()> {
        let doc = self.doc(&Attribute::parse_outer(input)?);
        let keyword = name(input, if owner.states().is_empty() { "an entry" } else { "a state" })?;
        let known = [&owner.entries(), owner.states()].concat();
        let mut found = word(&keyword);
        if !known.contains(&found.as_str()) {
            let is_real = is_keyword(&found);
            match nearest(&found, &known).filter(|_| !is_real) {
                Some(near) => {
                    self.report.error(&keyword, format!("{} has no `{found}`; did you mean `{near}`?", owner.noun()));
                    found = near;
                }
                // A setting that is dropped leaves the graph as it is.
                None if input.peek(Token![:]) => {
                    self.report.error(&keyword, owner.refusal(&found));
                    skip(input, is_separator);
                    seen.push(String::new());
                    // Without its checkout, the chart would seem to break the rules about checkouts too.
                    self.damaged |= found == "checkout";
                    return Ok(());
                }
                None => return Err(syn::Error::new(keyword.span(), owner.refusal(&found))),
            }
        }
        if owner.states().contains(&found.as_str()) || found == "signal" {
            self.declaration(input, &found, doc, body)?;
        } else {
            if seen.contains(&found) && !["on", "exit", "artifact", "validate"].contains(&found.as_str()) {
                self.report.error(&keyword, format!("`{found}` is here twice; remove one"));
            }
            self.entry(input, (&found, &keyword), owner, body)?;
            let is_closed = found == "match" || found == "validate" || !owner.states().is_empty();
            if !is_closed && !input.is_empty() && !input.peek(Token![,]) {
                if !input.cursor().ident().is_some_and(|(next, _)| known.contains(&word(&next).as_str())) {
                    return Err(input.error(format!("expected `,` after the `{found}` entry")));
                }
                self.report.error(input.span(), "entries are separated by commas; add `,` before this one");
            }
            seen.push(found);
        }
        if input.peek(Token![,]) || input.peek(Token![;]) {
            input.parse::<TokenTree>()?;
        }
        Ok(())
    }
}

/// Whether `found` has a meaning somewhere in the language, and so is misplaced and not misspelt.
fn is_keyword(found: &str) -> bool {
    let actions = [ActionKind::Agent, ActionKind::Script, ActionKind::User, ActionKind::Merge, ActionKind::Wait]
        .map(Owner::Action);
    let others = [Owner::Chart, Owner::Actor, Owner::Map, Owner::Final];
    actions.into_iter().chain(others).any(|owner| owner.entries().contains(&found) || owner.states().contains(&found))
}

fn is_separator(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(punct) if matches!(punct.as_char(), ',' | ';'))
}

/// Skips a part that could not be read.
fn skip_part(input: ParseStream, owner: Owner) {
    if owner.states().is_empty() {
        return skip(input, is_separator);
    }
    let starts_part = |input: ParseStream| {
        let known = |next: &Ident| owner.states().contains(&word(next).as_str()) || next == "on" || next == "catch";
        input.is_empty() || input.cursor().ident().is_some_and(|(next, _)| known(&next))
    };
    skip(input, |token| is_separator(token) || is_braces(token));
    while !starts_part(input) {
        skip(input, |_| true);
    }
}
