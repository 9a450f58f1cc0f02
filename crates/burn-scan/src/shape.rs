//! Arithmetic on shapes.

use burn::tensor::Shape;

/// One number per dimension, without allocating at the usual ranks.
pub(crate) type Dims<T> = smallvec::SmallVec<[T; 5]>;

/// `shape` with `size` on `axis`.
pub(crate) fn resized(shape: &Shape, axis: usize, size: usize) -> Shape {
    let mut resized = shape.clone();
    resized[axis] = size;
    resized
}

/// Whether an offset in bytes can reach every element, so that no product of sizes wraps. An empty
/// axis counts as 1, since a state or a reduction has that size on it.
pub(crate) fn is_countable(shape: &[usize]) -> bool {
    let bytes =
        shape.iter().try_fold(size_of::<f64>(), |bytes, &size| bytes.checked_mul(size.max(1)));
    bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok())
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
