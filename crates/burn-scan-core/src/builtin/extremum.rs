use crate::{Operator, Real, operator};

/// Says whether the largest or the smallest value is the best.
pub(crate) trait Ranking: Copy + Send + Sync + 'static {
    /// The value that loses to every other.
    const WORST: f64;

    fn best<N: Real>(earlier: N, later: N) -> N;
}

#[derive(Clone, Copy)]
pub(crate) struct Max;

impl Ranking for Max {
    const WORST: f64 = f64::NEG_INFINITY;

    #[operator]
    fn best<N: Real>(earlier: N, later: N) -> N {
        earlier.max(later)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Min;

impl Ranking for Min {
    const WORST: f64 = f64::INFINITY;

    #[operator]
    fn best<N: Real>(earlier: N, later: N) -> N {
        earlier.min(later)
    }
}

/// The best value. The gradient goes to the first NaN if there is one, and otherwise to the latest
/// of the best values.
pub(crate) struct Extremum<R>(pub R);

#[operator]
impl<R: Ranking> Operator<1> for Extremum<R> {
    const COMMUTATIVE: bool = true;

    fn identity(&self) -> [f64; 1] {
        [R::WORST]
    }

    fn combine<N: Real>(&self, [p]: [N; 1], [q]: [N; 1]) -> [N; 1] {
        [R::best(p, q)]
    }
}

/// The best value and its position, as `[value, position]`. The position is -1 until there has been
/// an element.
pub(crate) struct IndexedExtremum<R>(pub R);

#[operator]
impl<R: Ranking> Operator<2> for IndexedExtremum<R> {
    fn identity(&self) -> [f64; 2] {
        [R::WORST, -1.0]
    }

    fn combine<N: Real>(&self, [p, p_at]: [N; 2], [q, q_at]: [N; 2]) -> [N; 2] {
        let best = R::best(p, q);
        [best, N::select(later_wins(p, q, best), q_at, p_at)]
    }
}

/// The best value with its gradient split evenly among ties, as `[value, ties beyond the first]`.
pub(crate) struct SharedExtremum<R>(pub R);

#[operator]
impl<R: Ranking> Operator<2, 2, 1> for SharedExtremum<R> {
    const COMMUTATIVE: bool = true;

    fn identity(&self) -> [f64; 2] {
        [R::WORST, -1.0]
    }

    fn combine<N: Real>(&self, [p, p_ties]: [N; 2], [q, q_ties]: [N; 2]) -> [N; 2] {
        let (zero, one) = (N::constant(0.0), N::constant(1.0));
        let best = R::best(p, q);
        let tied = p.equals(q) & zero.at_most(p_ties);
        let ties = p_ties + (q_ties + one);
        let share = (q_ties + one) / N::select(tied, ties + one, one);
        let mean = p * (one - share) + q * share;
        let winner_ties = N::select(later_wins(p, q, best), q_ties, p_ties);
        [best.with_gradient_of(N::select(tied, mean, best)), N::select(tied, ties, winner_ties)]
    }
}

#[operator]
fn later_wins<N: Real>(earlier: N, later: N, best: N) -> N::Mask {
    later.equals(best) | (later.is_nan() & !earlier.is_nan())
}
