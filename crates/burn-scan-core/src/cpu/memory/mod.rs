//! Arrays as raw memory, and the copies between them and tiles. Nothing here knows an operator.

mod accumulate;
mod convert;
mod format;
mod interleave;
mod lanes;
mod lookahead;
mod matrix;
mod port;
mod read;
mod scratch;
mod sink;
mod square;
mod strided;
mod transpose;

pub(super) use accumulate::accumulate;
pub(super) use format::Format;
pub(super) use lanes::LaneView;
pub(super) use lookahead::Lookahead;
pub(super) use matrix::{Copier, Matrix, Site, shares_cache_sets};
pub(super) use port::{Access, Extent, Port};
pub(super) use scratch::Scratch;
pub(super) use sink::Sink;
pub use sink::{Gradient, Output};
pub(super) use strided::{Batched, Region, Strided};
