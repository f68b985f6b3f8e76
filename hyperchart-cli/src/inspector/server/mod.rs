//! The HTTP server, on a thread of its own.

mod actions;
mod assets;
mod events;
mod guard;
mod response;
mod routes;
mod start;

use super::InspectorOptions;
use super::catalog::Catalog;
use super::error::{InspectorError, Result};
use axum::serve::ListenerExt;
use guard::Guard;
use std::net::{IpAddr, Ipv6Addr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;
use tokio::sync::oneshot;

/// Laying out a chart recurses as deep as its longest chain of states.
const STACK_BYTES: usize = 16 << 20;

pub(super) struct Server {
    url: String,
    runtime: tokio::runtime::Handle,
    /// Dropping the sender stops the thread.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    pub fn start(catalog: Arc<Catalog>, options: &InspectorOptions) -> Result<Self> {
        let host = options.host.as_deref().unwrap_or("127.0.0.1").trim_matches(['[', ']']);
        let pinned = options.port.and_then(|port| TcpListener::bind((host, port)).ok());
        let listener = pinned.map_or_else(|| TcpListener::bind((host, 0)), Ok);
        let listener = listener.map_err(|source| InspectorError::Listen { host: host.into(), source })?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let guard = Guard::new(advertised(host, address.ip()), address.ip(), &options.allowed_origins)?;
        let url = format!("http://{}:{}/{}/", guard.host, address.port(), guard.token);
        let app = guard.around(routes::routes(catalog));

        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
        let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel::<()>());
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?.tap_io(|connection| _ = connection.set_nodelay(true))
        };
        let thread = std::thread::Builder::new().name("inspector".into()).spawn(move || {
            runtime.spawn(axum::serve(listener, app).into_future());
            _ = runtime.block_on(stopped);
            runtime.shutdown_background();
        })?;
        Ok(Self { url, runtime: handle, running: Some((stop, thread)) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn in_background(&self, work: impl FnOnce() + Send + 'static) {
        self.runtime.spawn_blocking(work);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

/// Adds the types of the answers to actions, and of errors, to `schemas`.
#[cfg(test)]
pub(super) fn describe_answers(schemas: &mut schemars::SchemaGenerator) {
    schemas.subschema_for::<actions::Resumed>();
    schemas.subschema_for::<response::Refusal>();
    schemas.subschema_for::<routes::ChartOnItsOwn>();
    schemas.subschema_for::<routes::EditedChart>();
}

/// The host as a URL spells it. No browser can reach "every address", so that becomes the machine's name.
fn advertised(host: &str, bound: IpAddr) -> String {
    match host.parse::<Ipv6Addr>() {
        _ if bound.is_unspecified() => hyperchart_runner::internal::host_name(),
        Ok(address) => format!("[{address}]"),
        Err(_) => host.into(),
    }
}
