//! Has several agents review a change, merges what they find, and has each finding put to the test.

use super::common::{Commands, commands_if_known, listed};
use std::convert::Infallible;

/// Writes the patch from where the branch left `$1`, with uncommitted and untracked files. It stages them, which in an
/// own checkout touches nothing of the person's. Exit status 3 means that nothing has changed.
const WRITE_PATCH: &str = r#"
base=$1
for usual in origin/HEAD origin/main origin/master main master HEAD; do
    if [ -z "$base" ] && git rev-parse --quiet --verify "$usual" > /dev/null; then base=$usual; fi
done
if [ -n "$base" ]; then from=$(git merge-base --end-of-options "$base" HEAD); else from=$(git mktree < /dev/null); fi
echo under-review.patch >> "$(git rev-parse --git-path info/exclude)"
git add --all
git diff --cached --relative --no-color --no-ext-diff "$from" > under-review.patch
test -s under-review.patch || exit 3
"#;

#[hyperchart::data]
#[derive(PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It loses data, opens a hole, or breaks ordinary use.
    High,
    /// It gives a wrong result or fails in a case that users will meet.
    Medium,
    /// It is a real fault that is rare or does little harm.
    Low,
}

#[hyperchart::data]
pub struct Finding {
    /// What is wrong, in one line.
    pub title: String,
    pub file: String,
    /// In the file as it is now.
    pub line: u32,
    pub severity: Severity,
    /// The input or the sequence of events that goes wrong, and what happens then.
    pub scenario: String,
}

#[hyperchart::events]
pub enum Verdict {
    /// The fault is real, and this change brings it.
    Confirmed {
        severity: Severity,
        /// The command and its output, or the lines of code, that show it.
        evidence: String,
        /// How to fix it, in a sentence or two.
        fix: String,
    },
    /// It cannot happen, is intended, or was there before.
    Refuted { reason: String },
}

async fn gather(reviews: Vec<Vec<Finding>>) -> Result<Vec<Finding>, Infallible> {
    Ok(reviews.concat())
}

fn report(findings: Vec<Finding>, verdicts: Vec<Verdict>) -> String {
    let (mut confirmed, mut refuted) = (Vec::new(), Vec::new());
    for (Finding { title, file, line, scenario, .. }, verdict) in findings.into_iter().zip(verdicts) {
        match verdict {
            Verdict::Confirmed { severity, evidence, fix } => {
                let heading = format!("## {severity:?}: {title}\n\n`{file}:{line}`");
                confirmed
                    .push((severity, format!("{heading}\n\n{scenario}\n\nEvidence: {evidence}\n\nFix: {fix}\n\n")));
            }
            Verdict::Refuted { reason } => refuted.push(format!("{title} (`{file}:{line}`): {reason}")),
        }
    }
    confirmed.sort_by(|a, b| a.0.cmp(&b.0));
    let confirmed: String = confirmed.into_iter().map(|(_, text)| text).collect();
    let confirmed = if confirmed.is_empty() { "No fault was confirmed.\n\n" } else { &confirmed };
    format!("{confirmed}{}", listed("## Raised, and refuted\n", refuted)).trim_end().into()
}

hyperchart::chart! {
    /// Reviews your branch and your uncommitted changes, and prints the faults that a second agent could confirm.
    #[allow(lost_changes)]
    pub chart Review(
        /// The branch or commit to compare with; by default, the repository's main branch.
        base: String = "",
        /// One reviewer looks for each of these.
        focus: Vec<String> = [
            "logic: wrong results, unhandled cases at the edges, and callers that the change breaks",
            "failure: lost errors, lost data, leaked resources, races, and work that grows too fast",
            "security: untrusted input, injection, missing checks of permission, and exposed secrets",
            "promises: tests that would pass with the code broken, and documentation or interfaces that no longer hold",
        ],
        /// The shell command that runs the tests; by default, the usual one for the project.
        check: String = "",
        /// The shell command that fetches the dependencies; by default, the usual one.
        setup: String = "",
        /// How many agents work at once.
        agents: u32 = 4,
    ) -> String {
        id: "review",

        fn project -> Commands { run: commands_if_known(setup, check, cx), on DONE => work }

        compound work -> String {
            checkout: own,

            script changes {
                run: ["sh", "-ec", WRITE_PATCH, "sh", base],
                artifact patch = "under-review.patch",
                on WRITTEN => reviews,
                exit 3 => unchanged,
            }

            map reviews for subject in focus -> Vec<Finding> {
                concurrency: agents,
                agent find -> Vec<Finding> {
                    task: include "src/ready_made/prompts/find.md",
                    tools: ["Read", "Grep", "Glob"],
                    reads: [file(changes.patch)],
                    on REVIEWED => reviewed,
                }
                final reviewed = find;
            } => found

            fn found -> Vec<Finding> {
                run: gather(reviews),
                on DONE if event.is_empty() => clean,
                on DONE => combine,
            }

            agent combine -> Vec<Finding> {
                task: include "src/ready_made/prompts/combine.md",
                tools: ["Read"],
                on COMBINED => trials,
            }

            /// Each has a checkout in which to reproduce its finding, and nothing leaves that.
            map trials for finding in combine -> Verdict {
                concurrency: agents,
                checkout: own,
                setup: ["sh", "-c", project.setup],
                agent verify -> Verdict {
                    task: include "src/ready_made/prompts/verify.md",
                    reads: [file(changes.patch)],
                    match { Confirmed { .. } | Refuted { .. } => judged }
                }
                final judged = verify;
            } => reported

            final reported = { report(combine, trials) };
            final clean = "No reviewer found a fault.";
            final unchanged = "Nothing has changed. To review commits that are on the main branch, give a base such as HEAD~3.";
        } => done

        final done = work;
    }
}
