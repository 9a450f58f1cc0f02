//! What the kernels of both kinds of bank are asked to do.

/// Lower log rates count as this one, which keeps every pole inside the unit circle.
pub const SLOWEST_LOG_RATE: f64 = -12.0;

/// One sequence through an input bank. Its operands are the inputs, the log rates, the angles and the
/// taps, and then those of the levels, the weights, the initial state and the reset mask that it has.
///
/// The first four fields say which blocks of columns it returns, in their order.
#[derive(Clone, Copy, Debug, Default)]
pub struct DrivenCall {
    /// The inputs themselves.
    pub inputs: bool,
    /// The derivatives by the taps and the levels. It needs `by_poles` too.
    pub by_taps: bool,
    /// The derivatives by the log rates and the angles.
    pub by_poles: bool,
    /// The real and the imaginary parts of the states.
    pub states: bool,
    /// Whether each drive has a constant term.
    pub has_levels: bool,
    /// The shape of each part of the state.
    pub state_shape: [usize; 3],
}

impl DrivenCall {
    /// The recurrences that run through each pole.
    pub fn chains(&self, inputs: usize) -> usize {
        1 + usize::from(self.by_poles) + usize::from(self.by_taps) * (inputs + 1)
    }

    /// How many columns it returns.
    pub fn columns(&self, inputs: usize, poles: usize) -> usize {
        let by_pole = usize::from(self.by_taps) * (inputs + 1)
            + 2 * (usize::from(self.by_poles) + usize::from(self.states));
        usize::from(self.inputs) * inputs + by_pole * poles
    }
}

/// A pole bank. Its operands are the signal, the log rates, the angles and the residues, and perhaps
/// both parts of the initial state and a reset mask.
#[derive(Clone, Copy, Debug)]
pub struct BankCall {
    /// Of the signal and the mask: the axes before the steps, the steps, and the axes after.
    pub shape: [usize; 3],
    /// Whether it runs from the last step to the first.
    pub reverse: bool,
    /// Whether both parts of the last state follow the output.
    pub returns_state: bool,
}
