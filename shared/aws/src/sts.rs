//! Assuming a role in a member account.

use aws_credential_types::Credentials;
use settle_core::ports::AwsResult;

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
};

/// The shortest that STS allows. The keys serve one invocation.
const SESSION_SECONDS: i32 = 900;

/// The same connection, as that role. STS is asked in the connection's own region, whose keys every region takes.
pub async fn assume_role(connection: &Connection, role: &str, session: &str) -> AwsResult<Connection> {
    const ACTION: &str = "sts:AssumeRole";
    let sts = aws_sdk_sts::Client::new(&connection.config("STS", Patience::ASSUME));
    let request = sts.assume_role().role_arn(role).role_session_name(session).duration_seconds(SESSION_SECONDS);
    let keys = required(request.send().await.raw(ACTION)?.credentials, ACTION, "credentials")?;
    Ok(connection.with_credentials(Credentials::from_keys(
        keys.access_key_id,
        keys.secret_access_key,
        Some(keys.session_token),
    )))
}
