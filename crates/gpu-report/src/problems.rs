//! The ops and shapes that are timed. `peers.py` defines the same ops.

use burn::tensor::{Device, Distribution, Tensor};
use burn_scan::*;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};

/// Burn's scans take quadratic time, and would run for minutes on longer lanes.
const LONGEST_FOR_BURN: usize = 1 << 14;

/// How many shapes are drawn for each op.
const DRAWS: usize = 4;

/// The terms in a window, and the order of a series.
pub const WINDOW: usize = 32;
pub const ORDER: usize = 8;

/// The size of the selective scan's state, and of a key or a value in attention.
pub const STATE: usize = 16;
pub const HEAD: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Cumsum,
    Cumprod,
    Cummax,
    Logcumsumexp,
    Recurrence,
    Windowed,
    Sum,
    Max,
    LogSumExp,
    /// The classic filter's Gaussian series. Its shape is rows, lags and 1.
    Series,
    /// A linear recurrence whose gate is shared along the last axis.
    SharedGate,
    /// A recurrence of the user's own: [`TanhCell`].
    Cell,
    /// The selective scan. Its shape is batch, length and channels, as it is for the next two ops.
    Selective,
    Attention,
    DeltaRule,
}

/// `h = tanh(a·h + b)`, which no `combine` can regroup.
struct TanhCell;

#[operator]
impl burn_scan::Recurrence<2, 1, 1> for TanhCell {
    fn start(&self) -> [f64; 1] {
        [0.0]
    }

    fn step<N: Real>(&self, [h]: [N; 1], [a, b]: [N; 2]) -> ([N; 1], [N; 1]) {
        let next = (a * h + b).tanh();
        ([next], [next])
    }
}

use Op::*;

/// The ops that work along any axis.
const ALONG_AN_AXIS: [Op; 9] =
    [Cumsum, Cumprod, Cummax, Logcumsumexp, Recurrence, Windowed, Sum, Max, LogSumExp];

/// The layers of sequence models. Their channels are a multiple of [`HEAD`].
const LAYERS: [Op; 5] = [SharedGate, Cell, Selective, Attention, DeltaRule];

/// An f32 op along the middle axis.
#[derive(Clone, Copy)]
pub struct Problem {
    pub op: Op,
    pub shape: [usize; 3],
    /// Whether the backward pass is timed too.
    pub backward: bool,
}

/// The shapes that the kernels have targets for.
pub fn fixed() -> Vec<Problem> {
    let large = [[8 * 1536, 4096, 1], [16, 16384, 128], [1, 1 << 28, 1], [1, 1 << 24, 2]];
    let streams = large
        .into_iter()
        .flat_map(|shape| [Cumsum, Cumprod, Recurrence, Sum].map(|op| (op, shape)));
    let usual = ALONG_AN_AXIS.map(|op| (op, [512, 8000, 1]));
    let layers = [[8, 2048, 1536], [1, 8192, 512]]
        .into_iter()
        .flat_map(|shape| LAYERS.map(|op| (op, shape)));
    both_passes(streams.chain(usual).chain(layers).chain([(Series, [1 << 21, 24, 1])]))
}

/// Shapes with many lanes, few lanes and one, for the CPU engine.
pub fn for_many_cores() -> Vec<Problem> {
    let shapes =
        [[512, 8000, 1], [16, 16384, 128], [32, 1_000_000, 1], [1, 250_000, 128], [1, 1 << 25, 1]];
    let scans = shapes.into_iter().flat_map(|shape| [(Cumsum, shape), (Recurrence, shape)]);
    both_passes(
        scans
            .chain(LAYERS.map(|op| (op, [4, 1024, 256])))
            .chain([(Windowed, [512, 8000, 1]), (Series, [1 << 18, 24, 1])]),
    )
}

/// Small problems, which only show that every op runs.
pub fn small() -> Vec<Problem> {
    let scans = ALONG_AN_AXIS.into_iter().chain([Series]).map(|op| (op, [8, 100, 1]));
    both_passes(scans.chain(LAYERS.map(|op| (op, [2, 20, HEAD]))))
}

/// Each op on several shapes of 10^4 to 10^8 elements, which are drawn from a seed.
pub fn random_shapes(seed: u64) -> Vec<Problem> {
    let mut random = Random::seed_from_u64(seed);
    let draw = |op| {
        if LAYERS.contains(&op) {
            let [batch, length, heads] =
                [1..17, 128..4097, 2..25].map(|sizes| random.random_range(sizes));
            return (op, [batch, length, heads * HEAD]);
        }
        // Sizes are drawn as their powers of ten. Half of the shapes are scanned along their last axis.
        let elements: f64 = random.random_range(4.0..8.0);
        let length = random.random_range(0.5..elements);
        let lanes = elements - length;
        let inner = if random.random() { random.random_range(0.0..lanes) } else { 0.0 };
        (op, [lanes - inner, length, inner].map(|power| 10f64.powf(power).round() as usize))
    };
    both_passes([&ALONG_AN_AXIS[..], &LAYERS].concat().repeat(DRAWS).into_iter().map(draw))
}

fn both_passes(cases: impl Iterator<Item = (Op, [usize; 3])>) -> Vec<Problem> {
    let both = |(op, shape)| [false, true].map(|backward| Problem { op, shape, backward });
    cases.flat_map(both).collect()
}

impl Problem {
    /// The first cells of the problem's row in a table: its op, its shape and its passes.
    pub fn cells(&self) -> [String; 3] {
        let passes = if self.backward { "with backward" } else { "forward" };
        [format!("{:?}", self.op), format!("{:?}", self.shape), passes.into()]
    }

    pub fn inputs(&self, device: &Device) -> Vec<Tensor<3>> {
        let draw = |shape: [usize; 3], low, high| {
            Tensor::random(shape, Distribution::Uniform(low, high), device)
        };
        let shape @ [batch, length, channels] = self.shape;
        // Products of factors this close to 1 stay in range along the whole lane.
        let spread = (length as f64).sqrt().recip();
        match self.op {
            Cumprod => vec![draw(shape, 1.0 - spread, 1.0 + spread)],
            Recurrence | Windowed | Cell => vec![draw(shape, 0.0, 1.0), draw(shape, -1.0, 1.0)],
            SharedGate => vec![draw(shape, -1.0, 1.0), draw([batch, length, 1], 0.0, 1.0)],
            Selective => {
                let [b, c] = [(); 2].map(|()| draw([batch, length, STATE], -1.0, 1.0));
                let rates = draw([1, channels, STATE], -2.0, 0.0);
                vec![draw(shape, -1.0, 1.0), draw(shape, 0.0, 0.1), rates, b, c]
            }
            Attention | DeltaRule => {
                // Keys this small have a norm below 1, so the delta rule is stable.
                let mut inputs = Vec::from([(); 3].map(|()| draw(shape, -0.125, 0.125)));
                let by_head = [batch, length, channels / HEAD];
                inputs.push(draw(by_head, -0.1, 0.0));
                inputs.extend((self.op == DeltaRule).then(|| draw(by_head, 0.0, 1.0)));
                inputs
            }
            Series => {
                let shapes = [shape, [1, length, 1], [1, length, 1], [1, length, ORDER]];
                shapes.map(|shape| draw(shape, -1.0, 1.0)).into()
            }
            _ => vec![draw(shape, -1.0, 1.0)],
        }
    }

    pub fn ours(&self, inputs: &[Tensor<3>]) -> Tensor<3> {
        let (input, [outer, length, inner]) = (|index: usize| inputs[index].clone(), self.shape);
        let reduced = |reduction| array_reduce(input(0), [outer, 1, inner], reduction);
        match self.op {
            Cumsum => cumsum(input(0), 1),
            Cumprod => cumprod(input(0), 1),
            Cummax => cummax(input(0), 1),
            Logcumsumexp => logcumsumexp(input(0), 1),
            Recurrence => linear_recurrence(input(0), input(1), 1),
            SharedGate => linear_recurrence(input(1), input(0), 1),
            Cell => {
                let [h] = recur(TanhCell, [input(0), input(1)], 1);
                h
            }
            Selective => {
                selective_scan(input(0), input(1), input(2).squeeze_dim(0), input(3), input(4), 1)
            }
            Attention | DeltaRule => {
                let [q, k, v] = [0, 1, 2]
                    .map(|index| input(index).reshape([outer, length, inner / HEAD, HEAD]));
                let mut update = Update::default().log_decay(input(3).unsqueeze_dim(3));
                if self.op == DeltaRule {
                    update = update.delta_rule(input(4).unsqueeze_dim(3));
                }
                linear_attention(q, k, v, update, 1).reshape(self.shape)
            }
            Windowed => windowed_cumprod_sum(input(0), input(1), Window::along(1).length(WINDOW)),
            Sum => reduced(Reduce::Sum),
            Max => reduced(Reduce::Max),
            LogSumExp => reduced(Reduce::LogSumExp),
            Series => {
                let [centres, log_widths] = [1, 2].map(|index| input(index).reshape([length]));
                let curves = Some((Modes { centres, log_widths, mixing: None }, input(3)));
                let series = GaussianSeries { curves, slopes: None, intercepts: None };
                gaussian_series(input(0).reshape([outer, length]), series).unsqueeze_dim(2)
            }
        }
    }

    /// Burn's own op for this problem, if it has one that finishes in a reasonable time.
    pub fn burn_builtin(&self) -> Option<fn(Tensor<3>) -> Tensor<3>> {
        match self.op {
            Sum => Some(|x| x.sum_dim(1)),
            Max => Some(|x| x.max_dim(1)),
            _ if self.shape[1] > LONGEST_FOR_BURN => None,
            Cumsum => Some(|x| x.cumsum(1)),
            Cumprod => Some(|x| x.cumprod(1)),
            Cummax => Some(|x| x.cummax(1)),
            _ => None,
        }
    }

    /// The fewest bytes that the forward pass can move, as a multiple of the bytes moved by copying
    /// a tensor of the problem's shape.
    pub fn copies(&self) -> f64 {
        match self.op {
            Sum | Max | LogSumExp | Series => 0.5,
            Recurrence | Windowed | Cell | Selective => 1.5,
            Attention | DeltaRule => 2.0,
            _ => 1.0,
        }
    }
}
