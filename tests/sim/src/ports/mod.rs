//! The core's ports, each call named as a policy would name it and sent over the process's wire.

mod compute;
mod fleets;
mod grants;
mod iam;
mod platform;

/// A write whose borrowed arguments are copied first, because it may land after its sender is gone.
macro_rules! write_call {
    ($process:ident, $action:expr, $subjects:expr, [$($copied:ident),*], |$aws:ident| $change:expr) => {{
        let (action, subjects) = ($action, Vec::from($subjects));
        $(let $copied = $copied.to_owned();)*
        $process.write(action, subjects, move |$aws| $change).await
    }};
}
use write_call;
