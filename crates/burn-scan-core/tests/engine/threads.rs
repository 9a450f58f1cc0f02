//! Work that threads share.

use std::panic::catch_unwind;

use burn_scan_core::{
    Dtype, Operator, Program, Real,
    cpu::{
        Settings,
        scan::{self, Call},
    },
    operator,
};
use rand::SeedableRng;

use crate::{
    scans::{Case, Op},
    support::*,
};

pub fn assert_same_bits_on_any_threads(work: impl Fn() -> Vec<u64> + Sync) {
    let [one, several @ ..] = [1, 2, 9].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(&work)
    });
    assert!(several.iter().all(|bits| *bits == one), "the result depends on the number of threads");
}

#[test]
fn scans_are_right_and_the_same_on_any_number_of_threads() {
    let cases = [
        (Op::Sum, [1, 140_001, 1], [1; 3]),
        (Op::LogSumExp, [2, 20_000, 1], [1; 3]),
        (Op::Product, [70, 500, 1], [1; 3]),
        (Op::Affine, [1, 3000, 30], [1, 1, 30]),
        (Op::Affine, [3, 30_000, 1], [1, 30_000, 1]),
        (Op::Affine, [4, 30, 400], [1, 30, 400]),
        (Op::Affine, [4, 30, 400], [4, 30, 1]),
        (Op::Affine, [300, 5, 20], [1, 1, 20]),
        (Op::Rotation, [2, 9000, 1], [1; 3]),
        (Op::NarrowRing, [1, 9000, 1], [1; 3]),
        (Op::NarrowRing, [1, 200, 70], [1, 1, 70]),
    ];
    for (seed, (op, shape, gates)) in (0..).zip(cases) {
        let case = Case { op, shape, dtype: Dtype::F64, settings: Settings::default(), gates };
        assert_same_bits_on_any_threads(|| case.check(&mut Random::seed_from_u64(seed)));
    }
}

#[test]
fn a_panic_in_one_task_ends_those_that_wait_for_it() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    struct FailsLater(AtomicUsize);
    #[operator]
    impl Operator<1> for FailsLater {
        fn identity(&self) -> [f64; 1] {
            [0.0]
        }

        fn combine<N: Real>(&self, [p]: [N; 1], [q]: [N; 1]) -> [N; 1] {
            assert!(self.0.fetch_add(1, Relaxed) != 5000, "from the operator");
            [p + q]
        }
    }
    let x = Stored::row_major(Values::zeros([1, 300_000, 1]), Dtype::F32);
    let outcome = catch_unwind(|| {
        let program = Program::of_operator(FailsLater(0.into()));
        let call = Call::plain(&program, &x.values.shape, 1, &[Dtype::F32]);
        scan::forward(Settings::default(), &call, &mut [x.view()], None)
    });
    assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"from the operator"));
}
