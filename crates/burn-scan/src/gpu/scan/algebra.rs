//! The two operations that a parallel scan needs.

use burn_scan_core::operator::tape::Tape;

/// How a scan combines two elements, and how an element steps a state.
pub(super) struct Algebra {
    /// `combine(earlier, later)`. It is `None` if the steps must be taken in order.
    pub combine: Option<Tape>,
    /// `step(state, element)`, which gives the next state.
    pub step: Tape,
    pub identity: Vec<f64>,
    pub start: Vec<f64>,
}

impl Algebra {
    pub fn combine(&self) -> &Tape {
        self.combine.as_ref().expect("teams and chunks are planned only for what combines")
    }
}
