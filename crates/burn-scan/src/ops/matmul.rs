//! A matrix product that keeps every digit of f32.
//!
//! On recent NVIDIA cards Burn's `matmul` rounds f32 operands to TF32, which has 11 significant
//! bits. A series near 1,013 would then be seen in steps of 0.5. `clippy.toml` forbids `matmul`
//! everywhere but here.

use burn::tensor::{DType, Tensor};

use crate::{Reduce, array_reduce, kernels::Kernels};

/// `left` is taken a few rows at a time, so that about this many products exist at once.
const PRODUCTS_AT_ONCE: usize = 1 << 24;

/// `left · right`, where `left` is a small matrix of parameters and `right` has a column for each
/// row of the data.
pub(super) fn matmul(left: Tensor<2>, right: Tensor<2>) -> Tensor<2> {
    let is_on_cpu = Kernels::of_device(right.device().as_dispatch()) == Some(Kernels::Cpu);
    let [inner, columns] = right.dims();
    if is_on_cpu || right.dtype() != DType::F32 || inner * columns == 0 {
        #[expect(clippy::disallowed_methods, reason = "only f32 on a GPU is rounded")]
        return left.matmul(right);
    }
    let parts = left.split(PRODUCTS_AT_ONCE.div_ceil(inner * columns), 0).into_iter().map(|part| {
        let rows = part.dims()[0];
        let products = part.unsqueeze_dim::<3>(2) * right.clone().unsqueeze();
        array_reduce(products, [rows, 1, columns], Reduce::Sum).squeeze_dim(1)
    });
    Tensor::cat(parts.collect(), 0)
}
