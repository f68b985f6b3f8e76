//! `--store`, and `move`.

use super::commands::MoveArgs;
use super::context::CliContext;
use crate::store::without_password;
use crate::text::quoted;
use crate::{Result, Runner};
use hyperchart::Value;

/// Set for a chart's program if the store's URL was typed, and is not in the person's own environment.
pub(super) const TYPED_VARIABLE: &str = "HYPERCHART_STORE_WAS_TYPED";

/// What a suggested command needs to reach the store at `url`.
pub(super) fn store_flag(url: &str) -> String {
    let is_usual = std::env::var(crate::variables::STORE_VARIABLE).is_ok_and(|usual| usual == url);
    if is_usual && std::env::var_os(TYPED_VARIABLE).is_none() {
        String::new()
    } else {
        format!(" --store {}", quoted(&without_password(url)))
    }
}

impl CliContext {
    pub(super) fn move_run(&self, args: &MoveArgs) -> Result<()> {
        let run = self.find(&args.run.name)?;
        let moved = run.move_to(&Runner::connect(&args.to)?)?;
        self.tell_displaced(&moved)?;
        let id = moved.id();
        let store = without_password(&args.to);
        self.answer(&Value::object([("runId", id.into()), ("store", store.as_str().into())]), || {
            format!("moved run {id} to {store}\n  next: {} status {id}{}", self.program_name(), store_flag(&args.to))
        })
    }
}
