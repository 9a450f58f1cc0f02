//! The forward pass, in which each unit sums one window by Horner's rule.

use super::kernel::{WindowOperands, WindowedKernel};
use crate::gpu::{code::*, grid::WorkItem};

pub(super) fn write(kernel: &WindowedKernel, work_item: &WorkItem) {
    let start = work_item.chunk * kernel.range.get() + work_item.member.rank;
    let sums = work_item.lane(kernel.sums.as_ref().expect("there are starts"));
    let open = |dtype| WindowOperands::new(kernel, work_item, start, kind_of(dtype));
    when(work_item.live & start.less(kernel.starts.get()), || {
        let sum = horner(&open(kernel.precision.working));
        sums.store(start, sum);
        when(!sum.is_finite(), || sums.store(start, by_definition(&open(kernel.precision.wide))));
    });
}

fn horner(window: &WindowOperands) -> Value {
    let sum = Registers::new(&[0.of_kind(window.y.kind)]);
    repeat(0, window.terms, 1, |turn| {
        let term = window.terms - 1 - turn;
        sum.set(&[(sum.get()[0] + window.weight(term)) * (window.x(term) * window.y)]);
    });
    sum.get()[0]
}

/// Sums the window from its first term to its last, for use when Horner's rule has overflowed. That
/// rule starts from the far end, where a product of late factors can overflow even though the early
/// factors would have made the term small.
fn by_definition(window: &WindowOperands) -> Value {
    let [product, sum] = [1, 0].map(|first| Registers::new(&[first.of_kind(window.y.kind)]));
    repeat(0, window.terms, 1, |term| {
        product.set(&[product.get()[0] * (window.x(term) * window.y)]);
        sum.set(&[sum.get()[0] + window.weight(term) * product.get()[0]]);
    });
    sum.get()[0]
}
