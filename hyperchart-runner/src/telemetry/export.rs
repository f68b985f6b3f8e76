//! Sends spans to an OpenTelemetry collector, over HTTP.

use opentelemetry::KeyValue;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{ExporterBuildError, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use percent_encoding::percent_decode_str;
use std::io::Write;
use std::time::Duration;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;

/// Why spans are not exported although the environment asks for it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ExportError {
    #[error("{variable} {problem}")]
    Setting { variable: String, problem: &'static str },
    #[error(transparent)]
    Exporter(#[from] ExporterBuildError),
}

/// A variable that is set and not empty.
struct Setting {
    variable: String,
    value: String,
}

impl Setting {
    fn read(variable: &str) -> Option<Self> {
        let value = std::env::var(variable).ok().filter(|value| !value.trim().is_empty())?;
        Some(Self { variable: variable.into(), value: value.trim().into() })
    }

    /// One of the exporter's settings. Its variable for traces comes before the one for all signals.
    fn of_exporter(name: &str) -> Option<Self> {
        Self::read(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or(Self::read(&format!("OTEL_EXPORTER_OTLP_{name}")))
    }

    /// Whether the value is `word`, or a list with that in it.
    fn has(&self, word: &str) -> bool {
        self.value.split(',').any(|item| item.trim().eq_ignore_ascii_case(word))
    }

    fn refuse(self, problem: &'static str) -> ExportError {
        ExportError::Setting { variable: self.variable, problem }
    }
}

/// Whether the environment asks for spans to be sent.
fn is_wanted() -> Result<bool, ExportError> {
    if Setting::read("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.has("true")) {
        return Ok(false);
    }
    match Setting::read("OTEL_TRACES_EXPORTER") {
        None => Ok(Setting::of_exporter("ENDPOINT").is_some()),
        Some(exporters) if exporters.has("none") => Ok(false),
        Some(exporters) if exporters.has("otlp") => Ok(true),
        Some(exporters) => Err(exporters.refuse("can only be `otlp` or `none`")),
    }
}

/// Refuses the settings that the exporter would pass over, and then send spans that never arrive.
fn check_settings() -> Result<(), ExportError> {
    if let Some(protocol) = Setting::of_exporter("PROTOCOL").filter(|protocol| !protocol.has("http/protobuf")) {
        return Err(protocol.refuse(
            "can only be `http/protobuf`; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to that and \
             OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to the collector's HTTP address, or set OTEL_TRACES_EXPORTER=none",
        ));
    }
    let Some(endpoint) = Setting::of_exporter("ENDPOINT") else { return Ok(()) };
    match endpoint.value.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
        Some("http") => return Ok(()),
        Some("https") => {}
        _ => return Err(endpoint.refuse("must start with http:// or https://")),
    }
    if let Some(authority) = Setting::of_exporter("CERTIFICATE") {
        return Err(
            authority.refuse("is not supported; unset it, and add the authority to the system's or to SSL_CERT_FILE")
        );
    }
    match Setting::of_exporter("CLIENT_CERTIFICATE").or(Setting::of_exporter("CLIENT_KEY")) {
        Some(identity) => Err(identity.refuse("is not supported; send spans through a collector on this machine")),
        None => Ok(()),
    }
}

/// Describes this process. Of two values for a key the later counts, so our own name is only a default.
fn resource() -> Resource {
    let mut resource = Resource::builder().with_service_name("hyperchart");
    if let Some(attributes) = Setting::read("OTEL_RESOURCE_ATTRIBUTES") {
        for (key, value) in attributes.value.split(',').filter_map(|attribute| attribute.split_once('=')) {
            let value = percent_decode_str(value.trim()).decode_utf8_lossy().into_owned();
            resource = resource.with_attribute(KeyValue::new(key.trim().to_owned(), value));
        }
    }
    if let Some(name) = Setting::read("OTEL_SERVICE_NAME") {
        resource = resource.with_service_name(name.value);
    }
    resource.build()
}

/// Dropping this sends what is left.
pub(crate) struct Export(SdkTracerProvider);

impl Export {
    /// Starts if the environment asks for it, and the program has no subscriber of its own.
    pub fn start() -> Result<Option<Self>, ExportError> {
        if tracing::dispatcher::has_been_set() || !is_wanted()? {
            return Ok(None);
        }
        check_settings()?;
        crate::crypto::install();
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(SpanExporter::builder().with_http().build()?)
            .with_resource(resource())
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
        if self.0.force_flush().is_err() {
            _ = writeln!(std::io::stderr(), "note: the collector did not take the last spans; they are sent over HTTP");
        }
        // The flush has waited for the collector already.
        _ = self.0.shutdown_with_timeout(Duration::ZERO);
    }
}
