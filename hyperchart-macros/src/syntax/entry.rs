//! The entries of actions, guards and containers.

use super::body::Owner;
use super::code::{self, USE_AN_INPUT, duration_literal, refuse_operator, without_braces};
use super::value::{binding, map_item, selector, template, text, value};
use super::{Arm, Artifact, Body, Match, Member, Parser, Pattern, Retry, Setting, Target, Value, eat, name, word};
use super::{commas, in_braces, in_brackets, in_parentheses, optional_list};
use crate::report::hint;
use hyperchart_model::Str;
use hyperchart_model::chart::{ActionKind, List, Network, Sandbox};
use hyperchart_model::duration::DurationError;
use proc_macro2::{Delimiter, Group, Ident};
use syn::parse::{ParseStream, Parser as _};
use syn::{Error, Lit, LitInt, LitStr, Result, Token};

const DEFAULT_BACKOFF_MS: u64 = 1000;

/// Which entry it is, and the word that the author wrote for it.
type Entry<'a> = (&'a str, &'a Ident);

impl Parser<'_> {
    /// What follows an entry's first word.
    pub fn entry(&mut self, input: ParseStream, (entry, keyword): Entry, owner: Owner, body: &mut Body) -> Result<()> {
        match entry {
            "on" => {
                let event = name(input, "an event, as in `on DONE => next`")?;
                if input.peek(Token![|]) {
                    return Err(input.error("an `on` takes one event; write another `on` for the next"));
                }
                body.on.push((event, arm(input)?));
            }
            "limit" | "after" | "catch" | "exit" if input.peek(Token![:]) => {
                let examples = [("limit", " 5"), ("after", " 90s"), ("exit", " 1")];
                let (_, amount) = examples.into_iter().find(|(word, _)| *word == entry).unwrap_or_default();
                return Err(input.error(format!("`{entry}` is a transition; write `{entry}{amount} => state`")));
            }
            "match" => body.arms = Some(arms(input, keyword)?),
            "catch" => body.catch = Some(target(input)?),
            "exit" => body.exits.push((alternatives(input, status)?, arm(input)?)),
            "limit" if input.peek(syn::token::Brace) => {
                return Err(input.error(format!("a limit is counted before any code runs{USE_AN_INPUT}")));
            }
            "limit" => {
                let entries = setting(input, |input| self.count(input, "a limit", 1));
                body.limit = Some((entries.map_err(|error| without_braces(error, USE_AN_INPUT))?, target(input)?));
            }
            "after" => body.after = Some((setting(input, |input| self.duration(input, 1))?, target(input)?)),
            "artifact" => {
                // With no name after it, `existing` is itself the name.
                let existing = input.peek2(syn::Ident) && eat(input, "existing");
                let name = name(input, "the artifact's name, as in `artifact report = \"report.md\"`")?;
                let ty = input.parse::<Option<Token![:]>>()?.map(|_| input.parse()).transpose()?;
                input.parse::<Token![=]>()?;
                body.artifacts.push(Artifact { existing, name, ty, path: template(input)? });
            }
            _ => {
                input.parse::<Token![:]>()?;
                self.entry_value(input, (entry, keyword), owner, body)?;
            }
        }
        Ok(())
    }

    /// The value of an entry of the form `name: value`.
    fn entry_value(
        &mut self,
        input: ParseStream,
        (entry, keyword): Entry,
        owner: Owner,
        body: &mut Body,
    ) -> Result<()> {
        match entry {
            "id" => body.id = Some(self.label(input)?),
            "task" | "prompt" | "notify" => body.text = Some(template(input)?),
            "profile" => body.profile = Some(self.label(input)?),
            "model" => body.model = Some(setting(input, |input| self.label(input))?),
            "thinking" => body.thinking = Some(setting(input, |input| self.label(input))?),
            "tools" => body.tools = Some(in_brackets(input, |input| self.label(input))?),
            "client" => body.client = Some(setting(input, |input| self.label(input))?),
            "mcp" => body.mcp = self.labels(input, "[\"github\"]")?,
            "context" => body.no_context = choice(input, &["none"]).map(|_| true)?,
            "sandbox" => body.sandbox = Some((keyword.clone(), self.sandbox(input)?)),
            "checkout" => body.checkout = choice(input, &["own"]).map(|_| Some(keyword.clone()))?,
            "setup" => {
                let words = command(input, entry).map_err(|error| without_braces(error, USE_AN_INPUT))?;
                body.setup = Some((keyword.clone(), words));
            }
            "protect" => body.protect = self.labels(input, "[\"tests/**\"]")?,
            "commit" if eat(input, "each") => body.commit = Some(None),
            "commit" => body.commit = Some(Some(template(input)?)),
            "for" => body.subject = Some(text(input)?),
            "from" => body.from = Some(map_item(input)?),
            "reads" => body.reads = in_brackets(input, text)?,
            "files" => body.files = in_brackets(input, selector)?,
            "stdin" => body.stdin = Some(template(input)?),
            "env" => body.env = in_braces(input, variable)?,
            "reply" => body.replies_on_stdout = choice(input, &["stdout"]).map(|_| true)?,
            "concurrency" => body.concurrency = Some(setting(input, |input| self.count(input, "`concurrency`", 1))?),
            "retries" => body.retries = Some(setting(input, |input| self.count(input, "`retries`", 0))?),
            "retry" => body.retry = Some(self.retry(input, keyword)?),
            "on_reject" => body.restart = choice(input, &["resume", "restart"])? == "restart",
            "reenter" if choice(input, &["resume", "restart"])? == "restart" => body.reenter = Some(None),
            "reenter" => {
                let message = optional_list(input, template)?.pop();
                let missing = || Error::new(keyword.span(), "`resume` needs a message: `reenter: resume(\"…\")`");
                body.reenter = Some(Some(message.ok_or_else(missing)?));
            }
            "validate" => {
                let kind = choice(input, &["script", "fn"])?;
                let work = if kind == "fn" { ActionKind::Function } else { ActionKind::Script };
                let is_merge = owner == Owner::Action(ActionKind::Merge);
                let owner = if is_merge { Owner::MergeGuard(work) } else { Owner::Guard(work) };
                body.guards.push(self.body(input, owner, &kind)?);
            }
            _ if owner.work() == Some(ActionKind::Function) => {
                let expected = |error: Error| Error::new(error.span(), "expected a call, as in `run: check(plan)`");
                let path = input.parse().map_err(expected)?;
                if !input.peek(syn::token::Paren) {
                    return Err(Error::new_spanned(path, "call the function: add `(…)` with its arguments"));
                }
                body.function = Some((path, input.span(), in_parentheses(input, value)?));
            }
            _ => body.command = command(input, entry)?,
        }
        Ok(())
    }

    /// What a sandbox allows, or nothing for `off`.
    fn sandbox(&mut self, input: ParseStream) -> Result<Option<Sandbox>> {
        if eat(input, "off") {
            return Ok(None);
        }
        if !input.peek(syn::token::Brace) {
            return Err(input.error("expected `off`, or braces with any of `writes`, `network` and `secrets`"));
        }
        let texts = |labels: Vec<LitStr>| -> List<Str> { labels.iter().map(|label| label.value().into()).collect() };
        let mut sandbox = Sandbox::default();
        let names = in_braces(input, |input| {
            let name = choice(input, &["writes", "network", "secrets"])?;
            input.parse::<Token![:]>()?;
            match word(&name).as_str() {
                "writes" => sandbox.writes = texts(self.labels(input, "[\"~/.cache/tool\"]")?),
                "secrets" => sandbox.secrets = texts(self.labels(input, "[\"API_KEY\"]")?),
                _ if eat(input, "all") => sandbox.network = Network::All,
                _ => sandbox.network = Network::Hosts(texts(self.labels(input, "[\"crates.io\"]`, or `all")?)),
            }
            Ok(name)
        })?;
        self.report.distinct("entry", &names);
        Ok(Some(sandbox))
    }

    /// A list of strings that are not empty, like `example`.
    fn labels(&mut self, input: ParseStream, example: &str) -> Result<Vec<LitStr>> {
        if !input.peek(syn::token::Bracket) {
            return Err(input.error(format!("expected a list, as in `{example}`")));
        }
        in_brackets(input, |input| self.label(input))
    }

    fn retry(&mut self, input: ParseStream, keyword: &Ident) -> Result<Retry> {
        let missing = || Error::new(keyword.span(), "`retry` needs `attempts`, as in `{ attempts: 4, backoff: 2s }`");
        if !input.peek(syn::token::Brace) {
            return Err(missing());
        }
        let (mut attempts, mut backoff_ms) = (None, Setting::Literal(DEFAULT_BACKOFF_MS));
        let names = in_braces(input, |input| {
            let name = choice(input, &["attempts", "backoff"])?;
            input.parse::<Token![:]>()?;
            if name == "attempts" {
                attempts = Some(setting(input, |input| self.count(input, "`attempts`", 1))?);
            } else {
                backoff_ms = setting(input, |input| self.duration(input, 0))?;
            }
            Ok(name)
        })?;
        self.report.distinct("entry", &names);
        Ok(Retry { attempts: attempts.ok_or_else(missing)?, backoff_ms })
    }

    /// A string that is not empty.
    fn label(&mut self, input: ParseStream) -> Result<LitStr> {
        let label: LitStr = input.parse()?;
        if label.value().is_empty() {
            self.report.error(label.span(), "this may not be empty");
            return Ok(LitStr::new("_", label.span()));
        }
        Ok(label)
    }

    /// A whole number of at least `least`.
    pub fn count(&mut self, input: ParseStream, what: &str, least: u32) -> Result<u32> {
        let rule = format!("{what} is a whole number from {least} to {}", u32::MAX);
        let literal: LitInt = input.parse().map_err(|error| Error::new(error.span(), &rule))?;
        let count = literal.base10_parse().ok().filter(|count| *count >= least && literal.suffix().is_empty());
        Ok(count.unwrap_or_else(|| {
            self.report.error(literal.span(), rule);
            least
        }))
    }

    /// A number with a unit, in milliseconds.
    fn duration(&mut self, input: ParseStream, least: u64) -> Result<u64> {
        let span = input.span();
        let literal: Lit = input.parse().map_err(|_| Error::new(span, DurationError::Malformed))?;
        match duration_literal(&literal) {
            Some(Ok(millis)) if millis >= least => return Ok(millis),
            Some(Ok(_)) => self.report.error(span, format!("this must be at least {least}ms")),
            Some(Err(error)) => self.report.add(error),
            None => self.report.error(span, DurationError::Malformed),
        }
        Ok(least)
    }
}

/// What `literal` reads, or else a selector, a constant or an expression in braces.
fn setting<T>(input: ParseStream, literal: impl FnOnce(ParseStream) -> Result<T>) -> Result<Setting<T>> {
    let start = input.fork();
    if input.cursor().ident().is_some() || input.peek(syn::token::Brace) || input.peek(syn::token::Paren) {
        return value(input).map(Setting::Value);
    }
    let literal = literal(input)?;
    refuse_operator(&start, input).map(|()| Setting::Literal(literal))
}

/// The number or the `_` in an `exit`.
fn status(input: ParseStream) -> Result<Member> {
    let span = input.span();
    if eat(input, "_") {
        return Ok(Member { name: "_".into(), span });
    }
    let expected = |_| Error::new(span, "expected a status from 1 to 255, or `_` for any, as in `exit 1 => next`");
    Ok(Member { name: input.parse::<LitInt>().map_err(expected)?.base10_digits().into(), span })
}

/// One or more of what `item` reads, with `|` between them.
fn alternatives<T>(input: ParseStream, item: fn(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    let mut items = vec![item(input)?];
    while input.parse::<Option<Token![|]>>()?.is_some() {
        items.push(item(input)?);
    }
    Ok(items)
}

/// A program and its arguments, for the entry `run` or `setup`.
fn command(input: ParseStream, entry: &str) -> Result<Vec<Value>> {
    if !input.peek(syn::token::Bracket) {
        return Err(input.error("expected a program and its arguments, as in `[\"sh\", \"-c\", \"…\"]`"));
    }
    let list = input.span();
    let words = in_brackets(input, value)?;
    if words.is_empty() {
        return Err(Error::new(list, format!("`{entry}` needs a program, as in `[\"make\", \"test\"]`")));
    }
    Ok(words)
}

/// One of a few words.
fn choice(input: ParseStream, words: &[&str]) -> Result<Ident> {
    let found = name(input, &crate::report::one_of(words))?;
    if words.iter().any(|word| found == word) {
        return Ok(found);
    }
    Err(Error::new(found.span(), format!("`{found}` means nothing here{}", hint(&word(&found), words))))
}

fn variable(input: ParseStream) -> Result<(LitStr, super::Text)> {
    let name = match input.parse::<Option<LitStr>>()? {
        Some(name) => name,
        None => name(input, "a variable's name").map(|name| LitStr::new(&word(&name), name.span()))?,
    };
    input.parse::<Token![:]>()?;
    Ok((name, text(input)?))
}

/// `[if condition] => state(inputs)`.
pub fn arm(input: ParseStream) -> Result<Arm> {
    let condition = input.parse::<Option<Token![if]>>()?.map(|_| code::bare(input)).transpose()?;
    Ok(Arm { condition, target: target(input)? })
}

/// `=> state(inputs)`.
pub fn target(input: ParseStream) -> Result<Target> {
    if input.peek(Token![if]) {
        return Err(input.error(
            "only an `on`, an `exit` or an arm of a `match` takes a condition; \
             lead to a `fn` state that has such arms",
        ));
    }
    input.parse::<Token![=>]>().map_err(|error| Error::new(error.span(), "expected `=>` and the state to go to"))?;
    let state = name(input, "the state to go to")?;
    if input.peek(Token![.]) {
        let rule = "a transition leads to a sibling, so its target has no `.`";
        return Err(input.error(format!("{rule}; go to `{state}`, which starts at its first state")));
    }
    Ok(Target { state, inputs: optional_list(input, binding)? })
}

/// The braces after `match`.
pub fn arms(input: ParseStream, keyword: &Ident) -> Result<Match> {
    if !input.peek(syn::token::Brace) {
        return Err(input.error("expected `{`: `match` is always on the state's own reply"));
    }
    let arms = in_braces(input, |input| Ok((alternatives(input, pattern)?, arm(input)?)))?;
    Ok(Match { keyword: keyword.span(), arms })
}

fn pattern(input: ParseStream) -> Result<Pattern> {
    if input.peek(Token![_]) {
        return Err(input.error("each event needs its own transition; name the variants, as in `A | B => next`"));
    }
    let variant: Ident = input.parse()?;
    if input.peek(Token![::]) {
        return Err(Error::new(variant.span(), format!("a pattern starts at the variant; remove `{variant}::`")));
    }
    let fields: Option<Group> =
        (input.peek(syn::token::Paren) || input.peek(syn::token::Brace)).then(|| input.parse()).transpose()?;
    let mut bindings = Vec::new();
    if let Some(fields) = &fields {
        let named = fields.delimiter() == Delimiter::Brace;
        let all = |input: ParseStream| commas(input, |input| pattern_field(input, named));
        bindings.extend(all.parse2(fields.stream())?.into_iter().flatten());
    }
    Ok(Pattern { variant, fields, bindings })
}

/// `x`, `field: x`, `_`, `field: _` or `..`: the field and its name, if it binds one.
fn pattern_field(input: ParseStream, named: bool) -> Result<Option<(String, Ident)>> {
    if input.parse::<Option<Token![..]>>()?.is_some() {
        return Ok(None);
    }
    let mut field = "0".to_owned();
    if named {
        field = word(&input.fork().parse()?);
        if input.peek2(Token![:]) {
            input.parse::<Ident>()?;
            input.parse::<Token![:]>()?;
        }
    }
    let bound = if eat(input, "_") { None } else { Some(name(input, "a name or `_`: a pattern only binds")?) };
    if !input.is_empty() && !input.peek(Token![,]) {
        return Err(input.error("patterns do not nest; bind the value, and select its fields in the target"));
    }
    Ok(bound.map(|name| (field, name)))
}
