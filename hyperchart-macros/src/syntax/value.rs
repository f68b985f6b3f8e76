//! Selectors, literals and the other things that give a value.

use super::code::{USE_BRACES, braced, duration_literal, refuse_code, refuse_operator, refuse_start};
use super::{Binding, Head, MapItem, Member, Selector, Template, Text, Value, ValueKind};
use super::{eat, in_braces, in_brackets, name, word};
use crate::report::{At, nearest};
use proc_macro2::{Ident, Span};
use syn::parse::{ParseBuffer, ParseStream};
use syn::token::{Brace, Bracket, Paren};
use syn::{Error, Lit, LitFloat, LitInt, LitStr, Path, Result, Token};

const FUNCTIONS: [&str; 10] =
    ["visit", "cost", "file", "read", "files", "results", "asset", "diff", "diffs", "changed"];

/// `name: value`, or `name` alone.
pub fn binding(input: ParseStream) -> Result<Binding> {
    if input.peek2(Token![:]) && !input.peek2(Token![::]) {
        let name = name(input, "a name")?;
        input.parse::<Token![:]>()?;
        return Ok(Binding { name, value: value(input)? });
    }
    let value = value(input)?;
    match value.name() {
        Some(name) => Ok(Binding { name: name.clone(), value }),
        None => Err(Error::new(value.at.first, "values are passed by name; write `name: …` before this one")),
    }
}

pub fn template(input: ParseStream) -> Result<Template> {
    let included = eat(input, "include");
    if let Some((word, rest)) = input.cursor().ident() {
        let fix = match (rest.punct().is_some_and(|(next, _)| next.as_char() == '!'), &*word.to_string()) {
            (true, "format") => "write the string alone: it fills its own holes".into(),
            (true, _) => "for a file, write `include \"path\"`, from the crate's root".into(),
            (false, _) => format!("a selector goes in a hole, as in \"{{{word}}}\""),
        };
        return Err(input.error(format!("expected a template; {fix}")));
    }
    let expected =
        |error: Error| Error::new(error.span(), "expected a template: \"text with {holes}\" or `include \"file\"`");
    Ok(Template { included, literal: input.parse().map_err(expected)? })
}

pub fn text(input: ParseStream) -> Result<Text> {
    let is_include = input.cursor().ident().is_some_and(|(name, _)| name == "include") && input.peek2(LitStr);
    if is_include || input.peek(LitStr) { template(input).map(Text::Template) } else { value(input).map(Text::Value) }
}

pub fn value(input: ParseStream) -> Result<Value> {
    refuse_start(input)?;
    let (start, whole) = (At::from(input.span()), input.fork());
    let (kind, last) = if input.peek(Token![&]) {
        return Err(input.error("values are passed by value; remove the `&`"));
    } else if input.peek(Token![-]) || input.peek(Lit) {
        let negative = input.parse::<Option<Token![-]>>()?.is_some();
        let literal: Lit = input.parse()?;
        let last = literal.span();
        match duration_literal(&literal).filter(|_| !negative) {
            Some(millis) => (ValueKind::Duration(millis?), last),
            None => (ValueKind::Literal { negative, literal }, last),
        }
    } else if input.peek(Brace) {
        (ValueKind::Rust(Box::new(braced(input)?)), start.last)
    } else if input.peek(Bracket) {
        (ValueKind::List(in_brackets(input, value)?), start.last)
    } else if eat(input, "None") {
        (ValueKind::Option(None), start.last)
    } else if starts_path(input) {
        constructed(input)?
    } else {
        let selector = selector(input)?;
        let last = selector.at.last;
        (ValueKind::Selector(selector), last)
    };
    refuse_operator(&whole, input)?;
    Ok(Value { kind, at: start.to(last) })
}

/// What a map runs over. Its states' braces follow, so this is no struct literal.
pub fn collection(input: ParseStream) -> Result<Value> {
    if input.peek(Brace) {
        return value(input);
    }
    if input.cursor().ident().is_none() {
        refuse_code(input)?;
    }
    let whole = input.fork();
    let selector = selector(input)?;
    refuse_operator(&whole, input)?;
    Ok(Value { at: selector.at, kind: ValueKind::Selector(selector) })
}

/// The end of a message about an unknown function or method: the one that was meant, or else how to write code.
fn fix_for(name: &str, known: &[&str]) -> String {
    nearest(name, known).map_or(USE_BRACES.into(), |near| format!("; did you mean `{near}`?"))
}

/// Whether a Rust path is next. A single capitalized name may be a selector, so it needs more after it.
fn starts_path(input: ParseStream) -> bool {
    let is_type = |name: &Ident| word(name).starts_with(char::is_uppercase);
    let has_content = input.peek2(Brace) || input.peek2(Paren);
    input.peek(Token![::])
        || input.peek2(Token![::])
        || has_content && input.cursor().ident().is_some_and(|(name, _)| is_type(&name))
}

fn constructed(input: ParseStream) -> Result<(ValueKind, Span)> {
    let path: Path = input.parse()?;
    let group = input.span();
    if input.peek(Brace) {
        return Ok((ValueKind::Struct(path, in_braces(input, binding)?), group));
    }
    if !input.peek(Paren) {
        let last = At::of(&path).last;
        return Ok((ValueKind::Constant(path), last));
    }
    let (content, _) = parentheses(input)?;
    if content.is_empty() {
        return Err(Error::new_spanned(path, format!("a chart calls no functions here{USE_BRACES}")));
    }
    let held = Box::new(value(&content)?);
    content.parse::<Option<Token![,]>>()?;
    end(&content)?;
    Ok((if path.is_ident("Some") { ValueKind::Option(Some(held)) } else { ValueKind::Holding(path, held) }, group))
}

pub fn selector(input: ParseStream) -> Result<Selector> {
    let first = name(input, "a selector, such as `plan.title`")?;
    let mut at = At::from(&first);
    let head = if input.peek(Paren) {
        let (content, span) = parentheses(input)?;
        at = at.to(span);
        function(&first, &content)?
    } else {
        Head::Name(first)
    };
    let mut selector = Selector { head, fields: Vec::new(), or: None, at };
    while !input.peek(Token![..]) && input.parse::<Option<Token![.]>>()?.is_some() {
        if selector.or.is_some() {
            return Err(input.error(format!("`unwrap_or` ends a selector{USE_BRACES}")));
        }
        if let Some(indices) = input.parse::<Option<LitFloat>>()? {
            // `pair.0.1` is lexed with the number `0.1`.
            let span = indices.span();
            for index in indices.to_string().split('.') {
                let index: u16 = index.parse().map_err(|_| Error::new(span, "expected a field's name"))?;
                selector.fields.push(Member { name: index.to_string(), span });
            }
            selector.at.last = span;
            continue;
        }
        let member = member(input)?;
        selector.at.last = member.span;
        if input.peek(Paren) {
            let (content, span) = parentheses(input)?;
            selector.at.last = span;
            method(&mut selector, member, &content)?;
        } else {
            selector.fields.push(member);
        }
    }
    Ok(selector)
}

/// `tries[judge.winner]`.
pub fn map_item(input: ParseStream) -> Result<MapItem> {
    const FORM: &str = "expected one item of a map, as in `tries[judge.winner]` or `tries[0]`";
    let start = input.span();
    let mut map = Vec::new();
    while map.is_empty() || input.parse::<Option<Token![.]>>()?.is_some() {
        map.push(member(input).map_err(|error| Error::new(error.span(), FORM))?);
    }
    let mut keys = if input.peek(Bracket) { in_brackets(input, value)? } else { Vec::new() };
    match keys.pop() {
        Some(key) if keys.is_empty() => Ok(MapItem { map, key }),
        _ => Err(Error::new(start, FORM)),
    }
}

fn function(function: &Ident, content: ParseStream) -> Result<Head> {
    let path = |example: &str| {
        let mut path = Vec::new();
        while !content.is_empty() {
            if !path.is_empty() {
                content.parse::<Token![.]>()?;
            }
            let name = name(content, &format!("a state, as in `{function}({example})`"))?;
            path.push(Member { name: word(&name), span: name.span() });
        }
        if path.is_empty() && !["visit", "diff", "changed"].iter().any(|optional| function == optional) {
            return Err(Error::new(function.span(), format!("expected a state, as in `{function}({example})`")));
        }
        Ok(path)
    };
    let head = match word(function).as_str() {
        "visit" => Head::Visit(path("review")?),
        "cost" => Head::Cost,
        "file" => Head::File(path("write.text")?),
        "read" => Head::Read(path("scan.report")?),
        "files" => Head::Files(path("chapters.write.text")?),
        "results" => Head::Results { state: path("chapters.write")?, optional: false },
        "asset" => Head::Asset(content.parse()?),
        "diff" => Head::Diff(path("fix")?),
        "diffs" => Head::Diffs(path("tries")?),
        "changed" => Head::Changed(path("fix")?),
        other => {
            let message = format!("there is no selector `{other}(…)`{}", fix_for(other, &FUNCTIONS));
            return Err(Error::new(function.span(), message));
        }
    };
    end(content).map(|()| head)
}

fn method(selector: &mut Selector, method: Member, content: ParseStream) -> Result<()> {
    match (method.name.as_str(), &mut selector.head) {
        ("unwrap_or", _) => selector.or = Some(Box::new(value(content)?)),
        ("len", _) => selector.fields.push(Member { name: Member::LENGTH.into(), ..method }),
        ("ok", Head::Results { optional, .. }) if selector.fields.is_empty() => *optional = true,
        ("ok", _) => return Err(Error::new(method.span, "`ok()` goes right after `results(…)`")),
        ("clone" | "into" | "to_owned", _) => {
            return Err(Error::new(method.span, format!("selectors give a copy; remove `.{}()`", method.name)));
        }
        (other, _) => {
            let message = format!("a selector has no `{other}()`{}", fix_for(other, &["unwrap_or", "len", "ok"]));
            return Err(Error::new(method.span, message));
        }
    }
    end(content)
}

fn member(input: ParseStream) -> Result<Member> {
    if let Some(index) = input.parse::<Option<LitInt>>()? {
        return Ok(Member { name: index.base10_parse::<u16>()?.to_string(), span: index.span() });
    }
    name(input, "a field's name").map(|name| Member { name: word(&name), span: name.span() })
}

fn parentheses<'a>(input: &ParseBuffer<'a>) -> Result<(ParseBuffer<'a>, Span)> {
    let content;
    let span = syn::parenthesized!(content in input).span.join();
    Ok((content, span))
}

fn end(content: ParseStream) -> Result<()> {
    if content.is_empty() { Ok(()) } else { Err(content.error("expected `)`")) }
}
