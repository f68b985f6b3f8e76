//! How each `actor_*` fact changes the state.

use super::{ActorStatus, Answered, Call, Mail, Occurrence, OccurrenceId, Worker, WorkerId};
use crate::log::{ActorFact, Cause, Envelope, Event, Handling, Sender, StatePath};
use crate::machine::Machine;
use crate::machine::computed::Leaving;
use crate::machine::contract::retyped_event;
use crate::machine::definitions::{Part, reply_type, sender_definition};
use crate::machine::fold::{Replayed, refuse, undecodable};
use crate::machine::recorded_order::event_as_recorded;
use crate::machine::schedule::Due;
use crate::machine::tree::{Activity, Inst, Role};
use crate::{Str, Value};
use hyperchart_model::chart::{MAX_WORKERS, NodeKind, Post, Returns};
use std::collections::VecDeque;

/// The room that an empty mailbox keeps.
const SPARE_MAILBOX: usize = 16;

/// How records spell the four ways to post.
pub(super) fn post_kind(post: &Post) -> &'static str {
    match (post.call, post.batch) {
        (false, false) => "send",
        (false, true) => "sendBatch",
        (true, false) => "call",
        (true, true) => "callBatch",
    }
}

impl Machine {
    pub(in crate::machine) fn fold_actor(&mut self, fact: &ActorFact) -> Replayed<()> {
        match fact {
            ActorFact::Created { declaration, occurrence, generation, owner, input, definition } => {
                let actor = self.placement(owner.as_ref(), declaration);
                let Some(actor) = actor else { return refuse(format!("no active state declares `{declaration}`")) };
                self.created(actor, (occurrence.clone(), *generation), input, definition.as_ref())?;
                self.definitions.record(actor.site, Part::Work, definition.as_ref());
                Ok(())
            }
            ActorFact::Enqueued { occurrence, source, messages, .. } => {
                self.enqueued(self.occurrence(occurrence)?, source, messages)
            }
            ActorFact::Accepted { handling, receive_state } => self.accepted(handling, receive_state),
            ActorFact::Replied { handling, event, output, schema, .. } => {
                self.replied(handling, Answered { event: event.clone(), output: output.clone() }, schema.as_ref())
            }
            ActorFact::Settled { handling } => self.settled(handling),
            ActorFact::CallResolved { call_id, caller, event, output, .. } => {
                self.resolved(call_id, caller, Some(Answered { event: event.clone(), output: output.clone() }))
            }
            ActorFact::BatchResolved { call_id, caller, .. } => self.resolved(call_id, caller, None),
            ActorFact::Closing { occurrence } => {
                let id = self.occurrence(occurrence)?;
                let occurrence = &mut self.actors[id];
                occurrence.status = if occurrence.is_quiet() { ActorStatus::Closing } else { ActorStatus::Draining };
                self.schedule(Due::Close(id));
                Ok(())
            }
            ActorFact::Stopped { occurrence } => self.stopped(self.occurrence(occurrence)?),
        }
    }

    fn occurrence(&self, path: &StatePath) -> Replayed<OccurrenceId> {
        match self.actors.named.get(path).filter(|&&id| self.actors[id].status != ActorStatus::Stopped) {
            Some(&id) => Ok(id),
            None => refuse(format!("the actor `{path}` is not running")),
        }
    }

    fn created(
        &mut self,
        actor: Inst,
        recorded: (StatePath, u32),
        input: &Value,
        definition: Option<&Value>,
    ) -> Replayed<()> {
        let program = self.program.clone();
        let Some(declared) = program.actor(actor.site) else { return Ok(()) };
        let Some(owner) = self.parent(actor).filter(|&owner| self.is_active(owner)) else {
            return refuse("the actor's owner is not active");
        };
        if recorded != self.next_occurrence(actor) || self.is_alive(actor) {
            return refuse("the actor's generation is out of sequence");
        }
        let definition = definition.or_else(|| self.recorded_definition(actor.site));
        let size = match (definition.map(|was| was.get("concurrency").and_then(Value::as_u64)), declared.pool) {
            (Some(Some(was)), Some(size)) => was.min(MAX_WORKERS.into()).max(size.into()) as usize,
            (Some(Some(_)), None) => return refuse("the pool is now a single actor"),
            (Some(None), Some(_)) => return refuse("the actor is now a pool"),
            (_, size) => size.unwrap_or(1) as usize,
        };
        let input = self.retyped(&declared.input, input).map_err(|error| undecodable("the actor's input", error))?;
        let ((path, generation), id) = (recorded, OccurrenceId(self.actors.occurrences.len()));
        let workers: Vec<_> = (0..size)
            .map(|index| {
                let path = if declared.pool.is_some() { path.child(&format!("$worker-{index}")) } else { path.clone() };
                let frame = self.add_frame(actor, path, Role::Worker(WorkerId { occurrence: id, index }));
                Worker { frame, mail: None, replied: false }
            })
            .collect();
        let bodies: Vec<_> = workers.iter().map(|worker| self.body(worker.frame)).collect();
        let (status, mailbox, idle) = (ActorStatus::Idle, VecDeque::new(), (0..workers.len()).collect());
        self.actors.named.insert(path.clone(), id);
        self.actors.living.insert(id);
        for container in self.ancestry(owner).collect::<Vec<_>>() {
            self.slot_mut(container).extra_mut().living_actors += 1;
        }
        let owner_arrival = self.slot(owner).arrival;
        self.actors.occurrences.push(Occurrence {
            actor,
            path,
            generation,
            input,
            owner_arrival,
            status,
            mailbox,
            workers,
            idle,
        });
        self.slot_mut(actor).extra_mut().placement.latest = Some(id);
        bodies.into_iter().for_each(|body| self.enter(body, Vec::new()));
        self.schedule(Due::Close(id));
        if generation > 1 && self.live.is_some() {
            // Senders may have waited for the last generation to stop.
            self.schedule_under(owner);
        }
        Ok(())
    }

    fn enqueued(&mut self, id: OccurrenceId, source: &Sender, messages: &[Envelope]) -> Replayed<()> {
        let program = self.program.clone();
        let sender = self
            .active_leaf(&source.producer_state)
            .filter(|&inst| matches!(self.slot(inst).activity, Activity::Entered));
        let site = sender.map(|inst| inst.site).or_else(|| program.site_at(&source.producer_state));
        // A caller need not be active until its reply comes, which is where TypeScript Hyperchart stops too.
        let (site, post) = match site.map(|site| (site, &program.node(site).kind)) {
            Some((site, NodeKind::Post(post))) if sender.is_some() || post.call && !post.to_self => (site, post),
            _ => return refuse("the sender is not active"),
        };
        let Some(number) = messages.first().map(|first| first.producer_visit) else {
            return refuse("there are no messages");
        };
        let posts = sender.map(|sender| self.slot(sender).extra().map_or(0, |extra| extra.posts));
        if posts.is_some_and(|posts| number <= posts) {
            return refuse("the messages are out of sequence");
        }
        let declared = program.actor(self.actors[id].actor.site).and_then(|actor| actor.message(&source.event));
        let mail = messages.iter().enumerate().map(|(index, message)| {
            let input = declared
                .map_or_else(|| Ok(message.input.clone()), |declared| self.retyped(&declared.input, &message.input));
            let input = input.map_err(|error| undecodable("the message", error))?;
            let (id, name) = (message.message_id.clone(), source.event.clone());
            Ok(Mail { id, name, input, sender, is_own: post.to_self, post: number, index })
        });
        let mail = mail.collect::<Replayed<Vec<_>>>()?;
        self.definitions.record(site, Part::Work, sender_definition(source).as_ref());
        self.change_load(id, |occurrence| occurrence.mailbox.extend(mail));
        self.schedule(Due::Accept(id));
        let Some(sender) = sender else { return Ok(()) };
        self.slot_mut(sender).extra_mut().posts = number;
        if post.call {
            let call = Call {
                id: messages[0].call_id.clone().unwrap_or_default(),
                post: number,
                replies: vec![None; messages.len()],
                unsettled: messages.len(),
            };
            self.slot_mut(sender).activity = Activity::Calling(Box::new(call));
        } else if let Some(done) = &post.done {
            self.follow(sender, done);
        }
        Ok(())
    }

    /// How a record that replay would take no longer says what its state now does.
    pub(in crate::machine) fn actor_misfit(&self, fact: &ActorFact) -> Option<String> {
        match fact {
            ActorFact::Enqueued { occurrence, source, .. } => {
                let Some(sender) = self.active_leaf(&source.producer_state) else {
                    return Some("the sender is not active".into());
                };
                let NodeKind::Post(post) = &self.node(sender).kind else { return None };
                let (kind, event, to) = (&source.kind, &source.event, &source.target_declaration);
                let same_actor = self.locate(sender, post.to) == self.actors.actor_named(occurrence);
                (post_kind(post) != kind || post.message != *event || !same_actor)
                    .then(|| format!("the state is no longer a {kind} of `{event}` to `{to}`"))
            }
            ActorFact::Replied { handling, event, .. } => match &self.node(self.handler_of(handling).ok()?.1).kind {
                NodeKind::Reply(answer) if answer.event != *event => Some("the state now gives another reply".into()),
                _ => None,
            },
            _ => None,
        }
    }

    /// The worker that a record names, and the state that it is in.
    fn handler_of(&self, handling: &Handling) -> Replayed<(WorkerId, Inst)> {
        let id = WorkerId {
            occurrence: self.occurrence(&handling.occurrence)?,
            index: handling.worker.unwrap_or(0) as usize,
        };
        let occurrence = &self.actors[id.occurrence];
        let is_pool = self.program.actor(occurrence.actor.site).is_some_and(|actor| actor.pool.is_some());
        let worker = occurrence.workers.get(id.index).filter(|_| is_pool == handling.worker.is_some());
        match worker.and_then(|worker| self.state_of(worker.frame)) {
            Some(state) => Ok((id, state)),
            None => refuse("the actor has no such worker"),
        }
    }

    fn accepted(&mut self, handling: &Handling, receive_state: &StatePath) -> Replayed<()> {
        let (id, state) = self.handler_of(handling)?;
        let program = self.program.clone();
        let Some(head) = self.actors[id.occurrence].mailbox.front().filter(|head| head.id == handling.message_id)
        else {
            return refuse("the message is not at the head of the mailbox");
        };
        let node = program.node(state.site);
        let waits = matches!(node.kind, NodeKind::Receive)
            && self.worker(id).mail.is_none()
            && self.path(state) == *receive_state;
        let Some(transition) = node.on.iter().find(|transition| waits && transition.event == head.name) else {
            return refuse(format!("the actor is not in `{receive_state}`, waiting for `{}`", head.name));
        };
        let occurrence = &mut self.actors[id.occurrence];
        occurrence.status = if occurrence.is_open() { ActorStatus::Busy } else { ActorStatus::Draining };
        occurrence.idle.remove(&id.index);
        let mail = occurrence.mailbox.pop_front();
        if occurrence.mailbox.is_empty() {
            occurrence.mailbox.shrink_to(SPARE_MAILBOX);
        }
        let is_own = mail.as_ref().is_some_and(|mail| mail.is_own);
        let worker = &mut occurrence.workers[id.index];
        (worker.mail, worker.replied) = (mail, false);
        let body = self.body(state.frame);
        self.slot_mut(body).entries = self.slot(body).entries.wrapping_add(1);
        // Otherwise no `limit` could end a loop of messages to `self`.
        if !is_own {
            self.renew_limits(body);
        }
        let cause = Cause::On(transition.event.clone());
        if transition.condition.is_some() {
            self.suspend_leaving(state, Leaving::because(cause));
        } else {
            self.leave(state, &transition.target, cause);
        }
        Ok(())
    }

    fn mail_in_hand(&self, id: WorkerId, handling: &Handling) -> Replayed<&Mail> {
        match self.worker(id).mail.as_ref().filter(|mail| mail.id == handling.message_id) {
            Some(mail) => Ok(mail),
            None => refuse("the worker does not hold this message"),
        }
    }

    /// The call that waits for `mail`. There is none for a `send`, or once the caller has been left.
    fn call_for(&mut self, sender: Option<Inst>, post: u32) -> Option<&mut Call> {
        match &mut self.slot_mut(sender?).activity {
            Activity::Calling(call) if call.post == post => Some(call),
            _ => None,
        }
    }

    fn replied(&mut self, handling: &Handling, answered: Answered, schema: Option<&Value>) -> Replayed<()> {
        let (id, state) = self.handler_of(handling)?;
        let mail = self.mail_in_hand(id, handling)?;
        match &self.node(state).kind {
            NodeKind::Reply(answer) if answer.message == mail.name && !self.worker(id).replied => {
                let ty = self.program.actor(self.frame(state.frame).owner).and_then(|actor| reply_type(actor, answer));
                if let (Some(ty), Some(output), None) = (ty, &answered.output, &answered.event) {
                    self.retyped(ty, output).map_err(|error| undecodable("the reply", error))?;
                }
            }
            _ => return refuse("the worker is not at a reply to this message"),
        }
        let (sender, post, index) = (mail.sender, mail.post, mail.index);
        self.call_for(sender, post).into_iter().for_each(|call| call.replies[index] = Some(answered.clone()));
        self.definitions.record(state.site, Part::Work, schema);
        self.actors[id.occurrence].workers[id.index].replied = true;
        Ok(())
    }

    fn settled(&mut self, handling: &Handling) -> Replayed<()> {
        let (id, state) = self.handler_of(handling)?;
        let &Mail { sender, post, .. } = self.mail_in_hand(id, handling)?;
        if !self.worker(id).replied {
            return refuse("the message has no reply yet");
        }
        let program = self.program.clone();
        self.change_load(id.occurrence, |occurrence| {
            occurrence.workers[id.index].mail = None;
            occurrence.idle.insert(id.index);
            let is_pool = handling.worker.is_some();
            occurrence.status = match (occurrence.is_open(), is_pool && !occurrence.is_quiet()) {
                (true, true) => ActorStatus::Busy,
                (true, false) => ActorStatus::Idle,
                (false, false) if is_pool => ActorStatus::Closing,
                (false, _) => ActorStatus::Draining,
            };
        });
        self.call_for(sender, post).into_iter().for_each(|call| call.unsettled -= 1);
        self.schedule(Due::Close(id.occurrence));
        program.node(state.site).done().into_iter().for_each(|done| self.follow(state, done));
        Ok(())
    }

    /// `recorded` is the reply that a single call's record repeats.
    fn resolved(&mut self, call_id: &Str, caller: &StatePath, recorded: Option<Answered>) -> Replayed<()> {
        let program = self.program.clone();
        let found =
            self.active_leaf(caller).map(|inst| (inst, &self.slot(inst).activity, &program.node(inst.site).kind));
        let Some((caller, Activity::Calling(call), NodeKind::Post(post))) = found else {
            return refuse("the caller is not waiting");
        };
        if call.id != *call_id || call.unsettled > 0 {
            return refuse("the call has not been answered");
        }
        if recorded.is_some() && recorded.as_ref() != call.replies[0].as_ref() {
            return refuse("the resolution differs from the reply");
        }
        let returns = program
            .actor(program.site(caller.site, post.to))
            .and_then(|actor| Some(&actor.message(&post.message)?.returns));
        let result = |reply: &Answered| match (returns, &reply.event, &reply.output) {
            (Some(Returns::Event(ty)), Some(name), output) => {
                let event = Event::new(name.clone(), output.clone());
                let event =
                    if self.is_retyping() { event_as_recorded(retyped_event(ty, &event)?, &event) } else { event };
                Ok(Some(event.to_value()))
            }
            (Some(Returns::Single(ty)), _, Some(output)) => self.retyped(ty, output).map(Some),
            (_, _, output) => Ok(output.clone()),
        };
        let results = call.replies.iter().flatten().map(result).collect::<Result<Vec<_>, _>>();
        let mut results = results.map_err(|error| undecodable("the reply", error))?;
        let result = if recorded.is_none() {
            Some(results.into_iter().map(Option::unwrap_or_default).collect())
        } else {
            results.pop().flatten()
        };
        match (&post.done, recorded) {
            (Some(done), _) => {
                self.set_result(caller, result);
                self.follow(caller, done);
                Ok(())
            }
            (None, Some(Answered { event: Some(name), output })) => {
                let whole =
                    result.as_ref().filter(|_| matches!(returns, Some(Returns::Event(_)))).and_then(Event::from_value);
                self.route(caller, &whole.unwrap_or(Event::new(name, output)), result)
            }
            (None, _) => refuse("the reply has no name to route on"),
        }
    }

    fn stopped(&mut self, id: OccurrenceId) -> Replayed<()> {
        let occurrence = &self.actors[id];
        if occurrence.is_open() || !occurrence.is_quiet() {
            return refuse("the actor still has work");
        }
        let actor = occurrence.actor;
        self.mark_stopped(id);
        self.schedule(Due::Create(actor));
        Ok(())
    }
}
