//! Copies between a tensor and evenly spaced parts of one axis.

use super::{
    HostTensor, Isa,
    memory::{Sink, View},
    panels::Grid,
    schedule::TASK_WORK,
    threads,
};
use crate::{
    call::{Part, PartsCall},
    shape::resized,
};

/// A copy costs less than a sum, so it takes more elements to be worth a thread.
const TASK_ELEMENTS: usize = 2 * TASK_WORK;
const MOST_TASKS: usize = 16;

/// The copies below trust each tensor to be as large as the call says.
const MISSHAPEN: &str = "a tensor differs from its part in shape or dtype";

pub(crate) fn cut<T: HostTensor>(whole: &T, call: &PartsCall) -> Vec<T> {
    assert_eq!(whole.shape(), call.shape, "{MISSHAPEN}");
    let (source, isa) = (View::of(whole, call.axis), Isa::detect(None));
    let copied = |part: &Part| {
        let shape = resized(&call.shape, call.axis, part.count);
        let (sink, target) = Sink::fresh(shape.clone(), whole.dtype(), call.axis);
        // SAFETY: the part lies within the whole, and covers the sink.
        unsafe {
            copy(&shape, call.axis, [within(&source, part), target]);
            sink.into_tensor(isa)
        }
    };
    call.parts.iter().map(copied).collect()
}

/// Zeros fill whatever no tensor covers. There must be at least one.
pub(crate) fn join<T: HostTensor>(tensors: &[Option<T>], call: &PartsCall) -> T {
    let given = tensors.iter().zip(&*call.parts);
    let given = given.filter_map(|(tensor, part)| Some((tensor.as_ref()?, part)));
    let dtype = given.clone().next().expect("a part is given").0.dtype();
    for (tensor, part) in given.clone() {
        let expected = (resized(&call.shape, call.axis, part.count), dtype);
        assert_eq!((tensor.shape(), tensor.dtype()), expected, "{MISSHAPEN}");
    }
    let (sink, target) = Sink::fresh(call.shape.clone(), dtype, call.axis);
    // SAFETY: the sink is row-major, and the parts lie within it without overlap.
    unsafe {
        if given.clone().map(|(_, part)| part.count).sum::<usize>() < call.shape[call.axis] {
            target.origin.write_bytes(0, call.shape.num_elements() * dtype.size());
        }
        for (tensor, part) in given {
            copy(&tensor.shape(), call.axis, [View::of(tensor, call.axis), within(&target, part)]);
        }
        sink.into_tensor(Isa::detect(None))
    }
}

fn within(whole: &View, part: &Part) -> View {
    let origin = whole.origin.wrapping_offset(part.first as isize * whole.step);
    View { origin, step: part.step as isize * whole.step, ..whole.clone() }
}

/// From the first view to the second.
unsafe fn copy(shape: &[usize], axis: usize, views: [View; 2]) {
    let mut grid = Grid { sizes: shape.into(), views: views.into_iter().collect() };
    grid.views.iter_mut().for_each(|view| view.strides.insert(axis, view.step));
    grid.coalesce();
    let words = match grid.views[0].format.size() {
        2 => copy_words::<u16>,
        4 => copy_words::<u32>,
        _ => copy_words::<u64>,
    };
    let (size, views) = (grid.sizes[0], &grid.views);
    let tasks = (grid.lanes() / TASK_ELEMENTS).min(size).clamp(1, MOST_TASKS);
    threads::for_each(tasks, &|task| {
        let (first, end) = (task * size / tasks, (task + 1) * size / tasks);
        words(&grid, 0, end - first, [0, 1].map(|side| views[side].lane(&[first])));
    });
}

/// Copies `count` entries of dimension `dim`, and all that lies within them.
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
    // Strides that the compiler knows become vector code.
    let word = size_of::<W>() as isize;
    match [read / word, write / word] {
        [1, 1] => from.cast::<W>().copy_to_nonoverlapping(to.cast(), count),
        [2, 1] => run([2 * word, word]),
        [1, 2] => run([word, 2 * word]),
        _ => run([read, write]),
    }
}
