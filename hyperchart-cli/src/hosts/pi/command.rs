//! `/hyperchart`, which the person types. Its answers are for them, and the model does not see them.

use crate::hosts::digest::Fields;
use crate::hosts::tools::{Answer, Caller, Refusal, option, params, passed_in_file};
use hyperchart::Value;
use hyperchart_runner::Run;
use hyperchart_runner::cli::words::shortened;
use hyperchart_runner::internal::text::printable;
use hyperchart_runner::run::{Executor, Summary};
use std::ffi::OsString;

const USAGE: &str = "\
/hyperchart run CHART [name=value]...    start a run; takes the options of `hyperchart run`
/hyperchart resume [RUN]                 go on with a stopped run
/hyperchart retry [RUN]                  run again what failed
/hyperchart restart [RUN]                stop a run, and start a new one with the same arguments
/hyperchart steer RUN STATE MESSAGE      send a message to an agent at work
/hyperchart status [RUN]                 show a run, or list the project's
/hyperchart view [RUN | CHART]           open the inspector
/hyperchart stop [RUN]                   stop a run
/hyperchart delete RUN                   remove a run that is not running
RUN is an id, the start of one, or `last`, which is the project's newest and the default.";

fn mistake(problem: &str) -> Refusal {
    Refusal::new(format!("{problem}\n\n{USAGE}"), "")
}

fn say(text: impl AsRef<str>) -> Answer {
    Ok(Fields::default().with("text", printable(text.as_ref()).trim_end()))
}

/// The first word of `text`, and the rest.
fn split(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (word, rest.trim_start())
}

pub(super) fn execute(caller: &Caller, line: &str) -> Answer {
    let (command, rest) = split(line);
    if command == "steer" {
        return steer(caller, rest);
    }
    let words = shlex::split(rest).ok_or_else(|| mistake("a quote is not closed"))?;
    let (name, options) = match words.split_first() {
        Some((name, options)) if !name.starts_with('-') => (Some(name.as_str()), options),
        _ => (None, &words[..]),
    };
    let run = || caller.find(name.unwrap_or("last"));
    let passed = |words: &[String]| words.iter().map(OsString::from).collect::<Vec<_>>();
    match (command, name, options) {
        ("run", Some(_), _) => going("started", caller.begin(passed(&words), false)?),
        ("resume" | "retry", ..) => going("resumed", caller.resume_with(command, &run()?, passed(options), false)?),
        ("restart", ..) => going("started", restart(caller, &run()?, passed(options))?),
        ("status" | "", None, []) => listing(caller),
        ("status", ..) => {
            let printed = caller.command(&[vec!["status".into(), run()?.address()], passed(options)].concat())?;
            if printed.succeeded { say(printed.stdout) } else { Err(Refusal::new(printed.stderr.join("\n"), "")) }
        }
        ("view", _, []) => view(caller, name),
        ("stop", _, []) => {
            let run = run()?;
            say(format!("run {} {}", run.id(), if caller.stop_run(&run)? { "is stopped" } else { "is not running" }))
        }
        ("delete", Some(_), []) => {
            let run = run()?;
            let again =
                format!("delete {} --yes", hyperchart_runner::internal::text::quoted(&run.address().to_string_lossy()));
            let saved: String = run
                .only_copies()?
                .iter()
                .map(|file| format!("\nIt holds the only copy of what it replaced at {}.", file.path.display()))
                .collect();
            Ok(say(format!("Delete run {}, with its log and transcripts?{saved}", run.id()))?.with("onConfirm", again))
        }
        ("delete", Some(_), [yes]) if yes == "--yes" => {
            let run = run()?;
            run.clone().delete_with_saved_files()?;
            say(format!("deleted run {}", run.id()))
        }
        ("help", ..) => say(USAGE),
        _ => Err(mistake(&format!("cannot make sense of `{}`", shortened(line, 80)))),
    }
}

fn going(verb: &str, answer: Fields) -> Answer {
    let answer = answer.done();
    let said = |key| answer.get(key).map(Value::to_text).unwrap_or_default();
    let notes = answer.get("notes").and_then(Value::as_array).unwrap_or_default();
    let notes: String = notes.iter().map(|note| format!("\nnote: {}", note.to_text())).collect();
    say(format!("{verb} {} (run {}){notes}", said("chartId"), said("runId")))
}

/// The message is prose, so quotes in it mean nothing.
fn steer(caller: &Caller, rest: &str) -> Answer {
    let (run, rest) = split(rest);
    let (state, message) = split(rest);
    if message.is_empty() {
        return Err(mistake("steer takes a run, a state and a message"));
    }
    let run = caller.find(run)?;
    say(format!("told the agent in `{}`", run.steer(&run.summary().branch, state, message)?.state))
}

fn view(caller: &Caller, name: Option<&str>) -> Answer {
    let is_run = name.is_some_and(|name| caller.find(name).is_ok());
    let named = |is_wanted| if is_wanted { name.map(str::to_owned) } else { None };
    let opened =
        caller.view(params::View { run_dir: named(is_run), chart_path: named(!is_run), ..Default::default() })?;
    say(opened.done().get("url").map(Value::to_text).unwrap_or_default())
}

fn listing(caller: &Caller) -> Answer {
    let (runs, omitted) = caller.latest_runs()?;
    let line = |run: &Summary| {
        let asks = if run.needs_answer { ", needs an answer" } else { "" };
        format!(
            "{}  {}  {}{asks}\n",
            run.run_id,
            shortened(run.chart_id.as_deref().unwrap_or("?"), 40),
            run.state.name()
        )
    };
    let more = if omitted > 0 { format!("and {omitted} more") } else { String::new() };
    match runs.is_empty() {
        true => say(format!("This project has no runs yet.\n\n{USAGE}")),
        false => say(runs.iter().map(line).collect::<String>() + &more),
    }
}

/// A new run of the same chart as it is now, with the same arguments and choices, in the same place.
fn restart(caller: &Caller, run: &Run, options: Vec<OsString>) -> Answer {
    let meta = run.meta()?;
    let mut files = Vec::new();
    let mut in_file = |content: &[u8]| {
        let file = passed_in_file(content)?;
        let path = file.path().to_owned();
        files.push(file);
        Ok::<_, Refusal>(path)
    };
    let chart = match (run.executor()?, meta.chart_source.filter(|source| source.is_file())) {
        (Executor::Program(program), _) => program,
        (Executor::Here(ready_made), _) if ready_made.is_compiled() => ready_made.chart().id.as_str().into(),
        (Executor::Here(_), Some(source)) => source,
        (Executor::Here(chart), None) => in_file(chart.describe().to_string().as_bytes())?,
    };
    let args = Value::from(run.follow(hyperchart::log::MAIN, None)?.machine().args());
    let mut words = vec![chart.into(), option("args", in_file(args.to_string().as_bytes())?)];
    let kept = run.kept_options()?;
    let choices: [(&str, Option<OsString>); 7] = [
        ("work-dir", kept.work_dir.map(Into::into)),
        ("replies", kept.replies.map(|replies| in_file(replies.bytes())).transpose()?.map(Into::into)),
        ("agent", kept.agent.client.map(Into::into)),
        ("model", kept.agent.model.map(Into::into)),
        ("max-agents", kept.agent.max_agents.map(|most| most.to_string().into())),
        ("idle-timeout", kept.agent.idle_timeout.map(|time| format!("{}ms", time.as_millis()).into())),
        ("budget-usd", kept.agent.budget_usd.map(|dollars| dollars.to_string().into())),
    ];
    let is_given = |name: &str| options.iter().any(|word| word.to_string_lossy().starts_with(&format!("--{name}")));
    words.extend(
        choices.into_iter().filter(|(name, _)| !is_given(name)).filter_map(|(name, value)| Some(option(name, value?))),
    );
    words.extend((kept.no_sandbox && !is_given("no-sandbox")).then(|| "--no-sandbox".into()));
    caller.stop_run(run)?;
    caller.begin([words, options].concat(), false)
}
