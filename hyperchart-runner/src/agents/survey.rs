//! What this machine has for agents to work with. No model is called.

use super::{AgentError, Driver, drivers};
use crate::sandbox::Mechanism;
use crate::settings::SearchPaths;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::Path;

/// One thing that a run may need.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// A client's name, `git` or `sandbox`.
    pub name: String,
    /// Whether a run can use it.
    pub is_usable: bool,
    /// Its version; for the sandbox, its kind.
    pub version: Option<String>,
    /// The account that pays for a client.
    pub account: Option<String>,
    /// What is missing, each with its fix.
    pub gaps: Vec<String>,
}

/// Each client that a run in `dir` could name, and then the sandbox.
pub fn survey(dir: &Path) -> Result<(Vec<Finding>, Finding), AgentError> {
    let drivers = drivers::all(&SearchPaths::around(dir), Some(dir))?;
    // Some clients take seconds to say their version.
    let clients = std::thread::scope(|scope| {
        let looks: Vec<_> = drivers.iter().map(|driver| scope.spawn(|| client(&**driver, dir))).collect();
        looks.into_iter().filter_map(|look| look.join().ok()).collect()
    });
    Ok((clients, sandbox()))
}

fn client(driver: &dyn Driver, dir: &Path) -> Finding {
    let name = driver.name().to_owned();
    match driver.check().and_then(|()| driver.examine(&BTreeMap::new())) {
        Ok(found) => {
            let sign_in = how_to_sign_in(&name)
                .filter(|_| found.account.is_none())
                .map(|how| format!("no sign-in was found; {how}"));
            let in_project = driver.check_project(dir).err();
            let is_usable = in_project.is_none();
            let gaps = sign_in.into_iter().chain(in_project).chain(found.notes).collect();
            Finding { name, is_usable, version: found.version, account: found.account, gaps }
        }
        Err(advice) => Finding { name, gaps: vec![advice], ..Finding::default() },
    }
}

fn how_to_sign_in(client: &str) -> Option<&'static str> {
    Some(match client {
        "claude" => "run `claude auth login`, or set ANTHROPIC_API_KEY",
        "codex" => "run `codex login`",
        "pi" => "start `pi` and type /login, unless a variable holds your provider's key",
        "opencode" => "run `opencode auth login`, unless a variable holds your provider's key",
        "gemini" => "start `gemini` and sign in, or set GEMINI_API_KEY",
        _ => return None,
    })
}

fn sandbox() -> Finding {
    let (name, fix) = ("sandbox".into(), "install the package bubblewrap, and allow it user namespaces");
    match Mechanism::find() {
        Ok(found) => {
            let can_improve = matches!(found, Mechanism::Landlock { .. });
            let gaps =
                found.gaps().map(|gaps| if can_improve { format!("{gaps}. To close these gaps, {fix}") } else { gaps });
            Finding {
                name,
                is_usable: true,
                version: Some(found.name().into()),
                account: None,
                gaps: gaps.into_iter().collect(),
            }
        }
        Err(why) => {
            Finding { name, gaps: vec![format!("{why}; {fix}, or run with --no-sandbox")], ..Finding::default() }
        }
    }
}
