//! A leaky integrate-and-fire neuron, as a fused recurrence.

use burn_scan::{Real, Recurrence, operator};

/// Its inputs are `[leak, threshold, current]`, its state the membrane's potential, and its output 1
/// at a spike and otherwise 0. A spike takes the threshold off the potential at the next step.
pub struct Neuron;

#[operator]
impl Recurrence<3, 1, 1> for Neuron {
    fn start(&self) -> [f64; 1] {
        [0.0]
    }

    fn step<N: Real>(&self, [m]: [N; 1], [leak, threshold, current]: [N; 3]) -> ([N; 1], [N; 1]) {
        // No gradient goes through the reset, which is known to train better so.
        let m = leak * m + current - N::select(m.greater(threshold), threshold.detach(), 0.0);
        ([m], [spike(m - threshold)])
    }
}

/// A step at zero. Its own gradient would be zero everywhere, so it takes that of a soft step.
#[operator]
fn spike<N: Real>(excess: N) -> N {
    let soft = excess / (1.0 + 2.0 * excess.abs());
    N::select(excess.greater(0.0), 1.0, 0.0).with_gradient_of(soft)
}
