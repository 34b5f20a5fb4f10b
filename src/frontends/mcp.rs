//! Serves the tools over the Model Context Protocol, on the standard input and output.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use super::tools::{self, Definition, INSTRUCTIONS, Tools};
use crate::engine::Engine;
use crate::support::error::{Error, Result};

/// The calls for one question share a read, and the next question gets a new one.
const READ_LASTS: Duration = Duration::from_secs(60);

struct Server<F> {
    /// Opens the scope as its files are now.
    open: F,
    current: Mutex<Option<Opened>>,
}

struct Opened {
    tools: Arc<Tools>,
    scope_digest: String,
    at: Instant,
}

/// Ends when the client closes the standard input.
pub async fn serve(open: impl Fn() -> Result<Engine> + Send + Sync + 'static) -> Result<()> {
    let server = Server { open, current: Mutex::default() };
    match server.serve(rmcp::transport::stdio()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(Error::new),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::hinted(error, "have an MCP client start this command")),
    }
}

impl<F: Fn() -> Result<Engine>> Server<F> {
    fn tools(&self) -> Result<Arc<Tools>> {
        let engine = (self.open)()?;
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        current
            .take_if(|it| it.scope_digest != engine.scope.digest || it.at.elapsed() > READ_LASTS);
        let opened = current.get_or_insert_with(|| Opened {
            scope_digest: engine.scope.digest.clone(),
            tools: Arc::new(Tools::new(Arc::new(engine))),
            at: Instant::now(),
        });
        Ok(Arc::clone(&opened.tools))
    }
}

impl<F: Fn() -> Result<Engine> + Send + Sync + 'static> ServerHandler for Server<F> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("subnetctl", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |Definition { name, description, parameters }| {
            Tool::new(name, description, parameters)
                .annotate(ToolAnnotations::new().read_only(true))
        };
        Ok(ListToolsResult::with_all_items(tools::definitions().into_iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::from(request.arguments.unwrap_or_default()).to_string();
        let call = async { self.tools()?.call(&request.name, &arguments).await };
        Ok(match Box::pin(call).await {
            Ok((_, content)) => CallToolResult::structured(content).into(),
            Err(error) => CallToolResult::structured_error(tools::failure(&error)).into(),
        })
    }
}
