//! Promise 4: it always ends, and says why.

use settle_core::api::{RunView, Status};

/// Promise 4.
pub(super) fn check_explained(view: &RunView) -> Option<String> {
    let is_explained = match (view.status, &view.error) {
        (Status::Stuck, Some(error)) => !error.remaining.is_empty(),
        (Status::Failed | Status::Cancelled, Some(error)) => !error.message.is_empty(),
        (Status::Succeeded | Status::Superseded, _) => true,
        _ => false,
    };
    (!is_explained).then(|| format!("promise 4: the run is {:?} with the error {:?}", view.status, view.error))
}
