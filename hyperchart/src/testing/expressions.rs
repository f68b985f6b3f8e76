//! A chart's own Rust code: functions, expressions and conditions.

use super::Sim;
use super::answers::event_for;
use crate::log::{Cause, Fact, Seq};
use crate::machine::{Job, Report, WorkSpec, catching_panics};
use crate::{Context, Value};
use hyperchart_model::Cancellation;
use hyperchart_model::chart::{Function, FunctionForm, Task, Work};
use std::path::Path;
use std::task::{Poll, Waker};

/// One arm of one state's transition.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ArmId {
    /// The state's path, without keys.
    pub state: String,
    pub cause: Cause,
    pub place: usize,
}

/// Whether `task` is an expression that has no `.await` and no `cx`, and so needs nothing from the test.
pub(super) fn runs_by_itself(task: &Task) -> bool {
    matches!(
        task.work,
        Work::Function(Function { form: FunctionForm::Expression, takes_context: false, call: Some(_), .. })
    )
}

impl<C> Sim<C> {
    /// Runs the real function of a `fn` state or a `fn` guard, which must finish without waiting.
    /// For an expression that has already run by itself, this does nothing.
    #[track_caller]
    pub fn call(&mut self, state: &str) -> &mut Self {
        let node =
            self.machine.instance(&state.into()).and_then(|it| self.machine.program().nodes().nth(it.node_number()));
        if node.and_then(|place| place.node.action()).is_some_and(|action| runs_by_itself(&action.task)) {
            return self;
        }
        let job = self.job(state);
        match self.run_function(job) {
            Ok(_) if job.claim.is_some() => self.accept(state),
            Ok(reply) => self.reply(state, reply),
            Err(error) => self.report(state, Report::Failed(error.into())),
        }
    }

    /// What comes of a job that [`runs_by_itself`].
    pub(super) fn evaluate(&self, job: &Job) -> Report {
        let event = self.run_function(job).and_then(|reply| event_for(job, reply));
        match event.and_then(|event| job.contract.check(event).map_err(|refusal| refusal.to_string())) {
            Ok(event) => Report::Completed { event, artifacts: Vec::new() },
            Err(error) => Report::Failed(error.into()),
        }
    }

    #[track_caller]
    fn run_function(&self, job: &Job) -> Result<Value, String> {
        let state = &job.state;
        let (Work::Function(Function { call: Some(function), name, form, .. }), WorkSpec::Function { args }) =
            (&job.contract.task().work, &job.work)
        else {
            self.stuck(format_args!("`{state}` has no Rust function to call"));
        };
        let context = Context::new(&format!("sim-{}", job.invoke), Path::new("."), Cancellation::default());
        let mut future = function(self.operands(job, args), context);
        let mut poll = || future.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop()));
        // A panic in a function that the test has called is the test's to see.
        let polled =
            if *form == FunctionForm::Call { Ok(poll()) } else { catching_panics("the function", || Ok(poll())) };
        match polled? {
            Poll::Ready(returned) => catching_panics("the function", || returned),
            Poll::Pending => self.stuck(format_args!("`{name}` waits, which needs a runtime; `reply` to `{state}`")),
        }
    }

    /// Each record from `first` on that chose an arm, with that arm and how many there were.
    pub(super) fn arms_taken(&self, first: Seq) -> impl Iterator<Item = (Seq, ArmId, usize)> {
        self.records[self.records.partition_point(|record| record.seq < first)..].iter().filter_map(|record| {
            let Fact::Computed(computed) = &record.fact else { return None };
            let choice = computed.choice.as_ref()?;
            let arm = ArmId { state: computed.state.template(), cause: choice.cause.clone(), place: choice.arm };
            Some((record.seq, arm, self.machine.arm_count(&computed.state, &choice.cause)))
        })
    }

    /// The run as it would be had record `seq` chosen `arm`. `None` if that arm's own values cannot be had.
    pub(super) fn with_arm(&self, seq: Seq, arm: usize) -> Option<Self> {
        let record = self.records.iter().rfind(|record| record.seq == seq)?;
        let (state, mut run) = (record.fact.state()?, self.replayed_to(record.parent?));
        let forced = run.turn(|machine, turn| machine.force_arm(state, arm, turn).map(|()| machine.resume(turn)));
        forced.ok().map(|()| run)
    }
}
