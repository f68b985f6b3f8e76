//! Reads a JSON Schema as a tree of inputs.

use super::{Control, Field, Input, Tagging, Variant};
use hyperchart::model::chart::{Chart, Const, Param};
use hyperchart::{Object, Str, Value};
use percent_encoding::percent_decode_str;

/// Past these limits, the rest of a value is typed as JSON. References can make a small schema describe a huge tree.
const MAX_DEPTH: usize = 16;
const MAX_INPUTS: usize = 2_000;

impl Input {
    /// The input for a value of `schema`.
    pub fn of(schema: &Value) -> Self {
        Reader { root: schema, open_references: vec!["#".into()], depth: 0, inputs: 0 }.input(schema)
    }

    /// The input for the arguments of `chart`. Each starts with its value in `given`, or else with its default.
    pub fn of_arguments(chart: &Chart, given: &Object) -> Self {
        let of_type = |name: &str| Value::object([("type", name.into())]);
        let text_or_json = Value::object([("anyOf", vec![of_type("string"), Object::default().into()].into())]);
        if chart.open_args && chart.args.is_empty() {
            let schema = Value::object([("type", "object".into()), ("additionalProperties", text_or_json)]);
            return Self::of(&schema).described(Some(given.clone().into()), None);
        }

        let field = |param: &Param| {
            let value = given.get(&param.name).cloned().or_else(|| param.default.as_ref().map(Const::value));
            let schema = match (&param.ty, &value) {
                (Some(ty), _) => ty.schema(),
                (None, Some(Value::String(_))) => of_type("string"),
                (None, Some(_)) => true.into(),
                (None, None) => text_or_json.clone(),
            };
            let doc = (!param.doc.is_empty()).then_some(param.doc.as_str());
            Field { name: Some(param.name.clone()), input: Self::of(&schema).described(value, doc) }
        };
        Self::new(Control::Group { fields: chart.args.iter().map(field).collect() })
    }

    /// The same input, with this default and this description if they are given.
    fn described(mut self, default: Option<Value>, description: Option<&str>) -> Self {
        self.default = default.or(self.default);
        self.description = description.map(str::to_owned).or(self.description);
        self.with_initial_draft()
    }

    fn new(control: Control) -> Self {
        let input = Self {
            control,
            description: None,
            is_optional: false,
            initial: Value::Null,
            when_given: None,
            is_nullable: false,
            default: None,
            schema: true.into(),
        };
        input.with_initial_draft()
    }

    /// The same input, which may be left empty.
    fn optional(mut self) -> Self {
        self.is_optional = true;
        // A checkbox cannot be left empty.
        if matches!(self.control, Control::Checkbox) {
            self.control = Control::Choice { variants: [true, false].map(|it| constant(it.into(), None)).into() };
        }
        self.with_initial_draft()
    }

    fn nullable(self) -> Self {
        Self { is_nullable: true, ..self }.optional()
    }
}

struct Reader<'a> {
    root: &'a Value,
    /// The references that are being followed. A type that contains itself is typed as JSON there.
    open_references: Vec<String>,
    depth: usize,
    inputs: usize,
}

fn list<'a>(schema: &'a Value, key: &str) -> &'a [Value] {
    schema.get(key).and_then(Value::as_array).unwrap_or_default()
}

fn subschema<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    schema.get(key).filter(|part| part.as_object().is_some())
}

fn union(schema: &Value) -> &[Value] {
    if schema.get("oneOf").is_some() { list(schema, "oneOf") } else { list(schema, "anyOf") }
}

/// The values that a schema allows, if it lists them.
fn constants(schema: &Value) -> &[Value] {
    schema.get("const").map_or_else(|| list(schema, "enum"), std::slice::from_ref)
}

fn constant(value: Value, description: Option<String>) -> Variant {
    Variant { name: value.to_text(), description, input: None, tagging: Tagging::Constant(value) }
}

impl<'a> Reader<'a> {
    fn input(&mut self, schema: &Value) -> Input {
        self.inputs += 1;
        self.depth += 1;
        let is_too_large = self.depth > MAX_DEPTH || self.inputs > MAX_INPUTS;
        let input = if is_too_large { Input::new(Control::Json) } else { self.undescribed(schema) };
        self.depth -= 1;
        input.described(schema.get("default").cloned(), schema.get("description").and_then(Value::as_str))
    }

    fn undescribed(&mut self, schema: &Value) -> Input {
        let types: Vec<_> = match schema.get("type") {
            Some(Value::Array(several)) => several.iter().filter_map(Value::as_str).collect(),
            only => only.and_then(Value::as_str).into_iter().collect(),
        };
        let real_types: Vec<_> = types.iter().copied().filter(|name| *name != "null").collect();
        let control = match (&real_types[..], schema.get("$ref").and_then(Value::as_str), list(schema, "allOf")) {
            _ if schema.get("properties").is_some() => self.group(schema),
            (_, Some(reference), _) => return self.referenced(reference),
            (.., [only]) => return self.input(only),
            _ if !union(schema).is_empty() => return self.choice(union(schema)),
            _ if constants(schema).iter().any(|value| *value != Value::Null) => {
                let values = constants(schema).iter().filter(|value| **value != Value::Null);
                Control::Choice { variants: values.map(|value| constant(value.clone(), None)).collect() }
            }
            ([], ..) if !types.is_empty() => return Input::new(Control::Nothing),
            (["string"], ..) => Control::Text,
            (["integer"], ..) => Control::Integer,
            (["number"], ..) => Control::Number,
            (["boolean"], ..) => Control::Checkbox,
            (["array"], ..) => match (list(schema, "prefixItems"), subschema(schema, "items")) {
                ([], Some(item)) => Control::List { item: self.input(item).into() },
                ([], None) => Control::Json,
                (parts, _) => Control::Tuple { parts: parts.iter().map(|part| self.input(part)).collect() },
            },
            (["object"], ..) => self.map(schema).unwrap_or(Control::Json),
            _ => Control::Json,
        };
        let input = Input { schema: schema.clone(), ..Input::new(control) };
        let takes_null = real_types.len() < types.len() || constants(schema).contains(&Value::Null);
        if takes_null { input.nullable() } else { input }
    }

    fn referenced(&mut self, reference: &str) -> Input {
        match self.target(reference) {
            Some(target) if !self.open_references.iter().any(|open| open == reference) => {
                self.open_references.push(reference.into());
                let input = self.input(target);
                self.open_references.pop();
                input
            }
            _ => Input::new(Control::Json),
        }
    }

    /// What a reference within the schema points to. It is a JSON Pointer, written as a URL's fragment.
    fn target(&self, reference: &str) -> Option<&'a Value> {
        let pointer = percent_decode_str(reference.strip_prefix("#/")?).decode_utf8().ok()?;
        pointer.split('/').try_fold(self.root, |parent, token| {
            let key = token.replace("~1", "/").replace("~0", "~");
            parent.get(&key).or_else(|| parent.as_array()?.get(key.parse::<usize>().ok()?))
        })
    }

    fn map(&mut self, schema: &Value) -> Option<Control> {
        // A map with integer keys has a pattern for them.
        let patterned = || match &subschema(schema, "patternProperties")?.as_object()?[..] {
            [(_, only)] => Some(only),
            _ => None,
        };
        let value = subschema(schema, "additionalProperties").or_else(patterned)?;
        Some(Control::Map { value: self.input(value).into() })
    }

    fn group(&mut self, schema: &Value) -> Control {
        let properties = schema.get("properties").and_then(Value::as_object);
        let mut fields = Vec::new();
        for (name, property) in properties.iter().flat_map(|properties| properties.iter()) {
            let input = self.input(property);
            // A field with a default shows it, and is always sent. Left out, it would mean a value that nobody saw.
            let is_sent = input.default.is_some() || list(schema, "required").contains(&name.clone().into());
            fields.push(Field { name: Some(name.clone()), input: if is_sent { input } else { input.optional() } });
        }
        let mut flattened: Vec<_> = list(schema, "allOf").iter().map(|part| self.input(part)).collect();
        if !union(schema).is_empty() {
            flattened.push(self.choice(union(schema)));
        }
        if let Some(reference) = schema.get("$ref").and_then(Value::as_str) {
            flattened.push(self.referenced(reference));
        }
        flattened.extend(self.map(schema).map(Input::new));
        fields.extend(flattened.into_iter().map(|input| Field { name: None, input }));
        Control::Group { fields }
    }

    fn choice(&mut self, alternatives: &[Value]) -> Input {
        let inputs = alternatives.iter().map(|alternative| self.input(alternative));
        let (nothing, mut inputs): (Vec<_>, Vec<_>) =
            inputs.partition(|input| matches!(input.control, Control::Nothing));
        let takes_null = !nothing.is_empty() || inputs.iter().any(|input| input.is_nullable);
        let input = match inputs.len() {
            0 => return Input::new(Control::Nothing),
            1 if takes_null => inputs.remove(0),
            _ => Input::new(Control::Choice { variants: inputs.into_iter().flat_map(variants).collect() }),
        };
        if takes_null { input.nullable() } else { input }
    }
}

/// The variants that one alternative of a union stands for.
fn variants(mut input: Input) -> Vec<Variant> {
    let description = input.description.take();
    let is_closed = input.schema.get("additionalProperties") == Some(&false.into());
    let (name, input, tagging) = match input.control {
        Control::Choice { mut variants } => {
            if let [only] = &mut variants[..] {
                only.description = only.description.take().or(description);
            }
            return variants;
        }
        Control::Group { mut fields } if let Some((at, key, name)) = tag_among(&fields) => {
            fields.remove(at);
            let rest = (!fields.is_empty()).then(|| Input::new(Control::Group { fields }));
            (name, rest, Tagging::Internal(key))
        }
        Control::Group { ref fields } if is_closed && let [Field { name: Some(name), input: only }] = &fields[..] => {
            (name.to_string(), Some(only.clone()), Tagging::External)
        }
        _ => (input.type_name(), Some(input), Tagging::Untagged),
    };
    vec![Variant { name, description, input, tagging }]
}

/// The field that can hold only one text: its place, its key and that text.
fn tag_among(fields: &[Field]) -> Option<(usize, Str, String)> {
    fields.iter().enumerate().find_map(|(at, field)| match constants(&field.input.schema) {
        [Value::String(name)] => Some((at, field.name.clone()?, name.to_string())),
        _ => None,
    })
}
