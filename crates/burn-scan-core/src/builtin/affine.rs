use crate::{Operator, Real, operator};

/// The maps `h ↦ a·h + b`, as elements `[a, b]`.
pub(crate) struct Affine;

#[operator]
impl Operator<2, 1> for Affine {
    fn identity(&self) -> [f64; 2] {
        [1.0, 0.0]
    }

    fn combine<N: Real>(&self, [a, b]: [N; 2], later: [N; 2]) -> [N; 2] {
        let [offset] = self.step([b], later);
        [a * later[0], offset]
    }

    fn start(&self) -> [f64; 1] {
        [0.0]
    }

    fn step<N: Real>(&self, [h]: [N; 1], [a, b]: [N; 2]) -> [N; 1] {
        [a * h + b]
    }
}
