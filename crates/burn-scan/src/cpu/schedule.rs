//! Shares panels among threads so that results do not depend on how many there are.

use std::ops::Range;

use super::{
    memory::View,
    panels::{Panel, Panels, Views},
    threads,
};

/// The least work, in elements of a forward sum, that is worth handing to another thread.
pub(super) const TASK_WORK: usize = 1 << 14;

/// A few tasks for each thread let the others cover for one that arrives late. Large jobs get
/// more, of this much work each.
const TASKS_PER_THREAD: usize = 4;
const LARGE_TASK_WORK: usize = 1 << 21;

/// Each task that adds to sums has a private copy of them. All copies together may take twice the
/// size of the sums, or this small a share of the work.
const MOST_SUMMING_TASKS: usize = 32;
const WORK_PER_COPIED_SUM: usize = 128;

/// Calls `task` on ranges that cover the panels. `steps` says which steps of the summed view at an
/// index a panel may touch.
pub(super) unsafe fn distribute(
    views: &[View],
    panels: &Panels,
    work: usize,
    steps: impl Fn(usize, &Panel) -> Range<usize>,
    task: impl Fn(&[View], Range<usize>) + Sync,
) {
    let count = panels.count();
    let most = (work / TASK_WORK).min(count);
    if most < 2 {
        return task(views, 0..count);
    }
    let share = |index: usize, tasks: usize| index * count / tasks..(index + 1) * count / tasks;
    if views.iter().all(|view| view.sums.is_none()) {
        let tasks =
            most.min((TASKS_PER_THREAD * rayon::current_num_threads()).max(work / LARGE_TASK_WORK));
        return threads::for_each(tasks, &|index| task(views, share(index, tasks)));
    }

    // The order of a sum depends on the tasks, so here their number depends on the job alone.
    let reaches = |tasks: usize| -> Vec<Vec<Range<usize>>> {
        let of_view =
            |index, (i, view)| reach(view, panels, share(index, tasks), |panel| steps(i, panel));
        (0..tasks)
            .map(|index| views.iter().enumerate().map(|view| of_view(index, view)).collect())
            .collect()
    };
    let affordable = (2 * views.iter().map(|view| sums_of(view).len()).sum::<usize>())
        .max(work / WORK_PER_COPIED_SUM);
    let mut reached = reaches(most.min(MOST_SUMMING_TASKS));
    while reached.len() > 2 && reached.iter().flatten().map(Range::len).sum::<usize>() > affordable
    {
        reached = reaches(reached.len().div_ceil(2));
    }

    let copies: Vec<PrivateSums> =
        reached.into_iter().map(|ranges| PrivateSums::new(views, ranges)).collect();
    threads::for_each(copies.len(), &|index| {
        task(&copies[index].views, share(index, copies.len()))
    });
    copies.iter().for_each(|copy| copy.add_to(views));
}

/// One task's views, in which sums are replaced by zeroed copies of the part that it reaches.
struct PrivateSums {
    views: Views,
    /// For each view, the index of the first copied sum, and the copy.
    parts: Vec<(usize, Vec<f64>)>,
}

impl PrivateSums {
    fn new(views: &[View], reaches: Vec<Range<usize>>) -> Self {
        let mut parts: Vec<_> =
            reaches.into_iter().map(|reach| (reach.start, vec![0.0; reach.len()])).collect();
        let mut views: Views = views.iter().cloned().collect();
        for (view, (first, copy)) in
            views.iter_mut().zip(&mut parts).filter(|(view, _)| view.sums.is_some())
        {
            let offset = offset_in_sums(view, view.origin) - (*first * size_of::<f64>()) as isize;
            view.origin = copy.as_mut_ptr().cast::<u8>().wrapping_offset(offset);
        }
        Self { views, parts }
    }

    unsafe fn add_to(&self, views: &[View]) {
        for (view, (first, copy)) in views.iter().zip(&self.parts) {
            (&mut *sums_of(view))[*first..]
                .iter_mut()
                .zip(copy)
                .for_each(|(sum, part)| *sum += part);
        }
    }
}

/// Empty for a view that is not summed.
fn sums_of(view: &View) -> *mut [f64] {
    view.sums.unwrap_or(&mut [])
}

fn offset_in_sums(view: &View, address: *mut u8) -> isize {
    address.addr().wrapping_sub(sums_of(view).addr()).cast_signed()
}

/// The range of a view's sums that some panels touch.
fn reach(
    view: &View,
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
