//! The rows of each suite.

use burn::tensor::DType;
use burn_scan::tuning::SimdLevel;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random, seq::IndexedRandom};
use serde::Serialize;

use crate::{
    row::{Op, Op::*, Row, Trait},
    sequences,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
pub enum Suite {
    /// Common shapes.
    Fixed,
    /// Scans larger than the cache, compared with the time to copy as many bytes.
    Floor,
    /// Large jobs with few lanes, which are the hardest to share among threads.
    FewLanes,
    /// Tensors of 300 elements, on which the fixed cost of a call dominates.
    Small,
    /// Closures, a user's operator and the filter's features.
    Features,
    /// Additive and mixed filters, most with sizes drawn from a seed.
    Filter,
    /// A user's recurrences, from one long lane to thousands of short ones, with sizes drawn from a seed.
    Cells,
    /// The selective scan and linear attention, at the sizes of small models.
    Sequences,
    /// The selective scan and linear attention, with sizes drawn from a seed.
    DrawnSequences,
    /// One decoding step of the selective scan or linear attention, compared with the same step in
    /// Burn's ops.
    Decoding,
    /// Scans, reductions and windowed sums whose shapes, dtypes and options are drawn from a seed.
    Sweep,
}

const ROWS: [usize; 3] = [512, 8000, 1];

impl Suite {
    pub fn rows(self, seed: u64, count: usize) -> Vec<Row> {
        let cross = |ops: &[Op], shapes: &[[usize; 3]]| -> Vec<Row> {
            ops.iter()
                .flat_map(|&op| shapes.iter().map(move |&shape| Row::new(op, shape)))
                .collect()
        };
        match self {
            Self::Fixed => [
                cross(&[Cumsum], &[ROWS, [1, 1 << 22, 1]]),
                cross(&[Cumprod], &[ROWS, [1, 512, 8000], [2048, 192, 1]]),
                cross(&[Cummax, Logcumsumexp, Sum, Prod], &[ROWS]),
                cross(&[Recurrence], &[ROWS, [16, 2048, 128]]),
                cross(&[Windowed], &[[500, 400, 1]]),
            ]
            .concat(),
            Self::Floor => cross(
                &[Cumsum, Cumprod, Recurrence],
                &[[5000, 8000, 1], [1, 5000, 8000], [1, 40_000_000, 1]],
            ),
            Self::FewLanes => cross(
                &[Cumsum, Recurrence],
                &[[1, 20_000_000, 1], [32, 1_000_000, 1], [1, 200_000, 128]],
            ),
            Self::Small => cross(&[Cumsum, Cumprod, Recurrence, Sum], &[[1, 300, 1], [10, 30, 1]]),
            Self::Features => [
                cross(&[ClosureScan, ClosureReduce, UserOperator], &[[4, 100, 1], [256, 4000, 1]]),
                cross(&[ClosureFold], &[[4, 100, 1], [1, 250, 4000]]),
                [[200, 12, 8], [50_000, 24, 8]]
                    .map(|sizes| Row::filter(FilterFeatures, sizes, None))
                    .into(),
            ]
            .concat(),
            Self::Filter => filters(&mut Random::seed_from_u64(seed)),
            Self::Cells => cells(&mut Random::seed_from_u64(seed)),
            Self::Sequences => sequences::fixed(),
            Self::DrawnSequences => sequences::drawn(&mut Random::seed_from_u64(seed)),
            Self::Decoding => sequences::decoding(),
            Self::Sweep => {
                let mut random = Random::seed_from_u64(seed);
                SWEPT.iter().cycle().take(count).map(|&op| draw(op, &mut random)).collect()
            }
        }
    }
}

/// Returns two fixed rows, and then draws an additive and a mixed filter for each of several batch
/// sizes.
fn filters(random: &mut Random) -> Vec<Row> {
    let mut rows =
        vec![Row::filter(Filter, [7001, 37, 5], None), Row::filter(Filter, [50_000, 24, 8], None)];
    for count in [200, 1100, 6000, 35_000, 200_000] {
        for is_mixed in [false, true] {
            let sizes = [count, log_uniform(3.0, 64.0, random), random.random_range(3..13)];
            rows.push(Row::filter(Filter, sizes, is_mixed.then(|| log_uniform(3.0, 32.0, random))));
        }
    }
    rows
}

/// Draws five shapes for each cell: one long lane, a few long sequences, many sequences, a batch
/// with channels, and thousands of short sequences.
fn cells(random: &mut Random) -> Vec<Row> {
    let lowest_shapes =
        [[1, 100_000, 1], [2, 20_000, 1], [24, 4000, 1], [4, 400, 48], [2000, 20, 1]];
    let mut drawn = |size: usize| {
        if size == 1 { 1 } else { log_uniform(size as f64, 3.0 * size as f64, random) }
    };
    let pairs = [Neuron, Biquad, Slstm, Garch, DampedTrend]
        .into_iter()
        .flat_map(|op| lowest_shapes.map(|shape| (op, shape)));
    pairs.map(|(op, shape)| Row::new(op, shape.map(&mut drawn))).collect()
}

const SWEPT: [Op; 17] = [
    Cumsum,
    Cumprod,
    Recurrence,
    Cummax,
    Sum,
    Logcumsumexp,
    Windowed,
    Prod,
    ComplexRecurrence,
    Cumsum,
    Cummin,
    Max,
    Cumprod,
    LogSumExp,
    Recurrence,
    Mean,
    Min,
];

fn draw(op: Op, random: &mut Random) -> Row {
    // Some ops get a lower limit on their size, because the peers keep many copies of their tensors
    // for the backward pass.
    let most = match op {
        Windowed => 1e6,
        Recurrence | ComplexRecurrence | Logcumsumexp => 2e7,
        _ => 1e8,
    };
    let elements = log_uniform(100.0, most, random);
    let mut row = Row::new(op, draw_shape(elements, random));
    let floats = [
        DType::F32,
        DType::F32,
        DType::F32,
        DType::F32,
        DType::F32,
        DType::F64,
        DType::F16,
        DType::BF16,
    ];
    row.dtype = *floats.choose(random).expect("there are dtypes");
    if matches!(op, Cumsum | Cumprod | Cummax | Cummin | Sum | Prod | Max | Min)
        && random.random_bool(0.15)
    {
        row.dtype = if random.random() { DType::I32 } else { DType::I64 };
    }
    if op == Windowed && (row.shape[1] > 500 || random.random()) {
        row.window = Some(log_uniform(2.0, 64.0, random));
    }

    let transposed = random.random_bool(0.1);
    let candidates = [
        (Trait::Reverse, op.is_scan(), 0.2),
        (Trait::Exclusive, op.is_scan(), 0.15),
        (Trait::Initial, op.is_scan(), 0.15),
        (Trait::Resets, op.is_scan(), 0.15),
        (Trait::ConstantGates, matches!(op, Recurrence | ComplexRecurrence), 0.3),
        (Trait::Decaying, op.multiplies() && row.dtype.is_float(), 0.3),
        (Trait::Transposed, transposed, 1.0),
        (Trait::Sliced, !transposed, 0.1),
        (Trait::NdArray, row.dtype.size() > 2, 0.2),
        (Trait::Avx2, SimdLevel::available().contains(&SimdLevel::Avx512), 0.2),
    ];
    row.traits.extend(
        candidates
            .into_iter()
            .filter(|&(_, fits, odds)| fits && random.random_bool(odds))
            .map(|(word, ..)| word),
    );
    row
}

fn draw_shape(elements: usize, random: &mut Random) -> [usize; 3] {
    let root = (elements as f64).sqrt();
    let (length, inner) = match random.random_range(0..7) {
        0 => (random.random_range(2..16), 1),
        1 => (elements / random.random_range(1..4), 1),
        2 => {
            let inner = random.random_range(2..8);
            (log_uniform(4.0, (elements / inner) as f64, random), inner)
        }
        3 | 4 => {
            let inner = log_uniform(8.0, root * 2.0, random);
            (log_uniform(2.0, (elements / inner) as f64, random), inner)
        }
        _ => (log_uniform(16.0, (elements / 4) as f64, random), 1),
    };
    [(elements / (length * inner)).max(1), length, inner]
}

pub fn log_uniform(low: f64, high: f64, random: &mut Random) -> usize {
    random.random_range(low.ln()..high.ln()).exp().round() as usize
}
