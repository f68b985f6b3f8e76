//! An agent that the settings add by its command. Nothing is known about its tools, so all of it runs in the sandbox.

use super::{Agent, converse};
use crate::agents::{Conversing, Driver, Installation, Line, Setup};
use crate::process::{Command, find_program};
use crate::settings::AddedClient;
use hyperchart::model::chart::Sandbox;
use std::collections::BTreeMap;
use std::path::Path;

pub(in crate::agents) struct AddedAgent {
    pub name: String,
    pub setting: AddedClient,
}

impl Driver for AddedAgent {
    fn name(&self) -> &str {
        &self.name
    }

    fn check(&self) -> Result<(), String> {
        let program = &self.setting.command[0];
        let advice = || {
            format!(
                "`{program}` is not in PATH; install it, or correct `clients.{}.command` in the settings",
                self.name
            )
        };
        find_program(program, Path::new(".")).map(drop).ok_or_else(advice)
    }

    fn examine(&self, _variables: &BTreeMap<String, String>) -> Result<Installation, String> {
        let is_cut_off = self.setting.needs.network == Default::default();
        let note = format!(
            "{0} can reach no host; list its provider's under `clients.{0}.network` in the settings",
            self.name
        );
        Ok(Installation { notes: is_cut_off.then_some(note).into_iter().collect(), ..Installation::default() })
    }

    fn sandbox_needs(&self) -> Option<Sandbox> {
        Some(self.setting.needs.clone())
    }

    fn claude_model(&self, _name: &str, _run_model: Option<&str>) -> Option<String> {
        None
    }

    fn converse(&self, setup: Setup, line: Line) -> Conversing<'_> {
        Box::pin(async move {
            converse(setup, line, &|setup, _| {
                let shell = setup
                    .shell
                    .iter()
                    .flat_map(|shell| [shell.program.display().to_string(), "-c".into(), r#"exec "$0" "$@""#.into()]);
                let mut args: Vec<_> = shell.chain(self.setting.command.iter().cloned()).collect();
                Ok((Command { program: args.remove(0), args, ..Command::default() }, Agent::Added))
            })
            .await
        })
    }
}
