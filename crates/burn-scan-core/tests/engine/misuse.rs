//! No safe call may reach outside a buffer, whatever it is given.

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn_scan_core::{
    Dtype, View, builtin,
    cpu::{
        Gradient, Settings, parts,
        scan::{self, Call, Saved},
        windowed,
    },
    shape::Part,
};
use rand::RngExt;

use crate::support::*;

#[track_caller]
fn assert_refused<R>(words: &str, call: impl FnOnce() -> R) {
    let panic = catch_unwind(AssertUnwindSafe(call)).err().expect("it should have panicked");
    let message = panic.downcast_ref::<String>().expect("it has a message");
    assert!(message.contains(words), "{message}");
}

#[test]
fn a_view_is_accepted_exactly_if_every_element_lies_in_its_buffer() {
    let buffer = [0f32; 24];
    let bytes: &[u8] = bytemuck::cast_slice(&buffer);
    for_seeds(300, |random| {
        let shape = [(); 3].map(|()| random.random_range(0..4));
        let strides = [(); 3].map(|()| random.random_range(-6..7i64) as isize);
        let offset = random.random_range(0..26);
        let place =
            |index: Shape| (0..3).map(|axis| index[axis] as isize * strides[axis]).sum::<isize>();
        let fits = indices(shape).all(|index| (0..24).contains(&(offset as isize + place(index))));
        assert_eq!(
            catch_unwind(|| View::new(bytes, Dtype::F32, offset, &shape, &strides)).is_ok(),
            fits
        );
    });
    assert_refused("does not lie", || View::new(&bytes[1..], Dtype::F32, 0, &[1], &[1]));
    assert_refused("does not lie", || View::new(bytes, Dtype::F32, 0, &[5], &[1 << 62]));
    assert_refused("does not lie", || View::new(bytes, Dtype::F32, 0, &[1 << 32; 2], &[0; 2]));
    assert_refused("does not lie", || View::new(bytes, Dtype::F32, 0, &[2, 2], &[1]));
}

#[test]
fn operands_that_do_not_fit_their_call_are_refused() {
    let (settings, program) = (Settings::default(), builtin::affine());
    let [right, short, long] = [[2, 5, 1], [2, 4, 1], [2, 5000, 1]]
        .map(|shape| Stored::row_major(Values::zeros(shape), Dtype::F32));
    let call = Call::plain(&program, &[2, 5, 1], 1, &[Dtype::F32]);
    let forward = |call: Call, operands: &[&Stored], resets: Option<&Stored>| {
        let mut views: Vec<View> = operands.iter().map(|array| array.view()).collect();
        scan::forward(settings, &call, &mut views, resets.map(Stored::view).as_ref())
    };
    assert_refused("operand 1 has shape", || forward(call, &[&right, &short], None));
    assert_refused("operand 2 has shape", || forward(call, &[&right; 3], None));
    assert_refused("has shape [2, 4, 1]", || forward(call, &[&right; 2], Some(&short)));
    assert_refused("no valid scan", || forward(Call { axis: 3, ..call }, &[&right; 2], None));
    let two_outputs = Call { outputs: &[Dtype::F32; 2], ..call };
    assert_refused("no valid scan", || forward(two_outputs, &[&right; 2], None));

    let backward = |cotangent: &Stored, shape: &[usize], checkpoints| {
        let saved = Saved { operands: &[right.view(), right.view()], resets: None, checkpoints };
        let wanted = [Some(Gradient { shape, dtype: Dtype::F32 })];
        scan::backward(settings, &call, saved, &mut [Some(cotangent.view())], &wanted)
    };
    assert_refused("a cotangent has shape", || backward(&short, &[2, 5, 1], None));
    assert_refused("operand 0 has shape", || backward(&right, &[2, 4, 1], None));
    let others = forward(Call { shape: &[2, 5000, 1], ..call }, &[&long; 2], None).checkpoints;
    assert_refused("another call", || backward(&right, &[2, 5, 1], others.as_ref()));

    let windows = windowed::Call { shape: &[2, 5, 1], axis: 1, elements: 5, length: 5 };
    for operands in [[&short, &right, &right], [&right, &short, &right], [&right, &right, &short]] {
        let views = operands.map(Stored::view);
        assert_refused("do not fit", || windowed::forward(settings, &windows, &views));
    }
    assert_refused("does not lie", || parts::cut(settings, &right.view(), 1, Part::run(2..6)));
}
