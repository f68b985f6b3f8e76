//! A chart and the charts inside it, numbered as one.

use crate::log::StatePath;
use crate::{Str, Value};
use foldhash::HashMap;
use hyperchart_model::chart::{
    Chart, ChartRef, Computation, Node, NodeId, NodeKind, SignalDeclaration, Transition, Type, Work,
};
use hyperchart_model::value::ValueError;
use std::sync::{Arc, Mutex, PoisonError};

/// Checks values against one JSON Schema.
pub type Validator = Arc<dyn Fn(&Value) -> Result<(), ValueError> + Send + Sync>;

/// Makes a [`Validator`], or says why the schema is not one. The host brings this.
pub type SchemaCompiler = fn(&Value) -> Result<Validator, ValueError>;

/// A node of the chart or of a chart inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub(super) struct Site(u32);

impl Site {
    pub const ROOT: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What the machine knows about a node beyond the chart's own tables.
#[derive(Clone)]
pub(super) struct SiteInfo {
    chart: usize,
    /// A copy, which every step reads with no detour through its chart.
    node: Node,
    /// The root of the node's own chart. Node ids count from there.
    pub root: Site,
    /// For an inner chart's root, the state that embeds it.
    pub parent: Option<Site>,
    /// The root, map or actor in whose frames the node has a slot.
    pub scope: Site,
    pub slot: usize,
    /// For a root, map or actor: the slots in each of its frames.
    pub frame_size: usize,
    /// The node's path from its frame.
    pub local_path: Str,
    /// For an embedding state, the inner chart's root.
    pub inner: Option<Site>,
    pub children: Vec<Site>,
    pub actors: Vec<Site>,
    pub limited_children: Vec<Site>,
    /// For a `wait` or a container: the signals that it takes.
    pub signals: Vec<Str>,
    /// For an actor: the other actors that its messages may set to work.
    pub reaches: Vec<Site>,
    /// The Rust expressions that it evaluates as it is entered.
    pub on_entry: Vec<Computation>,
    /// The text of all its Rust expressions.
    pub expression_sources: Vec<Str>,
    /// Whether any of its settings comes from a value.
    pub has_settings: bool,
}

/// By the type's address in the tables, and the event if only one's output is checked.
type Validators = HashMap<(usize, Str), Option<Validator>>;

/// A chart, ready to run. Machines share one, and clones share the validators that any of them has made.
#[derive(Clone)]
pub struct Program {
    charts: Vec<ChartRef>,
    sites: Vec<SiteInfo>,
    asset_dir: String,
    export_dir: String,
    reads_changes: bool,
    compiler: Option<SchemaCompiler>,
    validators: Arc<Mutex<Validators>>,
}

impl Program {
    /// Prepares `chart`. Without [`checking_schemas`](Self::checking_schemas), only Rust types check values.
    pub fn new(chart: impl Into<ChartRef>) -> Self {
        let mut program = Self {
            charts: Vec::new(),
            sites: Vec::new(),
            asset_dir: "assets".into(),
            export_dir: "exports".into(),
            reads_changes: false,
            compiler: None,
            validators: Arc::default(),
        };
        program.link(chart.into(), None);
        program.trace_messages();
        program.reads_changes = program.charts.iter().any(|chart| hyperchart_model::check::reads_changes(chart));
        program
    }

    /// Checks values against their schemas, with validators that `compiler` makes on first use.
    pub fn checking_schemas(mut self, compiler: SchemaCompiler) -> Self {
        (self.compiler, self.validators) = (Some(compiler), Arc::default());
        self
    }

    /// Says where assets are laid out: each at `<dir>/<its folder>/<name>`. See [`charts`](Self::charts).
    pub fn with_asset_dir(mut self, dir: impl Into<String>) -> Self {
        self.asset_dir = dir.into();
        self
    }

    /// Says where the host writes patches, and artifacts that leave their checkouts. See [`Export`](super::Export).
    pub fn with_export_dir(mut self, dir: impl Into<String>) -> Self {
        self.export_dir = dir.into();
        self
    }

    pub(super) fn export_dir(&self) -> &str {
        &self.export_dir
    }

    /// Whether the chart, or one inside it, has a `diff`, `diffs` or `changed` selector.
    pub fn reads_changes(&self) -> bool {
        self.reads_changes
    }

    /// Whether the chart, or one inside it, has a `checkout: own`.
    pub fn has_checkouts(&self) -> bool {
        self.sites.iter().any(|placed| placed.node.checkout.is_some())
    }

    /// Whether the chart, or one inside it, has an agent.
    pub fn has_agents(&self) -> bool {
        self.works().any(|work| matches!(work, Work::Agent(_)))
    }

    pub(super) fn has_waits(&self) -> bool {
        self.works().any(|work| matches!(work, Work::Wait(_)))
    }

    /// Those of every chart. Several may declare one name.
    pub(super) fn signal_declarations(&self) -> impl Iterator<Item = &SignalDeclaration> {
        self.charts.iter().flat_map(|chart| &chart.signals)
    }

    /// Whether it cannot run without snapshots: it has an own checkout, reads changes or protects files.
    pub fn needs_snapshots(&self) -> bool {
        let protects = |work: &Work| matches!(work, Work::Agent(agent) if !agent.protect.is_empty());
        self.reads_changes || self.has_checkouts() || self.works().any(protects)
    }

    fn works(&self) -> impl Iterator<Item = &Work> {
        self.sites.iter().filter_map(|placed| placed.node.action()).map(|action| &action.task.work)
    }

    /// The outermost chart.
    pub fn chart(&self) -> &ChartRef {
        &self.charts[0]
    }

    /// The chart and every chart inside it, each with the directory of its assets.
    pub fn charts(&self) -> impl Iterator<Item = (&Chart, String)> {
        self.charts.iter().enumerate().map(|(index, chart)| (&**chart, self.assets_of(index)))
    }

    fn assets_of(&self, chart: usize) -> String {
        format!("{}/{chart}", self.asset_dir)
    }

    pub(super) fn asset_path(&self, reader: Site, name: &str) -> String {
        format!("{}/{name}", self.assets_of(self[reader].chart))
    }

    fn link(&mut self, chart: ChartRef, host: Option<Site>) -> Site {
        let root = Site(self.sites.len() as u32);
        self.charts.push(chart.clone());
        for node in &chart.nodes {
            let parent = node.parent.map(|parent| Site(root.0 + parent.0)).or(host);
            self.place(node, root, parent);
        }
        for placed in hyperchart_model::check::computations(&chart) {
            let info = self.info_mut(Site(root.0 + placed.state.0));
            info.expression_sources.push(placed.computation.source.clone());
            info.on_entry.extend(placed.is_on_entry.then(|| placed.computation.clone()));
        }
        for (id, node) in chart.iter() {
            let site = Site(root.0 + id.0);
            for transition in chart.signal_transitions(id) {
                if !self[site].signals.contains(&transition.event) {
                    self.info_mut(site).signals.push(transition.event.clone());
                }
            }
            if let NodeKind::Chart(embedded) = &node.kind {
                self.info_mut(site).inner = Some(self.link(embedded.chart.clone(), Some(site)));
            }
        }
        root
    }

    fn place(&mut self, node: &Node, root: Site, parent: Option<Site>) {
        let site = Site(self.sites.len() as u32);
        let is_actor = matches!(node.kind, NodeKind::Actor(_));
        let (mut scope, mut slot, mut local_path) = (Site::ROOT, 0, Str::default());
        if let Some(parent) = parent {
            let opens_frame =
                parent == Site::ROOT || matches!(self.node(parent).kind, NodeKind::Map(_) | NodeKind::Actor(_));
            scope = if opens_frame { parent } else { self[parent].scope };
            slot = self[scope].frame_size;
            let above = if opens_frame { "" } else { self[parent].local_path.as_str() };
            let dot = if above.is_empty() || node.id.is_empty() { "" } else { "." };
            local_path = [above, dot, if is_actor { "@" } else { "" }, &node.id].concat().into();
            self.info_mut(scope).frame_size += 1;
            self.info_mut(parent).children.push(site);
            self.info_mut(parent).actors.extend(is_actor.then_some(site));
            self.info_mut(parent).limited_children.extend(node.limit.as_ref().map(|_| site));
        }
        self.sites.push(SiteInfo {
            chart: self.charts.len() - 1,
            node: node.clone(),
            root,
            parent,
            scope,
            slot,
            frame_size: 1,
            local_path,
            inner: None,
            children: Vec::new(),
            actors: Vec::new(),
            limited_children: Vec::new(),
            signals: Vec::new(),
            reaches: Vec::new(),
            on_entry: Vec::new(),
            expression_sources: Vec::new(),
            has_settings: !node.settings().is_empty(),
        });
    }

    fn trace_messages(&mut self) {
        let mut sends: HashMap<Site, Vec<Site>> = HashMap::default();
        for site in self.sites() {
            let sender = self[site].scope;
            if let (NodeKind::Post(post), NodeKind::Actor(_)) = (&self.node(site).kind, &self.node(sender).kind) {
                sends.entry(sender).or_default().push(self.site(site, post.to));
            }
        }
        for &sender in sends.keys() {
            let (mut reached, mut next) = (vec![sender], 0);
            while let Some(actor) = reached.get(next) {
                for &receiver in sends.get(actor).into_iter().flatten() {
                    if !reached.contains(&receiver) {
                        reached.push(receiver);
                    }
                }
                next += 1;
            }
            self.info_mut(sender).reaches = reached.split_off(1);
        }
    }

    fn info_mut(&mut self, site: Site) -> &mut SiteInfo {
        &mut self.sites[site.index()]
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = Site> + use<> {
        (0..self.sites.len() as u32).map(Site)
    }

    /// The node of the outermost chart that `path` is an instance of. This is slow, and for edited charts.
    pub(super) fn site_at(&self, path: &StatePath) -> Option<Site> {
        let template = path.template();
        self.chart().iter().find(|(_, node)| node.path == template).map(|(id, _)| Site(id.0))
    }

    pub(super) fn chart_of(&self, site: Site) -> &Chart {
        &self.charts[self[site].chart]
    }

    pub(super) fn id(&self, site: Site) -> NodeId {
        NodeId(site.0 - self[site].root.0)
    }

    pub(super) fn has(&self, site: Site) -> bool {
        site.index() < self.sites.len()
    }

    pub(super) fn node(&self, site: Site) -> &Node {
        &self[site].node
    }

    /// The first arm of the innermost transition that `event` takes from `site`, and the node that declares it.
    #[inline]
    pub(super) fn handler(&self, site: Site, event: &str) -> Option<(Site, &Transition)> {
        if let Some(own) = self.node(site).on.iter().find(|own| own.event == event) {
            return Some((site, own));
        }
        let (node, transition) = self.chart_of(site).handlers(self.id(site)).find(|(_, way)| way.event == event)?;
        Some((self.site(site, node), transition))
    }

    /// The site of `node`, which belongs to the same chart as `near`.
    pub(super) fn site(&self, near: Site, node: NodeId) -> Site {
        Site(self[near].root.0 + node.0)
    }

    /// The validator for `ty`, which must live in this program's tables, or for one event's output.
    pub(super) fn validator(&self, ty: &Type, event: Option<&str>) -> Result<Option<Validator>, ValueError> {
        let Some(compile) = self.compiler else { return Ok(None) };
        let key = (std::ptr::from_ref(ty).addr(), Str::new(event.unwrap_or_default()));
        let mut validators = self.validators.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = validators.get(&key) {
            return Ok(known.clone());
        }
        let schema = event.map_or_else(|| Some(ty.schema()), |event| ty.output_schema(event));
        let validator = schema.as_ref().map(compile).transpose()?;
        validators.insert(key, validator.clone());
        Ok(validator)
    }
}

impl std::ops::Index<Site> for Program {
    type Output = SiteInfo;

    fn index(&self, site: Site) -> &SiteInfo {
        &self.sites[site.index()]
    }
}
