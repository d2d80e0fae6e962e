/// The account and region that a deployment's resources are in.
///
/// Whatever depends on them asks the scope, and not the installation: ARNs, guardrails, and the keys of leases.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// The installation's own.
    #[default]
    Home,
}
