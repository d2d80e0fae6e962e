//! An HTTP proxy that makes a local AWS emulator misbehave as AWS does.
//!
//! Any AWS client can use it as its endpoint. A call passes three layers (`pipeline`): scripted [`Rule`]s, the random
//! [`Faults`], and its service's own checks and delays (`iam`, `ec2`, `lambda`, `s3`). The emulator holds the account;
//! the proxy holds only when each thing changed. [`Control`] reconfigures a running proxy and reads its log.

mod accounts;
mod arn;
mod autoscaling;
mod aws_error;
mod client;
mod config;
mod control;
mod duration_text;
mod ec2;
mod ecs;
mod errors;
mod exchange;
mod faults;
mod grants;
mod iam;
mod lag;
mod lambda;
mod locks;
mod log;
mod mutex;
mod pipeline;
mod principals;
mod proxy;
mod random;
mod reply;
mod request;
mod rules;
mod s3;
mod scenario;
mod scopes;
mod script;
mod sts;
mod subjects;
mod upstream;
mod xml;

use std::sync::Arc;

use axum::serve::ListenerExt;
use tokio::net::TcpListener;

pub use aws_error::AwsError;
pub use client::Control;
pub use config::Config;
pub use faults::{Delay, Faults};
pub use log::Call;
pub use rules::{Effect, Rule, RuleStatus};
pub use scenario::Scenario;
pub use subjects::Subjects;

use crate::{pipeline::Pipelines, proxy::Proxy};

/// Serves AWS calls and the control routes on `listener` until the future is dropped.
pub async fn serve(listener: TcpListener, config: Config) -> anyhow::Result<()> {
    let proxy = Arc::new(Proxy::new(config)?);
    let pipeline = Arc::new(Pipelines::new(proxy.clone()));
    let routes = control::routes().with_state(proxy).fallback(pipeline::handle).with_state(pipeline);
    // Nagle's algorithm can add 40 ms to a call. Failing to turn it off costs only that time.
    let listener = listener.tap_io(|stream| {
        let _ = stream.set_nodelay(true);
    });
    Ok(axum::serve(listener, routes).await?)
}
