//! Which child each row of a node goes to.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::index::Entry;
use crate::{Result, memory};

const INLINE_WORDS: usize = 4;

/// A bit for each row of a node: set where it goes right.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sides {
    words: SmallVec<[u32; INLINE_WORDS]>,
}

impl Sides {
    /// Every row on one side.
    pub fn all(rows: usize, right: bool) -> Result<Self> {
        let words = match rows.div_ceil(32) {
            len @ ..=INLINE_WORDS => SmallVec::from_buf_and_len([0; INLINE_WORDS], len),
            len => memory::filled(len, 0)?.into(),
        };
        let mut sides = Self { words };
        if right {
            sides.invert(rows);
        }
        Ok(sides)
    }

    /// Sends these rows to the other side.
    pub fn flip(&mut self, entries: &[Entry]) {
        let words = &mut self.words[..];
        for entry in entries {
            words[entry.row() / 32] ^= 1 << (entry.row() % 32);
        }
    }

    /// Whether these are the sides of `rows` rows, with some on each.
    pub fn divides(&self, rows: usize) -> bool {
        self.words.len() == rows.div_ceil(32)
            && self.words[(rows - 1) / 32] >> ((rows - 1) % 32) <= 1
            && (1..rows).contains(&self.count())
    }

    pub(super) fn words(&self) -> &[u32] {
        &self.words
    }

    pub(super) fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub(super) fn invert(&mut self, rows: usize) {
        self.words.iter_mut().for_each(|word| *word = !*word);
        self.words[(rows - 1) / 32] &= u32::MAX >> (31 - (rows - 1) % 32);
    }
}
