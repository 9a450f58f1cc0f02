//! The scale on which a target is modelled.

use serde::{Deserialize, Serialize};

/// What is applied to the target before it is modelled. Predictions and intervals are turned back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Transform {
    /// No transform, so effects add up.
    #[default]
    Identity,
    /// The square root, with the value's sign. It suits noise that grows as that of counts does.
    Root,
    /// `asinh(y / knee)`, so that effects multiply. Well above the knee this is a logarithm. Unlike
    /// a logarithm, it still works if the series later reaches zero or below.
    Log {
        /// The value below which the transform is nearly linear. It lies well below every fitted
        /// value.
        knee: f64,
    },
}

impl Transform {
    /// Transforms a value that is in the target's units.
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Identity => value,
            Self::Root => value.abs().sqrt().copysign(value),
            Self::Log { knee } => (value / knee).asinh(),
        }
    }

    /// Turns a transformed value back into the target's units.
    pub fn invert(self, transformed: f64) -> f64 {
        match self {
            Self::Identity => transformed,
            Self::Root => transformed * transformed.abs(),
            Self::Log { knee } => transformed.sinh() * knee,
        }
    }

    /// The derivative of [`invert`](Self::invert).
    pub(crate) fn inverse_derivative(self, transformed: f64) -> f64 {
        match self {
            Self::Identity => 1.0,
            Self::Root => 2.0 * transformed.abs(),
            Self::Log { knee } => transformed.cosh() * knee,
        }
    }
}
