//! The tools that we run for Codex: a shell in our sandbox, and ones for files, of which it has only `apply_patch`.

use crate::agents::drivers::json::Fields;
use crate::agents::drivers::tool_limits::Call;
use crate::agents::drivers::{bash, rpc};
use crate::agents::{Line, Setup};
use crate::process::{Child, Command};
use serde_json::{Value, json};
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

/// The method of the message that says that a command has ended.
pub(super) const ENDED: &str = "hyperchart/commandEnded";

/// How long a command may take, unless the model says.
const DEFAULT_TIMEOUT_MS: u64 = 10 * 60_000;

/// How much is kept of the start of a command's output, and as much of its end.
const KEPT_BYTES: usize = 20 << 10;

/// How many lines of a file one call gives, unless the model says.
const DEFAULT_LINES: u64 = 500;

/// The tools as one namespace, since Codex keeps the plain name `exec_command` for itself.
pub(super) fn described(setup: &Setup) -> Option<Value> {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let all = [
        (
            "Bash",
            "exec_command",
            "Runs a bash command to its end, and gives its output. There is no input and no background job.",
            json!({"cmd": text, "workdir": text, "timeout_ms": number}),
            &["cmd"][..],
        ),
        (
            "Read",
            "read_file",
            "Gives lines of a file. `offset` is the first, counted from 1.",
            json!({"path": text, "offset": number, "limit": number}),
            &["path"],
        ),
        (
            "Glob",
            "list_files",
            "Lists the files below a folder, or those whose name matches `pattern`.",
            json!({"path": text, "pattern": text}),
            &[],
        ),
        (
            "Grep",
            "search_files",
            "Gives the lines below `path` that match an extended regular expression.",
            json!({"pattern": text, "path": text}),
            &["pattern"],
        ),
        (
            "Write",
            "write_file",
            "Writes a whole file, and makes its folder.",
            json!({"path": text, "content": text}),
            &["path", "content"],
        ),
    ];
    let wanted = all.into_iter().filter(|(tool, ..)| setup.offers(tool));
    let described = wanted.map(|(_, name, description, properties, required)| {
        let schema = json!({"type": "object", "properties": properties, "required": required});
        json!({"type": "function", "name": name, "description": description, "inputSchema": schema})
    });
    let tools: Vec<_> = described.collect();
    (!tools.is_empty()).then(
        || json!({"type": "namespace", "name": "workspace", "description": "Works on the project.", "tools": tools}),
    )
}

/// A call of one of these tools, as Claude Code would make it.
pub(super) fn as_call(tool: &str, arguments: &Fields<'_>) -> Option<Call> {
    let (name, keys): (_, &[(&str, &str)]) = match tool {
        "exec_command" => ("Bash", &[("cmd", "command"), ("workdir", "workdir"), ("timeout_ms", "timeout")]),
        "read_file" => ("Read", &[("path", "file_path"), ("offset", "offset"), ("limit", "limit")]),
        "list_files" => ("Glob", &[("path", "path"), ("pattern", "pattern")]),
        "search_files" => ("Grep", &[("path", "path"), ("pattern", "pattern")]),
        "write_file" => ("Write", &[("path", "file_path"), ("content", "content")]),
        _ => return None,
    };
    let given = keys.iter().filter_map(|(theirs, ours)| {
        Some(((*ours).to_owned(), serde_json::from_str(arguments.get(theirs).raw()).ok()?))
    });
    Some(Call::new(name, Value::Object(given.collect())))
}

/// The process that does what `call` asks.
fn command(call: &Call, setup: &Setup) -> Command {
    let text = |key: &str, default: &str| call.input[key].as_str().unwrap_or(default).to_owned();
    // An absolute path is never taken for an option.
    let path = |key: &str| setup.work_dir.join(text(key, "")).display().to_string();
    let words = |fixed: &str, more: &[String]| {
        fixed.split(' ').map(String::from).chain(more.iter().cloned()).collect::<Vec<_>>()
    };
    let mut dir = setup.work_dir.clone();
    let mut args = match &*call.tool {
        "Read" => {
            let first = call.input["offset"].as_u64().unwrap_or(1).max(1);
            let last = first.saturating_add(call.input["limit"].as_u64().unwrap_or(DEFAULT_LINES).max(1) - 1);
            words("sed -n", &[format!("{first},{last}p"), path("file_path")])
        }
        "Glob" => [
            words("find", &[path("path")]),
            words("-name .git -prune -o -type f -name", &[text("pattern", "*"), "-print".into()]),
        ]
        .concat(),
        "Grep" => words("grep -rnIE --exclude-dir=.git -e", &[text("pattern", ""), path("path")]),
        "Write" => words("sh -c", &[r#"mkdir -p "${0%/*}" && cat > "$0""#.into(), path("file_path")]),
        _ => {
            dir.push(text("workdir", ""));
            let shell = setup.shell.as_ref().map_or_else(bash, |shell| shell.program.clone());
            vec![shell.display().to_string(), "-c".into(), text("command", "")]
        }
    };
    // The sandbox decides for itself which secrets a command gets.
    let env_remove = if setup.shell.is_some() { Vec::new() } else { setup.secret_variables.clone() };
    Command { program: args.remove(0), args, env_remove, dir, ..Command::default() }
}

/// The commands under way. Dropping this ends them.
#[derive(Default)]
pub(super) struct RunningCommands(Vec<Pin<Box<dyn Future<Output = String> + Send>>>);

impl RunningCommands {
    /// Starts what the JSON-RPC `request` for the call `id` asks. The error is for the model.
    pub async fn start(
        &mut self,
        request: Value,
        id: String,
        call: &Call,
        setup: &Setup,
        line: &Line,
    ) -> Result<(), String> {
        let child = line.spawn(command(call, setup)).await.map_err(|fault| fault.to_string())?;
        let input = call.input["content"].as_str().unwrap_or_default().to_owned();
        let patience =
            Duration::from_millis(call.input["timeout"].as_u64().filter(|it| *it > 0).unwrap_or(DEFAULT_TIMEOUT_MS));
        self.0.push(Box::pin(async move {
            let (output, failed) = run(child, input, patience).await;
            rpc::notification(ENDED, json!({"id": request, "callId": id, "output": output, "failed": failed}))
                .to_string()
        }));
        Ok(())
    }

    /// The message for the next command that ends. Cancel safe.
    pub async fn next_ended(&mut self) -> String {
        std::future::poll_fn(|context| {
            for at in 0..self.0.len() {
                if let Poll::Ready(message) = self.0[at].as_mut().poll(context) {
                    drop(self.0.remove(at));
                    return Poll::Ready(message);
                }
            }
            Poll::Pending
        })
        .await
    }
}

/// Gives what `child` printed, and whether it failed.
async fn run(mut child: Child, input: String, patience: Duration) -> (String, bool) {
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async move {
        if let Some(mut stdin) = stdin {
            _ = tokio::io::AsyncWriteExt::write_all(&mut stdin, input.as_bytes()).await;
        }
    };
    let end = async move {
        let exit = tokio::time::timeout(patience, child.wait()).await;
        // What it has left running would keep its output open.
        _ = child.terminate().await;
        match exit {
            Ok(Ok(exit)) => (exit.code != Some(0)).then(|| format!("The command failed ({exit}).")),
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => {
                Some(format!("The command was stopped after {} ms; give a longer timeout_ms.", patience.as_millis()))
            }
        }
    };
    let ((), printed, complaints, failure) = tokio::join!(feed, start_and_end(stdout), start_and_end(stderr), end);
    let failed = failure.is_some();
    let parts: Vec<_> = [printed, complaints].into_iter().chain(failure).filter(|part| !part.is_empty()).collect();
    (if parts.is_empty() { "Done, with no output.".into() } else { parts.join("\n") }, failed)
}

async fn start_and_end(stream: Option<pipe::Receiver>) -> String {
    let Some(mut stream) = stream else { return String::new() };
    let (mut kept, mut left_out) = (Vec::with_capacity(2 * KEPT_BYTES), 0);
    while let Ok(1..) = stream.read_buf(&mut kept).await {
        let excess = kept.len().saturating_sub(2 * KEPT_BYTES);
        if excess > 0 {
            left_out += kept.drain(KEPT_BYTES..KEPT_BYTES + excess).len();
        }
    }
    if left_out > 0 {
        kept.splice(KEPT_BYTES..KEPT_BYTES, format!("\n[{left_out} bytes are left out]\n").into_bytes());
    }
    String::from_utf8_lossy(&kept).into_owned()
}
