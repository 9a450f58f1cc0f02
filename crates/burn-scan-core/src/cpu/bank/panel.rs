//! The panels of signals that a bank's kernels work on.

use std::ops::Range;

use fearless_simd::Simd;

use super::{
    BankCall,
    poles::{Complex, Pole, Vector},
};
use crate::{
    View,
    cpu::memory::{Region, Strided},
    simd::{Isa, LANES},
};

/// Views of a state's real and imaginary parts, or of their gradients. Either may be absent.
pub(super) type ComplexViews<'a> = [Option<Strided<'a>>; 2];

/// The number of steps in a tile. A tile of the signal and one of the output fit in the first-level
/// cache together.
pub(super) const TILE_STEPS: usize = 64;

/// The least work, in steps of one pole on one panel, that is worth handing to another thread.
const TASK_WORK: usize = 1 << 13;
const MOST_TASKS: usize = 64;

/// The operands that the forward and backward passes both read. In every view, rows are steps or
/// poles, and columns are lanes.
pub(super) struct BankJob<'a> {
    pub isa: Isa,
    pub poles: Vec<Pole>,
    pub signal: Strided<'a>,
    pub initial: ComplexViews<'a>,
    pub resets: Option<Strided<'a>>,
    call: BankCall,
}

/// Up to [`LANES`] signals.
pub(super) struct SignalPanel {
    matrix: usize,
    lanes: Range<usize>,
}

impl<'a> BankJob<'a> {
    /// Checks and views the operands. They are the signal, the three parameters of [`Pole::bank`],
    /// and optionally both parts of the initial state.
    #[track_caller]
    pub fn new(isa: Isa, operands: &'a [View], resets: Option<&'a View>, call: &BankCall) -> Self {
        let poles = Pole::bank(std::array::from_fn(|i| Strided::of(&operands[1 + i]).to_vec(isa)));
        let (signal, [outer, _, inner]) = (Strided::of(&operands[0]), call.shape);
        let is_state = |part: &View| part.shape() == [outer, poles.len(), inner];
        assert!(
            !poles.is_empty()
                && operands[0].shape() == call.shape
                && [4, 6].contains(&operands.len())
                && operands[4..].iter().all(is_state),
            "the operands do not fit {call:?}",
        );
        let mut job = Self { isa, poles, signal, initial: [None; 2], resets: None, call: *call };
        job.signal = job.by_step(signal);
        job.resets = resets.map(|resets| job.by_step(Strided::of(resets)));
        if let [re, im] = &operands[4..] {
            job.initial = [re, im].map(|part| Some(job.by_pole(Strided::of(part))));
        }
        job
    }

    /// A view of an `[outer, poles, inner]` tensor. Lanes run along the larger of the other axes.
    pub fn by_pole<'b>(&self, view: Strided<'b>) -> Strided<'b> {
        let [outer, _, inner] = self.call.shape;
        if outer > inner { view.swapped(0, 2) } else { view }
    }

    /// A view of an `[outer, steps, inner]` tensor, with its steps in the order of the scan.
    pub fn by_step<'b>(&self, view: Strided<'b>) -> Strided<'b> {
        self.by_pole(if self.call.reverse { view.with_rows_reversed() } else { view })
    }

    pub fn tiles(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + use<> {
        let steps = self.call.shape[1];
        (0..steps).step_by(TILE_STEPS).map(move |first| first..steps.min(first + TILE_STEPS))
    }

    /// The number of tasks. It decides the order in which gradients are added, so it depends only
    /// on the call.
    pub fn tasks(&self) -> usize {
        let work = self.panel_count() * self.call.shape[1] * (1 + self.poles.len());
        (work / TASK_WORK).min(self.panel_count()).clamp(1, MOST_TASKS)
    }

    pub fn panels(&self, task: usize) -> impl Iterator<Item = SignalPanel> + use<> {
        let (count, tasks, lanes) = (self.panel_count(), self.tasks(), self.signal.sizes()[2]);
        (task * count / tasks..(task + 1) * count / tasks).map(move |index| {
            let (matrix, first) =
                (index / lanes.div_ceil(LANES), index % lanes.div_ceil(LANES) * LANES);
            SignalPanel { matrix, lanes: first..lanes.min(first + LANES) }
        })
    }

    fn panel_count(&self) -> usize {
        let [matrices, _, lanes] = self.signal.sizes();
        matrices * lanes.div_ceil(LANES)
    }
}

impl SignalPanel {
    /// How many vectors its lanes fill.
    pub fn vectors<S: Simd>(&self) -> usize {
        self.lanes.len().div_ceil(Vector::<S>::LANES)
    }

    fn region(&self, rows: &Range<usize>) -> Region {
        Region { matrix: self.matrix, rows: rows.clone(), columns: self.lanes.clone() }
    }
}

/// Some rows of a panel in scratch. Lanes that the panel lacks are zero.
pub(super) struct SignalTile<S: Simd>(Vec<Vector<S>>);

impl<S: Simd> SignalTile<S> {
    const ROW: usize = LANES / Vector::<S>::LANES;

    #[inline(always)]
    pub fn zeros(simd: S, rows: usize) -> Self {
        Self(vec![Vector::zero(simd); rows * Self::ROW])
    }

    #[inline(always)]
    pub fn at(&mut self, row: usize, vector: usize) -> &mut Vector<S> {
        &mut self.0[row * Self::ROW + vector]
    }

    #[inline(always)]
    pub fn rows(&mut self) -> impl Iterator<Item = &mut [Vector<S>]> {
        self.0.chunks_exact_mut(Self::ROW)
    }

    pub fn read(&mut self, isa: Isa, view: Strided, panel: &SignalPanel, rows: &Range<usize>) {
        view.read(isa, &panel.region(rows), Vector::numbers_mut(&mut self.0), LANES);
    }

    pub fn read_flags(&mut self, view: Strided, panel: &SignalPanel, rows: &Range<usize>) {
        view.read_flags(&panel.region(rows), Vector::numbers_mut(&mut self.0), LANES);
    }

    /// Copies the tile to a result, under the contract of [`Strided::write`].
    pub unsafe fn write(&self, isa: Isa, view: Strided, panel: &SignalPanel, rows: &Range<usize>) {
        view.write(isa, &panel.region(rows), Vector::numbers(&self.0), LANES);
    }
}

/// A complex number for each pole and each signal of a panel.
pub(super) struct States<S: Simd>([SignalTile<S>; 2]);

impl<S: Simd> States<S> {
    /// Reads a panel's states from `views`. An absent part is zero.
    #[inline(always)]
    pub fn new(simd: S, job: &BankJob, panel: &SignalPanel, views: ComplexViews) -> Self {
        let poles = job.poles.len();
        let mut parts = [SignalTile::zeros(simd, poles), SignalTile::zeros(simd, poles)];
        for (part, view) in parts.iter_mut().zip(views) {
            if let Some(view) = view {
                part.read(job.isa, view, panel, &(0..poles));
            }
        }
        Self(parts)
    }

    #[inline(always)]
    pub fn get(&self, pole: usize, vector: usize) -> Complex<S> {
        let at = pole * SignalTile::<S>::ROW + vector;
        [self.0[0].0[at], self.0[1].0[at]]
    }

    #[inline(always)]
    pub fn set(&mut self, pole: usize, vector: usize, [re, im]: Complex<S>) {
        *self.0[0].at(pole, vector) = re;
        *self.0[1].at(pole, vector) = im;
    }

    /// Copies the states to a result, under the contract of [`Strided::write`].
    pub unsafe fn write(&self, job: &BankJob, panel: &SignalPanel, views: ComplexViews) {
        for (part, view) in self.0.iter().zip(views) {
            if let Some(view) = view {
                part.write(job.isa, view, panel, &(0..job.poles.len()));
            }
        }
    }
}

/// Zeroes a state in the lanes whose reset flag is set.
#[inline(always)]
pub(super) fn unless_reset<S: Simd>([re, im]: Complex<S>, flags: Vector<S>) -> Complex<S> {
    [re.zero_where(flags, 1.0), im.zero_where(flags, 1.0)]
}
