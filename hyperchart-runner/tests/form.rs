//! The form model: a form gives just the value that it shows.

use hyperchart::Value;
use hyperchart::schemars::{JsonSchema, schema_for};
use hyperchart_runner::internal::form::Input;

fn json(text: &str) -> Value {
    text.parse().unwrap()
}

fn form_of<T: JsonSchema>() -> Input {
    Input::of(&Value::encode(&schema_for!(T)).unwrap())
}

fn read(form: &Input, draft: &str) -> Result<Value, String> {
    form.read(&json(draft)).map_err(|problem| format!("{:?} {problem}", problem.path))
}

#[hyperchart::data]
#[serde(tag = "via")]
enum Channel {
    Pager,
    Mail { to: String },
}

#[hyperchart::data]
#[serde(default)]
struct Settings {
    a_rounds: u64,
    b_tags: Vec<String>,
    c_limit: Option<u8>,
    d_channel: Channel,
}

impl Default for Settings {
    fn default() -> Self {
        let d_channel = Channel::Mail { to: "ops".into() };
        Self { a_rounds: u64::MAX, b_tags: vec!["hidden".into()], c_limit: Some(5), d_channel }
    }
}

#[test]
fn defaults_are_shown_and_what_is_cleared_is_not_sent_as_its_default() {
    let form = form_of::<Settings>();
    assert_eq!(form.initial, json(r#"["18446744073709551615", ["hidden"], "5", [1, ["ops"]]]"#));
    assert_eq!(form.read(&form.initial).unwrap(), Value::encode(&Settings::default()).unwrap());
    let cleared = json(r#"{"a_rounds":1,"b_tags":[],"c_limit":null,"d_channel":{"via":"Pager"}}"#);
    assert_eq!(read(&form, r#"["1", [], "", [0, null]]"#), Ok(cleared.clone()));
    assert_eq!(read(&form, r#"["", [], "", [0, null]]"#).unwrap_err(), "[0] a_rounds: this must not be empty");
    assert!(read(&form, r#"["1", [], "300", [0, null]]"#).unwrap_err().contains("255"));
    assert_eq!(
        read(&form, r#"["1", [], "", [1, [" "]]]"#).unwrap_err(),
        "[3, 1, 0] d_channel.to: this must not be empty"
    );
    assert!(read(&form, r#"["1"]"#).unwrap_err().contains("does not match"));

    // The form as a whole has no default, so a terminal asks for each field.
    let prompts = form.prompts();
    assert_eq!(prompts[2].hint(), "integer, default 5, null for none");
    let typed = prompts.iter().zip(["1", "[]", "null", r#"{"via":"Pager"}"#]);
    assert_eq!(form.assemble(typed.map(|(prompt, typed)| prompt.read(typed).unwrap())), cleared);
}

#[test]
fn a_flattened_enum_is_asked_for_beside_the_other_fields() {
    #[hyperchart::data]
    struct Alert {
        title: String,
        #[serde(flatten)]
        channel: Channel,
    }
    let form = form_of::<Alert>();
    let alert = json(r#"{"title":"Down","via":"Mail","to":"ops"}"#);
    assert_eq!(read(&form, r#"["Down", [1, ["ops"]]]"#), Ok(alert.clone()));
    let prompts = form.prompts();
    let typed = prompts.iter().zip(["Down", r#"{"via":"Mail","to":"ops"}"#]);
    assert_eq!(form.assemble(typed.map(|(prompt, typed)| prompt.read(typed).unwrap())), alert);
}

#[test]
fn references_are_decoded_and_a_type_that_contains_itself_ends_in_json() {
    let form = Input::of(&json(
        r##"{
            "type": "object",
            "properties": {"size": {"$ref": "#/$defs/a~1b~0c%20d"}, "next": {"$ref": "#"}},
            "required": ["size"],
            "$defs": {"a/b~c d": {"type": "integer"}}
        }"##,
    ));
    assert_eq!(form.sketch(), r#"{"size":<integer>,"next":<JSON>}"#);
    assert_eq!(read(&form, r#"["1", ""]"#), Ok(json(r#"{"size":1}"#)));
}

#[test]
fn a_small_schema_cannot_make_a_huge_form() {
    let level = |n: usize| {
        let next = format!(r##"{{"$ref": "#/$defs/{}"}}"##, n + 1);
        format!(r#""{n}": {{"properties": {{"a": {next}, "b": {next}, "c": {next}, "d": {next}, "e": {next}}}}}"#)
    };
    let levels = (0..40).map(level).collect::<Vec<_>>().join(",");
    let form = Input::of(&json(&format!(r##"{{"$ref": "#/$defs/0", "$defs": {{{levels}}}}}"##)));
    assert!(form.sketch().len() < 100_000);
}
