//! A bank's output and its last state.

use fearless_simd::{Simd, dispatch};

use super::{
    BankCall,
    panel::{BankJob, ComplexViews, SignalPanel, SignalTile, States, TILE_STEPS, unless_reset},
    poles::{Pole, Vector},
};
use crate::{
    Array, View,
    array::Unwritten,
    cpu::{Settings, memory::Strided, threads},
    simd::Isa,
};

/// How many poles are stepped together. These are enough to hide the latency of a step, and few
/// enough to fit the registers.
const GROUP: usize = 4;

/// The output, and then both parts of the last state if the call asks for them.
///
/// # Panics
///
/// If an operand's size does not fit the call.
#[track_caller]
pub fn forward(
    settings: Settings,
    call: &BankCall,
    operands: &[View],
    resets: Option<&View>,
) -> Vec<Array> {
    let job = BankJob::new(Isa::detect(settings.simd), operands, resets, call);
    let ([outer, _, inner], dtype) = (call.shape, operands[0].dtype());
    let output = Unwritten::new(settings.allocation, &call.shape, dtype);
    let shape = [outer, job.poles.len(), inner];
    let part = |_| Unwritten::new(settings.allocation, &shape, dtype.of_state());
    let state: Vec<Unwritten> = (0..if call.returns_state { 2 } else { 0 }).map(part).collect();

    let last_state = [0, 1].map(|part| Some(job.by_pole(Strided::of_result(state.get(part)?))));
    run(&job, job.by_step(Strided::of_result(&output)), last_state);
    // SAFETY: the panels cover every signal.
    [output].into_iter().chain(state).map(|result| unsafe { result.assume_written() }).collect()
}

fn run(job: &BankJob, output: Strided, state: ComplexViews) {
    threads::for_each(job.tasks(), &|task| {
        for panel in job.panels(task) {
            dispatch!(job.isa.0, simd => filter(simd, job, &panel, output, state));
        }
    });
}

struct ForwardTiles<S: Simd> {
    signal: SignalTile<S>,
    output: SignalTile<S>,
    resets: Option<SignalTile<S>>,
    states: States<S>,
}

#[inline(always)]
fn filter<S: Simd>(
    simd: S,
    job: &BankJob,
    panel: &SignalPanel,
    output: Strided,
    last_state: ComplexViews,
) {
    let (poles, depth) = (&job.poles, TILE_STEPS.min(job.signal.sizes()[1]));
    let mut tiles = ForwardTiles {
        signal: SignalTile::zeros(simd, depth),
        output: SignalTile::zeros(simd, depth),
        resets: job.resets.map(|_| SignalTile::zeros(simd, depth)),
        states: States::new(simd, job, panel, job.initial),
    };
    for steps in job.tiles() {
        tiles.signal.read(job.isa, job.signal, panel, &steps);
        if let Some((flags, resets)) = tiles.resets.as_mut().zip(job.resets) {
            flags.read_flags(resets, panel, &steps);
        }
        for first in (0..poles.len()).step_by(GROUP) {
            let (vectors, steps) = (panel.vectors::<S>(), steps.len());
            // With only one or two poles left, two vectors of signals are stepped together to hide
            // the latency.
            match poles.len() - first {
                1 if vectors > 1 => tiles.add::<1, 2>(simd, poles, first, vectors, steps),
                2 if vectors > 1 => tiles.add::<2, 2>(simd, poles, first, vectors, steps),
                1 => tiles.add::<1, 1>(simd, poles, first, vectors, steps),
                2 => tiles.add::<2, 1>(simd, poles, first, vectors, steps),
                3 => tiles.add::<3, 1>(simd, poles, first, vectors, steps),
                _ => tiles.add::<GROUP, 1>(simd, poles, first, vectors, steps),
            }
        }
        // SAFETY: the view is an output, and no other task has this panel.
        unsafe { tiles.output.write(job.isa, output, panel, &steps) };
    }
    // SAFETY: as above.
    unsafe { tiles.states.write(job, panel, last_state) };
}

impl<S: Simd> ForwardTiles<S> {
    /// Takes `POLES` poles, from `first` on, through a tile's steps, for `VECTORS` vectors of
    /// signals at a time. The first group of poles adds its readout to the signal, and later groups
    /// add theirs to the output so far.
    #[inline(always)]
    fn add<const POLES: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        all: &[Pole],
        first: usize,
        vectors: usize,
        steps: usize,
    ) {
        let poles: [Pole; POLES] = *all[first..].first_chunk().expect("the bank has them");
        for start in (0..vectors).step_by(VECTORS) {
            let mut states = [[[Vector::zero(simd); 2]; POLES]; VECTORS];
            for (vector, states) in (start..).zip(&mut states) {
                for (index, state) in (first..).zip(states) {
                    *state = self.states.get(index, vector);
                }
            }
            let rows = self.signal.rows().zip(self.output.rows()).take(steps);
            for (step, (signals, outputs)) in rows.enumerate() {
                for (vector, states) in (start..).zip(&mut states) {
                    if let Some(resets) = &mut self.resets {
                        for state in &mut *states {
                            *state = unless_reset(*state, *resets.at(step, vector));
                        }
                    }
                    let mut output = if first == 0 { signals[vector] } else { outputs[vector] };
                    for (pole, state) in poles.iter().zip(states) {
                        pole.step(simd, state, signals[vector], &mut output);
                    }
                    outputs[vector] = output;
                }
            }
            for (vector, states) in (start..).zip(states) {
                for (index, state) in (first..).zip(states) {
                    self.states.set(index, vector, state);
                }
            }
        }
    }
}
