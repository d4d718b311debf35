//! Why a commit could not go on. A refusal of what was pushed is an `Outcome`, not an error.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] underlay_store::Error),
    /// The assembler's checks found pieces that do not make a valid tree. This is a bug.
    #[error("the commit's own checks failed, so nothing was published: {0}")]
    Inconsistent(String),
}
