//! Which paths an action's artifacts were accepted under, and which inner chart is using a path.

use super::Machine;
use super::fold::{Replayed, refuse};
use super::program::Site;
use super::tree::Inst;
use crate::Str;
use hyperchart_model::chart::{Artifact, Source};

/// One entry into an inner chart.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Holder {
    root: Inst,
    arrival: u64,
}

/// Whether the path may come out otherwise while a later state can still ask for the file.
fn may_move(artifact: &Artifact) -> bool {
    artifact.path.refs.iter().any(|hole| !matches!(hole.source, Source::Arg(_) | Source::Key(_) | Source::Item(_)))
}

impl Machine {
    /// Notes the artifact paths of an action that is being accepted, and gives those that they replace.
    pub(super) fn keep_files(&mut self, inst: Inst) -> Option<Box<[Str]>> {
        let action = self.node(inst).action().filter(|action| action.artifacts().any(may_move))?;
        let paths = (0..action.artifacts().count() as u32).map_while(|index| self.destination(inst, index).ok());
        let paths = paths.collect();
        Some(std::mem::replace(&mut self.slot_mut(inst).extra_mut().files, paths))
    }

    /// The inner chart that an action belongs to.
    fn holder_for(&self, inst: Inst) -> Option<Holder> {
        let root = Some(self.program[inst.site].root).filter(|&root| root != Site::ROOT)?;
        self.locate_site(inst, root).map(|root| Holder { root, arrival: self.slot(root).arrival })
    }

    /// Leaves `path` to the action's inner chart, if it is in one, until that chart ends.
    pub(super) fn hold_file(&mut self, inst: Inst, path: &Str) {
        self.holders.extend(self.holder_for(inst).map(|holder| (path.clone(), holder)));
    }

    /// The same, unless another running chart has it. No check of one chart can see that clash coming.
    pub(super) fn take_file(&mut self, inst: Inst, path: &Str) -> Replayed<()> {
        let Some(own) = self.holder_for(inst) else { return Ok(()) };
        let encloses = |outer: Inst, inner| self.ancestry(inner).any(|around| around == outer);
        let is_rival = |other: &&Holder| {
            self.is_active(other.root)
                && self.slot(other.root).arrival == other.arrival
                && !encloses(other.root, own.root)
                && !encloses(own.root, other.root)
        };
        if let Some(rival) = self.holders.get(path).filter(is_rival) {
            let name = |holder: &Holder| self.path(self.parent(holder.root).unwrap_or(holder.root));
            return refuse(format!(
                "the charts `{}` and `{}` run together and both write `{path}`; \
                 build the path from an argument that differs, or run them one at a time",
                name(rival),
                name(&own),
            ));
        }
        self.hold_file(inst, path);
        Ok(())
    }
}
