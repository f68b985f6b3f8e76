//! Rust expressions, and the error for one that stands where only a selector may.

use super::Code;
use crate::report::At;
use hyperchart_model::duration;
use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::token::{Brace, Bracket, Paren};
use syn::{Error, Expr, ExprBlock, Lit, Result, Token};

/// Ends the message about code where a selector belongs.
pub const USE_BRACES: &str = "; put it in braces, `{ … }`, or in a `fn` state";

/// The same where braces cannot stand.
pub const USE_AN_INPUT: &str = "; compute it in a `fn` state, or pass it in braces as an input";

/// An expression as it stands after `if` or `=`.
pub fn bare(input: ParseStream) -> Result<Code> {
    let expr = Expr::parse_without_eager_brace(input)?;
    let tokens = expr.to_token_stream();
    let (source, at) = (source_text(tokens.clone()), At::of(&tokens));
    if let Some(TokenTree::Ident(name)) = tokens.into_iter().last()
        && name.to_string().starts_with(char::is_uppercase)
        && starts_with_field(input)
    {
        let (name, fields) = (&name, input.fork().parse::<TokenTree>()?);
        let message = format!("a struct literal needs parentheses here; write `({name} {{ … }})`");
        return Err(Error::new_spanned(quote!(#name #fields), message));
    }
    Ok(Code { expr, source, at })
}

/// Whether braces are next that hold a struct's fields, and not a state's entries.
fn starts_with_field(input: ParseStream) -> bool {
    let Some((inside, ..)) = input.cursor().group(Delimiter::Brace) else { return false };
    let entries = ["on", "match", "catch", "limit", "after", "retry"];
    inside.ident().is_none_or(|(first, _)| !entries.iter().any(|entry| first == entry))
}

/// `{ … }`.
pub fn braced(input: ParseStream) -> Result<Code> {
    let at = At::from(input.span());
    let block: ExprBlock = input.parse()?;
    let statements = &block.block.stmts;
    Ok(Code { source: source_text(quote!(#(#statements)*)), expr: Expr::Block(block), at })
}

/// The milliseconds in a literal such as `30m`. `None` if it has no unit of time.
pub fn duration_literal(literal: &Lit) -> Option<Result<u64>> {
    let (digits, suffix) = match literal {
        Lit::Int(number) => (number.base10_digits(), number.suffix()),
        Lit::Float(number) => (number.base10_digits(), number.suffix()),
        _ => return None,
    };
    let millis = || duration::parse(&format!("{digits}{suffix}")).map_err(|error| Error::new(literal.span(), error));
    suffix.starts_with(['m', 's', 'h', 'd']).then(millis)
}

/// Refuses a selector or a literal that began at `start`, if `rest` goes on with it as only Rust code can.
pub fn refuse_operator(start: ParseStream, rest: ParseStream) -> Result<()> {
    let is_operator = rest.cursor().punct().is_some_and(|(next, _)| !",;#:".contains(next.as_char()))
        && !rest.peek(Token![=>])
        && !rest.peek(Token![->]);
    let goes_on =
        is_operator || rest.peek(Token![::]) || rest.peek(Token![as]) || rest.peek(Bracket) || rest.peek(Paren);
    if goes_on { refuse_code(start) } else { Ok(()) }
}

/// Refuses an expression that can start no selector and no literal, such as `!done` or `(a + b)`.
pub fn refuse_start(input: ParseStream) -> Result<()> {
    let is_keyword = input.peek(Token![if]) || input.peek(Token![match]) && !input.peek2(Brace);
    let is_negation = input.peek(Token![!]) || input.peek(Token![-]) && !input.peek2(Lit);
    if is_keyword || is_negation || input.peek(Paren) { refuse_code(input) } else { Ok(()) }
}

/// Fails if a Rust expression is next, and takes nothing.
pub fn refuse_code(input: ParseStream) -> Result<()> {
    let Ok(expr) = Expr::parse_without_eager_brace(&input.fork()) else { return Ok(()) };
    let source = source_text(expr.to_token_stream());
    Err(Error::new_spanned(expr, format!("`{source}` is Rust code, and not a selector{USE_BRACES}")))
}

/// `error`, with `fix` in place of the advice to use braces.
pub fn without_braces(error: Error, fix: &str) -> Error {
    Error::new_spanned(error.to_compile_error(), error.to_string().replace(USE_BRACES, fix))
}

/// `tokens` on one line, with spaces where the author put them.
fn source_text(tokens: TokenStream) -> String {
    if !proc_macro::is_available() {
        return tokens.to_string();
    }
    let mut line = Line::default();
    line.add_all(tokens);
    line.text
}

#[derive(Default)]
struct Line {
    text: String,
    /// The line and the column where the last token ended, unless the next must touch it.
    end: Option<(usize, usize)>,
}

impl Line {
    fn add_all(&mut self, tokens: TokenStream) {
        for token in tokens {
            let TokenTree::Group(group) = &token else {
                self.add(&token.to_string(), token.span());
                if matches!(&token, TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint) {
                    self.end = None;
                }
                continue;
            };
            let (open, close) = match group.delimiter() {
                Delimiter::Parenthesis => ("(", ")"),
                Delimiter::Bracket => ("[", "]"),
                Delimiter::Brace => ("{", "}"),
                Delimiter::None => ("", ""),
            };
            self.add(open, group.span_open());
            self.add_all(group.stream());
            self.add(close, group.span_close());
        }
    }

    fn add(&mut self, token: &str, span: Span) {
        if token.is_empty() {
            return;
        }
        let (start, end) = (span.unwrap(), span.unwrap().end());
        let is_apart = self.end.is_some_and(|last| last != (start.line(), start.column()));
        if is_apart && ![")", "]", ","].contains(&token) && !self.text.ends_with(['(', '[']) {
            let continues_chain = token == "." && self.end.is_some_and(|(line, _)| line != start.line());
            self.text.push_str(if continues_chain { "" } else { " " });
        }
        self.text.push_str(token);
        self.end = Some((end.line(), end.column()));
    }
}
