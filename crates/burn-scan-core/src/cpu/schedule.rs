//! Shares panels among threads so that results do not depend on how many there are.

use std::{ops::Range, sync::OnceLock};

use super::{
    memory::LaneView,
    panels::{LaneViews, Panel, Panels},
    threads,
};

/// The least work, in elements of a forward sum, that is worth handing to another thread.
pub(super) const TASK_WORK: usize = 1 << 14;

/// Each thread gets a few tasks, so that the others can cover for a thread that starts late. A
/// large job gets more tasks than that, each of `LARGE_TASK_WORK`.
const TASKS_PER_THREAD: usize = 4;
const LARGE_TASK_WORK: usize = 1 << 21;

/// When the order of additions depends on how a job is cut into tasks, a large job is cut for this
/// many threads on every machine, so that the result is the same everywhere.
pub(super) const MOST_THREADS: usize = 64;

/// A job can afford to zero and merge one private sum for this many of its elements.
const ELEMENTS_PER_COPIED_SUM: usize = 16;

/// Calls `task` in parallel on ranges that cover `0..count`. `work` is the cost of the whole job,
/// which decides how many ranges there are.
pub(super) fn share(count: usize, work: usize, task: impl Fn(Range<usize>) + Sync) {
    let most = (work / TASK_WORK).min(count);
    if most < 2 {
        return task(0..count);
    }
    let tasks = most.min((TASKS_PER_THREAD * threads::available()).max(work / LARGE_TASK_WORK));
    threads::for_each(tasks, &|index| task(piece(count, index, tasks)));
}

/// How many private copies of its `sums` a job with this many elements can afford.
pub(super) fn affordable_copies(elements: usize, sums: usize) -> usize {
    (elements / ELEMENTS_PER_COPIED_SUM / sums.max(1)).clamp(2, MOST_THREADS)
}

/// Shares panels among threads when several panels add to the same sums.
///
/// Each task adds to private copies of the sums, which are then merged in order. The number of
/// tasks depends only on the job. `steps` is given a view's index and a panel, and returns the
/// steps of that view which the panel may touch.
pub(super) unsafe fn share_with_copies(
    views: &[LaneView],
    panels: &Panels,
    [work, elements]: [usize; 2],
    steps: impl Fn(usize, &Panel) -> Range<usize>,
    task: impl Fn(&[LaneView], Range<usize>) + Sync,
) {
    let count = panels.count();
    let most = (work / TASK_WORK).min(count);
    if most < 2 || views.iter().all(|view| view.sums.is_none()) {
        return share(count, work, |indices| task(views, indices));
    }
    let reaches = |tasks: usize| -> Vec<Vec<Range<usize>>> {
        let of_view = |index, (i, view)| {
            reach(view, panels, piece(count, index, tasks), |panel| steps(i, panel))
        };
        (0..tasks)
            .map(|index| views.iter().enumerate().map(|view| of_view(index, view)).collect())
            .collect()
    };
    let affordable = (2 * views.iter().map(|view| sums_of(view).len()).sum::<usize>())
        .max(elements / ELEMENTS_PER_COPIED_SUM);
    let mut reached = reaches(most.min(MOST_THREADS));
    while reached.len() > 2 && reached.iter().flatten().map(Range::len).sum::<usize>() > affordable
    {
        reached = reaches(reached.len().div_ceil(2));
    }

    let copies: Vec<OnceLock<PrivateSums>> = reached.iter().map(|_| OnceLock::new()).collect();
    threads::for_each(copies.len(), &|index| {
        let copy = copies[index].get_or_init(|| PrivateSums::new(views, &reached[index]));
        task(&copy.views, piece(count, index, copies.len()))
    });
    PrivateSums::merge(&copies, views);
}

/// One of `pieces` even ranges that cover `0..count`.
fn piece(count: usize, index: usize, pieces: usize) -> Range<usize> {
    index * count / pieces..(index + 1) * count / pieces
}

/// One task's views. Each summed view points at a zeroed private copy of the sums that the task
/// touches.
pub(super) struct PrivateSums {
    pub views: LaneViews,
    /// For each view, the index of the first copied sum, and the copy.
    parts: Vec<(usize, Vec<f64>)>,
}

impl PrivateSums {
    /// Makes a private copy of the range of sums that `reaches` gives for each view. A view with an
    /// empty range is left as it is.
    pub fn new(views: &[LaneView], reaches: &[Range<usize>]) -> Self {
        let mut parts: Vec<_> =
            reaches.iter().map(|reach| (reach.start, vec![0.0; reach.len()])).collect();
        let mut views: LaneViews = views.iter().cloned().collect();
        for (view, (first, copy)) in views.iter_mut().zip(&mut parts) {
            if !copy.is_empty() {
                let offset =
                    offset_in_sums(view, view.origin) - (*first * size_of::<f64>()) as isize;
                view.origin = copy.as_mut_ptr().cast::<u8>().wrapping_offset(offset);
            }
        }
        Self { views, parts }
    }

    /// Adds the copies, in order, to the sums of the views that they were made from.
    pub unsafe fn merge(copies: &[OnceLock<Self>], views: &[LaneView]) {
        for (index, view) in views.iter().enumerate() {
            let parts = copies.iter().filter_map(|copy| Some(&copy.get()?.parts[index]));
            let count = sums_of(view).len();
            let work = parts.clone().map(|(_, part)| part.len()).sum();
            share(count, work, |piece| {
                for (first, part) in parts.clone() {
                    let (start, end) = (piece.start.max(*first), piece.end.min(first + part.len()));
                    for at in start..end {
                        *sums_of(view).cast::<f64>().add(at) += *part.get_unchecked(at - first);
                    }
                }
            });
        }
    }
}

/// The sums that a view adds to. The slice is empty for a view that is not summed.
pub(super) fn sums_of(view: &LaneView) -> *mut [f64] {
    view.sums.unwrap_or(&mut [])
}

fn offset_in_sums(view: &LaneView, address: *mut u8) -> isize {
    address.addr().wrapping_sub(sums_of(view).addr()).cast_signed()
}

/// The range of a view's sums that some panels touch.
fn reach(
    view: &LaneView,
    panels: &Panels,
    indices: Range<usize>,
    steps: impl Fn(&Panel) -> Range<usize>,
) -> Range<usize> {
    let Some(sums) = view.sums else { return 0..0 };
    let tile = panels.tile(view);
    let (mut low, mut high) = (isize::MAX, 0);
    for panel in indices.map(|index| panels.get(index)) {
        let steps = steps(&panel);
        let corner =
            offset_in_sums(view, view.lane(&panel.corner)) + steps.start as isize * tile.step;
        let edges = [
            (panel.extent.lanes, tile.lane),
            (panel.extent.columns, tile.column),
            (steps.len(), tile.step),
        ]
        .map(|(size, stride)| size.saturating_sub(1) as isize * stride);
        low = low.min(corner + edges.iter().map(|&edge| edge.min(0)).sum::<isize>());
        high = high.max(corner + edges.iter().map(|&edge| edge.max(0)).sum::<isize>());
    }
    let number = |bytes: isize| bytes.max(0) as usize / size_of::<f64>();
    number(low).min(sums.len())..(number(high) + 1).min(sums.len())
}
