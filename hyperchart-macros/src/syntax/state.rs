//! States, and the declarations that stand among them.

use super::body::Owner;
use super::code;
use super::entry::{arm, arms, target};
use super::value::{binding, collection, value};
use super::{Arm, Body, Kind, Message, Parser, Placement, Post, Signal, State};
use super::{eat, in_braces, in_parentheses, name, optional_list, returned, word};
use hyperchart_model::chart::ActionKind;
use proc_macro2::Ident;
use syn::parse::ParseStream;
use syn::token::{Brace, Bracket, Paren};
use syn::{Error, Result, Token};

impl Parser<'_> {
    /// What follows `keyword`, which starts a state, a `let`, a `message` or a `signal`.
    pub fn declaration(&mut self, input: ParseStream, keyword: &str, doc: String, body: &mut Body) -> Result<()> {
        let name = name(input, &format!("a name after `{keyword}`"))?;
        if !word(&name).is_ascii() {
            self.report.error(&name, "this name goes into paths, so it takes only ASCII letters, digits and `_`");
            self.damaged = true;
        }
        match keyword {
            "let" => body.placements.push(self.placement(input, doc, name)?),
            "message" => body.messages.push(message(input, name)?),
            "signal" => body.signals.push(Signal { doc, name, payload: content_type(input, "signal")? }),
            _ => body.states.push(self.state(input, keyword, doc, name)?),
        }
        Ok(())
    }

    fn state(&mut self, input: ParseStream, keyword: &str, doc: String, name: Ident) -> Result<State> {
        let inputs = self.params(input, "input")?;
        let (kind, owner) = heading(input, keyword)?;
        if keyword == "fn" && is_assignment(input) {
            let body = self.expression_body(input, &name)?;
            return Ok(State { doc, name, inputs, kind, output: None, body, done: None });
        }
        let output = match kind {
            Kind::Compound | Kind::Map { .. } => returned(input)?,
            Kind::Parallel if input.peek(Token![->]) => {
                return Err(input.error("a parallel has no value of its own; put `-> Type` on the compounds in it"));
            }
            _ => None,
        };
        let mut body = match (owner, &kind) {
            (Some(Owner::Final | Owner::Embedded | Owner::Post), _) if !input.peek(Brace) => Body::default(),
            (Some(owner), _) => self.body(input, owner, &name)?,
            (None, Kind::Receive) => {
                let on = in_braces(input, |input| Ok((super::name(input, "a message")?, arm(input)?)))?;
                Body { on, ..Body::default() }
            }
            (None, _) => Body::default(),
        };
        if matches!(kind, Kind::Post(_)) && input.peek(Token![match]) {
            body.arms = Some(arms(input, &super::name(input, "`match`")?)?);
        }
        let done = input.peek(Token![=>]).then(|| target(input)).transpose()?;
        Ok(State { doc, name, inputs, kind, output, body, done })
    }

    /// `= expression [{ entries }] => next`, where a `match` or an `on` may stand for `=> next`.
    fn expression_body(&mut self, input: ParseStream, state: &Ident) -> Result<Body> {
        input.parse::<Token![=]>()?;
        let expression = code::bare(input)?;
        let mut body = if input.peek(Brace) { self.body(input, Owner::Expression, state)? } else { Body::default() };
        body.expression = Some(expression);
        if input.peek(Token![match]) {
            body.arms = Some(arms(input, &name(input, "`match`")?)?);
        } else if input.peek(Token![=>]) {
            let target = target(input)?;
            body.on.push((Ident::new("DONE", target.state.span()), Arm { condition: None, target }));
        } else if body.on.is_empty() && body.arms.is_none() && !self.damaged {
            self.report.error(state, format!("say where to go when `{state}` is done: add `=> next` after it"));
            self.damaged = true;
        }
        Ok(body)
    }

    /// `= Actor(args)` or `= [Actor(args); workers]`.
    fn placement(&mut self, input: ParseStream, doc: String, name: Ident) -> Result<Placement> {
        input.parse::<Token![=]>()?;
        let creation = |input: ParseStream| {
            let actor =
                input.parse().map_err(|_| input.error("`let` places an actor: `let editor = Editor(path);`"))?;
            Ok::<_, Error>((actor, optional_list(input, binding)?))
        };
        if !input.peek(Bracket) {
            let (actor, args) = creation(input)?;
            return Ok(Placement { doc, name, actor, args, pool: None });
        }
        let content;
        syn::bracketed!(content in input);
        let (actor, args) = creation(&content)?;
        content.parse::<Token![;]>()?;
        Ok(Placement { doc, name, actor, args, pool: Some(self.count(&content, "a pool's size", 1)?) })
    }
}

fn is_assignment(input: ParseStream) -> bool {
    input.peek(Token![=]) && !input.peek(Token![=>])
}

/// What stands between a state's inputs and its braces, and whose braces those are.
fn heading(input: ParseStream, keyword: &str) -> Result<(Kind, Option<Owner>)> {
    let assigned = || is_assignment(input).then(|| input.parse::<Token![=]>().and_then(|_| value(input))).transpose();
    if keyword == "merge" {
        if input.peek(Token![->]) {
            return Err(input.error("a merge's reply is always `hyperchart::Merge`; remove this"));
        }
        let reply = Some(syn::parse_quote!(::hyperchart::Merge));
        return Ok((Kind::Action { kind: ActionKind::Merge, reply }, Some(Owner::Action(ActionKind::Merge))));
    }
    if keyword == "wait" && input.peek(Token![->]) {
        return Err(input.error("a `wait` has no reply; remove this, and pass the signal's `event` on as an input"));
    }
    if let Some(kind) = ActionKind::from_name(keyword) {
        return Ok((Kind::Action { kind, reply: returned(input)? }, Some(Owner::Action(kind))));
    }
    Ok(match keyword {
        "compound" => (Kind::Compound, Some(Owner::Compound)),
        "parallel" => (Kind::Parallel, Some(Owner::Parallel)),
        "map" => (map(input, false)?, Some(Owner::Map)),
        "race" => (map(input, true)?, Some(Owner::Race)),
        "final" | "failed" => (Kind::Final { failed: keyword == "failed", output: assigned()? }, Some(Owner::Final)),
        "chart" => {
            input.parse::<Token![=]>()?;
            (Kind::Chart { path: input.parse()?, args: optional_list(input, binding)? }, Some(Owner::Embedded))
        }
        "send" | "call" => (Kind::Post(post(input, keyword == "call")?), Some(Owner::Post)),
        "receive" => (Kind::Receive, None),
        _ => (Kind::Reply(assigned()?), None),
    })
}

/// `for item in selector` or `for (key, item) in selector`.
fn map(input: ParseStream, is_race: bool) -> Result<Kind> {
    const FORM: &str = "expected `for item in …` or `for (key, item) in …`";
    let start = input.span();
    if !eat(input, "for") {
        return Err(input.error(FORM));
    }
    let bound = |input: ParseStream| name(input, "a name");
    let mut names = if input.peek(Paren) { in_parentheses(input, bound)? } else { vec![bound(input)?] };
    match (names.pop(), names.pop()) {
        (Some(item), key) if names.is_empty() && eat(input, "in") => {
            Ok(Kind::Map { key, item, over: collection(input)?, is_race })
        }
        _ => Err(Error::new(start, FORM)),
    }
}

/// `= actor.MESSAGE(content)`, with `..` before the content of a batch.
fn post(input: ParseStream, call: bool) -> Result<Post> {
    input.parse::<Token![=]>()?;
    let actor = name(input, "an actor and a message, as in `editor.APPLY(edit)`")?;
    input.parse::<Token![.]>()?;
    let message = name(input, "a message")?;
    let mut contents = optional_list(input, |input| Ok((input.parse::<Option<Token![..]>>()?, value(input)?)))?;
    if contents.len() > 1 {
        return Err(Error::new(contents[1].1.at.first, "a message holds one value; for a batch, write `..[a, b]`"));
    }
    let (spread, content) = contents.pop().unzip();
    Ok(Post { call, actor, message, batch: spread.flatten().is_some(), content })
}

/// The type in the parentheses after the name of a message or a signal, if there is one.
fn content_type(input: ParseStream, what: &str) -> Result<Option<syn::Type>> {
    let mut contents = optional_list(input, |input| input.parse::<syn::Type>())?;
    if let Some(second) = contents.get(1) {
        return Err(Error::new_spanned(second, format!("a {what} holds one value; put its parts in a struct")));
    }
    Ok(contents.pop())
}

/// `(Content) -> Reply` or `(Content) -> match Replies`; both parts may be left out.
fn message(input: ParseStream, name: Ident) -> Result<Message> {
    let content = content_type(input, "message")?.unwrap_or_else(|| syn::parse_quote_spanned!(name.span()=> ()));
    let has_reply = input.parse::<Option<Token![->]>>()?.is_some();
    let named = has_reply && eat(input, "match");
    Ok(Message { name, content, reply: has_reply.then(|| input.parse()).transpose()?, named })
}
