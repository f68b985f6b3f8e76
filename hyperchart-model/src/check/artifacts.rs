//! Where artifacts and assets are written.

use super::{Checker, Code};
use crate::chart::*;
use std::collections::{HashMap, HashSet};

/// Holes in one path, counting those of the paths that it is built from.
const MAX_HOLES: usize = 100;

/// The child of a container under which a path is written, the state that writes it, and where.
type Writer = (NodeId, NodeId, Mark);

impl<'a> Checker<'a> {
    pub(super) fn check_artifacts(&self) {
        let chart = self.chart;
        for asset in chart.assets.iter().filter(|asset| !is_plain_path(&asset.name)) {
            let message = format!("the asset `{}` needs a relative name with no `..`", asset.name);
            self.report(Code::InvalidAsset, chart[NodeId::ROOT].mark, message);
        }
        let mut sound = Vec::new();
        for (id, action) in chart.iter().filter_map(|(id, node)| Some((id, node.action()?))) {
            let mut names = HashSet::new();
            for artifact in action.artifacts() {
                let (name, path) = (&artifact.name, &artifact.path);
                if !names.insert(name) {
                    let message = format!("`{}` already has an artifact `{name}`; rename this one", self.name(id));
                    self.report(Code::DuplicateGuardArtifact, artifact.mark, message);
                } else if matches!(&*path.strings, [only] if only.is_empty()) {
                    self.report(Code::InvalidArtifact, path.mark, format!("the path of `{name}` is empty"));
                } else if leaves_directory(path) {
                    let message =
                        format!("the path of `{name}` leaves the working directory; use a relative path inside it");
                    self.report(Code::ArtifactOutsideWorkDir, path.mark, message);
                } else if let Some(sources) = self.sources(path) {
                    if self.check_own_file(id, artifact, &sources) {
                        sound.push((id, artifact));
                    }
                } else if self.found.borrow().iter().all(|found| found.code.is_lint()) {
                    // After another mistake, this may be a path that is built from itself.
                    let message = format!("the path of `{name}` is built from over {MAX_HOLES} values; write it out");
                    self.report(Code::TooLarge, path.mark, message);
                }
            }
        }
        self.check_rivals(&sound);
    }

    /// What a path depends on, seen through other artifacts' paths; nothing if that is too much.
    fn sources(&self, path: &'a Template) -> Option<Vec<&'a Source>> {
        let mut sources: Vec<_> = path.refs.iter().map(|hole| &hole.source).collect();
        let mut next = 0;
        while let Some(&source) = sources.get(next).filter(|_| sources.len() <= MAX_HOLES) {
            if let Source::File(id) | Source::Files { artifact: id, .. } = source
                && let Some(other) = self.chart[id.node].action().and_then(|a| a.artifacts().nth(id.index as usize))
            {
                sources.extend(other.path.refs.iter().take(MAX_HOLES).map(|hole| &hole.source));
            }
            next += 1;
        }
        (sources.len() <= MAX_HOLES).then_some(sources)
    }

    /// Whether each item or worker that runs `node` has a path of its own.
    fn check_own_file(&self, node: NodeId, artifact: &Artifact, sources: &[&Source]) -> bool {
        let chart = self.chart;
        let name = &artifact.name;
        let mentions = |wanted: &dyn Fn(&Source) -> bool| sources.iter().any(|source| wanted(source));
        let by_message =
            mentions(&|source| matches!(source, Source::Message(_) | Source::Result(_) | Source::Input { .. }));
        let shared = |map| !mentions(&|source| matches!(source, Source::Key(m) | Source::Item(m) if *m == map));
        // Outside the nearest own checkout, the same path is another file.
        let maps_sharing = || {
            let sharing = chart.ancestry(node).take_while(|&outer| chart[outer].checkout.is_none());
            sharing.filter(|&outer| matches!(chart[outer].kind, NodeKind::Map(_)))
        };
        let message = match chart.actor_around(node) {
            Some(_) if by_message => None,
            Some((pool, actor)) if actor.pool.is_some_and(|workers| workers > 1) => {
                Some(format!("every worker of `{}` writes `{name}` to one path; put part of the message in it", self.name(pool)))
            }
            Some(_) if mentions(&|source| *source == Source::ActorInput) => None,
            Some((actor, _)) => maps_sharing().next().map(|map| {
                let (map, actor) = (self.declared(map), self.name(actor));
                format!("each item of {map} has its own `{actor}`, and all write `{name}` to one path; put the actor's input in it")
            }),
            None => maps_sharing().find(|&map| shared(map)).map(|map| {
                format!("every item of {} writes `{name}` to one path; put the map's key or item in it", self.declared(map))
            }),
        };
        message.map(|message| self.report(Code::SharedArtifact, artifact.path.mark, message)).is_none()
    }

    /// Two states with one path must not run together.
    fn check_rivals(&self, artifacts: &[(NodeId, &Artifact)]) {
        let chart = self.chart;
        // An actor that is only called works while its caller waits.
        let sent_to = |node: &Node| {
            if let NodeKind::Post(post @ Post { call: false, .. }) = &node.kind { Some(post.to) } else { None }
        };
        let detached: HashSet<_> = chart.nodes.iter().filter_map(sent_to).collect();
        let mut paths = HashMap::new();
        // For a path and a container: the first writer under each of two children, and under a detached actor.
        let mut writers: HashMap<_, Vec<Writer>> = HashMap::new();
        for &(node, artifact) in artifacts {
            let count = paths.len();
            let path = *paths.entry(self.spelling(node, &artifact.path)).or_insert(count);
            let mut rival = None;
            for (child, outer) in chart.ancestry(node).zip(chart.ancestry(node).skip(1)) {
                if chart[child].checkout.is_some() {
                    break;
                }
                let known = writers.entry((path, outer)).or_default();
                let is_region = |child: NodeId| matches!(chart[child].kind, NodeKind::Region { .. });
                let together = |other| {
                    is_region(child) && is_region(other) || detached.contains(&child) || detached.contains(&other)
                };
                rival = rival.or(known.iter().copied().find(|&(other, ..)| other != child && together(other)));
                if known.iter().all(|&(other, ..)| other != child)
                    && known.len() < 2 + usize::from(detached.contains(&child))
                {
                    known.push((child, node, artifact.path.mark));
                }
            }
            if let Some((_, other, mark)) = rival {
                let (one, other) = (&chart[node].path, &chart[other].path);
                let message =
                    format!("`{one}` and `{other}` can run together and write this one path; give each its own");
                self.report(Code::SharedArtifact, artifact.path.mark, message);
                self.also(mark, format!("`{other}` writes it here"));
            }
        }
    }

    /// Equal for templates that give the same path.
    fn spelling(&self, node: NodeId, path: &Template) -> String {
        let actor = self.chart.actor_around(node).map(|(actor, _)| actor);
        let holes = path.refs.iter().map(|hole| {
            let actor = actor.filter(|_| matches!(hole.source, Source::ActorInput | Source::Message(_)));
            format!("\0{actor:?}{:?}{:?}\0", hole.source, hole.path)
        });
        let text: String =
            path.strings.iter().zip(holes.chain([String::new()])).map(|(text, hole)| format!("{text}{hole}")).collect();
        text.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
    }
}

/// Whether the text before the first hole already leads outside.
fn leaves_directory(path: &Template) -> bool {
    let start = path.strings.first().map_or("", |text| text);
    let settled = if path.refs.is_empty() { start } else { start.rsplit_once('/').map_or("", |(folders, _)| folders) };
    let depth = settled.split('/').try_fold(0usize, |depth, part| match part {
        ".." => depth.checked_sub(1),
        "" | "." => Some(depth),
        _ => Some(depth + 1),
    });
    start.starts_with('/') || start.contains("://") || depth.is_none()
}

fn is_plain_path(name: &str) -> bool {
    !name.contains('\0') && name.split('/').all(|part| !matches!(part, "" | ".."))
}
