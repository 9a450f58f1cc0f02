//! Arrays as raw memory, and the copies between them and tiles. Nothing here knows an operator.

mod accumulate;
mod convert;
mod format;
mod interleave;
mod lanes;
mod matrix;
mod prefetcher;
mod read;
mod scratch;
mod sink;
mod square;
mod staging;
mod strided;
mod transpose;

pub(super) use accumulate::accumulate;
pub(super) use format::Format;
pub(super) use lanes::LaneView;
pub(super) use matrix::{Copier, Location, Matrix, shares_cache_sets};
pub(super) use prefetcher::Prefetcher;
pub(super) use scratch::Scratch;
pub(super) use sink::Sink;
pub use sink::{Gradient, Output};
pub(super) use staging::{Access, Extent, StagingBuffer};
pub(super) use strided::{Batched, Region, Strided};
