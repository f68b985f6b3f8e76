//! Parallel checks, a map, a chart used as a state, and a question for you. It needs no agent.
//!
//! `cargo run --example release -- version=1.2.0`

use hyperchart::{Context, chart};

#[hyperchart::data]
struct Build {
    target: String,
    bytes: u64,
}

#[hyperchart::events]
enum Decision {
    Publish,
    Rename {
        /// The version to release instead.
        version: String,
    },
    Abandon,
}

async fn draft_notes(version: String, builds: Vec<Build>, cx: Context) -> std::io::Result<String> {
    let rows: String = builds.iter().map(|build| format!("- {} ({} bytes)\n", build.target, build.bytes)).collect();
    std::fs::write(cx.work_dir().join("release-notes.md"), format!("# {version}\n\n{rows}"))?;
    Ok(version)
}

chart! {
    /// Builds one target. The script stands in for a real build.
    chart Package(target: String) -> Build {
        script compile -> Build {
            run: ["sh", "-c", r#"sleep 1; printf '{"target":"%s","bytes":%s}' "$1" $$"#, "sh", target],
            reply: stdout,
            retry: { attempts: 3, backoff: 1s },
            on BUILT => built,
        }
        final built = compile;
    }
}

chart! {
    /// Tests and builds a release, drafts its notes, and asks before publishing.
    chart Release(
        /// The version to release.
        version: String = "0.1.0",
        /// The platforms to build for.
        targets: Vec<String> = ["x86_64-linux", "aarch64-linux", "x86_64-macos", "aarch64-macos"],
    ) -> String {
        parallel prepare {
            compound tests {
                script test { run: ["sleep", "1"], after 10m => too_slow, on PASSED => passed }
                final passed;
                failed too_slow;
            }
            compound builds {
                map each for target in targets -> Build {
                    concurrency: 2,
                    chart package = Package(target) => packaged;
                    final packaged = package;
                } => built
                final built;
            }
        } => draft(version)

        fn draft(version: String) -> String {
            run: draft_notes(version, prepare.builds.each, cx),
            artifact notes = "release-notes.md",
            on DRAFTED => decide,
        }

        user decide -> Decision {
            prompt: "Publish {draft}? The notes are in {file(draft.notes)}.",
            artifact notes = "release-notes.md",
            match {
                Publish => published,
                Rename { version } => draft(version),
                Abandon => abandoned,
            }
        }

        final published = draft { notify: "Published {draft}.", files: [file(decide.notes)] }
        failed abandoned;
    }
}

fn main() -> std::process::ExitCode {
    hyperchart_runner::main::<Release>()
}

#[test]
fn a_new_version_is_drafted_again_but_not_rebuilt() {
    let args = ReleaseArgs { targets: vec!["linux".into()], ..ReleaseArgs::new() };
    let mut run = hyperchart::testing::Sim::<Release>::start(args);
    run.emit("prepare.tests.test", "PASSED");
    run.reply("prepare.builds.each#0.package.compile", Build { target: "linux".into(), bytes: 1 });
    run.reply("draft", "0.1.0").reply("decide", Decision::Rename { version: "2.0.0".into() });
    assert_eq!(run.pending(), ["draft"]);
    run.reply("draft", "2.0.0").reply("decide", Decision::Publish);
    assert_eq!(run.output(), "2.0.0");
}
