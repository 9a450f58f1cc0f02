use crate::{Operator, Real, operator};

/// Multiplication.
pub(crate) struct Product;

#[operator]
impl Operator<1> for Product {
    const COMMUTATIVE: bool = true;

    fn identity(&self) -> [f64; 1] {
        [1.0]
    }

    fn combine<N: Real>(&self, [p]: [N; 1], [q]: [N; 1]) -> [N; 1] {
        [p * q]
    }
}
