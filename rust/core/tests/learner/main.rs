//! The learner against brute force, and against itself under every internal strategy.

mod cases;
mod forests;
mod growth;
mod lookahead;
mod oracle;
mod sameness;
