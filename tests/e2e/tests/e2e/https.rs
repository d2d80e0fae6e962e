//! AWS speaks only HTTPS and the emulator only HTTP, so here the functions call it `--via` a proxy that ends TLS.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::future::join_all;
use rcgen::{CertifiedKey, KeyPair};
use settle_e2e::{Sandbox, quick};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer};

use crate::doors::support::set_variable;

#[derive(Default)]
struct Handshakes {
    completed: AtomicUsize,
    refused: AtomicUsize,
}

fn serve_tls(listener: TcpListener, identity: &CertifiedKey<KeyPair>, upstream: &str) -> Arc<Handshakes> {
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der()).into();
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key);
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let (handshakes, upstream) = (Arc::new(Handshakes::default()), upstream.trim_start_matches("http://").to_owned());
    let counts = handshakes.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (handshake, counts, upstream) = (acceptor.accept(client), counts.clone(), upstream.clone());
            tokio::spawn(async move {
                let mut client = handshake.await.inspect_err(|_| _ = counts.refused.fetch_add(1, Relaxed))?;
                counts.completed.fetch_add(1, Relaxed);
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(upstream).await?).await
            });
        }
    });
    handshakes
}

#[tokio::test]
async fn the_functions_refuse_an_unknown_certificate_and_apply_over_a_trusted_one() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let sandbox = Sandbox::private(&["--via", &format!("https://{}", listener.local_addr().unwrap())]);
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let handshakes = serve_tls(listener, &identity, &sandbox.state.emulator);
    let shop = sandbox.deployment("https");
    let spec = quick(&shop.example("web-fleet"));

    let refusal = shop.plan(&spec).await;
    assert_ne!(refusal.code, 0, "{refusal:?}");
    assert_ne!(handshakes.refused.load(Relaxed), 0, "{refusal:?}");
    assert_eq!(handshakes.completed.load(Relaxed), 0);

    let roots = sandbox.state.dir.join("roots.pem");
    std::fs::write(&roots, identity.cert.pem()).unwrap();
    let functions = sandbox.direct.lambda.list_functions().send().await.unwrap();
    let names = functions.functions().iter().filter_map(|it| it.function_name()?.strip_prefix("settle-fn-"));
    join_all(names.map(|name| set_variable(&shop, name, "SSL_CERT_FILE", roots.to_str().unwrap()))).await;

    shop.apply(&spec).await.succeeds();
    assert_ne!(handshakes.completed.load(Relaxed), 0);
    assert_eq!(shop.calls().await.len(), 0, "the sandbox's own proxy is passed by");
}
