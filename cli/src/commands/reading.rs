//! Asks for a plan or a drift report, which for a large spec takes the installation several requests.

use serde::de::DeserializeOwned;

use crate::{
    client::{Call, CallError, Client, Reply},
    output::Output,
    render::Tone,
};

/// Asks again for as long as the reads get further.
pub async fn read_to_the_end<T: DeserializeOwned>(
    client: &Client,
    call: &Call,
    output: &Output,
) -> Result<Reply<T>, CallError> {
    let show_progress = |made, remaining| {
        let note = format!("Reading AWS: {made} reads made, at least {remaining} to go.");
        output.message(|sheet| sheet.line(0, [Tone::Faint.of(note)]));
    };
    client.read_to_the_end(call, show_progress).await
}
