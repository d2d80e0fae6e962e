//! With `SETTLE_SMALL_FUNCTIONS` set, links the functions with GNU ld.
//!
//! Rust's default linker on x86-64 Linux, LLD, keeps the exception tables of the functions that it drops: over 5 MB of
//! the SDK's in each binary. GNU ld drops them too but takes four times as long, so only packages ask for it.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-env-changed=SETTLE_SMALL_FUNCTIONS");
    let is_wanted = var("SETTLE_SMALL_FUNCTIONS").is_ok_and(|value| !value.is_empty());
    let is_native = ["HOST", "TARGET"].iter().all(|name| var(name).is_ok_and(|it| it == "x86_64-unknown-linux-gnu"));
    let has_own_linker = var("RUSTC_LINKER").is_ok();
    if is_wanted && is_native && !has_own_linker {
        println!("cargo::rustc-link-arg-bins=-fuse-ld=bfd");
    }
}
