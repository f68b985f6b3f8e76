//! `#[data]`, `#[events]` and `…Args`, as JSON and as schemas.

use crate::charts::{Book, BookArgs, Everything, EverythingArgs, Mode, Route, Scan, Verdict};
use crate::json;
use hyperchart::__private::Data;
use hyperchart::{Chart, Value};

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().iter().map(|(key, _)| key.as_str()).collect()
}

#[test]
fn a_variant_travels_as_an_event() {
    let encoded = |route| Value::encode(&route).unwrap();
    assert_eq!(encoded(Route::Stop), json(r#"{"type":"STOP"}"#));
    assert_eq!(encoded(Route::Repeat(vec!["a".into()])), json(r#"{"type":"AGAIN","output":["a"]}"#));
    let named = json(r#"{"type":"NEEDS_WORK","output":{"toDo":{"workingTitle":"x"},"effort":1}}"#);
    assert_eq!(Route::TYPE.normalize(&named), Ok(named));
}

#[test]
fn a_unit_variant_takes_an_empty_output_and_no_other() {
    let approve = json(r#"{"type":"APPROVE"}"#);
    for same in [r#"{"type":"APPROVE"}"#, r#"{"type":"APPROVE","output":null}"#, r#"{"output":{},"type":"APPROVE"}"#] {
        assert_eq!(Verdict::TYPE.normalize(&json(same)), Ok(approve.clone()));
    }
    let refusal = Verdict::TYPE.normalize(&json(r#"{"type":"APPROVE","output":{"notes":"x"}}"#)).unwrap_err();
    assert_eq!(refusal.to_string(), "at `output`: this event carries no output");
}

#[test]
fn each_event_has_its_own_output_schema() {
    /// The only way out.
    #[hyperchart::events]
    enum Single {
        /// All went well.
        Done(u8),
    }
    let notes = json(r#"{"type":"object","properties":{"notes":{"type":"string"}},"required":["notes"]}"#);
    assert_eq!(Verdict::TYPE.output_schema("REVISE"), Some(notes));
    assert_eq!(Verdict::TYPE.output_schema("APPROVE"), None);
    assert_eq!(Single::TYPE.output_schema("DONE").unwrap().get("type"), Some(&"integer".into()));
}

#[test]
fn a_schema_keeps_declared_order_and_doc_comments() {
    /// A form.
    #[hyperchart::data]
    struct Form {
        /// Comes first.
        zebra: Option<String>,
        title: String,
        apple: hyperchart::serde_json::Value,
    }
    let expected = r#"{"$schema":"https://json-schema.org/draft/2020-12/schema","description":"A form.","type":"object",
        "properties":{"zebra":{"description":"Comes first.","type":["string","null"]},"title":{"type":"string"},"apple":{}},
        "required":["title","apple"]}"#;
    assert_eq!(Form::TYPE.schema().to_string(), json(expected).to_string());
    let with_flattened = ["names", "sizes", "note", "by", "id", "score", "type", "parent"];
    assert_eq!(keys(Scan::TYPE.schema().get("properties").unwrap()), with_flattened);
}

#[test]
fn args_fill_in_defaults() {
    let args = EverythingArgs { rounds: 9, ..EverythingArgs::new("owls".into()) };
    assert_eq!(args.modes, [Mode::Fast, Mode::Careful]);
    let expected = r#"{"topic":"owls","mode":"fast","other":"careful","rounds":9,"offset":-2,"ratio":0.5,"whole":1,
        "dry":false,"note":null,"label":"x","tags":[],"modes":["fast","careful"],"sizes":{},"extra":7}"#;
    assert_eq!(Value::encode(&args), Ok(json(expected)));
    assert_eq!(json(r#"{"topic":"owls"}"#).decode::<BookArgs>().unwrap().tone, "plain");
    assert!(json(r#"{"topic":"owls","tome":"dry"}"#).decode::<BookArgs>().is_err());
}

#[test]
fn the_tables_carry_ids_docs_and_assets() {
    assert_eq!([&Book::TABLES.id, &Everything::TABLES.id], ["book", "all-forms"]);
    assert_eq!(Book::TABLES.doc, "Writes a book and asks before finishing.");
    assert_eq!(Book::TABLES.args[0].doc, "What the book is about.");
    assert_eq!(Book::TABLES.nodes.iter().find(|node| node.path == "review").unwrap().doc, "The last word.");
    let [asset] = &*Everything::TABLES.assets else { panic!("one asset is used twice") };
    assert_eq!(*asset.bytes, *include_bytes!("files/check.sh"));
}

#[test]
fn an_empty_default_follows_the_type_and_not_its_name() {
    type SiteMap = Vec<String>;
    type Labels = std::collections::BTreeMap<String, String>;
    hyperchart::chart! {
        chart Site(pages: SiteMap = [], labels: Labels = [], some: Option<Labels> = [], each: Vec<Labels> = [[]]) {
            final done;
        }
    }
    assert_eq!(Value::encode(&SiteArgs::new()), Ok(json(r#"{"pages":[],"labels":{},"some":{},"each":[{}]}"#)));
}

#[test]
fn selectors_reach_into_nested_tuples_and_every_number() {
    hyperchart::chart! {
        chart Plot(point: (u8, (u8, u8), u8), scale: std::num::NonZeroU8) {
            agent draw { task: "{point.1.0} {point.2} {scale}", on DRAWN => show(y: point.1.1) }
            script show(y: u8) { run: ["show", y], on DONE => done }
            final done;
        }
    }
    let mut run = hyperchart::testing::Sim::<Plot>::start(PlotArgs::new((1, (2, 3), 4), 5.try_into().unwrap()));
    assert_eq!(run.prompt("draw"), "2 4 5");
    assert_eq!(run.emit("draw", "DRAWN").command("show"), ["show", "3"]);
}

#[test]
fn an_output_that_holds_its_own_enum_has_the_enum_in_its_schema() {
    #[hyperchart::events]
    enum Step {
        Stop,
        Then { next: Box<Step> },
    }
    let schema = Step::TYPE.output_schema("THEN").unwrap();
    let pointer = ["properties", "next", "$ref"].into_iter().try_fold(&schema, Value::get).unwrap().to_text();
    let next = pointer.split('/').skip(1).try_fold(&schema, Value::get).unwrap();
    assert_eq!(next.get("oneOf").and_then(Value::as_array).map(<[_]>::len), Some(2));
}
