//! The coefficients of an input bank, whose poles each have their own drive.

use fearless_simd::Simd;

use super::poles::{Complex, Polar, Vector};

/// The number of lanes in the widest vector of `f64`.
const PADDING: usize = 8;

/// A bank's coefficients. Each row has an entry for each pole, and is padded with zeros.
#[derive(Clone, Debug)]
pub(super) struct InputBank {
    pub poles: usize,
    pub inputs: usize,
    stride: usize,
    /// The rows that [`CoefficientRow`] names, and then the taps of each input. Taps and levels are
    /// already multiplied by the gain.
    table: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(super) enum CoefficientRow {
    Real,
    Imaginary,
    Gain,
    Rate,
    /// `(1 - gain) / gain`.
    LogGainSlope,
    Level,
    FirstTap,
}

impl InputBank {
    /// Builds the table from the log rates, the angles, the taps and optionally the levels.
    pub fn new(parameters: Vec<Vec<f64>>) -> Self {
        let (poles, taps) = (parameters[0].len(), &parameters[2]);
        let (inputs, stride) = (taps.len() / poles, poles.next_multiple_of(PADDING));
        let mut table = vec![0.0; (CoefficientRow::FirstTap as usize + inputs) * stride];
        for pole in 0..poles {
            let Polar { value: [re, im], gain, rate } =
                Polar::new(parameters[0][pole], parameters[1][pole]);
            let level = parameters.get(3).map_or(0.0, |levels| levels[pole]);
            let pole_taps = taps.iter().skip(pole).step_by(poles).map(|tap| tap * gain);
            let column =
                [re, im, gain, rate, gain.recip() - 1.0, level * gain].into_iter().chain(pole_taps);
            column.enumerate().for_each(|(row, value)| table[row * stride + pole] = value);
        }
        Self { poles, inputs, stride, table }
    }

    #[inline(always)]
    pub fn row<S: Simd>(&self, simd: S, row: CoefficientRow, first: usize) -> Vector<S> {
        Vector::load(simd, &self.table[row as usize * self.stride + first..])
    }

    /// One vector of poles, from `first` on.
    #[inline(always)]
    pub fn values<S: Simd>(&self, simd: S, first: usize) -> Complex<S> {
        [
            self.row(simd, CoefficientRow::Real, first),
            self.row(simd, CoefficientRow::Imaginary, first),
        ]
    }

    /// The drives of one vector of poles at one step. That step's inputs lie `pitch` apart in
    /// `inputs`.
    #[inline(always)]
    pub fn drives<S: Simd>(
        &self,
        simd: S,
        first: usize,
        inputs: &[f64],
        pitch: usize,
    ) -> Vector<S> {
        let mut drives = self.row(simd, CoefficientRow::Level, first);
        for input in 0..self.inputs {
            let taps = self.row(simd, CoefficientRow::FirstTap, input * self.stride + first);
            drives = Vector::splat(simd, inputs[input * pitch]).mul_add(taps, drives);
        }
        drives
    }
}
