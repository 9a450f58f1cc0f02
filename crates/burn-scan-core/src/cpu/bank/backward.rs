//! A bank's gradients, with no states saved.
//!
//! With cotangent `g`, a pole `a` and its readout `c` get their gradients from a pass forwards. It
//! carries the state `h` and its derivative `e` by the pole:
//!
//! ```text
//! e[t] = a · e[t-1] + h[t-1]        d c = Σ g[t] · h[t]        d a = c · conj(Σ g[t] · e[t])
//! ```
//!
//! The signal and the initial state get theirs from a pass backwards, which carries the adjoint:
//!
//! ```text
//! r[t] = conj(a) · r[t+1] + c · g[t]        d s[t] = g[t] + Σ_poles Re r[t]
//! ```

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::{
    BankCall,
    panel::{BankJob, ComplexViews, SignalPanel, SignalTile, States, TILE_STEPS, unless_reset},
    poles::{Pole, Vector, next_state},
};
use crate::{
    Array, View,
    array::Unwritten,
    cpu::{Settings, memory::Strided, threads},
    simd::Isa,
};

/// The gradients of each pole's real and imaginary parts, and then of its readout's two parts.
type PoleSums = [Vec<f64>; 4];

/// The gradients of a bank's operands, in their order.
#[derive(Debug)]
pub struct Gradients {
    /// The gradient of the signal, if it was wanted.
    pub signal: Option<Array>,
    /// The gradients of the log rates, the angles and the residues, in row-major order.
    pub parameters: [Vec<f64>; 3],
    /// The gradient of each part of the initial state. The list is empty if there is no initial
    /// state.
    pub initial: Vec<Option<Array>>,
}

/// Computes a bank's gradients. `cotangents` holds the cotangent of the output and, if the last
/// state was returned, those of its two parts. `wanted` has an entry for each operand.
///
/// # Panics
///
/// If an operand's size does not fit the call.
#[track_caller]
pub fn backward(
    settings: Settings,
    call: &BankCall,
    operands: &[View],
    resets: Option<&View>,
    cotangents: &[Option<View>],
    wanted: &[bool],
) -> Gradients {
    let job = BankJob::new(Isa::detect(settings.simd), operands, resets, call);
    let result = |index: usize| {
        let like = &operands[index];
        wanted[index].then(|| Unwritten::new(settings.allocation, like.shape(), like.dtype()))
    };
    let (signal, initial) = (result(0), (4..operands.len()).map(result).collect::<Vec<_>>());
    let cotangent = |index: usize| cotangents.get(index)?.as_ref().map(Strided::of);
    let d_initial = |part| Some(Strided::of_result(Option::as_ref(initial.get(part)?)?));
    let pass = BankBackward {
        job: &job,
        cotangent: cotangent(0).map(|view| job.by_step(view)),
        last: [1, 2].map(|index| cotangent(index).map(|view| job.by_pole(view))),
        d_signal: signal.as_ref().map(|signal| job.by_step(Strided::of_result(signal))),
        d_initial: [0usize, 1].map(|part| Some(job.by_pole(d_initial(part)?))),
    };
    let parameters = parameter_gradients(&job.poles, pass.run(wanted[1..4].contains(&true)));

    // SAFETY: the panels cover every signal.
    let finished = |result: Option<Unwritten>| Some(unsafe { result?.assume_written() });
    let initial = initial.into_iter().map(finished).collect();
    Gradients { signal: finished(signal), parameters, initial }
}

/// Converts the gradients of the poles and readouts into those of the log rates, the angles and the
/// residues.
fn parameter_gradients(
    poles: &[Pole],
    [d_re, d_im, d_readout_re, d_readout_im]: PoleSums,
) -> [Vec<f64>; 3] {
    let (mut log_rates, mut angles) = (Vec::new(), Vec::new());
    for (index, Pole { polar, readout }) in poles.iter().enumerate() {
        let [re, im] = polar.value;
        let d_gain =
            (d_readout_re[index] * readout[0] + d_readout_im[index] * readout[1]) / polar.gain;
        log_rates
            .push(polar.rate * (d_gain * (1.0 - polar.gain) - d_re[index] * re - d_im[index] * im));
        angles.push(d_im[index] * re - d_re[index] * im);
    }
    let d_readout = d_readout_re.iter().chain(&d_readout_im).zip(poles.iter().cycle());
    [log_rates, angles, d_readout.map(|(sum, pole)| sum * pole.polar.gain).collect()]
}

struct BankBackward<'a> {
    job: &'a BankJob<'a>,
    cotangent: Option<Strided<'a>>,
    /// The cotangent of each part of the last state.
    last: ComplexViews<'a>,
    d_signal: Option<Strided<'a>>,
    d_initial: ComplexViews<'a>,
}

impl BankBackward<'_> {
    fn run(&self, wants_coefficients: bool) -> PoleSums {
        let (job, poles) = (self.job, self.job.poles.len());
        let zeros = || std::array::from_fn(|_| vec![0.0; poles]);
        threads::summed(job.tasks(), zeros, &|task, sums| {
            for panel in job.panels(task) {
                if wants_coefficients {
                    dispatch!(job.isa.0, simd => self.forwards(simd, &panel, sums));
                }
                if self.d_signal.is_some() || self.d_initial.iter().any(Option::is_some) {
                    dispatch!(job.isa.0, simd => self.backwards(simd, &panel));
                }
            }
        })
    }

    /// Reads the cotangent and the resets into two tiles. If either is absent, its tile stays zero.
    fn read<S: Simd>(
        &self,
        panel: &SignalPanel,
        steps: &Range<usize>,
        tiles: [&mut SignalTile<S>; 2],
    ) {
        if let Some(view) = self.cotangent {
            tiles[0].read(self.job.isa, view, panel, steps);
        }
        if let Some(view) = self.job.resets {
            tiles[1].read_flags(view, panel, steps);
        }
    }

    #[inline(always)]
    fn forwards<S: Simd>(&self, simd: S, panel: &SignalPanel, sums: &mut PoleSums) {
        let (job, zero) = (self.job, Vector::zero(simd));
        let [d_pole_re, d_pole_im, d_readout_re, d_readout_im] = sums;
        let (mut signal, mut cotangent, mut resets) = tiles(simd);
        let mut states = States::new(simd, job, panel, job.initial);
        let mut derivatives = States::new(simd, job, panel, [None; 2]);
        for steps in job.tiles() {
            signal.read(job.isa, job.signal, panel, &steps);
            self.read(panel, &steps, [&mut cotangent, &mut resets]);
            for vector in 0..panel.vectors::<S>() {
                for (index, pole) in job.poles.iter().enumerate() {
                    let (mut h, mut e) =
                        (states.get(index, vector), derivatives.get(index, vector));
                    let (mut with_h, mut with_e) = ([zero; 2], [zero; 2]);
                    for step in 0..steps.len() {
                        let (g, flags) = (*cotangent.at(step, vector), *resets.at(step, vector));
                        let before = unless_reset(h, flags);
                        e = next_state(pole.value(simd), unless_reset(e, flags), before[0]);
                        e[1] = e[1] + before[1];
                        h = next_state(pole.value(simd), before, *signal.at(step, vector));
                        for part in 0..2 {
                            with_h[part] = with_h[part] + strong_zero_times(g, h[part]);
                            with_e[part] = with_e[part] + strong_zero_times(g, e[part]);
                        }
                    }
                    states.set(index, vector, h);
                    derivatives.set(index, vector, e);
                    let ([c_re, c_im], [e_re, e_im]) =
                        (pole.readout, [with_e[0].sum(), with_e[1].sum()]);
                    d_pole_re[index] += c_re * e_re + c_im * e_im;
                    d_pole_im[index] += c_im * e_re - c_re * e_im;
                    d_readout_re[index] += with_h[0].sum();
                    d_readout_im[index] += with_h[1].sum();
                }
            }
        }
        // The last state's cotangent acts like one more readout.
        let last = States::new(simd, job, panel, self.last);
        for index in 0..job.poles.len() {
            for vector in 0..panel.vectors::<S>() {
                let ([g_re, g_im], [e_re, e_im]) =
                    (last.get(index, vector), derivatives.get(index, vector));
                d_pole_re[index] +=
                    (strong_zero_times(g_re, e_re) + strong_zero_times(g_im, e_im)).sum();
                d_pole_im[index] +=
                    (strong_zero_times(g_im, e_re) - strong_zero_times(g_re, e_im)).sum();
            }
        }
    }

    #[inline(always)]
    fn backwards<S: Simd>(&self, simd: S, panel: &SignalPanel) {
        let (job, zero) = (self.job, Vector::zero(simd));
        let (mut d_signal, mut cotangent, mut resets) = tiles(simd);
        // `adjoints` holds the gradient of the state before the earliest step that has been visited
        // so far.
        let mut adjoints = States::new(simd, job, panel, self.last);
        for steps in job.tiles().rev() {
            self.read(panel, &steps, [&mut cotangent, &mut resets]);
            for vector in 0..panel.vectors::<S>() {
                for step in 0..steps.len() {
                    *d_signal.at(step, vector) = *cotangent.at(step, vector);
                }
                for (index, pole) in job.poles.iter().enumerate() {
                    let (mut r, [re, im]) = (adjoints.get(index, vector), pole.value(simd));
                    for step in (0..steps.len()).rev() {
                        let g = *cotangent.at(step, vector);
                        for (part, weight) in r.iter_mut().zip(pole.readout) {
                            *part = g.mul_add(zero.constant(weight), *part);
                        }
                        *d_signal.at(step, vector) = *d_signal.at(step, vector) + r[0];
                        r = unless_reset(next_state([re, -im], r, zero), *resets.at(step, vector));
                    }
                    adjoints.set(index, vector, r);
                }
            }
            if let Some(view) = self.d_signal {
                // SAFETY: the view is an output, and no other task has this panel.
                unsafe { d_signal.write(job.isa, view, panel, &steps) };
            }
        }
        // SAFETY: as above.
        unsafe { adjoints.write(job, panel, self.d_initial) };
    }
}

#[inline(always)]
fn tiles<S: Simd>(simd: S) -> (SignalTile<S>, SignalTile<S>, SignalTile<S>) {
    (
        SignalTile::zeros(simd, TILE_STEPS),
        SignalTile::zeros(simd, TILE_STEPS),
        SignalTile::zeros(simd, TILE_STEPS),
    )
}

/// Multiplies a cotangent by a value. A zero cotangent gives zero, even where the value is inf or
/// NaN.
#[inline(always)]
fn strong_zero_times<S: Simd>(cotangent: Vector<S>, value: Vector<S>) -> Vector<S> {
    (cotangent * value).zero_where(cotangent, 0.0)
}
