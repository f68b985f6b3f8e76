//! Splits a template's text at its holes.

use super::code::{USE_AN_INPUT, USE_BRACES};
use super::{Selector, eat, selector};
use proc_macro2::{Group, Span, TokenStream, TokenTree};
use syn::Token;
use syn::parse::{ParseStream, Parser};

const BRACE_HINT: &str = "for a plain brace, write `{{` or `}}`";

/// A stretch of a template.
pub enum Piece {
    Text(String),
    Hole {
        /// As written, with its braces.
        source: String,
        /// Counted from 1.
        line: usize,
        /// The selector and whether it has `:json`, or what is wrong.
        content: Result<(Selector, bool), String>,
    },
}

/// Drops a first newline, and then the indentation that all lines share.
pub fn dedent(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else { return text.to_owned() };
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = text.split('\n').filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(usize::MAX);
    text.split('\n').map(|line| &line[indent(line).min(common)..]).collect::<Vec<_>>().join("\n")
}

/// The pieces of `text`. The tokens of its selectors get `span`.
pub fn split(text: &str, span: Span) -> Vec<Piece> {
    let (mut pieces, mut rest, mut line) = (Vec::new(), text, 1);
    // JSON in a prompt has many braces, and is one mistake.
    let mut stray_braces = false;
    while let Some(brace) = rest.find(['{', '}']) {
        let (before, from) = rest.split_at(brace);
        line += before.matches('\n').count();
        pieces.push(Piece::Text(before.to_owned()));
        if from.starts_with("{{") || from.starts_with("}}") {
            pieces.push(Piece::Text(from[..1].to_owned()));
            rest = &from[2..];
            continue;
        }
        if let Some(length) = hole_length(from) {
            let content = hole(&from[1..length - 1], span);
            pieces.push(Piece::Hole { source: from[..length].to_owned(), line, content });
            rest = &from[length..];
            continue;
        }
        if !std::mem::replace(&mut stray_braces, true) {
            let end = from.find('}').map_or(from.len(), |close| close + 1);
            let source = from[..end].lines().next().unwrap_or_default().chars().take(40).collect();
            let content = Err(match has_operator(from) {
                true => format!("a hole is a selector, and this is Rust code{USE_AN_INPUT}; {BRACE_HINT}"),
                false => format!("a hole is a selector in braces, such as `{{plan.title}}`; {BRACE_HINT}"),
            });
            pieces.push(Piece::Hole { source, line, content });
        }
        rest = &from[1..];
    }
    pieces.push(Piece::Text(rest.to_owned()));
    pieces
}

/// Whether `text` starts with braces around something like `a + b`.
fn has_operator(text: &str) -> bool {
    let inside = text.strip_prefix('{').and_then(|rest| rest.split_once('}')).map_or("", |(inside, _)| inside);
    inside.starts_with(char::is_alphabetic) && inside.contains(['+', '*', '/', '%', '<', '>', '=', '&', '|'])
}

/// The length of the hole that `text` starts with, if it is one. Only text that passes is safe to
/// hand to rustc's lexer, which reports its own errors.
fn hole_length(text: &str) -> Option<usize> {
    let inside = text.strip_prefix('{')?;
    if !inside.trim_start_matches(' ').starts_with(|first: char| first.is_alphabetic() || first == '_') {
        return None;
    }
    let (mut in_string, mut escaped, mut previous) = (false, false, ' ');
    for (at, next) in inside.char_indices() {
        match next {
            '\n' => return None,
            _ if escaped => escaped = false,
            '\\' if in_string => escaped = true,
            '"' if in_string || "([, ".contains(previous) => in_string = !in_string,
            _ if in_string => {}
            '}' => return Some(at + 2),
            '#' if previous == 'r' => {}
            _ if next.is_alphanumeric() || "_.,:?-()[] ".contains(next) => {}
            _ => return None,
        }
        previous = next;
    }
    None
}

fn hole(source: &str, span: Span) -> Result<(Selector, bool), String> {
    let tokens: TokenStream = source.parse().map_err(|_| format!("this is not a selector; {BRACE_HINT}"))?;
    let content = |input: ParseStream| {
        let selector = selector(input)?;
        let json = input.parse::<Option<Token![:]>>()?.is_some();
        if json && !eat(input, "json") {
            return Err(syn::Error::new(span, format!("the only format is `:json`; {BRACE_HINT}")));
        }
        if input.peek(syn::token::Bracket) {
            return Err(input.error(format!("a selector has no index{USE_AN_INPUT}")));
        }
        if !input.is_empty() {
            return Err(input.error(format!("a hole holds one selector; {BRACE_HINT}")));
        }
        Ok((selector, json))
    };
    content.parse2(respan(tokens, span)).map_err(|error| error.to_string().replace(USE_BRACES, USE_AN_INPUT))
}

fn respan(tokens: TokenStream, span: Span) -> TokenStream {
    let moved = |mut token: TokenTree| {
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), respan(group.stream(), span)).into();
        }
        token.set_span(span);
        token
    };
    tokens.into_iter().map(moved).collect()
}
