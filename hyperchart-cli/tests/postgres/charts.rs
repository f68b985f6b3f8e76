//! The charts under test.

use hyperchart::chart;

#[hyperchart::events]
enum Verdict {
    Approve {
        #[serde(deserialize_with = "lucky")]
        copies: u8,
    },
    Reject,
}

#[hyperchart::data]
pub struct Order {
    #[serde(deserialize_with = "lucky")]
    copies: u8,
}

/// A rule that only the chart's own program knows.
fn lucky<'a, D: serde::Deserializer<'a>>(from: D) -> Result<u8, D::Error> {
    let number: u8 = serde::Deserialize::deserialize(from)?;
    if number == 13 { Err(serde::de::Error::custom("unlucky")) } else { Ok(number) }
}

#[hyperchart::events]
enum Count {
    More,
    Enough,
}

/// Three revisions of one chart.
macro_rules! review {
    ($name:ident, $first:ident, $prompt:literal) => {
        chart! {
            pub chart $name {
                id: "review",
                script $first {
                    run: ["sh", "-c", "echo drafting; echo draft > plan.md; echo undeclared > scratch.txt"],
                    artifact plan = "plan.md",
                    on DRAFTED => ask,
                }
                user ask -> Verdict {
                    prompt: $prompt,
                    artifact plan = "plan.md",
                    match { Approve { .. } => publish, Reject => rejected }
                }
                script publish {
                    run: ["sh", "-c", "echo published >> plan.md"],
                    artifact plan = "plan.md",
                    on PUBLISHED => sign,
                }
                user sign { prompt: "Sign?", on SIGNED => send }
                script send { run: ["cp", "plan.md", "sent.md"], artifact sent = "sent.md", on SENT => done }
                final done;
                failed rejected;
            }
        }
    };
}

review!(Review, draft, "Publish?");
review!(Reworded, draft, "Shall it be published?");
review!(Reshaped, outline, "Publish?");

/// Two revisions of one chart.
macro_rules! chats {
    ($name:ident, $task:literal) => {
        chart! {
            #[allow(lost_changes)]
            pub chart $name(names: Vec<String> = ["a", "b"]) {
                id: "chats",
                map each for _name in names {
                    checkout: own,
                    agent talk { task: $task, on DONE => heard }
                    final heard;
                } => done
                final done;
            }
        }
    };
}

chats!(Chats, "Wait for a word.");
chats!(PoliteChats, "Please wait for a word.");

/// Each start takes the plan's next letter: `x` ends the process, and `m` the step. `X` first waits for the file `go`,
/// and so does a start past the plan's end, which ends the run.
async fn follow(plan: String, dir: String) -> std::io::Result<Count> {
    let dir = std::path::Path::new(&dir);
    let mut starts = std::fs::File::options().append(true).create(true).open(dir.join("starts"))?;
    let letter = plan.as_bytes().get(starts.metadata()?.len() as usize);
    std::io::Write::write_all(&mut starts, b".")?;
    while matches!(letter, None | Some(b'X')) && !dir.join("go").exists() {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    match letter {
        None => Ok(Count::Enough),
        Some(b'm') => Ok(Count::More),
        Some(_) => std::process::exit(9),
    }
}

async fn numbers(count: u64) -> std::io::Result<Vec<u64>> {
    Ok((0..count).collect())
}

chart! {
    pub chart Crasher(plan: String, dir: String) {
        fn work -> Count { run: follow(plan, dir), match { More => work, Enough => done } }
        final done;
    }

    pub chart Gates(count: u64) {
        fn plan -> Vec<u64> { run: numbers(count), on DONE => each }
        map each for item in plan {
            user ask { prompt: "Keep {item}?", on KEEP => kept }
            final kept;
        } => done
        final done;
    }

    pub chart Shell(command: String) {
        script work { run: ["sh", "-c", command], on DONE => done }
        final done;
    }

    pub chart Maker(command: String) {
        script make { run: ["sh", "-c", command], artifact made = "made", on DONE => ask }
        user ask { prompt: "Go on?", artifact made = "made", on YES => sum }
        script sum { run: ["sh", "-c", "cksum < made > sum"], artifact sum = "sum", on DONE => done }
        final done;
    }

    /// Asks while a step keeps its worker.
    pub chart Busy {
        parallel both {
            compound asking {
                script draft { run: ["sh", "-c", "echo draft > plan.md"], artifact plan = "plan.md", on DONE => ask }
                user ask { prompt: "Go on?", artifact plan = "plan.md", on YES => asked }
                final asked;
            }
            compound working {
                script work { run: ["sleep", "600"], on DONE => worked }
                final worked;
            }
        } => done
        final done;
    }

    pub chart Sleeper(command: String) {
        script work { run: ["sh", "-c", command], retry: { attempts: 2, backoff: 8s }, on DONE => done }
        final done;
    }

    pub chart Printer -> u8 {
        signal ORDER(Order);
        wait idle { on ORDER => done(copies: event.copies) }
        final done(copies: u8) = copies;
    }

    pub chart Chat {
        agent talk { task: "Wait for a word.", on DONE => done }
        final done;
    }

    /// Each step adds its number to a pinned file, and notes in `trace` when it began.
    pub chart Tally(trace: String) {
        script step -> Count {
            run: ["sh", "-ec", r#"
                echo "$HYPERCHART_IDEMPOTENCY_KEY $(date +%s%3N) $PWD" >> "$TRACE"
                sleep 0.4
                touch tally
                { head -n $((VISIT - 1)) tally; echo "$VISIT"; } > "tally.$$"
                mv "tally.$$" tally
                if [ "$VISIT" -lt 4 ]; then echo '{"type":"MORE"}'; else echo '{"type":"ENOUGH"}'; fi
            "#],
            env: { TRACE: trace, VISIT: visit() },
            artifact tally = "tally",
            match { More => step, Enough => done }
        }
        final done;
    }
}
