//! A value that fits a schema, for answers that the author gave no sample of.

use crate::Value;

/// Below this depth arrays are empty and options absent, so that a recursive type ends.
const FULL_DEPTH: usize = 8;
/// No finite value needs more than this.
const MAX_DEPTH: usize = 40;
/// Enough items to show their order.
const ITEMS: u64 = 2;

pub(super) fn of(schema: &Value) -> Value {
    Sampler { root: schema }.value(schema, 0)
}

struct Sampler<'a> {
    root: &'a Value,
}

impl<'a> Sampler<'a> {
    /// The schema that a `$ref` names. That is a JSON pointer (RFC 6901) in a URI's fragment.
    fn referenced(&self, reference: &str) -> Option<&'a Value> {
        let pointer = percent_encoding::percent_decode_str(reference).decode_utf8().ok()?;
        pointer.split('/').skip(1).try_fold(self.root, |schema, step| match schema.as_array() {
            Some(items) => items.get(step.parse::<usize>().ok()?),
            None => schema.get(&step.replace("~1", "/").replace("~0", "~")),
        })
    }

    fn value(&self, schema: &Value, depth: usize) -> Value {
        let list = |key| schema.get(key).and_then(Value::as_array).unwrap_or_default();
        let count = |key| schema.get(key).and_then(Value::as_u64);
        let inner = |schema| self.value(schema, depth + 1);
        let is_full = depth < FULL_DEPTH;
        if let Some(fixed) = schema.get("const").or(list("enum").first()).or(list("examples").first()) {
            return fixed.clone();
        }
        if depth > MAX_DEPTH {
            return Value::Null;
        }
        if let Some(pointer) = schema.get("$ref").and_then(Value::as_str) {
            return self.referenced(pointer).map(inner).unwrap_or_default();
        }
        let options = [list("oneOf"), list("anyOf"), list("allOf")].concat();
        let variant = if is_full { options.first() } else { options.get(depth % options.len().max(1)) };
        let variant = variant.map(|variant| self.value(variant, depth + 1));
        match (schema.get("type").and_then(Value::as_str).or_else(|| list("type").first()?.as_str()), variant) {
            (Some("object"), variant) => {
                let fields = schema.get("properties").and_then(Value::as_object).map_or(&[][..], |fields| fields);
                let required = |name: &str| list("required").iter().any(|needed| needed.as_str() == Some(name));
                let own = fields.iter().filter(|(name, _)| is_full || required(name));
                let mut entries: Vec<_> = own.map(|(name, field)| (name.clone(), inner(field))).collect();
                entries.extend(variant.iter().filter_map(Value::as_object).flat_map(|flattened| flattened.to_vec()));
                let values = schema.get("additionalProperties").filter(|values| values.as_object().is_some());
                if let Some(values) = values.filter(|_| is_full && fields.is_empty()) {
                    entries.extend((0..ITEMS).map(|key| (key.to_string().into(), inner(values))));
                }
                Value::object(entries)
            }
            (_, Some(variant)) => variant,
            (Some("array"), _) if !list("prefixItems").is_empty() => list("prefixItems").iter().map(inner).collect(),
            (Some("array"), _) => {
                let wanted = if is_full { ITEMS } else { 0 }.min(count("maxItems").unwrap_or(ITEMS));
                let item = schema.get("items").map(inner).unwrap_or_default();
                vec![item; wanted.max(count("minItems").unwrap_or(0)).min(1_000) as usize].into()
            }
            (Some("string"), _) => {
                let length = count("maxLength").unwrap_or(4).min(4).max(count("minLength").unwrap_or(0)).min(10_000);
                "text".chars().cycle().take(length as usize).collect::<String>().into()
            }
            (Some("integer" | "number"), _) => {
                let bound = |key, fits: fn(f64) -> bool| {
                    schema.get(key).filter(|bound| bound.as_number().is_some_and(|bound| fits(bound.as_f64())))
                };
                let nearest = bound("minimum", |least| least > 1.0).or(bound("maximum", |most| most < 1.0));
                nearest.cloned().unwrap_or(1u64.into())
            }
            (Some("boolean"), _) => true.into(),
            _ => Value::Null,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_reference_is_decoded() {
        let schema =
            r##"{"$ref": "#/$defs/a~1b~01%20c/anyOf/1", "$defs": {"a/b~1 c": {"anyOf": [{}, {"const": 7}]}}}"##;
        assert_eq!(super::of(&schema.parse().unwrap()).as_u64(), Some(7));
    }
}
