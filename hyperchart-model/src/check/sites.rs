//! Finds every selector and Rust expression, with where and when it is evaluated.

use crate::chart::*;

/// When a selector is evaluated, in the life of its reader.
#[derive(Clone, Copy)]
pub(super) enum Moment<'a> {
    /// Once the reader has been entered.
    Start,
    /// For one item of the reader, which is a map.
    Item,
    /// When this actor, which the reader owns, is created.
    Placement(NodeId),
    /// When the reader has claimed a completion, for its guard with this index.
    Guard(usize),
    /// Like `Guard`, but also later, when the claim is gone: the path of a guard's artifact.
    GuardArtifact(usize),
    /// As the reader is left.
    Leaving(Trigger<'a>),
}

/// A selector's surroundings.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) reader: NodeId,
    pub(super) moment: Moment<'a>,
    /// Whose inputs it sees. This is the reader, except in a notice with a scope.
    pub(super) scope: NodeId,
    /// Whether it is a whole value that the runner fills in, and so may be a file's content.
    pub(super) may_read: bool,
    /// Whether it is in what an action or a guard is told to do.
    pub(super) instructs: bool,
}

/// A Rust expression, and where it stands.
pub struct PlacedComputation<'a> {
    /// The state that evaluates it.
    pub state: NodeId,
    /// The expression.
    pub computation: &'a Computation,
    /// Whether that is as the state is entered. Any other is evaluated as the state is left, or for a record that
    /// holds its value anyway, such as a message.
    pub is_on_entry: bool,
}

/// Every selector of the chart.
pub(super) fn selectors(chart: &Chart) -> Vec<(Site<'_>, &Ref)> {
    Found::in_chart(chart).selectors
}

/// Every Rust expression of the chart, but for those that are `fn` states.
pub fn computations(chart: &Chart) -> Vec<PlacedComputation<'_>> {
    let placed = Found::in_chart(chart).computations.into_iter().map(|(site, computation)| {
        let is_setting = |map: &Map| map.over.computations().into_iter().all(|over| !std::ptr::eq(over, computation));
        let is_on_entry = matches!(site.moment, Moment::Start | Moment::Guard(_))
            && match &chart[site.reader].kind {
                NodeKind::Action(_) | NodeKind::Chart(_) | NodeKind::Final(_) => true,
                NodeKind::Map(map) => is_setting(map),
                _ => false,
            };
        PlacedComputation { state: site.reader, computation, is_on_entry }
    });
    placed.collect()
}

#[derive(Default)]
struct Found<'a> {
    selectors: Vec<(Site<'a>, &'a Ref)>,
    computations: Vec<(Site<'a>, &'a Computation)>,
}

impl<'a> Found<'a> {
    fn in_chart(chart: &'a Chart) -> Self {
        let mut found = Self::default();
        for (id, node) in chart.iter() {
            let site = Site { reader: id, moment: Moment::Start, scope: id, may_read: false, instructs: false };
            found.node(site, node);
            found.exprs(site, node.checkout.iter().flat_map(|checkout| &checkout.setup));
            found.exprs(site, node.settings().into_iter().map(|(_, expr)| expr));
            found.refs(site, node.inputs.iter().filter_map(|input| input.default_from.as_deref()));
            for (trigger, target) in node.edges() {
                let site = Site { moment: Moment::Leaving(trigger), ..site };
                found.exprs(site, trigger.transition().and_then(|transition| transition.condition.as_deref()));
                found.bindings(site, &target.bindings);
            }
        }
        found
    }

    fn refs(&mut self, site: Site<'a>, selectors: impl IntoIterator<Item = &'a Ref>) {
        self.selectors.extend(selectors.into_iter().map(|selector| (site, selector)));
    }
    fn node(&mut self, site: Site<'a>, node: &'a Node) {
        match &node.kind {
            NodeKind::Map(map) => {
                self.expr(site, &map.over);
                self.reenter(Site { moment: Moment::Item, ..site }, &map.reenter);
            }
            NodeKind::Action(action) => {
                self.task(site, site, &action.task);
                self.reenter(Site { instructs: true, ..site }, &action.reenter);
                for (index, guard) in action.guards.iter().enumerate() {
                    let at = |moment| Site { moment, ..site };
                    self.task(at(Moment::Guard(index)), at(Moment::GuardArtifact(index)), &guard.task);
                }
            }
            NodeKind::Final(end) => {
                self.exprs(site, &end.output);
                if let Some(notify) = &end.notify {
                    let site = Site { scope: notify.scope.unwrap_or(site.scope), ..site };
                    self.templates(site, &notify.text);
                    self.refs(site, &notify.files);
                }
            }
            NodeKind::Chart(embedded) => self.bindings(site, &embedded.args),
            NodeKind::Actor(actor) => {
                let owner = node.parent.unwrap_or(NodeId::ROOT);
                let site = Site { reader: owner, scope: owner, moment: Moment::Placement(site.reader), ..site };
                self.exprs(site, [&actor.input_value]);
            }
            NodeKind::Post(post) => self.exprs(site, [&post.input]),
            NodeKind::SendSignal(send) => self.exprs(site, send.payload.iter().chain(&send.subject)),
            NodeKind::Reply(answer) => self.exprs(site, &answer.output),
            _ => {}
        }
    }

    fn task(&mut self, site: Site<'a>, artifacts: Site<'a>, task: &'a Task) {
        let site = Site { instructs: true, ..site };
        let whole = Site { may_read: true, ..site };
        match &task.work {
            Work::Agent(agent) => {
                self.templates(site, &agent.task);
                self.exprs(whole, &agent.reads);
            }
            Work::Script(script) => {
                self.exprs(site, &script.run);
                self.bindings(whole, &script.env);
                self.templates(site, &script.stdin);
            }
            Work::User(user) => self.templates(site, [&user.prompt]),
            Work::Function(function) => self.exprs(whole, &function.args),
            Work::Wait(wait) => self.exprs(site, &wait.subject),
            Work::Merge(merge) => {
                if let Some(Commit::One(message)) = &merge.commit {
                    self.templates(site, [message]);
                }
                self.exprs(site, merge.from.iter().map(|item| &item.key));
            }
        }
        self.templates(artifacts, task.artifacts.iter().map(|artifact| &artifact.path));
    }

    fn reenter(&mut self, site: Site<'a>, policy: &'a Option<Reenter>) {
        if let Some(Reenter::Resume(message)) = policy {
            self.templates(site, [message]);
        }
    }

    fn bindings(&mut self, site: Site<'a>, bindings: &'a [Binding]) {
        bindings.iter().for_each(|binding| self.expr(site, &binding.value));
    }

    fn exprs(&mut self, site: Site<'a>, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(site, expr));
    }

    fn expr(&mut self, site: Site<'a>, expr: &'a Expr) {
        let part = Site { may_read: false, ..site };
        match expr {
            Expr::Const(_) => {}
            Expr::Ref(selector) => self.refs(site, [selector]),
            Expr::Rust(computation) => {
                self.computations.push((site, computation));
                self.refs(part, &computation.reads);
            }
            Expr::Template(template) => self.templates(part, [template]),
            Expr::Array(items) => self.exprs(part, items),
            Expr::Object(fields) => self.bindings(part, fields),
        }
    }

    fn templates(&mut self, site: Site<'a>, templates: impl IntoIterator<Item = &'a Template>) {
        self.refs(site, templates.into_iter().flat_map(|template| &template.refs));
    }
}
