//! Scans and reductions with closures.

use burn::tensor::{Bool, DType, Device, Int, Tensor};
use burn_scan::*;
use proptest::prelude::*;
use rand::SeedableRng;

use crate::support::{array::*, catalogue::*, conditions::*, oracle::Problem, *};

type Affine<const D: usize> = (Tensor<D>, Tensor<D>);

fn compose<const D: usize>((a1, b1): Affine<D>, (a2, b2): Affine<D>) -> Affine<D> {
    (a1 * a2.clone(), a2 * b1 + b2)
}

fn devices() -> Vec<Device> {
    let plain = crate::target::devices().into_iter().map(Device::autodiff);
    plain.chain([main_device().autodiff().gradient_checkpointing()]).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_scan_of_affine_maps_matches_the_oracle(
        (shape, axis) in shapes_with_axis(3000), reverse: bool, conditions in conditions(&[DType::F64]),
    ) {
        let (random, device) = (&mut Random::seed_from_u64(conditions.seed), conditions.device());
        let [a, b, g] = [(); 3].map(|()| Array::uniform(shape, DType::F64, random));
        let [a_leaf, b_leaf] = [(&a, 0), (&b, 1)].map(|(array, i)| array.tensor(DType::F64, conditions.layout(i), &device).require_grad());
        let (_, h): Affine<4> = associative_scan((a_leaf.clone(), b_leaf.clone()), directed(axis, reverse, false), compose);
        let grads = (h.clone() * g.tensor(DType::F64, Layout::RowMajor, &device)).sum().backward();

        let problem = Problem { op: Op::Recurrence, shape, axis, reverse, exclusive: false, inputs: vec![a, b], initial: vec![], resets: None, cotangents: vec![g] };
        let want = problem.solve();
        want.results[0].check("h", h);
        want.gradients[0].check("da", a_leaf.grad(&grads).unwrap_or_else(|| a_leaf.zeros_like()));
        want.gradients[1].check("db", b_leaf.grad(&grads).unwrap());
    }

    #[test]
    fn reductions_keep_operand_order(shape in shapes(600), axes in 0..16u8, seed: u64) {
        let target = squeezed(shape, axes);
        prop_assume!((0..4).all(|axis| shape[axis] > 0 || target[axis] == 0));
        let x = Array::uniform(shape, DType::F64, &mut Random::seed_from_u64(seed));
        let corner = |last: bool| -> Vec<f64> {
            let source = |index: Shape| std::array::from_fn(|d| if last && target[d] == 1 { shape[d] - 1 } else { index[d] });
            indices(target).map(|index| x[source(index)]).collect()
        };
        let tensor: Tensor<4> = x.tensor(DType::F64, Layout::RowMajor, &main_device());
        for last in [false, true] {
            let pick = |p, q| if last { q } else { p };
            assert_eq!(values(associative_reduce(tensor.clone(), target, pick)), corner(last));
            assert_eq!(values(array_reduce_with(tensor.clone(), target, pick)), corner(last));
        }
        let sums = values(array_reduce(tensor.clone(), target, Reduce::Sum));
        assert_within(&values(associative_reduce(tensor.clone(), target, |p, q| p + q)), &sums, 1e-12);
        assert_within(&values(array_reduce_with(tensor, target, |p, q| p + q)), &sums, 1e-12);
    }
}

#[test]
fn a_tuple_closure() {
    for device in devices() {
        let [a, b] = [[2., 3., 4.], [1.; 3]]
            .map(|data| Tensor::<1>::from_floats(data, &device).require_grad());
        let (_, h) = associative_scan((a.clone(), b.clone()), 0, compose);
        assert_eq!(values(h.clone()), [1., 4., 17.]);
        assert_eq!(gradients(h.clone(), h.ones_like(), [&a, &b]), [[0., 5., 4.], [16., 5., 1.]]);
    }
}

#[test]
fn matrix_products_keep_operand_order() {
    for device in devices() {
        let (p, q) = ([1., 1., 0., 1.], [1., 0., 1., 1.]);
        let matrices = Tensor::<2>::from_floats([p, q], &device).reshape([2, 2, 2]);
        let scanned = |scan| values(associative_scan(matrices.clone(), scan, Tensor::<3>::matmul));
        assert_eq!(scanned(Scan::along(0)), [p, [2., 1., 1., 1.]].concat());
        assert_eq!(scanned(Scan::along(0).reverse()), [[1., 1., 1., 2.], q].concat());

        let matrices =
            Tensor::<3>::from_floats([2., 3., 4., 5.].map(|a| [[a, 1.], [0., 1.]]), &device);
        for matrices in [matrices.clone().without_autodiff(), matrices.require_grad()] {
            assert_eq!(
                values(associative_reduce(matrices, [2, 2], |earlier, later| later.matmul(earlier)))
                    [1],
                86.0
            );
        }
    }
}

#[test]
fn a_fold_that_is_not_associative() {
    for device in devices() {
        let x = Tensor::<2>::from_floats([[1., 2.], [3., 5.]], &device).require_grad();
        let folded = array_reduce_with(x.clone(), [1], |p, q| p.clone() * p + q);
        assert_eq!(values(folded.clone()), [23.0]);
        assert_eq!(gradients(folded.clone(), folded.ones_like(), [&x]), [[12., 6., 6., 1.]]);
    }
}

#[test]
fn gradients_reach_captured_tensors() {
    let device = main_device();
    let (x, c) = (f64s::<1>([0.3, -0.2, 0.5, 0.1, 0.7], &device), f64s::<1>([0.4], &device));
    check_gradients((x, c), |(x, c)| {
        let combine = |p: Tensor<1>, q: Tensor<1>| p.clone() + q.clone() + c.clone() * p * q;
        (
            associative_scan(x.clone(), 0, combine),
            associative_reduce(x.clone(), [1], combine),
            array_reduce_with(x, [1], combine),
        )
    })
    .unwrap();
}

#[test]
fn members_may_be_int_or_bool_and_differ_in_rank() {
    for device in devices() {
        let counts = Tensor::<2, Int>::from_data([[1, 2], [3, 4], [5, 6]], &device);
        let flags = Tensor::<1, Bool>::from_data([true, true, false], &device);
        let (sums, parities) =
            associative_scan((counts.clone(), flags.clone()), 0, |(p, s), (q, t)| {
                (p + q, s.bool_xor(t))
            });
        assert_eq!(
            (values(sums), values(parities)),
            (vec![1., 2., 4., 6., 9., 12.], vec![1., 0., 0.])
        );
        assert_eq!(values(array_reduce_with(counts, [2], |p, q| p * 10 + q)), [135., 246.]);
        assert_eq!(values(associative_reduce(flags, [1], Tensor::bool_and)), [0.]);
    }
}
