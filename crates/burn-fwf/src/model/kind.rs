//! The purpose and the kind of a model, which a fit is given and a report states.

use serde::{Deserialize, Serialize};

/// What a model is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Aim {
    /// Predicting from measured targets, up to the horizon ahead.
    #[default]
    Prediction,
    /// Running free: from the inputs and its own outputs alone, for any length of time.
    Simulation,
}

/// A kind of model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A slope for each lag.
    Linear,
    /// A slope and a mode for each lag: the classic filter with a linear path.
    Additive,
    /// Modes of learned mixtures of the lags, perhaps with memory.
    Mixed,
}
