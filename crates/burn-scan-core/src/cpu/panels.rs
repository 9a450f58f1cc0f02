//! Cuts the lanes of a job into panels. A panel is some lanes that one thread takes along the whole
//! axis.

use smallvec::SmallVec;

use super::memory::{Extent, LaneView};
use crate::{kernel::Tile, shape::Dims, simd::LANES};

pub(super) type LaneViews = SmallVec<[LaneView; 4]>;

/// The lanes of a job. `sizes` is its shape without the scanned axis, and each view is an operand
/// with a stride for each of those dimensions.
#[derive(Clone, Debug)]
pub(super) struct Grid {
    pub sizes: Dims<usize>,
    pub views: LaneViews,
}

impl Grid {
    /// The lanes of `shape` along `axis`, with no operands yet.
    pub fn along(shape: &[usize], axis: usize) -> Self {
        let sizes = shape.iter().enumerate().filter(|&(dim, _)| dim != axis);
        Self { sizes: sizes.map(|(_, &size)| size).collect(), views: LaneViews::new() }
    }

    pub fn lanes(&self) -> usize {
        self.sizes.iter().product()
    }

    /// Drops dimensions of size one, and merges two neighbouring dimensions if every operand can
    /// walk them with a single stride. At least one dimension remains.
    pub fn coalesce(&mut self) {
        for dim in (0..self.sizes.len()).rev() {
            let inner_size = self.sizes.get(dim + 1).copied();
            let merges = inner_size.is_some_and(|size| {
                let adjoins =
                    |view: &LaneView| view.strides[dim] == size as isize * view.strides[dim + 1];
                self.views.iter().all(adjoins)
            });
            if merges {
                self.sizes[dim + 1] *= self.sizes[dim];
            }
            if merges || self.sizes[dim] == 1 {
                self.sizes.remove(dim);
                for view in &mut self.views {
                    view.strides.remove(dim);
                }
            }
        }
        if self.sizes.is_empty() {
            self.push_dim(1, |_| 0);
        }
    }

    /// Adds an innermost dimension.
    pub fn push_dim(&mut self, size: usize, stride: impl Fn(&LaneView) -> isize) {
        self.sizes.push(size);
        for view in &mut self.views {
            view.strides.push(stride(view));
        }
    }

    /// Moves the owning dimensions to the front, and returns how many there are. A dimension is
    /// owning if no summed view broadcasts along it, so that lanes which differ in it never add to
    /// the same sum.
    pub fn put_owning_dims_first(&mut self) -> usize {
        let mut count = 0;
        for dim in 0..self.sizes.len() {
            let owns = |view: &LaneView| view.sums.is_none() || view.strides[dim] != 0;
            if self.views.iter().all(owns) {
                self.sizes[count..=dim].rotate_right(1);
                self.views.iter_mut().for_each(|view| view.strides[count..=dim].rotate_right(1));
                count += 1;
            }
        }
        count
    }

    /// The dimension with the most lanes, apart from `except`.
    pub fn largest_dim(&self, except: Option<usize>) -> Option<usize> {
        (0..self.sizes.len()).filter(|&dim| Some(dim) != except).max_by_key(|&dim| self.sizes[dim])
    }
}

/// A dimension, and how much of it one panel takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    pub dim: usize,
    pub size: usize,
}

impl Cut {
    /// Cuts a dimension into nearly equal pieces of at most `most` lanes. Each piece is a whole
    /// number of vectors, unless it ends the dimension.
    pub fn in_vectors(grid: &Grid, dim: usize, most: usize) -> Self {
        let vectors = grid.sizes[dim].div_ceil(LANES);
        let pieces = vectors.div_ceil((most / LANES).max(1));
        Self { dim, size: (vectors.div_ceil(pieces) * LANES).min(grid.sizes[dim]) }
    }
}

/// A tiling of a grid. Vectors run along `lanes`, and a panel may span several `columns` too.
#[derive(Clone, Debug)]
pub(super) struct Panels {
    pub lanes: Cut,
    pub columns: Option<Cut>,
    /// For each dimension: its size, and how much of it one panel takes.
    dims: Dims<(usize, usize)>,
}

/// The position and size of one panel.
#[derive(Clone, Debug)]
pub(super) struct Panel {
    /// The index of its first lane.
    pub corner: Dims<usize>,
    /// Its lanes and columns, with one step.
    pub extent: Extent,
}

impl Panels {
    pub fn new(grid: &Grid, lanes: Cut, columns: Option<Cut>) -> Self {
        let mut dims: Dims<_> = grid.sizes.iter().map(|&size| (size, 1)).collect();
        for cut in columns.into_iter().chain([lanes]) {
            dims[cut.dim].1 = cut.size;
        }
        Self { lanes, columns, dims }
    }

    pub fn count(&self) -> usize {
        self.count_from(0)
    }

    /// How many consecutive panels differ only in the dimensions from `dim` on.
    pub fn count_from(&self, dim: usize) -> usize {
        self.dims[dim..].iter().map(|&(size, piece)| size.div_ceil(piece)).product()
    }

    /// The extent of the largest panel.
    pub fn extent(&self, steps: usize) -> Extent {
        Extent { lanes: self.lanes.size, columns: self.columns.map_or(1, |cut| cut.size), steps }
    }

    pub fn get(&self, mut index: usize) -> Panel {
        let mut corner: Dims<usize> = smallvec::smallvec![0; self.dims.len()];
        for (at, &(size, piece)) in corner.iter_mut().zip(&self.dims).rev() {
            if index > 0 {
                let pieces = size.div_ceil(piece);
                (*at, index) = (index % pieces * piece, index / pieces);
            }
        }
        Panel { extent: self.extent_at(&corner), corner }
    }

    /// Moves to the next panel, without the divisions that [`Self::get`] needs. It wraps from the
    /// last panel to the first.
    #[inline]
    pub fn advance(&self, panel: &mut Panel) {
        for (at, &(size, piece)) in panel.corner.iter_mut().zip(&self.dims).rev() {
            *at += piece;
            if *at < size {
                break;
            }
            *at = 0;
        }
        panel.extent = self.extent_at(&panel.corner);
    }

    #[inline]
    fn extent_at(&self, corner: &[usize]) -> Extent {
        let taken = |cut: Cut| cut.size.min(self.dims[cut.dim].0 - corner[cut.dim]);
        Extent { lanes: taken(self.lanes), columns: self.columns.map_or(1, taken), steps: 1 }
    }

    /// The address and strides of `view` in the first panel.
    pub fn tile(&self, view: &LaneView) -> Tile {
        Tile {
            origin: view.origin,
            lane: view.strides[self.lanes.dim],
            column: self.columns.map_or(0, |cut| view.strides[cut.dim]),
            step: view.step,
            ..Tile::ABSENT
        }
    }
}
