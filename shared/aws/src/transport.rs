//! The one connection pool that all clients share.

use std::{sync::LazyLock, time::Duration};

use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_http_client::{
    Connector, ConnectorBuilder,
    tls::{Provider, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::{
    http::{
        HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector,
        http_client_fn,
    },
    orchestrator::HttpRequest,
};

pub(crate) fn client() -> SharedHttpClient {
    http_client_fn(|_, _| SharedHttpConnector::new(Transport))
}

/// Loads the trust roots on the first HTTPS request. The SDK's own client loads them once for each service.
#[derive(Debug)]
pub(crate) struct Transport;

impl HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        static PLAIN: LazyLock<Connector> = LazyLock::new(|| pool().build_http());
        static TLS: LazyLock<Connector> =
            LazyLock::new(|| pool().tls_provider(Provider::Rustls(CryptoMode::AwsLc)).build());
        if request.uri().starts_with("http://") { PLAIN.call(request) } else { TLS.call(request) }
    }
}

fn pool() -> ConnectorBuilder {
    Connector::builder()
        .sleep_impl(TokioSleep::new())
        .connector_settings(HttpConnectorSettings::builder().connect_timeout(Duration::from_secs(3)).build())
        // A frozen function does not see its connections close, and a write sent down a dead one is in doubt.
        .pool_idle_timeout(Duration::from_secs(4))
}
