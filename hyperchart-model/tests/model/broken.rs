//! One mistake gives one diagnostic.

use crate::shorthand::{chart, diagnostics, json};
use hyperchart_model::check::{Code, suggest};
use hyperchart_model::json::load;

fn rows(table: &str) -> impl Iterator<Item = &str> {
    table.lines().filter(|line| !line.starts_with('#'))
}

#[test]
fn each_mistake_has_its_code_pointer_and_message() {
    let mut untested: Vec<_> = Code::ALL.iter().filter(|&&code| code != Code::TooLarge).collect();
    let (mut messages, mut wrong) = (String::new(), Vec::new());
    for row in rows(include_str!("broken.txt")) {
        let [code, pointer, text] = row.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let (json, pointer) = (chart(text), pointer.trim_start_matches('-'));
        match diagnostics(&json).as_slice() {
            [only] if only.code.name() == code && only.pointer == pointer => {
                let warns = only.code.is_lint()
                    || matches!(only.code, Code::NeedsJavascript | Code::UnknownField | Code::UnwritableArtifact);
                assert_eq!(load(&json).is_ok(), warns, "{row}");
                untested.retain(|&&code| code != only.code);
                messages += &format!("{only}\n");
            }
            found => wrong.push(format!("{code} {pointer}: {found:?}")),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(untested.is_empty(), "{untested:?}");
    insta::assert_snapshot!(messages);
}

#[test]
fn near_misses_pass() {
    for row in rows(include_str!("sound.txt")) {
        assert_eq!(diagnostics(&chart(row)), [], "{row}");
    }
}

#[test]
fn independent_mistakes_are_listed_together_as_plain_text() {
    let error = load(&chart(r"'a':{$DO'script'},$ON{'\u001b[2J':'q'}}")).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the chart has 2 mistakes:\n  \
         /states/a/action/command: expected a string that is not empty, found nothing [INVALID_SCRIPT]\n  \
         /states/a/transitions/\\u{1b}[2J: there is no state `q` beside `a` [UNKNOWN_TRANSITION_TARGET]"
    );
    let error = load(&json("[]")).unwrap_err();
    assert_eq!(error.to_string(), "expected a chart, which is an object, found an array [INVALID_CHART]");
}

#[test]
fn suggestions_are_near() {
    let names = ["review", "plan", "a"];
    assert_eq!(suggest("reveiw", names), Some("review"));
    assert_eq!(suggest("PLAN", names), Some("plan"));
    assert_eq!(suggest("publish", names), None);
    assert_eq!(suggest("b", names), None);
}
