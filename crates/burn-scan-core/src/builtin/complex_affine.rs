use crate::{Operator, Real, operator};

/// The complex maps `h ↦ a·h + b`, as elements `[Re a, Im a, Re b, Im b]`.
pub(crate) struct ComplexAffine;

#[operator]
impl Operator<4, 2> for ComplexAffine {
    fn identity(&self) -> [f64; 4] {
        [1.0, 0.0, 0.0, 0.0]
    }

    fn combine<N: Real>(&self, [a_re, a_im, b_re, b_im]: [N; 4], later: [N; 4]) -> [N; 4] {
        let [gate_re, gate_im] = product([later[0], later[1]], [a_re, a_im]);
        let [offset_re, offset_im] = self.step([b_re, b_im], later);
        [gate_re, gate_im, offset_re, offset_im]
    }

    fn start(&self) -> [f64; 2] {
        [0.0, 0.0]
    }

    fn step<N: Real>(&self, h: [N; 2], [a_re, a_im, b_re, b_im]: [N; 4]) -> [N; 2] {
        let [re, im] = product([a_re, a_im], h);
        [re + b_re, im + b_im]
    }
}

#[operator]
fn product<N: Real>([p_re, p_im]: [N; 2], [q_re, q_im]: [N; 2]) -> [N; 2] {
    [p_re * q_re - p_im * q_im, p_re * q_im + p_im * q_re]
}
