//! Horner's rule for one start in each unit.

use super::kernel::{Window, Windows};
use crate::gpu::{code::*, grid::Seat};

pub(super) fn write(windows: &Windows, seat: &Seat) {
    let start = seat.piece * windows.range.get() + seat.place.rank;
    let sums = seat.lane(windows.sums.as_ref().expect("there are starts"));
    let open = |dtype| Window::new(windows, seat, start, kind_of(dtype));
    when(seat.live & start.less(windows.starts.get()), || {
        let sum = horner(&open(windows.precision.working));
        sums.store(start, sum);
        when(!sum.is_finite(), || sums.store(start, by_definition(&open(windows.precision.wide))));
    });
}

fn horner(window: &Window) -> Value {
    let sum = Registers::new(&[0.of_kind(window.y.kind)]);
    repeat(0, window.terms, 1, |turn| {
        let term = window.terms - 1 - turn;
        sum.set(&[(sum.get()[0] + window.weight(term)) * (window.x(term) * window.y)]);
    });
    sum.get()[0]
}

/// First term first. Horner's rule starts from the far end, and so can overflow on a suffix that a
/// small prefix would have brought back.
fn by_definition(window: &Window) -> Value {
    let [product, sum] = [1, 0].map(|first| Registers::new(&[first.of_kind(window.y.kind)]));
    repeat(0, window.terms, 1, |term| {
        product.set(&[product.get()[0] * (window.x(term) * window.y)]);
        sum.set(&[sum.get()[0] + window.weight(term) * product.get()[0]]);
    });
    sum.get()[0]
}
