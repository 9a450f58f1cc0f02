//! One lane's state, outside any kernel.

use std::ops::{Deref, DerefMut};

use crate::{operator::MOST_STATES, simd::Word};

/// The raw bits of each number of a state, which may be floats or integers.
#[derive(Clone, Copy, Default)]
pub(crate) struct StateWords {
    words: [Word; MOST_STATES],
    count: usize,
}

impl StateWords {
    #[inline(always)]
    pub fn from_fn(count: usize, mut word: impl FnMut(usize) -> Word) -> Self {
        let mut words = Self { count, ..Self::default() };
        words.iter_mut().enumerate().for_each(|(index, slot)| *slot = word(index));
        words
    }

    /// One number of a state of floats. An index past the state's last number gives zero.
    #[inline(always)]
    pub fn float(&self, index: usize) -> f64 {
        f64::from_bits(self.words[index])
    }

    #[inline(always)]
    pub fn floats(&self) -> impl Iterator<Item = f64> {
        self.iter().copied().map(f64::from_bits)
    }
}

impl Deref for StateWords {
    type Target = [Word];

    #[inline(always)]
    fn deref(&self) -> &[Word] {
        &self.words[..self.count]
    }
}

impl DerefMut for StateWords {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Word] {
        &mut self.words[..self.count]
    }
}
