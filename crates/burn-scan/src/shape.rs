//! Arithmetic on shapes.

use burn::tensor::Shape;
use burn_scan_core::shape::Dims;

/// `shape` with `size` on `axis`.
pub(crate) fn resized(shape: &Shape, axis: usize, size: usize) -> Shape {
    let mut resized = shape.clone();
    resized[axis] = size;
    resized
}

/// The shape in which each run of reduced axes is one axis, and the reduced axes of that shape.
pub(crate) fn merge_neighbours(shape: &[usize], axes: &[usize]) -> (Shape, Dims<usize>) {
    let (mut sizes, mut reduced) = (Dims::<usize>::new(), Dims::new());
    for (axis, &size) in shape.iter().enumerate().filter(|&(_, &size)| size != 1) {
        let follows_reduced = reduced.last().is_some_and(|&last| last + 1 == sizes.len());
        match (axes.contains(&axis), sizes.last_mut()) {
            (true, Some(run)) if follows_reduced => *run *= size,
            (is_reduced, _) => {
                reduced.extend(is_reduced.then_some(sizes.len()));
                sizes.push(size);
            }
        }
    }
    (sizes[..].into(), reduced)
}

/// What shapes of one rank broadcast to, if they do.
pub(crate) fn broadcast(shapes: impl IntoIterator<Item = Shape>) -> Option<Shape> {
    let mut shapes = shapes.into_iter();
    let mut common = shapes.next()?;
    for shape in shapes {
        for (common, &size) in common.iter_mut().zip(shape.iter()) {
            match *common {
                1 => *common = size,
                _ if size == 1 || size == *common => {}
                _ => return None,
            }
        }
    }
    Some(common)
}
