//! Tensors as memory, and the copies between them and tiles. Nothing here knows an operator.

mod accumulate;
mod buffer;
mod convert;
mod format;
mod interleave;
mod matrix;
mod pages;
mod port;
mod read;
mod scratch;
mod square;
mod strided;
mod transpose;
mod view;

pub(super) use accumulate::accumulate;
pub(super) use buffer::Sink;
pub(super) use format::Format;
pub(super) use matrix::{Copier, Matrix, Site, shares_cache_sets};
pub(super) use port::{Access, Extent, Port};
pub(super) use scratch::Scratch;
pub(super) use strided::{Output, Region, Strided};
pub(super) use view::View;
pub(crate) use view::{HostTensor, Storage};
