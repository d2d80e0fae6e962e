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
    let mut most_reads = 0;
    let has_got_further = |error: &CallError| {
        let Some(progress) = error.fault.progress.filter(|progress| progress.reads > most_reads) else { return false };
        most_reads = progress.reads;
        let note = format!("Reading AWS: {} reads made, at least {} to go.", progress.reads, progress.remaining);
        output.message(|sheet| sheet.line(0, [Tone::Faint.of(note)]));
        true
    };
    client.send_while(call, has_got_further).await
}
