//! Action states and their guards.

use super::code::hidden;
use super::literal_hole::TextPlace;
use super::value::{Slot, only_at};
use super::{Graph, Lowerer, Moment, Scope};
use crate::report::At;
use crate::syntax::{self, Body, State, Text, ValueKind, word};
use hyperchart_model::Value;
use hyperchart_model::chart::*;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Lit;

const DEFAULT_RETRIES: u32 = 3;

const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];

impl<'a> Lowerer<'a> {
    pub(super) fn action(
        &mut self,
        id: NodeId,
        state: &'a State,
        kind: ActionKind,
        reply: Option<&syn::Type>,
    ) -> Action {
        let (scope, body) = (Scope::at(id), &state.body);
        if !self.report.distinct("artifact", Self::declared_artifacts(body).map(|artifact| &artifact.name)) {
            self.lose(Graph::Broken);
        }
        let working = scope.writing(0);
        let work = match kind {
            ActionKind::Agent => Work::Agent(self.agent(working, body)),
            ActionKind::Script => Work::Script(self.script(working, body)),
            ActionKind::User => {
                let prompt = match &body.text {
                    Some(prompt) => self.template(working, prompt),
                    None => Self::plain_template("?", self.mark(&state.name)),
                };
                // The printer lists the state's own events, whose wire names only rustc knows.
                Work::User(User { prompt, options: List::EMPTY })
            }
            ActionKind::Function => Work::Function(match &body.expression {
                Some(code) => self.expression_state(working, code, reply),
                None => self.function(working, body, reply),
            }),
            ActionKind::Merge => Work::Merge(self.merge(scope, body)),
            ActionKind::Wait => Work::Wait(Wait { subject: self.subject(id, body) }),
        };
        let reply = match reply.map(|reply| self.rust.stored(reply)) {
            Some(events) if body.arms.is_some() => Reply::Event(events),
            Some(output) => Reply::Output(output),
            None if body.arms.is_some() => Reply::Event(Type::Schema(Value::Null)),
            None => Reply::Any,
        };
        Action {
            task: Task { work, reply, artifacts: self.artifacts(scope, body) },
            guards: self.guards(scope, body),
            exits: self.exits(id),
            after: body.after.as_ref().map(|(delay, target)| After {
                delay_ms: self.setting(id, SettingKind::After, delay),
                target: self.target(scope, target),
            }),
            retry: body.retry.as_ref().map(|retry| Retry {
                attempts: self.setting(id, SettingKind::Attempts, &retry.attempts),
                backoff_ms: self.setting(id, SettingKind::Backoff, &retry.backoff_ms),
            }),
            reenter: self.reenter(id, body),
        }
    }

    /// An action's artifacts, then its guards'.
    pub(super) fn declared_artifacts(body: &Body) -> impl Iterator<Item = &syntax::Artifact> {
        body.artifacts.iter().chain(body.guards.iter().flat_map(|guard| &guard.artifacts))
    }

    fn artifacts(&mut self, scope: Scope<'a>, body: &'a Body) -> List<Artifact> {
        let artifact = |artifact: &'a syntax::Artifact| Artifact {
            name: word(&artifact.name).into(),
            path: self.template(scope, &artifact.path),
            shape: artifact.ty.as_ref().map(|ty| self.rust.stored(ty)),
            existing: artifact.existing,
            mark: self.mark(&artifact.name),
        };
        body.artifacts.iter().map(artifact).collect()
    }

    pub(super) fn reenter(&mut self, id: NodeId, body: &'a Body) -> Option<Reenter> {
        Some(match body.reenter.as_ref()? {
            Some(message) => Reenter::Resume(self.template(Scope::at(id).writing(0), message)),
            None => Reenter::Restart,
        })
    }

    fn guards(&mut self, scope: Scope<'a>, state: &'a Body) -> List<Guard> {
        // The artifacts of the action, and of the guards before this one.
        let mut written = state.artifacts.len();
        let guard = |(place, body): (usize, &'a Body)| {
            let working = Scope { guard: Some(place), ..scope.writing(written) };
            written += body.artifacts.len();
            let work = match body.function {
                Some(_) => Work::Function(self.function(working.when(Moment::Replied), body, None)),
                None => Work::Script(self.script(working, body)),
            };
            let retries = body.retries.as_ref().map(|retries| self.setting(scope.node, SettingKind::Retries, retries));
            Guard {
                task: Task { work, reply: Reply::Any, artifacts: self.artifacts(scope, body) },
                retries: retries.or(Some(Setting::Literal(DEFAULT_RETRIES))),
                restart: body.restart,
            }
        };
        state.guards.iter().enumerate().map(guard).collect()
    }

    fn agent(&mut self, scope: Scope<'a>, body: &'a Body) -> Agent {
        Agent {
            profile: body.profile.as_ref().map(|name| self.plain_text(scope, name)),
            task: body.text.as_ref().map(|task| self.template(scope, task)),
            model: self.name_setting(scope.node, SettingKind::Model, &body.model),
            thinking: self.name_setting(scope.node, SettingKind::Thinking, &body.thinking),
            tools: body.tools.as_ref().map(|tools| tools.iter().map(|tool| self.plain_text(scope, tool)).collect()),
            reads: body.reads.iter().filter_map(|read| self.file_to_read(Scope::at(scope.node), read)).collect(),
            protect: self.patterns(scope, &body.protect),
            client: self.name_setting(scope.node, SettingKind::Client, &body.client),
            mcp: body.mcp.iter().map(|server| self.plain_text(scope, server)).collect(),
            project_context: !body.no_context,
        }
    }

    fn file_to_read(&mut self, scope: Scope<'a>, read: &'a Text) -> Option<Expr> {
        use syntax::Head::{Asset, Changed, Diff, Diffs, File, Files, Read};
        if let Text::Value(value) = read
            && !matches!(&value.kind, ValueKind::Selector(file) if matches!(file.head, File(_) | Files(_) | Read(_) | Asset(_) | Diff(_) | Diffs(_) | Changed(_)))
        {
            let kinds = "`file(…)`, `files(…)`, `read(…)`, `asset(…)`, `diff(…)`, `diffs(…)` or `changed(…)`";
            return self
                .refuse(value.at, format!("`reads` takes {kinds}; for a path in a value, write \"{{selector}}\""));
        }
        Some(self.text(scope, read))
    }

    fn script(&mut self, scope: Scope<'a>, body: &'a Body) -> Script {
        let text = |place: usize| match &body.command.get(place)?.kind {
            ValueKind::Literal { literal: Lit::Str(word), .. } => Some(word.value()),
            _ => None,
        };
        let is_shell = text(0).is_some_and(|program| SHELLS.contains(&program.rsplit('/').next().unwrap_or_default()));
        let follows_flag =
            |place: usize| text(place - 1).is_some_and(|flag| flag.starts_with('-') && flag.ends_with('c'));
        let mut run = Vec::new();
        for (place, word) in body.command.iter().enumerate() {
            let is_script = is_shell && place > 0 && follows_flag(place);
            let text_place = if is_script { TextPlace::ShellScript } else { TextPlace::Value };
            run.push(self.word(Scope { text_place, ..scope }, word));
        }
        if run.is_empty() {
            run.push(Self::lost_value());
        }
        let mut env: Vec<Binding> = Vec::new();
        for (variable, value) in &body.env {
            let name = variable.value();
            if env.iter().any(|earlier| earlier.name == name) {
                self.error(variable.span(), format!("the variable `{name}` is here twice; remove one"));
            } else {
                env.push(Binding {
                    name: name.into(),
                    value: self.text(scope, value),
                    mark: self.mark(variable.span()),
                });
            }
        }
        Script {
            run: run.into(),
            env: env.into(),
            stdin: body.stdin.as_ref().map(|stdin| self.template(scope, stdin)),
            replies_on_stdout: body.replies_on_stdout,
        }
    }

    /// One word of a command. A literal is always text there.
    pub(super) fn word(&mut self, scope: Scope<'a>, word: &'a syntax::Value) -> Expr {
        match (&word.kind, self.value(scope, word, None)) {
            (
                ValueKind::Literal { literal: Lit::Str(_), .. }
                | ValueKind::Selector(_)
                | ValueKind::Constant(_)
                | ValueKind::Duration(_)
                | ValueKind::Rust(_),
                word,
            ) => word,
            (ValueKind::Literal { .. }, Expr::Const(Const::Json(json))) => {
                Expr::Const(Const::Json(json.to_text().into()))
            }
            _ => self.refuse(word.at, "expected a string or a selector").unwrap_or_else(Self::lost_value),
        }
    }

    /// An `env` value, a `reads` item or a subject.
    pub(super) fn text(&mut self, scope: Scope<'a>, text: &'a Text) -> Expr {
        match text {
            Text::Template(template) => Expr::Template(self.template(scope, template)),
            Text::Value(value) => match self.word(scope.reading(true), value) {
                Expr::Const(Const::Json(Value::String(text))) => {
                    Expr::Template(Self::plain_template(&text, self.mark(value.at)))
                }
                other => other,
            },
        }
    }

    /// The call in a state or in its guard.
    fn function(&mut self, scope: Scope<'a>, body: &'a Body, reply: Option<&syn::Type>) -> Function {
        let form = FunctionForm::Call;
        let Some((path, parentheses, written)) = &body.function else {
            return Function { name: "?".into(), form, args: List::EMPTY, takes_context: false, call: None };
        };
        let (arguments, at) = (hidden("arguments", Span::call_site()), At::of(path));
        let (mut args, mut decoded, mut passed, mut checks) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let outer_checks = std::mem::take(&mut self.checks);
        for (position, argument) in written.iter().enumerate() {
            let span = argument.at.first;
            if argument.name().is_some_and(|name| name == "cx") {
                let context = hidden("context", span);
                passed.push(quote_spanned!(span=> __p::copy(&#context)));
                continue;
            }
            // The function's signature says what type the slot has, and only then is it checked.
            let slot = Slot::inferred(self, |value| {
                let values = only_at(position, written.len(), &value);
                quote_spanned!(*parentheses=> #path(#(#values),*))
            });
            let (index, value) = (args.len(), hidden(&format!("value{}", args.len()), span));
            let place = slot.shown_at(argument.at);
            let decoding = argument.at.call("argument", quote!(#arguments, #index, #place));
            decoded.append(&mut self.checks);
            decoded.push(quote!(let #value = #decoding?;));
            passed.push(value.into_token_stream());
            checks.extend(usual_type(argument).map(|usual| quote!(__p::Parameter(#place).#usual();)));
            args.push(self.value(scope.reading(true), argument, Some(&slot)));
            checks.append(&mut self.checks);
        }
        self.checks = outer_checks;

        let reply = reply.map_or_else(|| quote!(()), ToTokens::to_token_stream);
        let called = quote_spanned!(*parentheses=> #path(#(#passed),*));
        let awaited = at.to(*parentheses).call("awaits", quote!(<#reply as __p::Data>::encode, #called));
        let (context, future) = (hidden("context", at.first), hidden("future", at.first));
        let call = quote! {
            |#arguments, #context| __p::call(#arguments, #context, |#arguments, #context| {
                #(#decoded)*
                let #future = #awaited;
                let _ = || { #(#checks)* };
                __p::Ok(#future)
            })
        };
        self.rust.calls.insert((scope.node, scope.guard), call);
        let name: String = path.to_token_stream().to_string().split_whitespace().collect();
        Function { name: name.into(), form, takes_context: args.len() < written.len(), args: args.into(), call: None }
    }
}

/// For a value that fits several types: the method of `Parameter` that picks one for a generic function.
fn usual_type(value: &syntax::Value) -> Option<TokenStream> {
    use syntax::Head::{Asset, Diff, Diffs, File, Files, Visit};
    Some(match &value.kind {
        ValueKind::Literal { literal: Lit::Str(_), .. } => quote!(text),
        ValueKind::Literal { literal: Lit::Int(_), .. } => quote!(integer),
        ValueKind::Literal { literal: Lit::Float(_), .. } => quote!(float),
        ValueKind::Selector(selector) => match selector.head {
            _ if selector.fields.last().is_some_and(|last| last.name == syntax::Member::LENGTH) => quote!(count),
            Visit(_) => quote!(count),
            File(_) | Asset(_) | Diff(_) => quote!(text),
            Files(_) | Diffs(_) => quote!(paths),
            _ => return None,
        },
        _ => return None,
    })
}
