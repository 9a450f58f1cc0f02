//! Scans one tile, and detects when regrouping has gone wrong.
//!
//! A unit learns the state after its steps twice: from the team's scan, and by stepping through
//! them. Overflow, underflow and cancellation in a regrouping all make the two disagree.

use super::{algebra::Algebra, unit::Unit};
use crate::gpu::{
    code::*,
    team::{Team, TeamPrefix},
};

/// The states that one unit finds while its team scans a tile.
pub(super) struct TileScan {
    /// The state before each step, and after the last.
    pub states: Vec<Vec<Value>>,
    /// The state after this unit's last step, as the team's scan found it. It has been rounded
    /// fewer times than the last of `states`.
    pub scanned: Vec<Value>,
    origin: Vec<Value>,
}

impl Unit<'_> {
    /// The running totals of this unit's elements.
    ///
    /// Elements beyond the end of the lane are not `valid`, and are skipped. They are not replaced
    /// by the identity, because combining with the identity can turn an inf into NaN.
    pub fn fold(
        &self,
        algebra: &Algebra,
        elements: &[Vec<Value>],
        valid: &[Value],
    ) -> Vec<Vec<Value>> {
        let mut totals = vec![elements[0].clone()];
        for (element, &valid) in elements.iter().zip(valid).skip(1) {
            let total = &totals[totals.len() - 1];
            totals.push(select_all(valid, &self.call(algebra.combine(), &[total, element]), total));
        }
        totals
    }

    /// Scans the team's elements, starting from the state `carry`.
    pub fn scan_tile(
        &self,
        team: &Team,
        algebra: &Algebra,
        carry: &[Value],
        elements: &[Vec<Value>],
        valid: &[Value],
    ) -> TileScan {
        let totals = self.fold(algebra, elements, valid);
        let combine = |p: &[Value], q: &[Value]| self.call(algebra.combine(), &[p, q]);
        let step = |p: &[Value], q: &[Value]| self.call(&algebra.step, &[p, q]);
        let TeamPrefix { origin, before, after } =
            team.scan(&cast_all(carry, self.working), &totals[totals.len() - 1], &combine, &step);
        let mut states = vec![before];
        for (index, (element, &valid)) in elements.iter().zip(valid).enumerate() {
            states.push(match self.kernel.spec.additive {
                // Adding the small terms to each other first loses fewer digits than adding each to
                // a large sum.
                true => step(&states[0], &totals[index]),
                false => select_all(valid, &step(&states[index], element), &states[index]),
            });
        }
        TileScan { states, scanned: after, origin }
    }

    /// Whether a tile that was scanned from `carry` has to be redone in order. Returns `None` for
    /// integers, which regroup exactly.
    pub fn is_suspect(
        &self,
        algebra: &Algebra,
        carry: &[Value],
        tile_scan: &TileScan,
    ) -> Option<Value> {
        if !self.working.is_float() {
            return None;
        }
        let TileScan { states, scanned, origin } = tile_scan;
        let (first, last) = (&states[0], &states[states.len() - 1]);
        let suspect =
            Registers::new(&[self.disagree(last, scanned, &[origin, first], Value::index(0))]);

        // A number that became inf or NaN within this tile may stay finite if the tile is redone in
        // order and in the wide precision.
        let additive = self.kernel.spec.additive;
        if additive || self.wide != self.working {
            when(any(states[1..].iter().flatten().map(|number| !number.is_finite())), || {
                let start = self.constants(&algebra.start, self.working);
                let is_new = |(i, &number): (usize, &Value)| {
                    let pair = [number.cast(self.wide), carry[i]];
                    let [now, carried] = if additive { pair } else { pair.map(Value::abs) };
                    !(number.is_finite() | number.equals(start[i]) | same(now, carried))
                };
                let left =
                    states[1..].iter().flat_map(|state| state.iter().enumerate().map(is_new));
                suspect.set(&[any(left.chain(suspect.get()))]);
            });
        }
        suspect.get().pop()
    }

    /// Whether the stepped state and the scanned state differ by more than rounding can explain.
    ///
    /// The tolerance is relative to the largest finite number in `stepped` and `around`. It allows
    /// for `steps` roundings that all err in the same direction.
    pub fn disagree(
        &self,
        stepped: &[Value],
        scanned: &[Value],
        around: &[&[Value]],
        steps: Value,
    ) -> Value {
        let Tolerances { digits, floor, rounding } = Tolerances::of(self.working);
        let relative_error = steps.cast(stepped[0].kind) * rounding + digits.recip();
        let sizes = around.iter().copied().chain([stepped]).flatten();
        let sizes = sizes.map(|number| number.is_finite().select(number.abs(), 0.0));
        let allowed =
            sizes.reduce(Value::max).expect("a state has numbers") * relative_error + floor;
        let differs = |(&stepped, &scanned): (&Value, &Value)| {
            let close = match self.kernel.spec.additive {
                true => stepped.is_finite() & scanned.is_finite(),
                false => {
                    let vanished = scanned.equals(0.0) & !stepped.abs().at_most(floor);
                    (stepped - scanned).abs().at_most(allowed) & !vanished
                }
            };
            !(close | same(stepped, scanned))
        };
        any(stepped.iter().zip(scanned).map(differs))
    }

    /// Whether applying a chunk's summary might not give the same state as applying its elements.
    ///
    /// That is so if a number of the summary has become inf or NaN. It is also so if a factor,
    /// which is a number whose identity is 1, has underflowed or has grown enough to cause
    /// cancellation.
    pub fn is_doubtful(&self, summary: &[Value]) -> Value {
        if !self.working.is_float() {
            return Value::truth(false);
        }
        let Tolerances { digits, floor, .. } = Tolerances::of(self.working);
        any(summary.iter().zip(&self.algebra.identity).map(|(&number, &identity)| match identity {
            1.0 => number.abs().at_most(floor) | !number.abs().less(digits),
            _ => !(number.is_finite() | number.equals(identity)),
        }))
    }
}

struct Tolerances {
    /// An error of one part in this many has lost about half of the digits.
    digits: f64,
    /// A magnitude just above the subnormal numbers, which some devices flush to zero.
    floor: f64,
    rounding: f64,
}

impl Tolerances {
    fn of(kind: Kind) -> Self {
        let (digits, smallest, rounding) = match kind.size() {
            4 => (1 << 11, f32::MIN_POSITIVE.into(), f32::EPSILON.into()),
            _ => (1 << 26, f64::MIN_POSITIVE, f64::EPSILON),
        };
        Self { digits: f64::from(digits), floor: 64.0 * smallest, rounding }
    }
}

fn same(p: Value, q: Value) -> Value {
    p.equals(q) | (p.is_nan() & q.is_nan())
}

fn any(masks: impl Iterator<Item = Value>) -> Value {
    masks.reduce(|p, q| p | q).expect("there is a mask")
}
