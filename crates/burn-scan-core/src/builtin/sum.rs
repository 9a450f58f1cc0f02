use crate::{Operator, Real, operator};

/// Addition.
pub(crate) struct Sum;

#[operator]
impl Operator<1> for Sum {
    const COMMUTATIVE: bool = true;

    fn identity(&self) -> [f64; 1] {
        [0.0]
    }

    fn combine<N: Real>(&self, [p]: [N; 1], [q]: [N; 1]) -> [N; 1] {
        [p + q]
    }
}

/// A sum that is divided before it is rounded, so a mean never overflows its dtype.
pub(crate) struct Mean {
    pub count: f64,
}

#[operator]
impl Operator<1> for Mean {
    const COMMUTATIVE: bool = true;

    fn identity(&self) -> [f64; 1] {
        Sum.identity()
    }

    fn combine<N: Real>(&self, earlier: [N; 1], later: [N; 1]) -> [N; 1] {
        Sum.combine(earlier, later)
    }

    fn output<N: Real>(&self, [sum]: [N; 1]) -> [N; 1] {
        [sum / N::constant(self.count)]
    }
}
