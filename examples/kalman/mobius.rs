//! The composition of Möbius maps, as an example of an operator that the library does not have
//! built in.

use burn_scan::{Operator, Real, operator};

/// Composes maps of the form `p ↦ (a·p + b) / (c·p + d)`. Each element `[a, b, c, d]` of the scan
/// is one map, and the state `[p]` is the number that the maps are applied to.
pub struct Mobius;

#[operator]
impl Operator<4, 1> for Mobius {
    fn identity(&self) -> [f64; 4] {
        [1.0, 0.0, 0.0, 1.0]
    }

    fn combine<N: Real>(&self, [a, b, c, d]: [N; 4], [e, f, g, h]: [N; 4]) -> [N; 4] {
        let [a, b, c, d] = [e * a + f * c, e * b + f * d, g * a + h * c, g * b + h * d];
        // Scaling all four numbers alike does not change the map, and it keeps a long product
        // within f64's range.
        let scale = 1.0 / (a.abs() + b.abs() + c.abs() + d.abs());
        [a * scale, b * scale, c * scale, d * scale]
    }

    fn start(&self) -> [f64; 1] {
        [0.0]
    }

    fn step<N: Real>(&self, [p]: [N; 1], [a, b, c, d]: [N; 4]) -> [N; 1] {
        [(a * p + b) / (c * p + d)]
    }
}
