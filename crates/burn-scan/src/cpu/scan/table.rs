//! What the passes over chunks hand to each other.

use super::job::Job;
use crate::{
    cpu::{
        kernel::{Role, Words},
        memory::{Format, View},
        panels::Grid,
        simd::Word,
    },
    shape::Dims,
};

/// Some numbers for each lane and each edge between chunks.
pub(super) struct Table {
    words: Vec<Word>,
    pub numbers: usize,
    lanes: usize,
    columns: usize,
    strides: Dims<isize>,
    format: Format,
}

impl Table {
    pub fn new(grid: &Grid, columns: usize, numbers: usize, float: bool) -> Self {
        let mut strides: Dims<isize> = Dims::new();
        let mut stride = columns * size_of::<Word>();
        for &size in grid.sizes.iter().rev() {
            strides.insert(0, stride as isize);
            stride *= size;
        }
        let (lanes, format) = (grid.lanes(), if float { Format::F64 } else { Format::I64 });
        Self { words: vec![0; numbers * lanes * columns], numbers, lanes, columns, strides, format }
    }

    fn index(&self, lane: usize, column: usize, number: usize) -> usize {
        (number * self.lanes + lane) * self.columns + column
    }

    pub fn word(&self, lane: usize, column: usize, number: usize) -> Word {
        self.words[self.index(lane, column, number)]
    }

    pub fn get(&self, lane: usize, column: usize) -> Words {
        std::array::from_fn(
            |number| if number < self.numbers { self.word(lane, column, number) } else { 0 },
        )
    }

    /// The largest finite magnitude among floats.
    pub fn largest(&self, lane: usize, column: usize) -> f64 {
        let sizes =
            (0..self.numbers).map(|number| f64::from_bits(self.word(lane, column, number)).abs());
        sizes.filter(|size| size.is_finite()).fold(0.0, f64::max)
    }

    pub fn set(&mut self, lane: usize, column: usize, words: Words) {
        for (number, word) in words.into_iter().enumerate().take(self.numbers) {
            let index = self.index(lane, column, number);
            self.words[index] = word;
        }
    }

    pub fn view(&mut self, number: usize, column: usize) -> View {
        let origin = self.words.as_mut_ptr().wrapping_add(self.index(0, column, number)).cast();
        View { origin, format: self.format, step: 0, strides: self.strides.clone(), sums: None }
    }

    pub fn add_column(&mut self, job: &mut Job, role: Role, column: usize) {
        for number in 0..self.numbers {
            job.add(role, number, self.view(number, column));
        }
    }
}
