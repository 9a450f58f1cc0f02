//! The two operations that a parallel scan needs.

use burn_scan_core::operator::tape::Tape;

/// Elements that combine, and the states that they step.
pub(super) struct Algebra {
    /// Absent if the steps must be taken in order.
    pub combine: Option<Tape>,
    pub step: Tape,
    pub identity: Vec<f64>,
    pub start: Vec<f64>,
}

impl Algebra {
    pub fn combine(&self) -> &Tape {
        self.combine.as_ref().expect("teams and chunks are planned only for what combines")
    }
}
