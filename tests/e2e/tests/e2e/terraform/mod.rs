//! The provider, the import and the guide, with the real Terraform and the real OpenTofu.

/// Makes a test for each tool from an `async fn(Tool)`.
macro_rules! with_both_tools {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::terraform::Tool;

            #[tokio::test]
            async fn terraform() {
                super::$test(Tool::Terraform).await;
            }

            #[tokio::test]
            async fn opentofu() {
                super::$test(Tool::OpenTofu).await;
            }
        }
    )*};
}

mod guide;
mod import;
mod provider;
mod tool;

pub use tool::{Terraform, Tool};
