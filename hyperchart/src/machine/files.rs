//! Which paths an action's artifacts were accepted under, and which inner chart or map item is using a path.
//!
//! A path names a file of one checkout, so the same path in two checkouts is no clash.

use super::Machine;
use super::checkouts::CheckoutIndex;
use super::fold::{Replayed, refuse};
use super::program::Site;
use super::tree::Inst;
use crate::Str;
use crate::log::{Pin, Pins, Seq};
use hyperchart_model::chart::{Artifact, NodeKind, Source};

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

/// Equal for `out/a.md`, `./out/a.md` and `out//b/../a.md`.
pub(super) fn normalized(path: &str) -> Str {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop(),
            name => names.push(name),
        }
    }
    names.join("/").into()
}

impl Machine {
    /// Notes the artifact paths of an action that is being accepted, and gives those that they replace.
    pub(super) fn keep_files(&mut self, inst: Inst) -> Option<Box<[Str]>> {
        let may_move = |artifact| self.has_changed_args || may_move(artifact);
        let action = self.node(inst).action().filter(|action| action.artifacts().any(may_move))?;
        let paths = (0..action.artifacts().count() as u32).map_while(|index| self.destination(inst, index).ok());
        let paths = paths.collect();
        Some(std::mem::replace(&mut self.slot_mut(inst).extra_mut().files, paths))
    }

    /// Notes the artifact paths that were left to be worked out from the arguments, since those are about to change.
    pub(super) fn fix_artifact_paths(&mut self) {
        self.has_changed_args = true;
        let has_none_kept = |inst: &Inst| self.slot(*inst).extra().is_none_or(|extra| extra.files.is_empty());
        for inst in self.named.values().copied().filter(has_none_kept).collect::<Vec<_>>() {
            self.keep_files(inst);
        }
    }

    /// Notes the content of an action's artifacts, and gives what was pinned at those paths before.
    #[inline]
    pub(super) fn keep_pins(&mut self, inst: Inst, artifacts: &Pins) -> Vec<(Str, Option<(Pin, Seq)>)> {
        if artifacts.is_empty() {
            return Vec::new();
        }
        let checkout = self.checkout_around(inst);
        if checkout != CheckoutIndex::ROOT {
            self.slot_mut(inst).extra_mut().pinned_in = Some(checkout);
            self.note_exportable(artifacts);
        }
        let at = self.cascade.seq;
        let pins = &mut self.checkouts[checkout].pins;
        artifacts.iter().map(|(path, pin)| (path.clone(), pins.insert(path.clone(), (pin.clone(), at)))).collect()
    }

    /// Undoes [`keep_pins`](Self::keep_pins).
    pub(super) fn take_back_pins(&mut self, inst: Inst, earlier: Vec<(Str, Option<(Pin, Seq)>)>) {
        let checkout = self.checkout_around(inst);
        let pins = &mut self.checkouts[checkout].pins;
        for (path, pin) in earlier.into_iter().rev() {
            match pin {
                Some(pin) => pins.insert(path, pin),
                None => pins.remove(&path),
            };
        }
    }

    /// What `checkout` last pinned at `path` or, failing that, a checkout that it was made from.
    pub(super) fn pin_in(&self, checkout: CheckoutIndex, path: &str) -> Option<&Pin> {
        self.checkouts.lineage(checkout).find_map(|it| self.checkouts[it].pins.get(path)).map(|(pin, _)| pin)
    }

    /// For an artifact that `producer` left at `path` in a checkout which `reader` is not in: its copy and its content.
    pub(super) fn copy_outside(&self, reader: CheckoutIndex, producer: Inst, path: &str) -> Option<(Str, Pin)> {
        let made_in = self.slot(producer).extra()?.pinned_in?;
        if self.checkouts.lineage(reader).any(|checkout| checkout == made_in) {
            return None;
        }
        let (pin, accepted) = self.checkouts[made_in].pins.get(path)?;
        Some((self.artifact_export(*accepted, path), pin.clone()))
    }

    /// The inner chart that an action belongs to.
    fn holder_for(&self, inst: Inst) -> Option<Holder> {
        let root = Some(self.program[inst.site].root).filter(|&root| root != Site::ROOT)?;
        self.locate_site(inst, root).map(|root| Holder { root, arrival: self.slot(root).arrival })
    }

    /// Leaves `path` to the action's inner chart and to its map item, if it is in any, until those end.
    pub(super) fn hold_file(&mut self, inst: Inst, path: &Str) {
        let checkout = self.checkout_around(inst);
        self.holders.extend(self.holder_for(inst).map(|holder| ((checkout, path.clone()), holder)));
        if inst.frame != Inst::ROOT.frame {
            self.item_files.insert((checkout, normalized(path)), (inst, self.cascade.seq));
        }
    }

    /// The same, unless another running chart or another item has it. No check of the chart can see such a clash coming.
    pub(super) fn take_file(&mut self, inst: Inst, artifact: &Artifact, path: &Str) -> Replayed<()> {
        self.refuse_rival_chart(inst, path)?;
        // A path that is plainly the same for every item is the lint `shared_artifact`, which an author may allow.
        if artifact.path.refs.iter().any(|hole| !matches!(hole.source, Source::Arg(_))) {
            self.refuse_rival_item(inst, path)?;
        }
        self.hold_file(inst, path);
        Ok(())
    }

    fn refuse_rival_item(&self, inst: Inst, path: &Str) -> Replayed<()> {
        let Some(&(other, held_at)) = self.item_files.get(&(self.checkout_around(inst), normalized(path))) else {
            return Ok(());
        };
        for own_item in self.ancestry(inst).filter(|&around| self.is_body(around)) {
            let Some(map) = self.parent(own_item).filter(|&map| matches!(self.node(map).kind, NodeKind::Map(_))) else {
                continue;
            };
            let Some(other_item) = self.ancestry(other).find(|&around| self.parent(around) == Some(map)) else {
                continue;
            };
            let is_same_spawn = self.spawn(map).is_some_and(|spawn| spawn.at <= held_at);
            if other_item != own_item && is_same_spawn {
                return refuse(self.describe_item_clash(other_item, own_item, path));
            }
        }
        Ok(())
    }

    pub(super) fn describe_item_clash(&self, first: Inst, second: Inst, path: &str) -> String {
        format!(
            "the items `{}` and `{}` both write `{path}`; build the path from something that differs, such as the map's key",
            self.path(first),
            self.path(second),
        )
    }

    fn refuse_rival_chart(&self, inst: Inst, path: &Str) -> Replayed<()> {
        let Some(own) = self.holder_for(inst) else { return Ok(()) };
        let encloses = |outer: Inst, inner| self.ancestry(inner).any(|around| around == outer);
        let is_rival = |other: &&Holder| {
            self.is_active(other.root)
                && self.slot(other.root).arrival == other.arrival
                && !encloses(other.root, own.root)
                && !encloses(own.root, other.root)
        };
        if let Some(rival) = self.holders.get(&(self.checkout_around(inst), path.clone())).filter(is_rival) {
            let name = |holder: &Holder| self.path(self.parent(holder.root).unwrap_or(holder.root));
            return refuse(format!(
                "the charts `{}` and `{}` run together and both write `{path}`; \
                 build the path from an argument that differs, or run them one at a time",
                name(rival),
                name(&own),
            ));
        }
        Ok(())
    }
}
