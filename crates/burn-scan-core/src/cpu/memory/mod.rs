//! Arrays as raw memory, and the copies between them and tiles. Nothing here knows an operator.
//!
//! A vector kernel needs adjacent lanes of 32- or 64-bit numbers, and many arrays are not stored
//! that way. In a row-major `[16, 1000]` array that is scanned along its last axis, neighbouring
//! lanes are 1000 elements apart. So a few steps at a time are transposed into scratch, where the
//! kernel runs, and the results are transposed back:
//!
//! ```text
//! in memory           in scratch
//! a0 a1 a2 ...        a0 b0 c0 ...    one vector holds step 0 of lanes a, b, c, ...
//! b0 b1 b2 ...   ->   a1 b1 c1 ...
//! c0 c1 c2 ...        a2 b2 c2 ...
//! ```
//!
//! - A [`LaneView`] describes an operand, and a [`Sink`] allocates a result.
//! - A [`StagingBuffer`] turns part of an operand into a tile, and copies only if it must.
//! - A [`Copier`] does one such copy, with a kernel from `convert`, `transpose` or `interleave`.
//! - [`Strided`] gives the fused kernels bounds-checked copies, and [`Prefetcher`] fetches their
//!   next block.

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
