//! Generates `page/api.d.ts`, the TypeScript types of the API's answers, from the Rust types that make them.

use hyperchart::Value;
use hyperchart_runner::run::{Answered, Applied, Moved};
use schemars::generate::SchemaSettings;

const HEADING: &str = "\
// The answers of the inspector's API. This file is generated from the Rust types:
//     UPDATE_TYPES=1 cargo test --workspace --lib typescript

export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };
";

/// The schema of every type that an answer has, by name.
fn schemas() -> Vec<(String, Value)> {
    let mut schemas = SchemaSettings::draft2020_12().for_serialize().into_generator();
    schemas.subschema_for::<super::catalog::ChartRow>();
    schemas.subschema_for::<super::chart::Drawing>();
    schemas.subschema_for::<super::listing::Inbox>();
    schemas.subschema_for::<super::listing::RunRow>();
    schemas.subschema_for::<hyperchart_runner::agents::Transcript>();
    schemas.subschema_for::<(Answered, Applied, Moved, hyperchart_runner::schedule::Schedule)>();
    super::run::describe_answers(&mut schemas);
    super::server::describe_answers(&mut schemas);

    let named = schemas.take_definitions(true).into_iter().filter(|(name, _)| name != "Json");
    let mut named: Vec<_> = named.map(|(name, schema)| (name, schema.to_string().parse().unwrap())).collect();
    named.sort_by(|a, b| a.0.cmp(&b.0));
    named
}

fn list<'a>(schema: &'a Value, key: &str) -> &'a [Value] {
    schema.get(key).and_then(Value::as_array).unwrap_or_default()
}

/// `indent` is that of the line on which the type begins.
fn typescript(schema: &Value, indent: &str) -> String {
    let each = |key| -> Vec<_> { list(schema, key).iter().map(|part| typescript(part, indent)).collect() };
    let literals = schema.get("const").into_iter().chain(list(schema, "enum")).map(Value::to_string);
    let mut alternatives: Vec<_> = literals.chain(each("oneOf")).chain(each("anyOf")).collect();
    if schema.get("properties").is_some() {
        let object = object(schema, indent);
        return if alternatives.is_empty() { object } else { format!("{object} & ({})", alternatives.join(" | ")) };
    }
    if let Some(reference) = schema.get("$ref") {
        return reference.to_text().replace("#/$defs/", "");
    }
    if alternatives.is_empty() {
        let kinds = schema.get("type").map(|kind| kind.as_array().unwrap_or(std::slice::from_ref(kind)));
        alternatives.extend(kinds.expect("a schema has a type").iter().map(|kind| match kind.to_text().as_str() {
            "integer" => "number".into(),
            "array" => match schema.get("items") {
                Some(item) => format!("Array<{}>", typescript(item, indent)),
                None => format!("[{}]", each("prefixItems").join(", ")),
            },
            "object" => format!("Record<string, {}>", typescript(schema.get("additionalProperties").unwrap(), indent)),
            primitive => primitive.into(),
        }));
    }
    alternatives.join(" | ")
}

fn object(schema: &Value, indent: &str) -> String {
    let mut properties = schema.get("properties").and_then(Value::as_object).unwrap().to_vec();
    // Whether `serde_json` keeps the order of keys depends on its features.
    properties.sort_by(|a, b| a.0.cmp(&b.0));
    let inner = format!("{indent}  ");
    let lines = properties.iter().map(|(name, property)| {
        let ty = typescript(property, &inner);
        if list(schema, "required").contains(&name.clone().into()) {
            format!("{inner}{name}: {ty};\n")
        } else {
            format!("{inner}{name}?: {};\n", ty.trim_end_matches(" | null"))
        }
    });
    format!("{{\n{}{indent}}}", lines.collect::<String>())
}

#[test]
fn the_pages_types_are_those_of_the_rust_types() {
    let types =
        schemas().into_iter().map(|(name, schema)| format!("\nexport type {name} = {};\n", typescript(&schema, "")));
    let generated = format!("{HEADING}{}", types.collect::<String>());
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/src/inspector/page/api.d.ts");
    if std::env::var_os("UPDATE_TYPES").is_some() {
        std::fs::write(file, &generated).unwrap();
    }
    let is_current = std::fs::read_to_string(file).is_ok_and(|stored| stored == generated);
    assert!(is_current, "{file} is stale: run `UPDATE_TYPES=1 cargo test --workspace --lib typescript`");
}
