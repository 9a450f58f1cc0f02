//! A leaky integrate-and-fire neuron, written as a `Recurrence` so that `recur` can run it in one
//! fused kernel.

use burn_scan::{Real, Recurrence, operator};

/// A neuron whose inputs are `[leak, threshold, current]` and whose state is the membrane
/// potential. It outputs 1 when the potential exceeds the threshold, which is a spike, and
/// otherwise 0. At the step after a spike, the threshold is subtracted from the potential.
pub struct Neuron;

#[operator]
impl Recurrence<3, 1, 1> for Neuron {
    fn start(&self) -> [f64; 1] {
        [0.0]
    }

    fn step<N: Real>(&self, [m]: [N; 1], [leak, threshold, current]: [N; 3]) -> ([N; 1], [N; 1]) {
        // The reset is detached from the gradient, because such networks are known to train better
        // that way.
        let m = leak * m + current - N::select(m.greater(threshold), threshold.detach(), 0.0);
        ([m], [spike(m - threshold)])
    }
}

/// Returns 1 if `excess` is positive, and otherwise 0. The true gradient of this step function is
/// zero, so the backward pass uses the gradient of a smooth step instead.
#[operator]
fn spike<N: Real>(excess: N) -> N {
    let soft = excess / (1.0 + 2.0 * excess.abs());
    N::select(excess.greater(0.0), 1.0, 0.0).with_gradient_of(soft)
}
