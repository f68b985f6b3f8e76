//! Charts that between them use every form.

use hyperchart::{Context, chart};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[hyperchart::data]
pub struct Plan {
    pub title: String,
    pub chapters: Vec<Chapter>,
}

#[hyperchart::data]
#[serde(rename_all = "camelCase")]
pub struct Chapter {
    pub working_title: String,
}

#[hyperchart::events]
pub enum Verdict {
    /// Publish it.
    Approve,
    /// Try again.
    Revise { notes: String },
}

chart! {
    /// Writes a book and asks before finishing.
    pub chart Book(
        /// What the book is about.
        topic: String,
        tone: String = "plain",
    ) {
        agent plan(notes: String = "") -> Plan {
            profile: "planner",
            task: "Plan a {tone} book on {topic}. {notes}",
            on PLANNED => chapters,
        }

        map chapters for (key, chapter) in plan.chapters {
            concurrency: 4,
            agent write {
                task: "Write {chapter.working_title}.",
                artifact text = "out/{key}.md",
                validate: script {
                    run: ["vale", file(write.text)],
                    retries: 2,
                },
                on WRITTEN => written,
            }
            final written;
        } => review

        /// The last word.
        user review -> Verdict {
            prompt: "Publish the book on {topic}?",
            match {
                Approve => done,
                Revise { notes } => plan(notes),
            }
        }

        final done;
    }
}

#[hyperchart::data]
#[derive(PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Fast,
    Careful,
}

#[hyperchart::data]
pub struct Id(pub String);

#[hyperchart::data]
#[serde(transparent)]
pub struct Score {
    pub points: u32,
}

#[hyperchart::data]
pub struct Meta {
    #[cfg_attr(test, serde(rename = "by"))]
    pub author: String,
    #[cfg(not(test))]
    pub absent: NoSuchType,
}

#[hyperchart::data]
pub struct Scan {
    pub names: Vec<String>,
    pub sizes: BTreeMap<String, u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(flatten)]
    pub meta: Meta,
    pub id: Id,
    pub score: Score,
    pub r#type: Mode,
    pub parent: Option<Box<Scan>>,
}

#[hyperchart::data]
pub struct Report {
    pub total: u64,
}

#[hyperchart::events]
pub enum Route {
    Stop,
    #[serde(rename = "AGAIN")]
    Repeat(Vec<String>),
    #[serde(rename_all = "camelCase")]
    NeedsWork {
        to_do: Chapter,
        effort: u8,
    },
    Skip {},
}

mod steps {
    use super::*;

    pub async fn total(report: Report, round: usize, cx: Context, path: PathBuf) -> Result<String, std::io::Error> {
        Ok(format!("{} {round} {} {}", report.total, cx.idempotency_key(), path.display()))
    }

    pub async fn route(sizes: Vec<Option<u32>>, paths: Vec<Vec<String>>, mode: Mode) -> Result<Route, String> {
        let to_do = Chapter { working_title: format!("{mode:?} {}", paths.concat().concat()) };
        Ok(if sizes.is_empty() { Route::Stop } else { Route::NeedsWork { to_do, effort: 1 } })
    }

    pub async fn has_names(scan: Scan, least: u8) -> Result<(), &'static str> {
        if scan.names.len() < least.into() { Err("too few names") } else { Ok(()) }
    }

    pub async fn nothing() -> Result<(), std::convert::Infallible> {
        Ok(())
    }
}

chart! {
    pub chart Everything(
        topic: String,
        mode: Mode = Mode::Fast,
        other: Mode = Careful,
        rounds: u32 = 3,
        offset: i64 = -2,
        ratio: f64 = 0.5,
        whole: f32 = 1,
        dry: bool = false,
        note: Option<String> = None,
        label: Option<String> = "x",
        tags: Vec<String> = [],
        modes: Vec<Mode> = [Fast, Mode::Careful],
        sizes: BTreeMap<String, u32> = [],
        extra: hyperchart::serde_json::Value = 7,
    ) -> Report {
        id: "all-forms",

        agent scan -> Scan {
            task: include "tests/language/files/saved-on-windows.md",
            model: "small",
            thinking: "low",
            tools: ["read", "write"],
            reads: ["docs/{topic}.md", asset("tests/language/files/check.sh")],
            reenter: resume("Visit {visit()} of {rounds}."),
            artifact report: Report = "scan.json",
            validate: fn { run: steps::has_names(event, 1), retries: 0, on_reject: restart },
            after 90s => gave_up(why: "slow"),
            retry: { attempts: 4, backoff: 2s },
            catch => gave_up(why: error),
            limit 5 => gave_up(why: "loop"),
            on SCANNED => build(first: event.meta.author),
        }

        compound build {
            script test(first: String) -> Report {
                run: ["sh", "-c", "echo {not a hole}", first, scan.names, 3],
                env: { NAME: "{scan.meta.author}", TOTAL: read(scan.report).total, ALL: scan, LEVEL: 2 },
                stdin: "
                    {scan.id} {scan.score} {scan.score.points} {scan.type} {scan.note.unwrap_or(\"none\")}
                      {scan.names:json} {scan.names.len()} {mode} {dry}
                ",
                validate: script {
                    run: [asset("tests/language/files/check.sh")],
                    env: { REPORT: file(scan.report) },
                    artifact log = "guard.log",
                    on_reject: resume,
                },
                on PASSED => built,
            }
            final built;
            on ABORT => gave_up(why: "aborted")
            catch => gave_up(why: error)
        } => checks

        parallel checks {
            compound sums {
                fn sum -> String { run: steps::total(read(scan.report), visit(scan), cx, file(scan.report)), on DONE => ok }
                final ok;
            }
            compound rest {
                fn idle { run: steps::nothing(), on DONE => ok }
                final ok;
            }
        } => redo(names: scan.names)

        map redo(names: Vec<String>) for (key, name) in names {
            reenter: restart,
            map pages for (page, size) in scan.sizes {
                script draw { run: ["draw", name, size], artifact picture = "{key}/{page}.png", on DONE => drawn }
                final drawn;
            } => measure
            script measure -> u32 { run: ["wc", files(pages.draw.picture)], after 1.5h => measured, on DONE => measured }
            final measured;
        } => route

        fn route -> Route {
            run: steps::route(results(redo.measure).ok(), files(redo.pages.draw.picture), Mode::Fast),
            match {
                Stop | Skip {} => done,
                Repeat(names) => redo(names),
                NeedsWork { to_do: chapter, .. } => ask(title: chapter.working_title, whole: event),
            }
        }

        user ask(title: String, whole: Route) {
            prompt: "{title} {whole:json} {checks.sums.sum}",
            artifact edits = "edits.md",
            on YES => done,
            on NO => gave_up(why: scan.note.unwrap_or("no")),
        }

        final done = Report { total: build.test.total } {
            notify: "Done with {topic}",
            files: [file(scan.report), file(build.test.log), files(redo.pages.draw.picture)],
        }
        failed gave_up(why: String) { notify: "{why}" }
    }
}

#[hyperchart::data]
pub struct Edit {
    pub patch: String,
}

#[hyperchart::data]
pub struct Query {
    pub pattern: String,
}

#[hyperchart::data]
#[serde(rename_all = "UPPERCASE")]
pub struct Line {
    pub text: String,
}

#[hyperchart::data]
pub struct Work {
    pub title: String,
    pub queries: Vec<Query>,
    pub edit: Edit,
}

#[hyperchart::data]
pub struct Receipt {
    pub lines: u32,
}

type Text = String;

#[hyperchart::events]
pub enum Edited {
    Applied(Receipt),
    Refused(String),
}

chart! {
    actor Editor(path: String) {
        message APPLY(Edit) -> match Edited;
        message READ(Query) -> Text;
        message NOTE(Line);

        receive idle { APPLY => apply, READ => look, NOTE => noted }
        agent apply -> Receipt { task: "Apply {APPLY.patch} to {path}", on APPLIED => applied }
        reply applied = Applied(apply) => idle;
        script look -> Text { run: ["sh", "look.sh", READ.pattern], on DONE => found }
        reply found = look => idle;
        reply noted => idle;
    }

    pub chart Edits(path: String) {
        let editor = Editor(path);
        let pool = [Editor(path); 4];

        script prepare -> Work { run: ["sh", "prepare.sh"], on DONE => tell }
        send tell = editor.NOTE(Line { text: prepare.title }) => survey;
        call survey = pool.READ(..prepare.queries) => change;
        call change = editor.APPLY(prepare.edit) match { Applied(_) => done, Refused(_) => gave_up }
        final done;
        failed gave_up;
    }

    actor Judge(strict: bool = true) {
        message ASK(u32) -> match Verdict;
        message PING;

        receive idle { ASK => think, PING => pinged }
        script think { run: ["think", ASK, strict], limit 2 => no, on YES => again, on HMM => think }
        send again = self.PING() => yes;
        reply yes = Approve => idle;
        reply no = Verdict::Revise { notes: "no" } => idle;
        reply pinged => idle;
    }

    pub chart Judged(numbers: Vec<u32>) -> Vec<Verdict> {
        map each for number in numbers {
            let judge = Judge();
            send wake = judge.ASK(..[1, number]) => ask;
            call ask = judge.ASK(number) match { Approve => ok, Revise { .. } => ok }
            final ok;
        } => done
        final done = results(each.ask);
    }

    pub chart Outer(topic: String) -> u64 {
        chart all = self::Everything(topic, rounds: 1, mode: Mode::Careful) => book;
        chart book = Book(topic: "totals") { catch => gave_up } => judged;
        chart judged = Judged(numbers: []) => done;
        final done = all.total;
        failed gave_up;
    }
}

const ROUNDS: u32 = 2;

chart! {
    actor Clerk(desk: Chapter, label: Option<String> = None) {
        message FILE(Line) -> Chapter;

        receive idle { FILE => check(text: FILE.text) }
        fn check(text: String) { run: steps::nothing(), catch => filed, on DONE => show }
        user show { prompt: "{desk.working_title} {label.unwrap_or(\"\")} {visit(check)}", on OK => filed }
        reply filed = Chapter { working_title: FILE.text } => idle;
    }

    pub chart Rare(chapter: Chapter, pairs: Vec<(String, u8)>, rounds: u32 = ROUNDS) {
        compound outer(note: Option<String> = Some("first")) {
            let clerk = Clerk(desk: chapter);
            limit 3 => done,

            call file(text: String = "a") = clerk.FILE(Line { text }) { catch => lost } => each(title: event.working_title);
            map each(title: String) for pair in pairs {
                reenter: resume("Again, {title}."),
                agent say { task: "{pair.0} {pair.1} {note:json}", artifact text = "{pair.0}.md", limit 2 => said, on SAID => said }
                final said;
                catch => lost
            } => ask
            user ask { prompt: "{file.working_title}", after 2d => lost, on OK => ok }
            final ok;
            failed lost;
            catch => outer(note: None)
        } => inner(count: pairs.len())

        chart inner(count: u32) = Judged(numbers: [count, rounds]) { limit 1 => done } => show(verdicts: event);
        script show(verdicts: Vec<Verdict>) { run: ["show", verdicts], env: { "MY-MODE": Mode::Fast }, on DONE => done }
        final done;
    }
}
