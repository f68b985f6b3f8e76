//! `hyperchart mcp`: the tools over the Model Context Protocol, on stdin and stdout. Only this module knows rmcp.

use crate::hosts::delivery::Conversation;
use crate::hosts::tools::{Caller, Effect, INSTRUCTIONS, Server, TOOLS, Tool};
use crate::hosts::{claude, codex, current_dir};
use hyperchart::Value;
use hyperchart_runner::cli::CliContext;
use hyperchart_runner::{Error, Result};
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const PREFIX: &str = "hyperchart_";

/// A long call shows that it is alive at least this often, since clients give up on silent ones.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Many clients give up on a call after a minute, whatever it sends meanwhile.
const LONGEST_CALL: Duration = Duration::from_secs(45);

struct Handler {
    server: Arc<Server>,
    /// Whose runs are, when a call does not say.
    conversation: Conversation,
    cwd: PathBuf,
}

/// Serves until the client closes stdin.
pub(crate) fn serve(cli: &CliContext) -> Result<()> {
    let conversation = match std::env::var("CLAUDE_CODE_SESSION_ID") {
        Ok(id) => Conversation::new(claude::HOST, &id)?,
        Err(_) => {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
            let is_codex = std::env::var(codex::HOST_VARIABLE).is_ok_and(|host| host == codex::HOST);
            Conversation::new(if is_codex { codex::HOST } else { "mcp" }, &format!("{now}-{}", std::process::id()))?
        }
    };
    let handler = Handler { server: Server::new(cli)?, conversation, cwd: current_dir()? };
    let failed = |source| Error::System { doing: "serve MCP".into(), source };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let served = runtime.block_on(async {
        match handler.serve(rmcp::transport::stdio()).await {
            Ok(service) => service.waiting().await.map(drop).map_err(std::io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(std::io::Error::other(error)),
        }
    });
    // A call that still waits has nobody left to answer.
    runtime.shutdown_background();
    served.map_err(failed)
}

fn described(tool: &Tool) -> model::Tool {
    let hints = ToolAnnotations::new().read_only(tool.effect == Effect::None).destructive(tool.effect == Effect::Any);
    model::Tool::new(format!("{PREFIX}{}", tool.name), tool.description, tool.schema()).with_annotations(hints)
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("hyperchart", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(TOOLS.iter().map(described).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no tool {}; see tools/list", request.name), None);
        let tool = request.name.strip_prefix(PREFIX).and_then(Tool::named).ok_or_else(unknown)?;
        let internal = |error: &dyn std::error::Error| ErrorData::internal_error(error.to_string(), None);

        let mut params = request.arguments.unwrap_or_default();
        let signed = params.remove(claude::CONVERSATION);
        let signed = signed.as_ref().and_then(|id| id.as_str()).map(|id| Conversation::new(claude::HOST, id));
        let params: Value = serde_json::Value::from(params)
            .to_string()
            .parse()
            .map_err(|error| ErrorData::invalid_params(format!("the parameters cannot be read: {error}"), None))?;
        let (progress, mut lines) = tokio::sync::mpsc::unbounded_channel();
        let cancellation = context.ct.clone();
        let caller = Caller {
            server: self.server.clone(),
            wakes: signed.is_some(),
            conversation: signed.unwrap_or(Ok(self.conversation.clone())).map_err(|error| internal(&error))?,
            cwd: self.cwd.clone(),
            answer_by: Some(std::time::Instant::now() + LONGEST_CALL),
            is_cancelled: Arc::new(move || cancellation.is_cancelled()),
            progress: Arc::new(move |line| _ = progress.send(line.to_owned())),
        };

        let mut work = tokio::task::spawn_blocking(move || tool.call(caller, &params));
        let token = context.meta.get_progress_token();
        let mut steps = 0.0;
        let answer = loop {
            let message = tokio::select! {
                // A build's last lines go before its answer.
                biased;
                Some(line) = lines.recv() => line,
                answer = &mut work => break answer.map_err(|error| internal(&error))?,
                () = tokio::time::sleep(HEARTBEAT) => "still at it".into(),
            };
            if let Some(token) = token.clone() {
                steps += 1.0;
                _ = context
                    .peer
                    .notify_progress(ProgressNotificationParam::new(token, steps).with_message(message))
                    .await;
            }
        };
        Ok(match answer {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.to_string())]),
        }
        .into())
    }
}
