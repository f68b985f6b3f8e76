//! Names a map's item by its content, for the inspector and the terminal view.

use hyperchart::Value;
use hyperchart::log::StatePath;
use hyperchart::machine::Machine;
use hyperchart_runner::cli::words::shortened;

const LABEL_CHARS: usize = 200;

/// Fields that name an object, best first.
const NAMING: [&str; 8] = ["title", "name", "label", "question", "path", "file", "summary", "id"];

/// What an item is, in a line: its text, or the field that names it.
pub(crate) fn label(value: &Value) -> String {
    let texts = || {
        value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.iter())
            .filter(|(_, field)| field.as_str().is_some_and(|text| !text.is_empty()))
    };
    let named = NAMING.iter().find_map(|naming| texts().find(|(key, _)| key.to_lowercase().ends_with(naming)));
    shortened(&named.or_else(|| texts().next()).map_or(value, |(_, text)| text).to_text(), LABEL_CHARS)
}

/// The label of the nearest item that the state at `path` is in, unless the path already says it.
pub(crate) fn label_around(machine: &Machine, path: &StatePath) -> Option<String> {
    let label = label(machine.item_around(machine.instance(path)?)?);
    (!path.as_str().contains(&format!("#{label}."))).then_some(label)
}
