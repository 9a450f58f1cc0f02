//! Times our ops against Burn's own, and a user-defined operator against the built-in one.

use std::time::Duration;

use burn::tensor::{Device, Distribution, Tensor};
use burn_scan::*;
use criterion::{Criterion, criterion_group, criterion_main};

type Contender<'a, const N: usize> = (&'a str, &'a dyn Fn([Tensor<2>; N]) -> Tensor<2>);

/// Times each contender's forward pass alone, and then together with its backward pass. The inputs
/// are kept, so no op can save time by overwriting one with its output.
fn compare<const N: usize>(
    criterion: &mut Criterion,
    name: &str,
    inputs: [Tensor<2>; N],
    contenders: &[Contender<N>],
) {
    let leaves = inputs.clone().map(|input| input.autodiff().require_grad());
    let mut group = criterion.benchmark_group(name);
    for (contender, op) in contenders {
        group.bench_function(format!("forward/{contender}"), |bencher| {
            bencher.iter(|| op(inputs.clone()))
        });
        group.bench_function(format!("with backward/{contender}"), |bencher| {
            bencher.iter(|| op(leaves.clone()).backward())
        });
    }
}

fn random(shape: [usize; 2], distribution: Distribution) -> Tensor<2> {
    Tensor::random(shape, distribution, &Device::flex())
}

fn near_one(shape: [usize; 2]) -> Tensor<2> {
    random(shape, Distribution::Uniform(0.99, 1.01))
}

fn scans(criterion: &mut Criterion) {
    for (layout, shape, axis) in
        [("rows", [512, 8000], 1), ("columns", [512, 8000], 0), ("two lanes", [1 << 21, 2], 0)]
    {
        let x = near_one(shape);
        compare(
            criterion,
            &format!("cumsum, {layout}"),
            [x.clone()],
            &[("ours", &|[x]| cumsum(x, axis)), ("burn", &|[x]| x.cumsum(axis))],
        );
        compare(
            criterion,
            &format!("cumprod, {layout}"),
            [x],
            &[("ours", &|[x]| cumprod(x, axis)), ("burn", &|[x]| x.cumprod(axis))],
        );
    }
}

fn reductions(criterion: &mut Criterion) {
    let (x, target) = (near_one([512, 8000]), [512, 1]);
    compare(
        criterion,
        "sum",
        [x.clone()],
        &[("ours", &|[x]| array_reduce(x, target, Reduce::Sum)), ("burn", &|[x]| x.sum_dim(1))],
    );
    compare(
        criterion,
        "max",
        [x],
        &[("ours", &|[x]| array_reduce(x, target, Reduce::Max)), ("burn", &|[x]| x.max_dim(1))],
    );
}

fn windowed(criterion: &mut Criterion) {
    let inputs = [(); 2].map(|()| random([100_000, 400], Distribution::Normal(0.0, 1.0)));
    compare(
        criterion,
        "windowed sum",
        inputs,
        &[("ours", &|[x, y]| windowed_cumprod_sum(x, y, 1)), ("burn's x * y", &|[x, y]| x * y)],
    );
}

/// Measures the fixed cost of a call on a tiny tensor, with and without autodiff tracking.
fn small(criterion: &mut Criterion) {
    let plain = near_one([1, 300]);
    let tracked = plain.clone().autodiff().require_grad();
    let mut group = criterion.benchmark_group("300 elements");
    for (kind, x) in [("plain", &plain), ("tracked", &tracked)] {
        group.bench_function(format!("cumsum/{kind}"), |bencher| {
            bencher.iter(|| cumsum(x.clone(), 1))
        });
        group.bench_function(format!("cumprod/{kind}"), |bencher| {
            bencher.iter(|| cumprod(x.clone(), 1))
        });
        group.bench_function(format!("recurrence/{kind}"), |bencher| {
            bencher.iter(|| linear_recurrence(x.clone(), x.clone(), 1))
        });
        group.bench_function(format!("sum/{kind}"), |bencher| {
            bencher.iter(|| array_reduce(x.clone(), [1, 1], Reduce::Sum))
        });
    }
}

/// The linear recurrence, as a user would define it.
struct Affine;

#[operator]
impl Operator<2, 1> for Affine {
    fn identity(&self) -> [f64; 2] {
        [1.0, 0.0]
    }

    fn combine<N: Real>(&self, [a, b]: [N; 2], [c, d]: [N; 2]) -> [N; 2] {
        [a * c, c * b + d]
    }

    fn start(&self) -> [f64; 1] {
        [0.0]
    }

    fn step<N: Real>(&self, [h]: [N; 1], [a, b]: [N; 2]) -> [N; 1] {
        [a * h + b]
    }
}

fn recurrence(criterion: &mut Criterion) {
    let user = |inputs| {
        let [h] = scan(Affine, inputs, 1);
        h
    };
    let closure = |[a, b]: [Tensor<2>; 2]| {
        associative_scan((a, b), 1, |(a1, b1), (a2, b2)| (a1 * a2.clone(), a2 * b1 + b2)).1
    };
    let inputs = [random([512, 8000], Distribution::Uniform(0.9, 1.0)), near_one([512, 8000])];
    compare(
        criterion,
        "recurrence",
        inputs,
        &[
            ("built in", &|[a, b]| linear_recurrence(a, b, 1)),
            ("user's operator", &user),
            ("closure", &closure),
        ],
    );
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = scans, reductions, windowed, small, recurrence
}
criterion_main!(benches);
