//! Selectors back in the words of the chart language, for messages and for the inspector.

use super::{ArtifactId, Chart, NodeId, Ref, Source, Step};

impl Chart {
    /// A selector as an author would write it.
    pub fn spell(&self, selector: &Ref) -> String {
        let name = |node: &NodeId| &self[*node].id;
        let artifact = |id: &ArtifactId| {
            let declared = self[id.node].action().and_then(|action| action.artifacts().nth(id.index as usize));
            format!("{}.{}", name(&id.node), declared.map_or("", |artifact| &artifact.name))
        };
        let mut text = match &selector.source {
            Source::Arg(name) | Source::Message(name) => name.to_string(),
            Source::Input { node, index } => {
                self[*node].inputs.get(*index as usize).map_or("", |input| &input.name).into()
            }
            Source::Result(node) => name(node).to_string(),
            Source::Visit(node) => format!("visit({})", name(node)),
            Source::Key(_) => "key".into(),
            Source::Item(_) => "item".into(),
            Source::Output | Source::Event => "event".into(),
            Source::Error => "error".into(),
            Source::File(id) | Source::Destination(id) => format!("file({})", artifact(id)),
            Source::Read(id) => format!("read({})", artifact(id)),
            Source::Files { artifact: id, .. } => format!("files({})", artifact(id)),
            Source::Results { node, optional, .. } => {
                format!("results({}){}", self[*node].path, if *optional { ".ok()" } else { "" })
            }
            Source::Diff(node) => format!("diff({})", node.as_ref().map_or("", |node| name(node))),
            Source::Diffs(maps) => format!("diffs({})", maps.last().map_or("", |map| &self[*map].path)),
            Source::Changed(node) => format!("changed({})", node.as_ref().map_or("", |node| name(node))),
            Source::Asset(name) => format!("asset({name:?})"),
            Source::ActorInput => "actor".into(),
        };
        for step in &selector.path {
            if let Step::Field(key) | Step::Optional(key) = step {
                text.extend([".", key]);
            }
        }
        text.extend(selector.or.as_ref().map(|literal| format!(".unwrap_or({})", literal.value())));
        text
    }
}
