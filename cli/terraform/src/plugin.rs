//! The plugin's side of Terraform's handshake: gRPC over mutual TLS on a Unix socket.

use std::{convert::Infallible, env, sync::Arc};

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use hyper::{body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    net::UnixListener,
    signal::unix::{SignalKind, signal},
    sync::Notify,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        self, CertificateError, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
        client::danger::HandshakeSignatureValid,
        crypto::{WebPkiSupportedAlgorithms, aws_lc_rs},
        pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime, pem::PemObject},
        server::danger::{ClientCertVerified, ClientCertVerifier},
    },
};
use tonic::{Status, body::Body, server::Grpc};
use tonic_prost::ProstCodec;

use crate::provider::Provider;

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const PROTOCOL_VERSION: &str = "6";
/// A request holds the spec up to three times.
const MAX_MESSAGE_BYTES: usize = 64 << 20;

pub fn was_started_by_terraform() -> bool {
    env::var("TF_PLUGIN_MAGIC_COOKIE").is_ok_and(|cookie| cookie == MAGIC_COOKIE)
}

/// Serves until Terraform says to shut down, or hangs up.
pub async fn serve() -> anyhow::Result<()> {
    let offered = env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_default();
    ensure!(offered.split(',').any(|it| it == PROTOCOL_VERSION), "this provider needs Terraform 1.0 or newer");
    // Ctrl-C reaches the whole process group. Terraform then asks for a stop, and waits for the rollback.
    let _ignored_interrupts = signal(SignalKind::interrupt())?;
    let (acceptor, certificate) = tls()?;
    let folder = tempfile::tempdir()?;
    let socket = folder.path().join("plugin");
    let listener = UnixListener::bind(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    println!("1|{PROTOCOL_VERSION}|unix|{}|grpc|{}", socket.display(), BASE64_STANDARD_NO_PAD.encode(certificate));

    let (provider, ended) = (Arc::new(Provider::default()), Arc::new(Notify::new()));
    loop {
        let (stream, _) = tokio::select! {
            accepted = listener.accept() => accepted?,
            () = ended.notified() => return Ok(()),
        };
        let (acceptor, provider, ended) = (acceptor.clone(), provider.clone(), ended.clone());
        tokio::spawn(async move {
            let Ok(stream) = acceptor.accept(stream).await else { return };
            let service = service_fn(|request| {
                let (provider, ended) = (provider.clone(), ended.clone());
                async move { Ok::<_, Infallible>(route(&provider, &ended, request).await) }
            });
            // However the connection ends, Terraform is gone.
            let _ = http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await;
            ended.notify_one();
        });
    }
}

async fn route(provider: &Provider, ended: &Notify, request: http::Request<Incoming>) -> http::Response<Body> {
    let path = request.uri().path().to_owned();
    match path.trim_start_matches("/tfplugin6.Provider/") {
        "GetProviderSchema" => unary(request, |()| async { crate::schema::schemas() }).await,
        // The schema says all that can be checked without the installation.
        "ValidateProviderConfig" | "ValidateResourceConfig" => unary(request, |()| async {}).await,
        "ConfigureProvider" => unary(request, |it| provider.configure(it)).await,
        "UpgradeResourceState" => unary(request, |it| async { Provider::upgrade_state(it) }).await,
        "ReadResource" => unary(request, |it| provider.read(it)).await,
        "PlanResourceChange" => unary(request, |it| provider.plan(it)).await,
        "ApplyResourceChange" => unary(request, |it| provider.apply(it)).await,
        "ImportResourceState" => unary(request, |it| provider.import(it)).await,
        "StopProvider" => unary(request, |()| async { provider.stop() }).await,
        "/plugin.GRPCController/Shutdown" => unary(request, |()| async { ended.notify_one() }).await,
        _ => Status::unimplemented(path).into_http(),
    }
}

async fn unary<In, Out, Reply>(request: http::Request<Incoming>, answer: impl Fn(In) -> Reply) -> http::Response<Body>
where
    In: prost::Message + Default + 'static,
    Out: prost::Message + 'static,
    Reply: Future<Output = Out>,
{
    let service = tower::service_fn(|request: tonic::Request<In>| {
        let reply = answer(request.into_inner());
        async { Ok(tonic::Response::new(reply.await)) }
    });
    Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_MESSAGE_BYTES).unary(service, request).await
}

/// Also returns the server's own certificate, which Terraform learns from the handshake's line.
fn tls() -> anyhow::Result<(TlsAcceptor, CertificateDer<'static>)> {
    let pem = env::var("PLUGIN_CLIENT_CERT").context("Terraform sent no certificate; is TF_DISABLE_PLUGIN_TLS set?")?;
    let cryptography = Arc::new(aws_lc_rs::default_provider());
    let only_terraform = OneClient {
        certificate: CertificateDer::from_pem_slice(pem.as_bytes())?,
        algorithms: cryptography.signature_verification_algorithms,
    };
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let (certificate, key) = (own.cert.der().clone(), PrivatePkcs8KeyDer::from(own.signing_key.serialize_der()));
    let mut config = ServerConfig::builder_with_provider(cryptography)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(Arc::new(only_terraform))
        .with_single_cert(vec![certificate.clone()], key.into())?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok((Arc::new(config).into(), certificate))
}

/// Accepts exactly one certificate. Terraform's is a CA's, which the usual verifier refuses for a client.
#[derive(Debug)]
struct OneClient {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for OneClient {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        given: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        if *given == self.certificate {
            Ok(ClientCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
