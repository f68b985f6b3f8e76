//! JSON Schema validation, kept to this file so that the validator's types stay out of our API.

use hyperchart::Value;
use hyperchart::machine::Validator;
use hyperchart::model::value::ValueError;
use jsonschema::paths::LocationSegment;
use std::sync::Arc;

/// A value up to this long is quoted in an error.
const QUOTED_BYTES: usize = 80;

pub(crate) fn compile(schema: &Value) -> Result<Validator, ValueError> {
    let options =
        jsonschema::options().with_draft(jsonschema::Draft::Draft202012).offline().should_validate_formats(true);
    let validator = options
        .build(&plain(schema)?)
        .map_err(|error| ValueError::new(format_args!("its schema is not valid: {}", explain(&error))))?;
    Ok(Arc::new(move |value| validator.validate(&plain(value)?).map_err(|error| explain(&error))))
}

fn plain(value: &Value) -> Result<serde_json::Value, ValueError> {
    serde_json::to_value(value).map_err(ValueError::new)
}

fn explain(error: &jsonschema::ValidationError<'_>) -> ValueError {
    let is_short = error.instance().to_string().len() <= QUOTED_BYTES;
    let problem = if is_short { ValueError::new(error) } else { ValueError::new(error.masked_with("the value")) };
    let way: Vec<_> = error.instance_path().iter().collect();
    way.into_iter().rev().fold(problem, |problem, segment| match segment {
        LocationSegment::Property(key) => problem.in_field(&key),
        LocationSegment::Index(index) => problem.in_item(index),
    })
}
