//! The macro's own messages. Their spans, and rustc's messages, are tested in `hyperchart/tests/ui`.

use crate::report::Report;
use crate::syntax::template::dedent;

fn errors(source: &str) -> Vec<String> {
    let mut report = Report::default();
    crate::expand(source.parse().expect("the test's tokens are balanced"), &mut report);
    report.errors.iter().map(ToString::to_string).collect()
}

/// Each source, put where `$` is in `frame`, gives one error, which holds the text beside it.
fn assert_one_error_each(frame: &str, cases: &[(&str, &str)]) {
    let outcomes = cases.iter().map(|(source, expected)| (source, expected, errors(&frame.replace('$', source))));
    let wrong: Vec<_> =
        outcomes.filter(|(_, expected, found)| !matches!(&found[..], [one] if one.contains(**expected))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn mistakes_in_items() {
    assert_one_error_each(
        "$",
        &[
            ("", "expected a chart"),
            ("struct Plan {} chart A { final done; }", "types and functions go outside"),
            ("chart A { final done; } chart A { final done; }", "the name `A` is here twice"),
            ("chart A(topic) { final done; }", "`topic` needs a type"),
            ("chart A(topic: &str) { final done; }", "write `String`"),
            ("chart A(a: String = b) { final done; }", "expected a literal, `None`, `[]` or a unit variant"),
            ("chart A(a: String = String::new()) { final done; }", "calls no functions"),
            ("chart A(a: String = \"x\".to_string()) { final done; }", "no code"),
            ("chart A(a: u64 = 99999999999999999999) { final done; }", "does not fit in 64 bits"),
            ("chart A(a: Vec<u8> = vec![]) { final done; }", "no code"),
            ("#[derive(Eq)] chart A { final done; }", "only doc comments"),
            ("chart A { id: \"a:b\", final done; }", "a chart's id"),
            ("chart A { #[allow(dead_end)] final done; }", "goes on the chart"),
            ("chart A { final fertig_ü; }", "ASCII"),
            ("chart A { final done = 1; }", "declares none"),
            ("chart A { chart b = B() => done; final done; } chart B { chart a = A() => done; final done; }", "itself"),
        ],
    );
}

#[test]
fn mistakes_in_states() {
    assert_one_error_each(
        "#[allow(unreachable_state)] chart A(names: Vec<String>) { $ final done; }",
        &[
            ("agnet a { task: \"x\", on OK => done }", "did you mean `agent`?"),
            ("on STOP => done", "put the states in a `compound`"),
            ("script a { run: [\"x\"], on OK => done } => done", "an action leaves by an event"),
            ("script a { run: [\"x\"], on OK => nowhere }", "there is no state `nowhere` beside `a`"),
            ("script a { run: [\"x\"], on OK => b.ok } compound b { final ok; } => done", "has no `.`"),
            ("script a { run: [\"x\"], on OK => ok } compound b { final ok; } => done", "go to `b`, which holds it"),
            ("script a { run: [\"x\"], on OK => done(names) }", "`done` has no input `names`"),
            ("script a { run: [\"x\"], on OK => b(\"x\") } final b(why: String);", "passed by name"),
            (
                "compound b { fn a -> u8 { run: f(), on OK => ok } final ok; } => c final c { notify: \"{a}\" }",
                "write `b.a`",
            ),
            ("compound b { final ok; } => c final c { notify: \"{b.okk}\" }", "did you mean `ok`?"),
            ("compound b { final ok; on STOP => c(why: event) } => done final c(why: u8);", "`b` has none"),
            ("map m in names { final ok; } => done", "expected `for item in"),
            ("map m for n in nams { fn a { run: f(n), on OK => ok } final ok; } => done", "did you mean `names`?"),
            ("map m for (n, n) in names { final ok; } => done", "the name `n` is here twice"),
            ("map m for n in names { concurrency: 0, final ok; } => done", "from 1"),
            ("map m for n in names { final ok; } => c final c { notify: \"{m}\" }", "write `results(m.state)`"),
            ("fn a -> u8 { run: f(), on OK => c } final c { notify: \"{results(a):json}\" }", "write `a`"),
            ("fn a { run: f() }", "needs exactly one `on"),
            ("parallel p {} => done", "has no states"),
            ("user a -> V { prompt: \"?\", match { _ => done } }", "name the variants"),
            ("user a -> V { prompt: \"?\", match { A(B(c)) => done } }", "patterns do not nest"),
            ("user a -> V { prompt: \"?\", match { A => done, A => done } }", "the variant `A` is here twice"),
            ("user a -> V { prompt: \"?\", match { A => done }, on B => done }", "make this one a variant"),
        ],
    );
}

#[test]
fn mistakes_in_entries() {
    assert_one_error_each(
        "chart A(topic: String) { agent a { task: \"x\", on OK => done, $ } final done; }",
        &[
            ("profile: \"\"", "may not be empty"),
            ("tools: \"read\"", "expected square brackets"),
            ("colour: \"red\"", "has no `colour`"),
            ("prompt: \"x\"", "write `task`"),
            ("timeout: 5m", "write `after 5m => state`"),
            ("retries: 2", "inside `validate`"),
            ("retry: 3", "needs `attempts`"),
            ("limit: 3", "write `limit 5 => state`"),
            ("on A | B => done", "takes one event"),
            ("on A if topic => done", "add an arm for it with no `if`"),
            ("reenter: resume", "`resume` needs a message"),
            ("reenter: restrat", "did you mean `restart`?"),
            ("after 0s => done", "at least 1ms"),
            ("after 2w => done", "expected a duration"),
            ("after 99999999d => done", "at most"),
            ("retry: { backoff: 1s }", "needs `attempts`"),
            ("retry: { attempts: 0 }", "from 1"),
            ("retry: { attempts: 2, attempts: 3 }", "here twice"),
            ("validate: agent { task: \"x\" }", "expected `script` or `fn`"),
            ("validate: script { retries: 1 }", "a guard needs `run:"),
            ("validate: script { run: [] }", "needs a program"),
            ("validate: script { run: [\"x\", [\"y\"]] }", "expected a string or a selector"),
            ("validate: script { run: [\"x\"], stdin: \"y\" }", "a guard has no `stdin`"),
            ("validate: script { run: [\"x\", event] }", "a `fn` guard"),
            ("validate: fn { run: check }", "call the function"),
            ("validate: fn { run: check(&topic) }", "remove the `&`"),
            ("validate: fn { run: check(topic.clone()) }", "remove `.clone()`"),
            ("validate: fn { run: check(fiel(a.b)) }", "did you mean `file`?"),
            ("validate: fn { run: check(event) }", "`a` declares no reply"),
            ("validate: fn { run: check(), on_reject: retry }", "expected `resume` or `restart`"),
        ],
    );
}

#[test]
fn mistakes_in_templates() {
    assert_one_error_each(
        "chart A(topic: String) { final done { notify: $ } }",
        &[
            ("topic", "a selector goes in a hole, as in \"{topic}\""),
            ("3", "expected a template"),
            ("format!(\"{topic}\")", "write the string alone"),
            ("include_str!(\"a.md\")", "write `include \"path\"`"),
            ("\"{topic[0]}\"", "has no index"),
            ("include \"src/tests/utf-16.md\"", "in `{topc}` at src/tests/utf-16.md:3: "),
            ("include \"src/tests/latin-1.md\"", "save it as UTF-8"),
            ("include \"src/tests/empty.md\"", "is empty"),
            ("\"{}\"", "in `{}`: a hole is a selector"),
            ("\"{topic\"", "write `{{` or `}}`"),
            ("\"topic}\"", "write `{{` or `}}`"),
            ("\"{it's}\"", "write `{{` or `}}`"),
            ("\"{topic(}\"", "not a selector"),
            ("\"{two words}\"", "a hole holds one selector"),
            ("\"{topic.trim()}\"", "in `{topic.trim()}`: a selector has no `trim()`"),
            ("include \"/etc/motd\"", "relative to the crate's root"),
            ("include \"src/tests/misspelt.md\"", "in `{topc}` at src/tests/misspelt.md:3: "),
        ],
    );
}

#[test]
fn mistakes_in_actors() {
    assert_one_error_each(
        "actor W { message A; message B(u8) -> match R; $ } chart C { let w = W(); send s = w.A() => done; final done; }",
        &[
            ("receive idle { A => r } reply r => idle; reply spare => idle;", "no message leads to `reply spare`"),
            ("reply r => idle; receive idle { A => r }", "a `receive` must come first"),
            ("receive idle { A => r } reply r => r;", "must be a `receive`"),
            ("receive idle { Z => r } reply r => idle;", "has no message `Z`"),
            ("receive idle { A => r } reply r => idle; final done;", "an actor has no `final`"),
            ("receive idle { A => w } fn w { run: f(B), on OK => r } reply r => idle;", "the message here is `A`"),
            ("receive idle { B => r } reply r = B.x => idle;", "give a variant"),
            ("message A; receive idle { A => r } reply r => idle;", "the message `A` is here twice"),
        ],
    );
    assert_one_error_each(
        "actor W { message A -> match R; receive idle { A => r } reply r = Yes => idle; } chart C { $ final done; }",
        &[
            ("let w = W(); call c = w.A() => done;", "follow the call with `match"),
            ("let w = W(); send c = w.A() match { Yes => done }", "`send c`"),
            ("let w = [W(); 0]; send c = w.A() => done;", "a pool's size"),
            ("let w = W(); send c = w.A();", "add `=> next`"),
            ("let w = W(); let x = Unknown(); send c = w.A() => d; send d = x.A() => done;", "defines no actor"),
        ],
    );
}

#[test]
fn a_lint_can_be_allowed_beside_rusts_own() {
    let chart = "chart A { final done; final spare; }";
    assert_eq!(errors(chart).len(), 1);
    assert_eq!(errors(&format!("#[allow(dead_code, unreachable_state, reason = \"kept\")] {chart}")), [""; 0]);
}

#[test]
fn a_lost_transition_hides_no_independent_mistake() {
    let found = errors(
        "chart A {
            fn a -> u8 { run: f(), after 1s => b, on OK => b }
            script b { run: [\"x\", a], artifact out = \"../x\", on OK => nowhere }
            final done;
        }",
    );
    assert_eq!(found.len(), 3, "{found:#?}");
}

#[test]
fn a_literal_that_starts_with_a_newline_loses_its_indentation() {
    assert_eq!(dedent("\n    one\n\n      two\n    "), "one\n\n  two\n");
    assert_eq!(dedent("\n\tone\n\ttwo"), "one\ntwo");
    assert_eq!(dedent("one\n    two"), "one\n    two");
}

#[test]
fn ids_are_kebab_case() {
    let ids = ["Book", "ReviewPR", "HTTPCheck", "Step2Go", "snake_case"].map(crate::lower::kebab_case);
    assert_eq!(ids, ["book", "review-pr", "http-check", "step2-go", "snake-case"]);
}
