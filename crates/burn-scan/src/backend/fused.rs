//! The ops that have one fused kernel on the CPU. On other devices they are made of the scans.

use burn::backend::{Backend, backend_extension};
use burn_scan_core::cpu::{
    bank::{BankCall, DrivenCall},
    series::SeriesCall,
};

use super::Tensors;

#[backend_extension(Flex: cfg(feature = "flex"), NdArray: cfg(feature = "ndarray"), Autodiff)]
pub(crate) trait FusedOps: Backend {
    fn gaussian_series(
        #[extension_type] operands: Tensors<Self>,
        call: SeriesCall,
    ) -> Tensors<Self>;

    fn pole_bank(#[extension_type] operands: Tensors<Self>, call: BankCall) -> Tensors<Self>;
}

/// The fused kernels that give features and Jacobians. They have no backward rules, so they serve
/// only tensors outside the autodiff graph.
#[backend_extension(Flex: cfg(feature = "flex"), NdArray: cfg(feature = "ndarray"))]
pub(crate) trait ColumnOps: Backend {
    fn series_columns(
        #[extension_type] operands: Tensors<Self>,
        call: SeriesCall,
        derivatives: bool,
    ) -> Tensors<Self>;

    fn driven_poles(#[extension_type] operands: Tensors<Self>, call: DrivenCall) -> Tensors<Self>;
}
