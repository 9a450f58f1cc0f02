//! What the kernels of both kinds of bank are asked to do.

/// Log rates are clamped to at least this value, which keeps every pole inside the unit circle.
pub const SLOWEST_LOG_RATE: f64 = -12.0;

/// One sequence through an input bank. Its operands are the inputs, the log rates, the angles and
/// the taps. The levels, the weights and both parts of the initial state follow, if the call has
/// them. A reset mask is passed separately.
///
/// The result is a matrix. The first four fields say which blocks of columns it has, in order.
#[derive(Clone, Copy, Debug, Default)]
pub struct DrivenCall {
    /// Whether to return the inputs themselves.
    pub inputs: bool,
    /// Whether to return the derivatives with respect to the taps and the levels. This requires
    /// `by_poles`.
    pub by_taps: bool,
    /// Whether to return the derivatives with respect to the log rates and the angles.
    pub by_poles: bool,
    /// Whether to return the real and the imaginary parts of the states.
    pub states: bool,
    /// Whether each drive has a constant term.
    pub has_levels: bool,
    /// The shape of each part of the state.
    pub state_shape: [usize; 3],
}

impl DrivenCall {
    /// How many recurrences run through each pole: one for the state, and the rest for its
    /// derivatives.
    pub fn chains(&self, inputs: usize) -> usize {
        1 + usize::from(self.by_poles) + usize::from(self.by_taps) * (inputs + 1)
    }

    /// How many columns the result has.
    pub fn columns(&self, inputs: usize, poles: usize) -> usize {
        let by_pole = usize::from(self.by_taps) * (inputs + 1)
            + 2 * (usize::from(self.by_poles) + usize::from(self.states));
        usize::from(self.inputs) * inputs + by_pole * poles
    }
}

/// A pole bank. Its operands are the signal, the log rates, the angles and the residues, and
/// optionally both parts of the initial state. A reset mask is passed separately.
#[derive(Clone, Copy, Debug)]
pub struct BankCall {
    /// The shape of the signal and of the mask, as `[outer, steps, inner]`.
    pub shape: [usize; 3],
    /// Whether it runs from the last step to the first.
    pub reverse: bool,
    /// Whether both parts of the last state are returned after the output.
    pub returns_state: bool,
}
