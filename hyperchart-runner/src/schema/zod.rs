//! Rewrites what Zod emits, and our validator would refuse or read differently, into an equivalent that it reads well.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// JavaScript's `\b` and `\B` know only ASCII letters. The validator's know all letters, but its `\w` is JavaScript's.
const WORD_BOUNDARY: &str = r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))";
const NOT_WORD_BOUNDARY: &str = r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))";

/// What must be escaped in a `$ref`. A `%` stays, so a reference that is already escaped is not changed.
const ESCAPED_IN_REFERENCE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'~').remove(b'$').remove(b'%');

/// `.meta()` can put a value of any type under these keywords. None of them affects what is valid.
const ANNOTATIONS: [&str; 7] = ["title", "description", "deprecated", "examples", "readOnly", "writeOnly", "$comment"];

/// Rewrites `schema` and every schema inside it.
pub(super) fn normalize(schema: &mut Value) {
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(schemas) => return schemas.iter_mut().for_each(normalize),
        _ => return,
    };
    keywords.retain(|keyword, _| !ANNOTATIONS.contains(&keyword.as_str()));
    // This is `z.tuple([])`, and the standard does not allow an empty list here.
    if keywords.get("prefixItems").and_then(Value::as_array).is_some_and(Vec::is_empty) {
        keywords.remove("prefixItems");
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            // These hold data, which only looks like a schema.
            ("const" | "enum" | "default", _) => {}
            ("pattern", Value::String(pattern)) => *pattern = normalize_pattern(pattern),
            // Zod puts the `id` of `.meta()` into a reference as it is, spaces and all.
            ("$ref", Value::String(reference)) => {
                if let Some(pointer) = reference.strip_prefix("#/") {
                    *reference = format!("#/{}", utf8_percent_encode(pointer, ESCAPED_IN_REFERENCE));
                }
            }
            ("patternProperties", Value::Object(by_pattern)) => {
                for (pattern, mut schema) in std::mem::take(by_pattern) {
                    normalize(&mut schema);
                    by_pattern.insert(normalize_pattern(&pattern), schema);
                }
            }
            // The keys of these are the author's names, not keywords.
            (
                "properties" | "$defs" | "definitions" | "dependentSchemas" | "dependentRequired" | "dependencies",
                Value::Object(by_name),
            ) => by_name.values_mut().for_each(normalize),
            (_, schema) => normalize(schema),
        }
    }
}

fn normalize_pattern(pattern: &str) -> String {
    let mut normalized = String::new();
    let mut in_class = false;
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        if character != '\\' {
            in_class = character == '[' || (in_class && character != ']');
            normalized.push(character);
            continue;
        }
        match characters.next() {
            Some('b') if !in_class => normalized.push_str(WORD_BOUNDARY),
            Some('B') if !in_class => normalized.push_str(NOT_WORD_BOUNDARY),
            // The validator would take these for the start and the end of a word.
            Some(bracket @ ('<' | '>')) => normalized.push(bracket),
            // In `[\w-.]` the hyphen is itself, since no range can start at a class.
            Some(class @ ('w' | 'W' | 'd' | 'D' | 's' | 'S')) if in_class && characters.peek() == Some(&'-') => {
                normalized.extend(['\\', class, '\\', '-']);
                characters.next();
            }
            escaped => {
                normalized.push('\\');
                normalized.extend(escaped);
            }
        }
    }
    normalized
}

/// A message of the validator, with word boundaries spelt as the schema's author wrote them.
pub(super) fn as_written(message: &str) -> String {
    message.replace(WORD_BOUNDARY, r"\b").replace(NOT_WORD_BOUNDARY, r"\B")
}
