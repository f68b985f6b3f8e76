//! Reads typed values from a position in the JSON, and reports what should have been there.
//!
//! A failed read gives a placeholder and reading goes on, so that one pass finds every mistake.
//! Tables that hold a placeholder are thrown away.

use crate::chart::{List, Mark};
use crate::check::{Code, hint, suggest};
use crate::json::LoadDiagnostic;
use crate::{Str, Value};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

const MAX_DIAGNOSTICS: usize = 1_000;
/// Each suggestion looks at every name, so only the mistakes that will be read get one.
const MAX_HINTS: usize = 50;
/// For one state's transitions, inputs, artifacts and the like, which are searched in order.
const MAX_ENTRIES: usize = 1_000;
const MAX_KEY_BYTES: usize = 1_024;

/// What reading one file has found so far.
#[derive(Default)]
pub(super) struct Findings {
    locations: RefCell<Vec<Location>>,
    pub(super) errors: RefCell<Vec<LoadDiagnostic>>,
    pub(super) warnings: RefCell<Vec<LoadDiagnostic>>,
    /// Counts those that were not kept, too.
    pub(super) failures: Cell<usize>,
    /// Embedded charts' included.
    pub(super) states: Cell<usize>,
    /// Each JavaScript contract's schema.
    pub(super) contracts: RefCell<HashMap<(Str, Str), Value>>,
}

struct Location {
    parent: Option<Mark>,
    key: Str,
    failed: bool,
}

impl Findings {
    pub(super) fn top<'a>(&'a self, value: &'a Value) -> Cursor<'a> {
        self.location(None, Str::default(), Some(value))
    }

    fn location<'a>(&'a self, parent: Option<Mark>, key: Str, value: Option<&'a Value>) -> Cursor<'a> {
        let mut locations = self.locations.borrow_mut();
        locations.push(Location { parent, key, failed: false });
        Cursor { value, mark: Mark(locations.len() as u32 - 1), findings: self }
    }

    pub(super) fn report(&self, code: Code, mark: Mark, message: String) {
        // A stored run's chart must open, even if no new run could start with it.
        let warns =
            code.is_lint() || matches!(code, Code::NeedsJavascript | Code::UnknownField | Code::UnwritableArtifact);
        self.failures.set(self.failures.get() + usize::from(!warns));
        let mut list = if warns { &self.warnings } else { &self.errors }.borrow_mut();
        if list.len() < MAX_DIAGNOSTICS {
            let locations = self.locations.borrow();
            let keys: Vec<_> = with_ancestors(&locations, mark).map(|location| &location.key).collect();
            let steps = keys.iter().rev().skip(1).map(|key| key.replace('~', "~0").replace('/', "~1"));
            list.push(LoadDiagnostic { code, message, pointer: steps.flat_map(|step| ["/".into(), step]).collect() });
        }
    }
}

fn with_ancestors(locations: &[Location], mark: Mark) -> impl Iterator<Item = &Location> {
    std::iter::successors(locations.get(mark.0 as usize), |location| locations.get(location.parent?.0 as usize))
}

/// A place in the file, where there may be no value.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) value: Option<&'a Value>,
    pub(super) mark: Mark,
    pub(super) findings: &'a Findings,
}

impl<'a> Cursor<'a> {
    fn child(self, key: Str, value: Option<&'a Value>) -> Self {
        self.findings.location(Some(self.mark), key, value)
    }

    /// The value under `key`, for a look that reports nothing.
    pub(super) fn peek(self, key: &str) -> Option<&'a Value> {
        self.value?.get(key)
    }

    pub(super) fn as_str(self) -> Option<&'a str> {
        self.value?.as_str()
    }

    /// The `kind` of this object, or nothing.
    pub(super) fn kind(self) -> &'a str {
        self.peek("kind").and_then(Value::as_str).unwrap_or_default()
    }

    /// A field that must be there.
    pub(super) fn field(self, key: &'static str) -> Self {
        self.child(Str::new_static(key), self.peek(key))
    }

    /// A field that may be left out.
    pub(super) fn optional(self, key: &'static str) -> Option<Self> {
        self.peek(key).map(|value| self.child(Str::new_static(key), Some(value)))
    }

    /// A field of this state that may also stand on its `action`.
    pub(super) fn on_state_or_action(self, key: &'static str, code: Code) -> Option<Self> {
        let is_on_action = self.peek("action").is_some_and(|action| action.get(key).is_some());
        let on_action = if is_on_action { self.field("action").optional(key) } else { None };
        if let (Some(_), Some(second)) = (self.peek(key), on_action) {
            second.fail(code, format!("the state has `{key}` too; keep one"));
        }
        self.optional(key).or(on_action)
    }

    /// Refuses any field of this object that is not `known`.
    pub(super) fn refuse_unknown_fields(self, code: Code, owner: &str, known: &[&str]) {
        for (key, field) in self.all_entries(code).into_iter().filter(|(key, _)| !known.contains(&key.as_str())) {
            field.unknown(code, format!("{owner} has no `{key}`"), key, known.iter().copied());
        }
    }

    /// Reports a mistake, unless one was reported for this place or for what holds it.
    pub(super) fn fail(self, code: Code, message: impl Into<String>) {
        if !with_ancestors(&self.findings.locations.borrow(), self.mark).any(|location| location.failed) {
            self.findings.locations.borrow_mut()[self.mark.0 as usize].failed = true;
            self.findings.report(code, self.mark, message.into());
        }
    }

    /// Reports that `name` is none of `known`.
    pub(super) fn unknown<'n>(self, code: Code, message: String, name: &str, known: impl Iterator<Item = &'n str>) {
        let hint = if self.findings.failures.get() < MAX_HINTS { hint(name, known) } else { String::new() };
        self.fail(code, message + &hint);
    }

    /// Refuses a near miss of a `known` field, which would silently drop a guard or a limit. Any other only gets a
    /// warning, since TypeScript Hyperchart accepts it.
    pub(super) fn check_spelling(self, code: Code, known: &str) {
        let keys = self.value.and_then(Value::as_object).into_iter().flat_map(|object| object.iter());
        for (key, value) in keys.filter(|(key, _)| !known.split(' ').any(|known| known == key.as_str())) {
            let at = self.child(key.clone(), Some(value));
            match suggest(key, known.split(' ')).filter(|near| self.peek(near).is_none()) {
                Some(near) => at.fail(code, format!("there is no field `{key}`; did you mean `{near}`?")),
                None => {
                    self.findings.report(Code::UnknownField, at.mark, format!("the field `{key}` has no effect here"))
                }
            }
        }
    }

    pub(super) fn expected(self, code: Code, what: &str) {
        let found = match self.value {
            None => "nothing".into(),
            Some(Value::String(text)) if text.len() <= 40 => format!("{text:?}"),
            Some(value @ (Value::Number(_) | Value::Bool(_))) => value.to_string(),
            Some(value) => value.kind().into(),
        };
        self.fail(code, format!("expected {what}, found {found}"));
    }

    /// This place, which must hold an object that is `what`.
    pub(super) fn object(self, code: Code, what: &str) -> Self {
        if self.value.and_then(Value::as_object).is_none() {
            self.expected(code, what);
        }
        self
    }

    /// The entries of an object of any size.
    pub(super) fn all_entries(self, code: Code) -> Vec<(&'a Str, Self)> {
        let entries = self.object(code, "an object").value.and_then(Value::as_object).map_or(&[][..], |all| all);
        if entries.iter().any(|(key, _)| key.len() > MAX_KEY_BYTES) {
            self.fail(Code::TooLarge, format!("a name here is longer than {MAX_KEY_BYTES} bytes; shorten it"));
            return Vec::new();
        }
        entries.iter().map(|(key, value)| (key, self.child(key.clone(), Some(value)))).collect()
    }

    /// The table under `key`, if there is one. Its names may not be empty.
    pub(super) fn table<T>(self, key: &'static str, code: Code, read: impl Fn((&'a Str, Self)) -> T) -> List<T> {
        let Some(table) = self.optional(key) else { return List::EMPTY };
        let entries = table.all_entries(code);
        if entries.len() > MAX_ENTRIES {
            table.fail(Code::TooLarge, format!("`{key}` has {} entries; the limit is {MAX_ENTRIES}", entries.len()));
            return List::EMPTY;
        }
        for (_, entry) in entries.iter().filter(|(name, _)| name.is_empty()) {
            entry.fail(code, format!("a name in `{key}` is empty"));
        }
        entries.into_iter().map(read).collect()
    }

    pub(super) fn items(self, code: Code) -> Vec<Self> {
        let Some(items) = self.value.and_then(Value::as_array) else {
            self.expected(code, "an array");
            return Vec::new();
        };
        items.iter().enumerate().map(|(at, item)| self.child(smol_str::format_smolstr!("{at}"), Some(item))).collect()
    }

    /// The items of an array that is not empty, or else this place alone.
    pub(super) fn one_or_many(self, code: Code) -> Vec<Self> {
        match self.value.and_then(Value::as_array).map(<[_]>::len) {
            None | Some(0) => vec![self],
            Some(..=MAX_ENTRIES) => self.items(code),
            Some(count) => {
                self.fail(Code::TooLarge, format!("this list has {count} entries; the limit is {MAX_ENTRIES}"));
                Vec::new()
            }
        }
    }

    /// The items of the array under `key`, if there is one.
    pub(super) fn list<T>(self, key: &'static str, code: Code, read: impl Fn(Self) -> T) -> List<T> {
        self.optional(key).map_or(List::EMPTY, |list| list.items(code).into_iter().map(read).collect())
    }

    pub(super) fn text(self, code: Code) -> Str {
        if let Some(Value::String(text)) = self.value {
            return text.clone();
        }
        self.expected(code, "a string");
        Str::default()
    }

    /// A string that is not empty.
    pub(super) fn name(self, code: Code) -> Str {
        if self.as_str().is_none_or(str::is_empty) {
            self.expected(code, "a string that is not empty");
        }
        self.text(code)
    }

    pub(super) fn description(self, code: Code) -> Str {
        self.optional("description").map(|text| text.text(code)).unwrap_or_default()
    }

    /// The boolean under `key`, which is false if left out.
    pub(super) fn flag(self, key: &'static str, code: Code) -> bool {
        let Some(flag) = self.optional(key) else { return false };
        if !matches!(flag.value, Some(Value::Bool(_))) {
            flag.expected(code, "true or false");
        }
        flag.value == Some(&Value::Bool(true))
    }

    /// A whole number from `least` up.
    pub(super) fn whole_number(self, least: u64, code: Code) -> u64 {
        self.value.and_then(Value::as_u64).filter(|&number| number >= least).unwrap_or_else(|| {
            self.expected(code, &format!("a whole number from {least} up"));
            least
        })
    }

    /// Like [`whole_number`](Self::whole_number). No run counts past `u32::MAX`, so more means the same.
    pub(super) fn count(self, least: u64, code: Code) -> u32 {
        self.whole_number(least, code).try_into().unwrap_or(u32::MAX)
    }

    /// Checks a field that repeats what its place already says.
    pub(super) fn check_redundant(self, key: &'static str, known: Option<&str>, code: Code) {
        let Some(field) = self.optional(key) else { return };
        match known {
            Some(known) if field.as_str() == Some(known) => {}
            Some(known) => field.expected(code, &format!("{known:?}, to match the name that it is listed under")),
            None => field.fail(code, format!("this is listed at the top level, so it has no `{key}`; remove it")),
        }
    }
}
