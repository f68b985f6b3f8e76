//! JSON Schema validation, kept to this module so that the validator's types stay out of our API.

mod zod;

use hyperchart::Value;
use hyperchart::machine::Validator;
use hyperchart::model::value::ValueError;
use jsonschema::PatternOptions;
use jsonschema::paths::LocationSegment;
use std::sync::Arc;

/// A value up to this long is quoted in an error.
const QUOTED_BYTES: usize = 80;

/// Bounds the time that a pattern can take. A search with look-around backtracks a few times for each character.
const MOST_BACKTRACKS: usize = 50_000_000;

pub(crate) fn compile(schema: &Value) -> Result<Validator, ValueError> {
    let mut schema = plain(schema)?;
    zod::normalize(&mut schema);
    let validator = jsonschema::options()
        .with_draft(jsonschema::Draft::Draft202012)
        .offline()
        .should_validate_formats(true)
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MOST_BACKTRACKS))
        .build(&schema)
        .map_err(|error| ValueError::new(format_args!("its schema is not valid: {}", explain(&error))))?;
    Ok(Arc::new(move |value| validator.validate(&plain(value)?).map_err(|error| explain(&error))))
}

fn plain(value: &Value) -> Result<serde_json::Value, ValueError> {
    serde_json::to_value(value).map_err(ValueError::new)
}

fn explain(error: &jsonschema::ValidationError<'_>) -> ValueError {
    let is_short = error.instance().to_string().len() <= QUOTED_BYTES;
    let message = if is_short { error.to_string() } else { error.masked_with("the value").to_string() };
    let problem = ValueError::new(zod::as_written(&message));
    let path: Vec<_> = error.instance_path().iter().collect();
    path.into_iter().rev().fold(problem, |problem, segment| match segment {
        LocationSegment::Property(key) => problem.in_field(&key),
        LocationSegment::Index(index) => problem.in_item(index),
    })
}

/// The verdicts here are those of TypeScript Hyperchart 0.6.0, and for patterns that it cannot compile, Zod's.
#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn check(schema: &Value, value: Value) -> Result<(), String> {
        let validator = super::compile(&schema.to_string().parse().unwrap()).unwrap();
        validator(&value.to_string().parse().unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_definition_may_have_any_name() {
        for name in ["Other thing", "Größe", "List<T>", "a[]", "a#b", "a\"b", "pattern", "title", "enum"] {
            let schema = json!({"items": {"$ref": format!("#/$defs/{name}")}, "$defs": {name: {"pattern": r"^a\b"}}});
            assert_eq!(check(&schema, json!(["aé"])), Ok(()), "{name}");
            assert!(check(&schema, json!(["ab"])).is_err(), "{name}");
        }
        let escaped = json!({"$ref": "#/$defs/Other%20thing", "$defs": {"Other thing": {"type": "number"}}});
        assert!(check(&escaped, json!(1)).is_ok() && check(&escaped, json!("a")).is_err());
    }

    #[test]
    fn patterns_mean_what_they_do_in_javascript() {
        for (pattern, matching, other) in [
            (r"\bcat\b", "écaté", "concat"),
            (r"\Bcat", "concat", "écat"),
            (r"^\b", "a", "é"),
            (r"(?<=\b)c", "猫cat", "abc"),
            (r"[\]\b]", "\u{8}", "a b"),
            (r"\\b", r"\b", "a b"),
            (r"^\d+$", "123", "١٢٣"),
            (r"^\w$", "a", "é"),
            (r"^\s$", "\u{feff}", "\u{85}"),
            (r"^.$", "😀", "\r"),
            (r"^[\w-.]+$", "a-b.c", "a,b"),
            (r"\<", "<", "word"),
        ] {
            let schema = json!({"pattern": pattern});
            assert_eq!(check(&schema, json!(matching)), Ok(()), "{pattern}");
            assert!(check(&schema, json!(other)).is_err(), "{pattern}");
        }
        let by_key = json!({"patternProperties": {r"\bcat": {"type": "number"}}});
        assert!(check(&by_key, json!({"écat": "x"})).is_err() && check(&by_key, json!({"concat": "x"})).is_ok());
    }

    #[test]
    fn a_word_is_found_in_a_long_text_and_a_refusal_quotes_the_authors_pattern() {
        let schema = json!({"pattern": r"\bcat\b"});
        assert_eq!(check(&schema, json!("a b ".repeat(150_000) + "cat")), Ok(()));
        assert_eq!(check(&schema, json!("dog")).unwrap_err(), r#""dog" does not match "\bcat\b""#);
    }

    #[test]
    fn data_is_not_rewritten_and_annotations_are_not_checked() {
        let data = json!({"pattern": r"\b", "$ref": "#/a b", "title": 1});
        assert_eq!(check(&json!({"const": data, "deprecated": "yes", "examples": 1}), data), Ok(()));
        assert!(check(&json!({"properties": {"title": {"type": "string"}}}), json!({"title": 1})).is_err());
        let empty_tuple = json!({"type": "array", "prefixItems": [], "items": false});
        assert!(check(&empty_tuple, json!([])).is_ok() && check(&empty_tuple, json!([1])).is_err());
    }
}
