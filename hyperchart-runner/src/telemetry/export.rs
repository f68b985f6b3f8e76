//! Sends spans to an OpenTelemetry collector, over HTTP.

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{ExporterBuildError, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;

/// Dropping this sends what is left.
pub(crate) struct Export(SdkTracerProvider);

impl Export {
    /// Starts if the environment names a collector, and the program has no subscriber of its own.
    pub fn start() -> Result<Option<Self>, ExporterBuildError> {
        let setting = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let is_off = setting("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let endpoint = setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(setting("OTEL_EXPORTER_OTLP_ENDPOINT"));
        if is_off || endpoint.is_none() || tracing::dispatcher::has_been_set() {
            return Ok(None);
        }
        crate::crypto::install();
        let resource = setting("OTEL_SERVICE_NAME").unwrap_or("hyperchart".into());
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(SpanExporter::builder().with_http().build()?)
            .with_resource(Resource::builder().with_service_name(resource).build())
            .build();
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("hyperchart"));
        let layer = layer.with_location(false).with_threads(false).with_tracked_inactivity(false);
        let subscriber =
            tracing_subscriber::registry().with(Targets::new().with_default(LevelFilter::INFO)).with(layer);
        Ok(tracing::subscriber::set_global_default(subscriber).ok().map(|()| Self(provider)))
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        // A collector that is down is no reason to fail a command.
        _ = self.0.shutdown();
    }
}
