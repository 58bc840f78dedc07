//! Dealing a few entries to two piles, with whatever vector instructions there are.

use super::MOVES;
use crate::index::Entry;

pub const LANES: usize = 8;

/// An instruction set.
pub trait Deal: Copy {
    /// Gives each entry the row in its destination, and writes it to `stayed` or to `moved`, in
    /// order. What follows those in either pile is junk. Returns how many moved.
    #[inline(always)]
    fn deal(
        self,
        entries: [Entry; LANES],
        destinations: [u32; LANES],
        stayed: &mut [Entry; LANES],
        moved: &mut [Entry; LANES],
    ) -> usize {
        let mut count = 0;
        for lane in 0..LANES {
            let entry = Entry::new(entries[lane].rank(), destinations[lane] & !MOVES);
            stayed[(lane - count) % LANES] = entry;
            moved[count % LANES] = entry;
            count += usize::from(destinations[lane] >= MOVES);
        }
        count
    }
}

impl Deal for pulp::Scalar {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m128i, __m256i};

    use bytemuck::cast;
    use pulp::x86::{V3, V4};

    use super::{Deal, Entry, LANES, MOVES};

    /// For each set of four entries, the shuffle that brings it to the front.
    static GATHERINGS: [[u32; 8]; 16] = {
        let mut shuffles = [[0; 8]; 16];
        let mut cell = 0;
        while cell < 16 * 8 {
            let (set, half) = (cell / 8, cell % 8);
            if set >> (half / 2) & 1 == 1 {
                let earlier = (set & ((1usize << (half / 2)) - 1)).count_ones() as usize;
                shuffles[set][2 * earlier + half % 2] = half as u32;
            }
            cell += 1;
        }
        shuffles
    };

    impl Deal for V3 {
        #[inline(always)]
        fn deal(
            self,
            entries: [Entry; LANES],
            destinations: [u32; LANES],
            stayed: &mut [Entry; LANES],
            moved: &mut [Entry; LANES],
        ) -> usize {
            let (entries, destinations): ([__m256i; 2], [__m128i; 2]) =
                (cast(entries), cast(destinations));
            let mut count = 0;
            for half in 0..2 {
                let moves = self.sse._mm_movemask_ps(cast(destinations[half])) as usize % 16;
                let rows = self.sse2._mm_and_si128(destinations[half], cast([!MOVES; 4]));
                let rows = self.avx2._mm256_cvtepu32_epi64(rows);
                let entries = self.avx2._mm256_blend_epi32::<0x55>(entries[half], rows);
                let gather = |set: usize| -> [Entry; 4] {
                    cast(self.avx2._mm256_permutevar8x32_epi32(entries, cast(GATHERINGS[set])))
                };
                stayed[4 * half - count..][..4].copy_from_slice(&gather(15 - moves));
                moved[count..][..4].copy_from_slice(&gather(moves));
                count += moves.count_ones() as usize;
            }
            count
        }
    }

    impl Deal for V4 {
        #[inline(always)]
        fn deal(
            self,
            entries: [Entry; LANES],
            destinations: [u32; LANES],
            stayed: &mut [Entry; LANES],
            moved: &mut [Entry; LANES],
        ) -> usize {
            let destinations = cast(destinations);
            let moves = self.avx512f._mm256_cmplt_epi32_mask(destinations, cast([0; LANES]));
            let rows = self.avx2._mm256_and_si256(destinations, cast([!MOVES; LANES]));
            let rows = self.avx512f._mm512_cvtepu32_epi64(rows);
            let entries = self.avx512f._mm512_mask_blend_epi32(0x5555, cast(entries), rows);
            *stayed = cast(self.avx512f._mm512_maskz_compress_epi64(!moves, entries));
            *moved = cast(self.avx512f._mm512_maskz_compress_epi64(moves, entries));
            moves.count_ones() as usize
        }
    }
}
