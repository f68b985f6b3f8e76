//! The `actor_*` records that a live machine writes.

use super::fold::post_kind;
use super::{ActorStatus, Answered, OccurrenceId, WorkerId};
use crate::limits::{MAX_ITEMS, check_value};
use crate::log::{ActorFact, Envelope, Event, Fact, Handling, Sender};
use crate::machine::Machine;
use crate::machine::definitions::reply_type;
use crate::machine::fold::{ReplayError, Replayed, refuse};
use crate::machine::schedule::{Due, Turn};
use crate::machine::tree::{Activity, Inst};
use crate::{Str, Value};
use hyperchart_model::chart::{NodeKind, Returns};
use hyperchart_model::value::ValueError;

fn unfit(what: &str, error: ValueError) -> ReplayError {
    ReplayError(format!("{what} does not fit: {error}"))
}

impl Machine {
    fn write_actor(&mut self, fact: ActorFact, turn: &mut Turn) -> Replayed<()> {
        self.write(Fact::Actor(Box::new(fact)), turn)
    }

    pub(in crate::machine) fn schedule_actors(&mut self) {
        for id in self.actors.living.clone() {
            self.schedule(Due::Accept(id));
            self.schedule(Due::Close(id));
        }
        for worker in self.actors.workers().collect::<Vec<_>>() {
            self.schedule_under(self.body(worker));
        }
    }

    /// Whether an actor's owner still has work of its own.
    fn is_needed(&self, actor: Inst) -> bool {
        self.parent(actor).is_some_and(|owner| !self.is_leaf(owner) && !self.is_resting(owner))
    }

    /// Whether its owner has been entered again, and would now create it with another input.
    fn is_outdated(&self, id: OccurrenceId) -> bool {
        let occurrence = &self.actors[id];
        // A Rust expression is evaluated only to be recorded, so it is taken to give another value.
        let is_computed = || {
            self.program.actor(occurrence.actor.site).is_some_and(|actor| !actor.input_value.computations().is_empty())
        };
        self.parent(occurrence.actor).is_some_and(|owner| self.slot(owner).arrival != occurrence.owner_arrival)
            && (is_computed() || self.render_input(occurrence.actor).ok().as_ref() != Some(&occurrence.input))
    }

    fn render_input(&self, actor: Inst) -> Replayed<Value> {
        let Some(declared) = self.program.actor(actor.site) else { return refuse("the state is no actor") };
        let input = self.evaluating_scope(actor).value(&declared.input_value)?;
        self.program.conform(&declared.input, &input).map_err(|error| unfit("the actor's input", error))
    }

    pub(in crate::machine) fn write_creation(&mut self, actor: Inst, turn: &mut Turn) -> Replayed<()> {
        let Some(owner) = self.parent(actor) else { return Ok(()) };
        let is_awaited = self.is_body(owner) && self.is_active(owner) && self.latest(actor).is_none();
        if self.is_alive(actor) || !self.is_needed(actor) && !is_awaited {
            return Ok(());
        }
        let (occurrence, generation) = self.next_occurrence(actor);
        let fact = ActorFact::Created {
            declaration: self.path(actor).template().into(),
            occurrence,
            generation,
            owner: (owner != Inst::ROOT).then(|| self.path(owner)),
            input: self.render_input(actor)?,
            definition: self.unrecorded_definition(actor.site),
        };
        self.write_actor(fact, turn)
    }

    pub(in crate::machine) fn write_post(&mut self, sender: Inst, turn: &mut Turn) -> Replayed<()> {
        let program = self.program.clone();
        let NodeKind::Post(post) = &program.node(sender.site).kind else { return Ok(()) };
        let declared = program.actor(program.site(sender.site, post.to)).and_then(|actor| actor.message(&post.message));
        let (Some(declared), Some(actor)) = (declared, self.locate(sender, post.to)) else {
            return refuse("its actor does not exist");
        };
        if !self.is_alive(actor) && self.is_needed(actor) {
            // Its next generation is due, and is created before the next round's posts.
            self.schedule(Due::Create(actor));
            self.schedule(Due::Post(sender));
            return Ok(());
        }
        let Some(id) = self.latest(actor) else { return refuse("its actor does not exist") };
        let receiver = &self.actors[id];
        let is_actor = self.worker_at(sender).is_some();
        // A sender waits for the next generation, though a chart of TypeScript Hyperchart fails as it does there.
        if !is_actor && (self.is_outdated(id) || !receiver.is_open() && !program.chart().open_args) {
            self.schedule(Due::Close(id));
            return Ok(());
        }
        if receiver.status == ActorStatus::Stopped || !receiver.is_open() && !is_actor {
            return refuse(format!("`{}` is closing, and takes no new messages", receiver.path));
        }
        let value = self.evaluating_scope(sender).value(&post.input)?;
        let inputs = match value.as_array() {
            _ if !post.batch => std::slice::from_ref(&value),
            Some(inputs) if (1..=MAX_ITEMS).contains(&inputs.len()) => inputs,
            Some(inputs) => return refuse(format!("a batch takes 1 to {MAX_ITEMS} messages, not {}", inputs.len())),
            None => return refuse(format!("a batch must be an array, not {}", value.kind())),
        };
        check_value(&value).map_err(|error| unfit("the message", error))?;
        let (path, number) = (self.path(sender), self.slot(sender).extra().map_or(0, |extra| extra.posts) + 1);
        let call_id = post.call.then(|| Str::from(format!("{path}:call:{number}")));
        let messages = inputs.iter().enumerate().map(|(index, input)| {
            let placed =
                |error: ValueError| unfit("the message", if post.batch { error.in_item(index) } else { error });
            Ok(Envelope {
                message_id: self.message_id(sender, number, index),
                event: post.message.clone(),
                input: program.conform(&declared.input, input).map_err(placed)?,
                producer_state: path.clone(),
                producer_visit: number,
                call_id: call_id.clone(),
                batch_index: index as u32,
            })
        });
        let messages = messages.collect::<Replayed<_>>()?;
        let (occurrence, generation) = (receiver.path.clone(), receiver.generation);
        let target_declaration = occurrence.template().into();
        let definition = self.unrecorded_definition(sender.site);
        let part = |index: usize| definition.as_ref().and_then(|parts| parts.as_array()?.get(index).cloned());
        let source = Sender {
            producer_state: path,
            kind: Str::new_static(post_kind(post)),
            definition: part(0),
            target_declaration,
            event: post.message.clone(),
            input_schema: part(1),
        };
        self.write_actor(ActorFact::Enqueued { occurrence, generation, source, messages }, turn)
    }

    fn message_id(&self, sender: Inst, post: u32, index: usize) -> Str {
        format!("{}:message:{post}:{index}", self.path(sender)).into()
    }

    fn handling(&self, id: WorkerId, message_id: Str) -> Handling {
        let occurrence = &self.actors[id.occurrence];
        let pool = self.program.actor(occurrence.actor.site).and_then(|actor| actor.pool);
        Handling { occurrence: occurrence.path.clone(), message_id, worker: pool.map(|_| id.index as u32) }
    }

    /// Hands the head of the mailbox to the lowest idle worker that takes it, for as long as one does.
    pub(in crate::machine) fn write_acceptances(&mut self, id: OccurrenceId, turn: &mut Turn) {
        while let Some(head) = self.actors[id].mailbox.front() {
            let occurrence = &self.actors[id];
            // An edit may have made the pool smaller than its history needs it to be.
            let size = self.program.actor(occurrence.actor.site).and_then(|actor| actor.pool).unwrap_or(1) as usize;
            let idle = || {
                occurrence
                    .idle
                    .range(..size)
                    .filter_map(|&index| Some((index, self.state_of(occurrence.workers[index].frame)?)))
            };
            let takes = |state| self.node(state).on.iter().any(|transition| transition.event == head.name);
            let (state, written) = match (idle().find(|&(_, state)| takes(state)), idle().next()) {
                (Some((index, state)), _) => {
                    let handling = self.handling(WorkerId { occurrence: id, index }, head.id.clone());
                    (state, self.write_actor(ActorFact::Accepted { handling, receive_state: self.path(state) }, turn))
                }
                (None, Some((_, state))) if occurrence.idle.len() == occurrence.workers.len() => {
                    (state, refuse(format!("the actor does not take `{}` in this state", head.name)))
                }
                (None, _) => return,
            };
            if let Err(error) = written {
                return self.fail(state, error.0.into(), turn);
            }
        }
    }

    pub(in crate::machine) fn write_answer(&mut self, state: Inst, turn: &mut Turn) -> Replayed<()> {
        let Some((id, mail)) = self.worker_at(state).and_then(|id| Some((id, self.worker(id).mail.clone()?))) else {
            return refuse("there is no message to reply to");
        };
        let handling = self.handling(id, mail.id);
        if !self.worker(id).replied {
            let Answered { event, output } = self.render_answer(state)?;
            let schema = self.unrecorded_definition(state.site);
            self.write_actor(
                ActorFact::Replied { handling: handling.clone(), message: mail.name, event, output, schema },
                turn,
            )?;
        }
        self.write_actor(ActorFact::Settled { handling }, turn)?;
        if let Some(sender) = mail.sender
            && let Err(error) = self.write_resolution(sender, turn)
        {
            self.fail(sender, error.0.into(), turn);
        }
        Ok(())
    }

    fn render_answer(&self, state: Inst) -> Replayed<Answered> {
        let (NodeKind::Reply(answer), Some(actor)) =
            (&self.node(state).kind, self.program.actor(self.frame(state.frame).owner))
        else {
            return refuse("the state is no reply");
        };
        let output: Option<Value> =
            answer.output.as_ref().map(|output| self.evaluating_scope(state).value(output)).transpose()?;
        let returns = actor.message(&answer.message).map(|message| &message.returns);
        let checked = match (returns, &answer.event, reply_type(actor, answer)) {
            (Some(Returns::Event(ty)), Some(name), _) => {
                self.program.conform_event(ty, Event::new(name.clone(), output)).map(|event| event.output)
            }
            (_, _, Some(ty)) => self.program.conform(ty, &output.unwrap_or_default()).map(Some),
            (_, _, None) => Ok(None),
        };
        Ok(Answered { event: answer.event.clone(), output: checked.map_err(|error| unfit("the reply", error))? })
    }

    pub(in crate::machine) fn write_resolution(&mut self, caller: Inst, turn: &mut Turn) -> Replayed<()> {
        let (Activity::Calling(call), NodeKind::Post(post)) = (&self.slot(caller).activity, &self.node(caller).kind)
        else {
            return Ok(());
        };
        let (0, Some(Some(reply))) = (call.unsettled, call.replies.first()) else { return Ok(()) };
        let (call_id, message_id) = (call.id.clone(), |index| self.message_id(caller, call.post, index));
        let fact = if post.batch {
            ActorFact::BatchResolved {
                call_id,
                caller: self.path(caller),
                message_ids: (0..call.replies.len()).map(message_id).collect(),
            }
        } else {
            let Answered { event, output } = reply.clone();
            ActorFact::CallResolved { call_id, caller: self.path(caller), message_id: message_id(0), event, output }
        };
        if self.is_spinning(caller) {
            self.stop_spin(caller, None, turn);
            return Ok(());
        }
        self.write_actor(fact, turn)
    }

    pub(in crate::machine) fn write_closing(&mut self, id: OccurrenceId, turn: &mut Turn) -> Replayed<()> {
        let occurrence = &self.actors[id];
        let is_held = self.slot(occurrence.actor).extra().is_some_and(|extra| extra.placement.holds > 0);
        let fact = match occurrence.status {
            ActorStatus::Idle | ActorStatus::Busy if !self.is_needed(occurrence.actor) || self.is_outdated(id) => {
                ActorFact::Closing { occurrence: occurrence.path.clone() }
            }
            ActorStatus::Closing | ActorStatus::Draining if occurrence.is_quiet() && !is_held => {
                ActorFact::Stopped { occurrence: occurrence.path.clone() }
            }
            _ => return Ok(()),
        };
        self.write_actor(fact, turn)
    }
}
