//! Shares panels among threads so that results do not depend on how many there are.

use std::ops::Range;

use super::{
    memory::View,
    panels::{Panel, Panels, Views},
    threads,
};

/// The least work, in elements, that is worth handing to another thread.
pub(super) const TASK_WORK: usize = 1 << 14;

/// More tasks than this balance the load no better.
const MOST_TASKS: usize = 128;

/// Each task that adds to sums needs a private copy of them, so those are fewer.
const MOST_SUMMING_TASKS: usize = 32;

/// Calls `task` on ranges that cover the panels. `work` is the size of the job in elements, and
/// `steps` says which steps of the summed view at an index a panel may touch.
///
/// Tasks add to private copies of any sums, which are then merged in order.
pub(super) unsafe fn distribute(
    views: &[View],
    panels: &Panels,
    work: usize,
    steps: impl Fn(usize, &Panel) -> Range<usize>,
    task: impl Fn(&[View], Range<usize>) + Sync,
) {
    let count = panels.count();
    let share = |index: usize, tasks: usize| index * count / tasks..(index + 1) * count / tasks;
    // Each task has a cost, so their number grows more slowly than the work.
    let mut tasks =
        (work / TASK_WORK).min(2 * (work / TASK_WORK).isqrt()).clamp(1, count.min(MOST_TASKS));
    if tasks == 1 {
        return task(views, 0..count);
    }
    if views.iter().all(|view| view.sums.is_none()) {
        return threads::for_each(tasks, &|index| task(views, share(index, tasks)));
    }

    let summed = || views.iter().enumerate().filter(|(_, view)| view.sums.is_some());
    let reaches = |tasks| -> Vec<Vec<Range<usize>>> {
        let of = |range: Range<usize>| {
            summed()
                .map(|(i, view)| reach(view, panels, range.clone(), |panel| steps(i, panel)))
                .collect()
        };
        (0..tasks).map(|index| of(share(index, tasks))).collect()
    };
    let total: usize = summed().map(|(_, view)| sums_of(view).1).sum();
    let affordable = (2 * total).max(work / 128);
    tasks = tasks.min(MOST_SUMMING_TASKS);
    let mut reached = reaches(tasks);
    while tasks > 2 && reached.iter().flatten().map(Range::len).sum::<usize>() > affordable {
        tasks = (tasks / 2).max(2);
        reached = reaches(tasks);
    }

    let mut copies: Vec<Vec<f64>> = reached.iter().flatten().map(|r| vec![0.0; r.len()]).collect();
    let mut unassigned = copies.iter_mut().zip(reached.iter().flatten());
    let mut redirect = |view: &View| match view.sums.as_ref().and_then(|_| unassigned.next()) {
        None => view.clone(),
        Some((copy, range)) => {
            let offset = view.origin.addr() as isize
                - sums_of(view).0.wrapping_add(range.start).addr() as isize;
            View { origin: copy.as_mut_ptr().cast::<u8>().wrapping_offset(offset), ..view.clone() }
        }
    };
    let private: Vec<Views> =
        (0..tasks).map(|_| views.iter().map(&mut redirect).collect()).collect();
    threads::for_each(tasks, &|index| task(&private[index], share(index, tasks)));

    let targets = (0..tasks).flat_map(|_| summed().map(|(_, view)| sums_of(view).0));
    for ((copy, range), sums) in copies.iter().zip(reached.iter().flatten()).zip(targets) {
        let sums = std::slice::from_raw_parts_mut(sums.add(range.start), range.len());
        sums.iter_mut().zip(copy).for_each(|(sum, part)| *sum += part);
    }
}

/// The first of a view's sums, and their number.
fn sums_of(view: &View) -> (*mut f64, usize) {
    let bytes = view.sums.as_ref().expect("the view is summed");
    (bytes.start.cast(), (bytes.end.addr() - bytes.start.addr()) / size_of::<f64>())
}

/// The range of a view's sums that some panels touch.
fn reach(
    view: &View,
    panels: &Panels,
    indices: Range<usize>,
    steps: impl Fn(&Panel) -> Range<usize>,
) -> Range<usize> {
    let (first, count) = sums_of(view);
    let tile = panels.tile(view);
    let (mut low, mut high) = (isize::MAX, 0);
    for panel in indices.map(|index| panels.get(index)) {
        let steps = steps(&panel);
        let lane = view.lane(&panel.corner).addr() as isize - first.addr() as isize;
        let corner = lane + steps.start as isize * tile.step;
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
    number(low).min(count)..(number(high) + 1).min(count)
}
