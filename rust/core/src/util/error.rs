//! Everything that can go wrong.

/// Why a call failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A parameter is out of range, or does not suit the data.
    #[error("{name} {problem}")]
    Parameter {
        /// The parameter's name.
        name: &'static str,
        /// The rest of the sentence.
        problem: String,
    },
    /// The table, the targets or the weights cannot be used.
    #[error("{0}")]
    Input(String),
    /// A given split does not suit the rows that reach it.
    #[error("{problem}")]
    Structure {
        /// Its place in [`Params::structure`](crate::Params::structure).
        entry: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// A tree or a model file is malformed.
    #[error("{0}")]
    Model(String),
    /// The system refused an allocation.
    #[error("could not allocate {bytes} bytes")]
    OutOfMemory {
        /// The size that was asked for.
        bytes: usize,
    },
    /// The system refused to start a thread.
    #[error("could not start threads: {0}")]
    Threads(String),
    /// [`Control::cancel`](crate::Control::cancel) was called.
    #[error("cancelled")]
    Cancelled,
}

/// The result of every fallible call in this crate.
pub type Result<T> = std::result::Result<T, Error>;
