//! What a JSON Schema asks a person to type, in plain words.

use hyperchart::Value;

/// The schemas that a value may fit, with unions taken apart and `null` left out.
fn alternatives(schema: &Value) -> Vec<&Value> {
    match schema.get("oneOf").or(schema.get("anyOf")).and_then(Value::as_array) {
        Some(union) => union.iter().flat_map(alternatives).collect(),
        None if schema.get("type").and_then(Value::as_str) == Some("null") => Vec::new(),
        None => vec![schema],
    }
}

/// The JSON types of a schema, `null` aside.
pub(super) fn kinds(schema: &Value) -> Vec<&str> {
    let declared = alternatives(schema).into_iter().flat_map(|one| match one.get("type") {
        Some(Value::Array(several)) => several.iter().filter_map(Value::as_str).collect(),
        only => vec![only.and_then(Value::as_str).unwrap_or("any")],
    });
    let mut kinds: Vec<_> = declared.filter(|kind| *kind != "null").collect();
    kinds.dedup();
    kinds
}

/// Whether values of a schema are typed as they are, and not as JSON.
pub(super) fn is_text(schema: &Value) -> bool {
    kinds(schema) == ["string"]
}

/// A schema in a word or two: `text`, `integer`, `plain|formal`.
pub(super) fn type_name(schema: &Value) -> String {
    let words = |one: &Value| {
        let listed =
            one.get("enum").and_then(Value::as_array).or_else(|| one.get("const").map(std::slice::from_ref))?;
        Some(listed.iter().filter(|word| **word != Value::Null).map(Value::to_text).collect::<Vec<_>>().join("|"))
    };
    match (alternatives(schema).into_iter().map(words).collect::<Option<Vec<_>>>(), &kinds(schema)[..]) {
        (Some(words), _) if !words.is_empty() => words.join("|"),
        (_, ["string"]) => "text".into(),
        (_, ["boolean"]) => "true|false".into(),
        (_, ["array"]) => "JSON array".into(),
        (_, ["object"]) => "JSON object".into(),
        (_, [number @ ("integer" | "number")]) => (*number).into(),
        _ => "JSON".into(),
    }
}

/// A placeholder in the shape of a schema, such as `{"notes":"<text>"}`.
pub(super) fn sketch(schema: &Value) -> String {
    let (ways, part) = (alternatives(schema), |key| schema.get(key).filter(|part| !matches!(part, Value::Bool(_))));
    let joined = |parts: &mut dyn Iterator<Item = String>, between| parts.collect::<Vec<_>>().join(between);
    if let Some(fields) = part("properties").and_then(Value::as_object) {
        let mut fields = fields.iter().map(|(name, field)| format!("{}:{}", Value::from(name.clone()), sketch(field)));
        return format!("{{{}}}", joined(&mut fields, ","));
    }
    match (part("prefixItems").and_then(Value::as_array), part("items"), part("additionalProperties")) {
        (Some(parts), ..) => format!("[{}]", joined(&mut parts.iter().map(sketch), ",")),
        (_, Some(item), _) => format!("[{}]", sketch(item)),
        (.., Some(value)) => format!("{{\"<key>\":{}}}", sketch(value)),
        _ if is_text(schema) => format!("\"<{}>\"", type_name(schema)),
        _ if ways.iter().any(|way| *way != schema) => joined(&mut ways.into_iter().map(sketch), " | "),
        _ => format!("<{}>", type_name(schema)),
    }
}
