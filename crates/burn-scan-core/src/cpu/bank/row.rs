//! Single steps of both kinds of bank.

use fearless_simd::{Simd, dispatch};

use super::{
    drives::InputBank,
    poles::{Pole, Vector, next_state},
};
use crate::{SimdLevel, simd::Isa};

/// A pole bank in plain numbers, for one step at a time.
///
/// It works in f64 and does not allocate. Its outputs have the same bits as those of
/// `pole_bank` on f64 tensors on the CPU.
#[derive(Clone, Debug)]
pub struct RowBank {
    isa: Isa,
    poles: Vec<Pole>,
}

impl RowBank {
    #[doc(hidden)]
    pub fn new(parameters: [Vec<f64>; 3], simd: Option<SimdLevel>) -> Self {
        Self { isa: Isa::detect(simd), poles: Pole::bank(parameters) }
    }

    /// Moves each pole's state, a real and an imaginary part, on by one step and returns the
    /// output.
    ///
    /// # Panics
    ///
    /// If there is not one state for each pole.
    #[track_caller]
    pub fn step(&self, states: &mut [[f64; 2]], signal: f64) -> f64 {
        let poles = self.poles.len();
        assert!(states.len() == poles, "the bank has {poles} poles, not {}", states.len());
        dispatch!(self.isa.0, simd => self.step_in_one_lane(simd, states, signal))
    }

    #[inline(always)]
    fn step_in_one_lane<S: Simd>(&self, simd: S, states: &mut [[f64; 2]], signal: f64) -> f64 {
        let signal = Vector::splat(simd, signal);
        let mut output = signal;
        for (pole, state) in self.poles.iter().zip(states) {
            let mut vectors = [Vector::splat(simd, state[0]), Vector::splat(simd, state[1])];
            pole.step(simd, &mut vectors, signal, &mut output);
            *state = [vectors[0].first(), vectors[1].first()];
        }
        output.first()
    }
}

/// An input bank in plain numbers, for one step at a time.
///
/// It works in f64 and does not allocate. Its states have the same bits as those of one f64
/// sequence on the CPU, outside the autodiff graph.
#[derive(Clone, Debug)]
pub struct RowInputBank {
    isa: Isa,
    bank: InputBank,
}

impl RowInputBank {
    #[doc(hidden)]
    pub fn new(parameters: Vec<Vec<f64>>, simd: Option<SimdLevel>) -> Self {
        Self { isa: Isa::detect(simd), bank: InputBank::new(parameters) }
    }

    /// Moves each pole's state, a real and an imaginary part, on by one step.
    ///
    /// # Panics
    ///
    /// If there is not one state for each pole, and one value for each input.
    #[track_caller]
    pub fn step(&self, states: &mut [[f64; 2]], inputs: &[f64]) {
        let (expected, found) = ([self.bank.poles, self.bank.inputs], [states.len(), inputs.len()]);
        assert!(
            found == expected,
            "the bank's poles and inputs number {expected:?}, not {found:?}"
        );
        dispatch!(self.isa.0, simd => self.step_across_poles(simd, states, inputs));
    }

    #[inline(always)]
    fn step_across_poles<S: Simd>(&self, simd: S, states: &mut [[f64; 2]], inputs: &[f64]) {
        let lanes = Vector::<S>::LANES;
        for (index, states) in states.chunks_mut(lanes).enumerate() {
            let mut vectors = [Vector::zero(simd); 2];
            for (lane, state) in states.iter().enumerate() {
                let numbers = Vector::numbers_mut(&mut vectors);
                [numbers[lane], numbers[lanes + lane]] = *state;
            }
            let (poles, drives) = (
                self.bank.values(simd, index * lanes),
                self.bank.drives(simd, index * lanes, inputs, 1),
            );
            let next = next_state(poles, vectors, drives);
            for (lane, state) in states.iter_mut().enumerate() {
                *state = [Vector::numbers(&next)[lane], Vector::numbers(&next)[lanes + lane]];
            }
        }
    }
}
