//! The commands that change a run without driving it: `respond`, `steer`, `stop`, `delete`, `fork` and `rewind`.

use super::commands::{ForkArgs, RespondArgs, RewindArgs, SteerArgs};
use super::front::{Charts, Front, tell};
use super::start::give_notice;
use crate::error::branch_flag;
use crate::run::{Answer, Displaced, Fork, Moved, RewindTo};
use crate::store::object_name;
use crate::{Error, Result, Run};
use hyperchart::Value;
use hyperchart::model::value::ValueError;

fn put_back(run: &Run, file: &Displaced) -> String {
    let copy = run.dir().join(object_name(&file.saved.hash).unwrap_or_default());
    format!("put back {}; what was there is saved as {}", file.path.display(), copy.display())
}

impl Front {
    /// Names the files that this command has replaced in bringing `run` here from another machine.
    pub(super) fn tell_displaced(&self, run: &Run) -> Result<()> {
        run.displaced_since(self.began)?.iter().for_each(|file| tell(&format!("note: {}", put_back(run, file))));
        Ok(())
    }

    pub(super) fn respond(&self, args: RespondArgs) -> Result<()> {
        let run = self.find(&args.run.name)?;
        let not_json = |error| {
            ValueError::new(format_args!(r#"it must be JSON, so text needs its quotes, as in '"text"': {error}"#))
        };
        let output =
            args.output.map(|json| json.parse().map_err(not_json)).transpose().map_err(Error::invalid("--output"))?;
        let answer =
            Answer { gate: args.gate, branch: args.branch, resume: !args.no_resume, ..Answer::new(args.event, output) };
        let answered = run.respond(&answer);
        self.tell_displaced(&run)?;
        let answered = answered?;
        let mut follower = run.follow(&answered.branch_id, None)?;
        // An answer that ends a stopped run leaves no runner to say so.
        if !answered.running && !answered.repeated {
            let work_dir = follower.status()?.work_dir;
            give_notice(&run, &answered.branch_id, follower.machine(), &work_dir)?;
        }
        self.answer(&answered, || {
            let what = match (answered.repeated, answered.recorded) {
                (true, _) => "already has that answer",
                (_, true) => "is answered",
                (_, false) if answered.running => "takes the answer when a worker next goes on with the run",
                (_, false) => "takes the answer when the run's own program next goes on with it",
            };
            let next = if follower.machine().outcome().is_none() && !answered.running { "resume" } else { "status" };
            let next = self.suggest(&format!("{next} {}{}", run.id(), branch_flag(&answered.branch_id)));
            format!("`{}` (gate {}) {what}\n  next: {next}", answered.state, answered.gate)
        })
    }

    pub(super) fn steer(&self, args: &SteerArgs) -> Result<()> {
        let session = self.find(&args.run.name)?.steer(&args.branch.name, &args.state, &args.message)?;
        self.answer(&session, || format!("the agent in `{}` has been sent the message", session.state))
    }

    pub(super) fn stop(&self, run: &Run) -> Result<()> {
        let was_running = run.stop()?;
        self.answer(&Value::object([("runId", run.id().into()), ("wasRunning", was_running.into())]), || {
            match was_running {
                true => {
                    let next = self.suggest(&format!("resume {}{}", run.id(), branch_flag(&run.latest_branch())));
                    format!("stopped run {}\n  next: {next}", run.id())
                }
                false => format!("run {} is not running", run.id()),
            }
        })
    }

    pub(super) fn delete(&self, run: Run) -> Result<()> {
        let id = run.id().to_owned();
        run.delete()?;
        self.answer(&Value::object([("runId", id.as_str().into()), ("deleted", true.into())]), || {
            format!("deleted run {id}")
        })
    }

    pub(super) fn fork(&self, args: ForkArgs) -> Result<()> {
        let run = self.find(&args.run.name)?;
        let moved = run.fork(&Fork {
            name: args.name,
            at: args.at,
            work_dir: args.work_dir,
            source: None,
            reason: args.reason,
        })?;
        self.answer(&moved, || {
            self.moved(&run, &moved, format!("made the branch `{}` at record {}", moved.branch_id, args.at))
        })
    }

    pub(super) fn rewind(&self, args: RewindArgs, charts: Charts<'_>) -> Result<()> {
        let run = self.find(&args.run.name)?;
        let to = match (args.state, args.at) {
            (Some(path), _) => RewindTo::State { path, after: args.after },
            (_, Some(seq)) => RewindTo::Record { seq, after: args.after },
            _ => {
                RewindTo::Compatible(args.chart.map(|edited| self.chart_for(&run, Some(&edited), charts)).transpose()?)
            }
        };
        // Going forward again would not bring the old chart back.
        let can_undo = !matches!(to, RewindTo::Compatible(_));
        let moved = run.rewind(&args.branch.name, to)?;
        self.answer(&moved, || {
            let head = moved.head_seq_id.map_or("the start".into(), |head| format!("record {head}"));
            let undo = moved
                .previous_head_seq_id
                .filter(|_| can_undo)
                .map(|head| format!("rewind {} --at {head} --after{}", run.id(), branch_flag(&moved.branch_id)));
            let undo = undo.map(|undo| format!("\n  undo:  {}", self.suggest(&undo))).unwrap_or_default();
            self.moved(&run, &moved, format!("rewound `{}` to {head}{undo}", moved.branch_id))
        })
    }

    fn moved(&self, run: &Run, moved: &Moved, headline: String) -> String {
        let saved = moved.displaced.iter().map(|file| format!("\n  {}", put_back(run, file)));
        let next = self.suggest(&format!("resume {}{}", run.id(), branch_flag(&moved.branch_id)));
        format!("{headline}{}\n  files: {}\n  next:  {next}", saved.collect::<String>(), moved.work_dir.display())
    }
}
