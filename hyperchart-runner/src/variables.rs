//! The environment variables that no step inherits.

/// Holds the URL of the store, which may have a password in it.
pub(crate) const STORE_VARIABLE: &str = "HYPERCHART_STORE";

/// Starts the names of variables that only the store's bucket uses, in place of `AWS_`.
pub(crate) const BUCKET_PREFIX: &str = "HYPERCHART_AWS_";

/// Starts the name of each variable that holds a webhook's secret.
pub const WEBHOOK_SECRET_PREFIX: &str = "HYPERCHART_WEBHOOK_SECRET";

/// Variables that would make a step take itself for part of the agent that started its run.
pub const HOST_VARIABLES: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_EFFORT",
    "CLAUDE_PID",
    "CLAUDE_PLUGIN_DATA",
    "CLAUDE_PLUGIN_ROOT",
    "CLAUDE_PROJECT_DIR",
    "PI_CODING_AGENT",
    "PI_MODEL",
    "PI_PROVIDER",
    "PI_REASONING_LEVEL",
    "PI_SESSION_FILE",
    "PI_SESSION_ID",
];
