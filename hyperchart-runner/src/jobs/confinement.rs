//! Which jobs of a run are confined, and to what.

use super::{JobContext, JobError, JobResult};
use crate::blocking::blocking;
use crate::error::{Error, Result};
use crate::sandbox::{Confinement, Mechanism, Step};
use crate::store::{Durability, layout};
use crate::stored::JsonDocuments;
use hyperchart::machine::{Contract, Job, Program};
use hyperchart::model::chart::{Action, Const, Expr, Sandbox, Work};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Programs whose first argument is the program that they run.
const INTERPRETERS: [&str; 10] = ["sh", "bash", "dash", "zsh", "python", "node", "ruby", "perl", "php", "bun"];

/// What is a run's own where its directory is also the working directory.
const RUN_FILES: [&str; 7] =
    ["log.jsonl", layout::META, layout::CHART, layout::CONFIG, "artifact_store", "sessions", "user-interactions"];

/// What a run has settled about the sandbox.
#[derive(Default)]
pub(crate) struct Confining {
    pub is_off: bool,
    /// With no real agent, guards have nothing to fear.
    pub is_dry: bool,
    /// The files that decide what agents do, and the programs that run unconfined on their behalf.
    pub protected: Vec<PathBuf>,
    /// A directory in which agents may work besides their own.
    pub project_dir: Option<PathBuf>,
}

impl Confining {
    /// What a job with this contract is allowed, or `None` if it is not confined.
    pub fn allowed(&self, contract: &Contract) -> Option<Sandbox> {
        let is_action = std::ptr::eq(contract.task(), &contract.action().task);
        let is_free = self.is_off || self.is_dry && !(is_action && matches!(contract.task().work, Work::Script(_)));
        if is_free { None } else { contract.sandbox() }
    }

    /// Fails if a step needs a sandbox and the machine has none. Otherwise says what that cannot enforce.
    pub fn check(&self, program: &Arc<Program>, has_shell: impl Fn(&Contract) -> bool) -> Result<Option<String>> {
        let runs_commands =
            |contract: &Contract| matches!(contract.task().work, Work::Script(_)) || has_shell(contract);
        let Some(first) = program.contracts().find(|it| self.allowed(it).is_some() && runs_commands(it)) else {
            return Ok(None);
        };
        Ok(Mechanism::find().map_err(|why| Error::NoSandbox { state: first.node().path.clone(), why })?.gaps())
    }
}

/// The words of a command that may name its own program: the first, and the script that an interpreter is given.
pub(crate) fn program_words(words: Vec<&str>) -> Vec<&str> {
    let mut words = words.into_iter();
    let Some(first) = words.next() else { return Vec::new() };
    let mut found = Vec::from_iter(first.contains('/').then_some(first));
    let name = first.rsplit('/').next().unwrap_or(first).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_shell = name.ends_with("sh");
    while let Some(word) = words.next().filter(|_| INTERPRETERS.contains(&name)) {
        if is_shell && word.starts_with('-') && !word.starts_with("--") && word.ends_with('c') {
            let commands = words.next().unwrap_or_default().split([';', '&', '|', '\n']);
            found
                .extend(commands.flat_map(|command| {
                    program_words(command.split_whitespace().filter(|it| *it != "exec").collect())
                }));
        } else if !word.starts_with('-') {
            found.push(word);
        } else if is_shell || !matches!(word, "-c" | "-m" | "-e") {
            continue;
        }
        break;
    }
    found
}

/// The programs of the script guards of `action`, as they are written.
fn guard_words(action: &Action) -> Vec<&str> {
    fn literal(word: &Expr) -> Option<&str> {
        if let Expr::Const(Const::Json(value)) = word { value.as_str() } else { None }
    }
    let words = action.guards.iter().flat_map(|guard| match &guard.task.work {
        Work::Script(script) => program_words(script.run.iter().map_while(literal).collect()),
        _ => Vec::new(),
    });
    words.collect()
}

/// The files in a working directory that judge an agent's work, each with its hash when the visit began.
#[derive(Default)]
pub(crate) struct GuardPrograms(BTreeMap<String, Vec<u8>>);

fn hash(file: &Path) -> Option<Vec<u8>> {
    let content = if file.is_file() { std::fs::read(file).ok() } else { None };
    content.map(|content| Sha256::digest(content).to_vec())
}

impl GuardPrograms {
    pub fn paths(&self, work_dir: &Path) -> Vec<PathBuf> {
        self.0.keys().map(|name| work_dir.join(name).components().collect()).collect()
    }

    /// Why an agent may not finish, if one has changed. Not every sandbox can keep that from happening.
    pub fn refusal(&self, work_dir: &Path) -> Option<String> {
        let (name, _) = self.0.iter().find(|(name, before)| hash(&work_dir.join(name)).as_ref() != Some(before))?;
        Some(format!("{name} is the program that checks this work, and it has been changed; put it back as it was"))
    }
}

impl JobContext {
    /// The programs that judge this visit. One that the agent is to write is not among them.
    pub async fn guard_programs(&self, job: &Job) -> JobResult<GuardPrograms> {
        let action = job.contract.action();
        let mut words = guard_words(action);
        if !job.checkouts.is_empty() {
            let actions = job.contract.chart().nodes.iter().filter_map(|node| node.action());
            words.extend(actions.filter(|action| matches!(action.task.work, Work::Merge(_))).flat_map(guard_words));
        }
        words.retain(|word| {
            !job.artifacts.iter().any(|artifact| Path::new(".").join(&**artifact) == Path::new(".").join(word))
        });
        if words.is_empty() {
            return Ok(GuardPrograms::default());
        }
        let (words, documents) =
            (words.into_iter().map(String::from).collect::<Vec<_>>(), self.resources.documents.clone());
        let note = format!("{}/guard-programs.json", layout::visit(self.branch(), &job.state, job.invoke));
        let (work_dir, since) = (self.workspace.dir().to_owned(), job.fresh_since);
        let find = move || {
            // After a failure, a person may have mended the program.
            if let Some((_, hashes)) = documents.read::<(u64, _)>(&note)?.filter(|(noted, _)| *noted == since) {
                return Ok(GuardPrograms(hashes));
            }
            let inside = words.into_iter().filter(|word| work_dir.join(word).starts_with(&work_dir));
            let hashes: BTreeMap<_, _> =
                inside.filter_map(|word| hash(&work_dir.join(&word)).map(|it| (word, it))).collect();
            documents.write(&note, &(since, &hashes), Durability::Cached)?;
            Ok::<_, Error>(GuardPrograms(hashes))
        };
        Ok(blocking(find).await?)
    }

    /// The run's own files, and those that decide what its agents do.
    pub fn protected_files(&self) -> Vec<PathBuf> {
        let run_dir = self.run_dir();
        let holds_work = self.workspace.dir().starts_with(run_dir);
        let own: Vec<_> =
            if holds_work { RUN_FILES.map(|name| run_dir.join(name)).into() } else { vec![run_dir.into()] };
        let bases = [self.workspace.dir(), &self.resources.project_dir];
        let others = self.resources.confining.protected.iter().flat_map(|path| bases.map(|base| base.join(path)));
        own.into_iter().chain(others.filter(|path| path.is_file()).flat_map(|path| path.canonicalize())).collect()
    }

    /// Sets up the job's sandbox, if it is confined. `adjust` adds what only the caller knows.
    pub async fn confine(
        &self,
        job: &Job,
        adjust: impl FnOnce(&mut Step) + Send + 'static,
    ) -> JobResult<Option<Confinement>> {
        let Some(allowed) = self.resources.confining.allowed(&job.contract) else { return Ok(None) };
        let mut step = Step {
            allowed,
            work_dir: self.workspace.dir().into(),
            own_checkout: self.workspace.checkout().map(|location| location.root.clone()),
            project_dir: self.resources.confining.project_dir.clone(),
            run_dir: self.run_dir().into(),
            run_id: self.resources.documents.id().into(),
            variables: (*self.resources.variables).clone().into_iter().chain(self.variables(job)).collect(),
            protected: self.protected_files(),
            hidden: Vec::new(),
            readable: Vec::new(),
        };
        let confine = move || {
            adjust(&mut step);
            Confinement::new(step, Mechanism::find()?).map_err(|error| error.to_string())
        };
        blocking(confine).await.map(Some).map_err(|why| JobError::failed(format!("cannot set up the sandbox: {why}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_names_its_program_and_not_its_data() {
        for (command, programs) in [
            (&["./check.sh", "data"][..], &["./check.sh"][..]),
            (&["python3.12", "-u", "check.py", "data"], &["check.py"]),
            (&["sh", "-e", "check.sh"], &["check.sh"]),
            (&["sh", "-ec", "cat data && exec bin/check; bash more.sh"], &["bin/check", "more.sh"]),
            (&["python", "-m", "pytest", "tests/a.py"], &[]),
            (&["grep", "-q", "good", "note.txt"], &[]),
        ] {
            assert_eq!(program_words(command.into()), programs, "{command:?}");
        }
    }
}
