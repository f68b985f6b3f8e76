//! Artifacts, kept in memory.

use super::{AnswerError, Sim, encoded};
use crate::log::{Pin, Pins};
use crate::machine::{Job, Operand, Read};
use crate::{Str, Value};
use foldhash::HashMap;
use serde::Serialize;

/// The working directory, and every content that has been pinned.
#[derive(Clone, Default)]
pub(super) struct Files {
    by_path: HashMap<Str, Value>,
    by_hash: HashMap<Str, Value>,
}

impl Files {
    /// Pins what `job` has left. A file with no type counts as empty until it is written.
    pub fn pin(&mut self, job: &Job) -> Result<Pins, AnswerError> {
        let mut pins = Pins::new();
        for (index, (artifact, path)) in job.contract.task().artifacts.iter().zip(&job.artifacts).enumerate() {
            let name = artifact.name.clone();
            let content = match self.by_path.get(path) {
                Some(content) => content.clone(),
                None if artifact.shape.is_none() => "".into(),
                None => return Err(AnswerError::MissingArtifact(name)),
            };
            job.contract.check_artifact(index, &content).map_err(|error| AnswerError::BadArtifact { name, error })?;
            // Only this store reads the hash, so anything in its shape will do that no other pin of the run has.
            let task = job.claim.as_ref().map_or(0, |claim| claim.guard + 1);
            let hash = format!("{:048x}{task:08x}{index:08x}", job.attempt);
            let pin = Pin::new(hash, content.to_text().len() as u64);
            self.by_hash.insert(pin.hash.clone(), content);
            pins.push((path.clone(), pin));
        }
        Ok(pins)
    }

    /// Gives each of the job's typed artifacts that has no content one that fits.
    pub fn fill(&mut self, job: &Job) {
        for (artifact, path) in job.contract.task().artifacts.iter().zip(&job.artifacts) {
            if let Some(shape) = &artifact.shape {
                self.by_path.entry(path.clone()).or_insert_with(|| super::sample::of(&shape.schema()));
            }
        }
    }

    fn content(&self, read: &Read) -> Option<&Value> {
        read.pin.as_ref().and_then(|pin| self.by_hash.get(&pin.hash)).or_else(|| self.by_path.get(&read.path))
    }
}

impl<C> Sim<C> {
    /// Gives content to an artifact of a pending state: text, or a value of the artifact's type.
    #[track_caller]
    pub fn write(&mut self, state: &str, artifact: &str, content: impl Serialize) -> &mut Self {
        let path = self.artifact_path(state, artifact).to_owned();
        self.write_file(&path, content)
    }

    /// Gives content to any path in the working directory.
    #[track_caller]
    pub fn write_file(&mut self, path: &str, content: impl Serialize) -> &mut Self {
        self.files.by_path.insert(path.into(), encoded(&content));
        self
    }

    /// Where a pending state must leave an artifact.
    #[track_caller]
    pub fn artifact_path(&self, state: &str, artifact: &str) -> &str {
        let job = self.job(state);
        let names: Vec<_> = job.contract.task().artifacts.iter().map(|declared| declared.name.as_str()).collect();
        match names.iter().position(|&name| name == artifact) {
            Some(index) => &job.artifacts[index],
            None => self.stuck(format_args!("`{state}` has no artifact `{artifact}`; it has {names:?}")),
        }
    }

    #[track_caller]
    pub(super) fn operand(&self, job: &Job, operand: &Operand) -> Value {
        let read = match operand {
            Operand::Value(value) => return value.clone(),
            Operand::Read(read) => read,
            Operand::Changed(changed) => return self.changed_paths(changed),
        };
        match self.files.content(read).map(|content| read.select(content, &job.contract)) {
            Some(Ok(value)) => value,
            Some(Err(error)) => self.stuck(format_args!("`{}` cannot be read: {error}", read.path)),
            None => self.stuck(format_args!("`{}` has no content; give it some with `write_file`", read.path)),
        }
    }

    pub(super) fn operands(&self, job: &Job, operands: &[Operand]) -> Vec<Value> {
        operands.iter().map(|operand| self.operand(job, operand)).collect()
    }
}
