//! Answers a question about a codebase with a report, built from findings whose quotations are checked.
//!
//! ```text
//! cargo run --example research -- --work-dir path/to/crate question="Where can this crate panic on bad input?"
//! ```
//!
//! To try it with no agent, in any crate:
//!
//! ```text
//! cargo run --example research -- question="How is it built?" --replies examples/research/replies.json
//! ```

use hyperchart::{Context, chart};
use std::fs;
use std::path::{Component, Path};

#[hyperchart::data]
struct Scope {
    /// Two to six narrower questions, each of which can be looked into alone.
    leads: Vec<String>,
}

#[hyperchart::data]
struct Notes {
    findings: Vec<Finding>,
}

#[hyperchart::data]
struct Finding {
    /// One fact that bears on the question.
    claim: String,
    /// The file that shows it, relative to the working directory.
    file: String,
    /// The text that shows it, copied exactly from that file.
    quote: String,
}

#[hyperchart::data]
struct Outline {
    title: String,
    /// The first one answers the question; the others support it.
    sections: Vec<Section>,
}

#[hyperchart::data]
struct Section {
    heading: String,
    /// What the section must say, and from which findings.
    brief: String,
}

chart! {
    /// Researches a question about the code in the working directory, and writes research/report.md.
    chart Research(
        /// What you want to know.
        question: String,
    ) {
        agent scope -> Scope {
            task: include "examples/research/prompts/scope.md",
            tools: ["read", "grep", "find"],
            on SCOPED => leads,
        }

        map leads for (key, lead) in scope.leads {
            agent investigate {
                task: include "examples/research/prompts/investigate.md",
                tools: ["read", "grep", "find", "write"],
                artifact notes: Notes = "research/notes/{key}.json",
                validate: fn { run: quotes_are_real(cx, read(investigate.notes)) },
                on NOTED => noted,
            }
            final noted;
        } => outline

        agent outline -> Outline {
            task: include "examples/research/prompts/outline.md",
            tools: ["read"],
            reads: [files(leads.investigate.notes)],
            on OUTLINED => sections,
        }

        map sections for (key, section) in outline.sections {
            agent draft {
                task: include "examples/research/prompts/draft.md",
                tools: ["read", "write"],
                reads: [files(leads.investigate.notes)],
                artifact text = "research/sections/{key}.md",
                validate: fn { run: has_heading(cx, file(draft.text), section.heading) },
                on DRAFTED => drafted,
            }
            final drafted;
        } => assemble

        fn assemble {
            run: join(cx, outline.title, files(sections.draft.text)),
            artifact report = "research/report.md",
            on ASSEMBLED => done,
        }

        final done { notify: "The report is ready: {outline.title}", files: [file(assemble.report)] }
    }
}

/// Sends back notes that quote what is not there.
async fn quotes_are_real(cx: Context, notes: Notes) -> Result<(), String> {
    let unproven = notes.findings.iter().filter(|finding| !is_quoted(cx.work_dir(), finding));
    let unproven: Vec<_> = unproven.map(|finding| format!("{} lacks {:?}", finding.file, finding.quote)).collect();
    if unproven.is_empty() { Ok(()) } else { Err(format!("copy each quote exactly:\n{}", unproven.join("\n"))) }
}

fn is_quoted(dir: &Path, Finding { file, quote, .. }: &Finding) -> bool {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_inside = Path::new(file).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    is_inside
        && !quote.trim().is_empty()
        && fs::read_to_string(dir.join(file)).is_ok_and(|text| words(&text).contains(&words(quote)))
}

async fn has_heading(cx: Context, path: String, heading: String) -> Result<(), String> {
    let text = fs::read_to_string(cx.work_dir().join(&path)).map_err(|error| format!("{path}: {error}"))?;
    match text.trim().split_once('\n') {
        Some((first, _)) if first.trim_end() == format!("## {heading}") => Ok(()),
        _ => Err(format!("{path} must be the line `## {heading}`, and then the section's text")),
    }
}

async fn join(cx: Context, title: String, sections: Vec<String>) -> std::io::Result<()> {
    let mut report = format!("# {title}\n");
    for path in sections {
        report += &format!("\n{}\n", fs::read_to_string(cx.work_dir().join(path))?.trim());
    }
    fs::create_dir_all(cx.work_dir().join("research"))?;
    fs::write(cx.work_dir().join("research/report.md"), report)
}

fn main() -> std::process::ExitCode {
    hyperchart_runner::main::<Research>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use hyperchart::testing::Sim;
    use hyperchart_runner::{Options, Replies, Runner};

    #[test]
    fn the_outline_waits_until_the_notes_on_every_lead_are_accepted() {
        let mut run = Sim::<Research>::start(ResearchArgs { question: "Why?".into() });
        run.reply("scope", Scope { leads: vec!["How?".into(), "When?".into()] });
        assert!(run.prompt("leads#1.investigate").contains("When?"));
        for lead in ["leads#0.investigate", "leads#1.investigate"] {
            run.write(lead, "notes", Notes { findings: Vec::new() }).emit(lead, "NOTED");
        }
        run.accept("leads#0.investigate").reject("leads#1.investigate", "a quote is invented");
        assert_eq!(run.pending(), ["leads#1.investigate"]);
        run.emit("leads#1.investigate", "NOTED").accept("leads#1.investigate");
        assert_eq!(run.pending(), ["outline"]);
    }

    #[tokio::test]
    async fn the_replies_make_a_report_only_where_their_quotes_are_real() {
        for (manifest, is_real) in [("[package]\nedition = \"2024\"", true), ("[workspace]", false)] {
            let dir = tempfile::tempdir().unwrap();
            fs::write(dir.path().join("Cargo.toml"), manifest).unwrap();
            let replies = Some(Replies::load("examples/research/replies.json".as_ref()).unwrap());
            let options = Options { work_dir: Some(dir.path().into()), replies, ..Options::default() };
            let args = ResearchArgs { question: "How is it built?".into() };
            let runner = Runner::in_dir(dir.path().join("runs"));
            runner.start_with::<Research>(args, options).await.unwrap().wait().await.unwrap();
            let report = fs::read_to_string(dir.path().join("research/report.md")).unwrap_or_default();
            assert_eq!(report.starts_with("# How this crate is built\n\n## The package\n"), is_real);
        }
    }
}
