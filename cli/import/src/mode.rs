#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Adopt,
    /// New roles beside the old ones.
    Copy,
}
