//! What a gradient check found.

use std::fmt;

/// The worst disagreement that a [`GradientCheck`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct GradientReport {
    /// The position of the tensor among the function's inputs.
    pub input: usize,
    /// The index of the element in that tensor. It is `None` when a random direction was checked
    /// and no single element is to blame.
    pub index: Option<Vec<usize>>,
    /// The derivative that the backward pass gave.
    pub analytic: f64,
    /// The derivative by central differences.
    pub numeric: f64,
    /// The smallest disagreement that the differences can detect. If this is not much smaller than
    /// the derivatives, the check says little, and you should use a larger step. That happens when
    /// the outputs have a huge offset.
    pub resolution: f64,
    /// The relative difference between the two derivatives, after subtracting the resolution. It is
    /// infinite if either derivative is not finite.
    pub error: f64,
}

impl fmt::Display for GradientReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { input, analytic, numeric, resolution, error, .. } = self;
        match &self.index {
            Some(index) => write!(f, "input {input} at {index:?}")?,
            None => write!(f, "input {input} along a random direction")?,
        }
        write!(
            f,
            ": backward gives {analytic:e}, differences give {numeric:e} ± {resolution:.0e} (relative error {error:.1e})"
        )
    }
}

impl std::error::Error for GradientReport {}
