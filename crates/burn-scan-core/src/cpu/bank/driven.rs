//! The input bank, whose poles each have their own drive, along one sequence. The poles are the
//! lanes.
//!
//! A state is `h[t] = a · h[t-1] + gain · s[t]`. Its derivatives are computed forwards in time,
//! from further recurrences `e` and `f` through the same pole. Each of these recurrences, `h`
//! included, is called a chain.
//!
//! ```text
//! ∂h/∂tap      = gain · f[t]        where f[t] = a · f[t-1] + input[t]
//! ∂h/∂ln a     = e[t] - h[t]        where e[t] = a · e[t-1] + h[t]
//! ∂h/∂angle    = i · (e - h)
//! ∂h/∂log rate = rate · (h · (1 - gain) / gain - (e - h))
//! ```
//!
//! Each derivative is complex. What is stored is a weighted sum of its real and imaginary parts,
//! with the weights that the call gives.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::{
    DrivenCall,
    drives::{CoefficientRow, InputBank},
    poles::{Complex, Vector, next_state},
};
use crate::{
    Array, View,
    array::Unwritten,
    cpu::{
        Settings,
        memory::{Region, Strided},
    },
    simd::Isa,
};

const TILE_STEPS: usize = 64;

/// The wanted columns, and both parts of each chain's last state in row-major order.
///
/// # Panics
///
/// If an operand's size does not fit the call.
#[track_caller]
pub fn driven(
    settings: Settings,
    call: &DrivenCall,
    operands: &[View],
    resets: Option<&View>,
) -> (Array, [Vec<f64>; 2]) {
    let (isa, dtype) = (Isa::detect(settings.simd), operands[0].dtype());
    let (inputs, read) =
        (Strided::of(&operands[0]).swapped(0, 1), |view| Strided::of(view).to_vec(isa));
    let (parameters, rest) = operands[1..].split_at(3 + usize::from(call.has_levels));
    let (weights, initial) = rest.split_at(usize::from(call.by_poles));
    let (bank, [_, count, steps]) =
        (InputBank::new(parameters.iter().map(read).collect()), inputs.sizes());

    let size = call.chains(count) * bank.poles;
    let mut states = match initial {
        [re, im] => [read(re), read(im)],
        _ => [(); 2].map(|()| vec![0.0; size]),
    };
    assert!(
        count == bank.inputs
            && states.iter().all(|part| part.len() == size)
            && (call.by_poles || !call.by_taps),
        "the operands do not fit {call:?}",
    );
    let shape = [call.columns(count, bank.poles), 1, steps];
    let columns = Unwritten::new(settings.allocation, &shape, dtype);
    let weights = weights.first().map(|weights| Strided::of(weights).swapped(1, 2));
    let (resets, view) = (resets.map(Strided::of), Strided::of_result(&columns).swapped(0, 1));
    InputBankJob { isa, bank: &bank, call, inputs, weights, resets, columns: view }
        .run(&mut states);
    // SAFETY: the vectors of poles cover every column.
    (unsafe { columns.assume_written() }, states)
}

struct InputBankJob<'a> {
    isa: Isa,
    bank: &'a InputBank,
    call: &'a DrivenCall,
    /// The inputs, with a row for each input.
    inputs: Strided<'a>,
    /// The weights, with a row for each step or a single row for all steps.
    weights: Option<Strided<'a>>,
    resets: Option<Strided<'a>>,
    /// A view of the output, with a row for each of its columns.
    columns: Strided<'a>,
}

/// One tile of steps of one vector of poles.
struct PoleTile<S: Simd> {
    steps: Range<usize>,
    poles: Range<usize>,
    /// A row of [`TILE_STEPS`] values for each input, and then a row of ones, which is the input of
    /// the levels.
    inputs: Vec<f64>,
    resets: [f64; TILE_STEPS],
    weights: [[Vector<S>; TILE_STEPS]; 2],
    states: [[Vector<S>; TILE_STEPS]; 2],
    derivatives: [[Vector<S>; TILE_STEPS]; 2],
}

impl InputBankJob<'_> {
    fn run(&self, states: &mut [Vec<f64>; 2]) {
        dispatch!(self.isa.0, simd => self.each_tile(simd, states));
    }

    #[inline(always)]
    fn each_tile<S: Simd>(&self, simd: S, states: &mut [Vec<f64>; 2]) {
        let (bank, call, length) = (self.bank, self.call, self.inputs.sizes()[2]);
        let zeros = [[Vector::zero(simd); TILE_STEPS]; 2];
        let (inputs, resets) = (vec![1.0; (bank.inputs + 1) * TILE_STEPS], [0.0; TILE_STEPS]);
        let mut tile = PoleTile {
            steps: 0..0,
            poles: 0..0,
            inputs,
            resets,
            weights: zeros,
            states: zeros,
            derivatives: zeros,
        };
        for first in (0..bank.poles).step_by(Vector::<S>::LANES) {
            tile.poles = first..bank.poles.min(first + Vector::<S>::LANES);
            let mut chains = Vec::new();
            for start in (first..states[0].len()).step_by(bank.poles) {
                let entries = start..start + tile.poles.len();
                chains.push([
                    Vector::load_padded(simd, &states[0][entries.clone()]),
                    Vector::load_padded(simd, &states[1][entries]),
                ]);
            }
            for start in (0..length).step_by(TILE_STEPS) {
                tile.steps = start..length.min(start + TILE_STEPS);
                self.read(&mut tile);
                let mut column = if call.inputs { bank.inputs } else { 0 };
                for (input, chain) in chains.iter_mut().skip(2).enumerate() {
                    self.tap_derivatives(simd, input, chain, &mut tile);
                    column = self.write(&tile, &tile.derivatives[..1], column);
                }
                if let [h, e, ..] = &mut chains[..] {
                    self.pole_derivatives(simd, [h, e], &mut tile);
                    column = self.write(&tile, &tile.derivatives, column);
                } else {
                    self.states(simd, &mut chains[0], &mut tile);
                }
                if call.states {
                    self.write(&tile, &tile.states, column);
                }
            }
            for (chain, start) in chains.iter().zip((first..).step_by(bank.poles)) {
                for (part, last) in
                    states.iter_mut().zip(Vector::numbers(chain).chunks(Vector::<S>::LANES))
                {
                    part[start..][..tile.poles.len()].copy_from_slice(&last[..tile.poles.len()]);
                }
            }
        }
    }

    #[inline(always)]
    fn states<S: Simd>(&self, simd: S, last: &mut Complex<S>, tile: &mut PoleTile<S>) {
        let (first, mut h) = (tile.poles.start, *last);
        let poles = self.bank.values(simd, first);
        for step in 0..tile.steps.len().min(TILE_STEPS) {
            let drives = self.bank.drives(simd, first, &tile.inputs[step..], TILE_STEPS);
            h = next_state(poles, tile.unless_reset(simd, h, step), drives);
            [tile.states[0][step], tile.states[1][step]] = h;
        }
        *last = h;
    }

    /// Computes a tile's states, and their derivatives with respect to the log rates and the
    /// angles.
    #[inline(always)]
    fn pole_derivatives<S: Simd>(
        &self,
        simd: S,
        [last_h, last_e]: [&mut Complex<S>; 2],
        tile: &mut PoleTile<S>,
    ) {
        let (bank, first, mut h, mut e) = (self.bank, tile.poles.start, *last_h, *last_e);
        let (poles, rates, log_gain_slope) = (
            bank.values(simd, first),
            bank.row(simd, CoefficientRow::Rate, first),
            bank.row(simd, CoefficientRow::LogGainSlope, first),
        );
        for step in 0..tile.steps.len().min(TILE_STEPS) {
            let drives = bank.drives(simd, first, &tile.inputs[step..], TILE_STEPS);
            h = next_state(poles, tile.unless_reset(simd, h, step), drives);
            let change = next_state(poles, tile.unless_reset(simd, e, step), Vector::zero(simd));
            e = [change[0] + h[0], change[1] + h[1]];

            let (weight_re, weight_im) = (tile.weights[0][step], tile.weights[1][step]);
            let d_rate = h[0].mul_add(log_gain_slope, -change[0]) * weight_re
                + h[1].mul_add(log_gain_slope, -change[1]) * weight_im;
            tile.derivatives[0][step] = d_rate * rates;
            tile.derivatives[1][step] = change[0] * weight_im - change[1] * weight_re;
            [tile.states[0][step], tile.states[1][step]] = h;
        }
        (*last_h, *last_e) = (h, e);
    }

    /// Computes a tile's derivatives with respect to one input's taps. The index after the last
    /// input stands for the levels.
    #[inline(always)]
    fn tap_derivatives<S: Simd>(
        &self,
        simd: S,
        input: usize,
        last: &mut Complex<S>,
        tile: &mut PoleTile<S>,
    ) {
        let (first, mut f) = (tile.poles.start, *last);
        let (poles, gains) =
            (self.bank.values(simd, first), self.bank.row(simd, CoefficientRow::Gain, first));
        for step in 0..tile.steps.len().min(TILE_STEPS) {
            let drive = Vector::splat(simd, tile.inputs[input * TILE_STEPS + step]);
            f = next_state(poles, tile.unless_reset(simd, f, step), drive);
            tile.derivatives[0][step] =
                f[0].mul_add(tile.weights[0][step], f[1] * tile.weights[1][step]) * gains;
        }
        *last = f;
    }

    /// Reads a tile's inputs, resets and weights. It also copies the inputs to the result if the
    /// call asks for them.
    fn read<S: Simd>(&self, tile: &mut PoleTile<S>) {
        let region = Region { matrix: 0, rows: 0..self.bank.inputs, columns: tile.steps.clone() };
        self.inputs.read(self.isa, &region, &mut tile.inputs, TILE_STEPS);
        if self.call.inputs && tile.poles.start == 0 {
            // SAFETY: the view is an output, and there is one thread.
            unsafe { self.columns.write(self.isa, &region, &tile.inputs, TILE_STEPS) };
        }
        if let Some(resets) = self.resets {
            resets.read_flags(&Region { rows: 0..1, ..region }, &mut tile.resets, TILE_STEPS);
        }
        let Some(weights) = self.weights else { return };
        let is_constant = weights.sizes()[1] == 1;
        if is_constant && tile.steps.start > 0 {
            return;
        }
        for (part, first) in tile.weights.iter_mut().zip([0, self.bank.poles]) {
            let rows = if is_constant { 0..1 } else { tile.steps.clone() };
            let region = Region {
                matrix: 0,
                rows,
                columns: first + tile.poles.start..first + tile.poles.end,
            };
            weights.read(self.isa, &region, Vector::numbers_mut(part), Vector::<S>::LANES);
            if is_constant {
                *part = [part[0]; TILE_STEPS];
            }
        }
    }

    /// Writes blocks of the result, starting at `column`. Each block has a column for every pole.
    /// Returns the column after the last block.
    fn write<S: Simd>(
        &self,
        tile: &PoleTile<S>,
        blocks: &[[Vector<S>; TILE_STEPS]],
        mut column: usize,
    ) -> usize {
        for block in blocks {
            let columns = column + tile.poles.start..column + tile.poles.end;
            let region = Region { matrix: 0, rows: tile.steps.clone(), columns };
            // SAFETY: the view is an output, and there is one thread.
            unsafe {
                self.columns.swapped(1, 2).write(
                    self.isa,
                    &region,
                    Vector::numbers(block),
                    Vector::<S>::LANES,
                )
            };
            column += self.bank.poles;
        }
        column
    }
}

impl<S: Simd> PoleTile<S> {
    #[inline(always)]
    fn unless_reset(&self, simd: S, state: Complex<S>, step: usize) -> Complex<S> {
        if self.resets[step] == 0.0 {
            return state;
        }
        // Marking this path as cold makes the test a branch and not a select, which keeps it out of
        // the steps' dependency chain.
        cold_path();
        [Vector::zero(simd); 2]
    }
}

/// Tells the optimiser that the branch which calls it is seldom taken.
#[cold]
#[inline(always)]
fn cold_path() {}
