//! The learner against brute force, and against itself under every internal strategy.

mod cases;
mod growth;
mod oracle;
mod sameness;
