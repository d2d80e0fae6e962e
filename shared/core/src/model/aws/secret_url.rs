use std::fmt;

use serde::{Deserialize, Serialize};

/// A pre-signed URL: whoever has it can forge the reply, so it has no `Display` and a blank `Debug`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretUrl(pub String);

impl fmt::Debug for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretUrl(..)")
    }
}
