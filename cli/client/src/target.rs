/// Which installation to talk to, and as whom. What is `None` comes from the environment.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub endpoint: Option<String>,
    pub stack: Option<String>,
    pub profile: Option<String>,
    pub region: Option<String>,
    /// Confines every call to this account's deployments.
    pub account: Option<String>,
}
