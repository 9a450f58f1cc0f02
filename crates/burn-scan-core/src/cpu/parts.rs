//! Copies between an array and evenly spaced parts of one axis.

use super::{
    Settings,
    memory::{LaneView, Sink},
    panels::Grid,
    schedule::{MOST_THREADS, TASK_WORK},
    threads,
};
use crate::{
    Array, View,
    shape::{Part, resized},
};

/// A copy costs less than a sum, so it takes more elements to be worth a thread.
const TASK_ELEMENTS: usize = 2 * TASK_WORK;

/// A copy of one part of `whole`.
///
/// # Panics
///
/// If the part does not lie within the axis.
#[track_caller]
pub fn cut(settings: Settings, whole: &View, axis: usize, part: Part) -> Array {
    check(part, whole.shape()[axis]);
    let shape = resized(whole.shape(), axis, part.count);
    let (sink, target) = Sink::new(settings.allocation, &shape, whole.dtype(), axis);
    // SAFETY: the part lies within the whole, and covers the sink.
    unsafe {
        copy(&shape, axis, [within(&LaneView::of(whole, axis), &part), target]);
        sink.into_array(settings)
    }
}

/// An array of `shape` with each view at its part, and zeros wherever there is none.
///
/// # Panics
///
/// If there is no view, or a view differs from its part in shape, or from the others in dtype.
#[track_caller]
pub fn join(settings: Settings, shape: &[usize], axis: usize, parts: &[(View, Part)]) -> Array {
    let dtype = parts[0].0.dtype();
    let mut is_covered = vec![false; shape[axis]];
    for (view, part) in parts {
        check(*part, shape[axis]);
        let expected = (&resized(shape, axis, part.count)[..], dtype);
        assert_eq!((view.shape(), view.dtype()), expected, "a view differs from its part");
        is_covered[part.range()].iter_mut().step_by(part.step).for_each(|flag| *flag = true);
    }
    let (sink, target) = Sink::new(settings.allocation, shape, dtype, axis);
    // SAFETY: the sink is row-major, and the parts lie within it.
    unsafe {
        if is_covered.contains(&false) {
            target.origin.write_bytes(0, shape.iter().product::<usize>() * dtype.size());
        }
        for (view, part) in parts {
            copy(view.shape(), axis, [LaneView::of(view, axis), within(&target, part)]);
        }
        sink.into_array(settings)
    }
}

#[track_caller]
fn check(part: Part, length: usize) {
    let last = part.count.saturating_sub(1).saturating_mul(part.step).saturating_add(part.first);
    let fits = if part.count == 0 { part.first <= length } else { last < length };
    assert!(fits && part.step > 0, "{part:?} does not lie on an axis of {length}");
}

fn within(whole: &LaneView, part: &Part) -> LaneView {
    let origin = whole.origin.wrapping_offset(part.first as isize * whole.step);
    LaneView { origin, step: whole.step.wrapping_mul(part.step as isize), ..whole.clone() }
}

/// Copies an array of `shape` from the first view to the second.
unsafe fn copy(shape: &[usize], axis: usize, views: [LaneView; 2]) {
    let mut grid = Grid { sizes: shape.into(), views: views.into_iter().collect() };
    grid.views.iter_mut().for_each(|view| view.strides.insert(axis, view.step));
    grid.coalesce();
    if grid.lanes() == 0 {
        return;
    }
    let words = match grid.views[0].format.size() {
        1 => copy_words::<u8>,
        2 => copy_words::<u16>,
        4 => copy_words::<u32>,
        _ => copy_words::<u64>,
    };
    let (size, views) = (grid.sizes[0], &grid.views);
    let tasks = (grid.lanes() / TASK_ELEMENTS).min(size).clamp(1, MOST_THREADS);
    threads::for_each(tasks, &|task| {
        let (first, end) = (task * size / tasks, (task + 1) * size / tasks);
        words(&grid, 0, end - first, [0, 1].map(|side| views[side].lane(&[first])));
    });
}

/// Copies `count` entries of dimension `dim`, including all the inner dimensions of each.
unsafe fn copy_words<W: Copy>(grid: &Grid, dim: usize, count: usize, [from, to]: [*mut u8; 2]) {
    let [read, write] = [0, 1].map(|side| grid.views[side].strides[dim]);
    let at = |i: usize, [read, write]: [isize; 2]| {
        [from.wrapping_offset(i as isize * read), to.wrapping_offset(i as isize * write)]
    };
    if let Some(&inner) = grid.sizes.get(dim + 1) {
        return (0..count)
            .for_each(|i| copy_words::<W>(grid, dim + 1, inner, at(i, [read, write])));
    }
    let run = |strides| {
        for [from, to] in (0..count).map(|i| at(i, strides)) {
            to.cast::<W>().write(from.cast::<W>().read());
        }
    };
    // The common strides are spelled out as constants, so that the compiler vectorises their loops.
    let word = size_of::<W>() as isize;
    match [read / word, write / word] {
        [1, 1] => from.cast::<W>().copy_to_nonoverlapping(to.cast(), count),
        [2, 1] => run([2 * word, word]),
        [1, 2] => run([word, 2 * word]),
        _ => run([read, write]),
    }
}
