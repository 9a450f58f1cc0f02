//! Adds up numbers across the lanes of a cube that share an element of a broadcast operand.

use super::code::*;

/// The units whose terms go into one sum. They have the same rank in different teams, and their
/// numbers in the cube differ only in the mask `bits`.
#[derive(Clone, Copy)]
pub(super) struct Group {
    unit: Value,
    units: usize,
    bits: Value,
    /// The number of members, which is a power of two.
    pub size: Value,
    /// This unit's index among the members.
    pub rank: Value,
    /// Whether any member's lane is inside the tensor. If none is, the sum must not be stored.
    pub live: Value,
}

impl Group {
    /// The group of `unit` in a cube of `units`.
    pub fn new(unit: Value, units: usize, bits: Value, live: Value) -> Self {
        let (mut size, mut rank) = (Value::index(1), Value::index(0));
        for position in 0..units.ilog2() as usize {
            let is_in_group = (bits >> position) & 1;
            rank = rank + ((unit >> position) & is_in_group) * size;
            size = size << is_in_group;
        }
        Self { unit, units, bits, size, rank, live }
    }

    /// Adds up `term` over the members, in a fixed order. `term` takes a member's number in the
    /// cube.
    pub fn sum(self, kind: Kind, term: impl FnOnce(Value) -> Value) -> Value {
        let first = self.unit - (self.unit & self.bits);
        let (sum, offset) =
            (Registers::new(&[0.of_kind(kind)]), Registers::new(&[Value::index(0)]));
        repeat(0, self.size, 1, |_| {
            let current = offset.get()[0];
            let term = term(first + current);
            sum.set(&[sum.get()[0] + term]);
            // This steps to the next number that has no bit outside `bits`. The other bits are set
            // first, so that the carry passes through them.
            offset.set(&[(current + self.units - self.bits) & self.bits]);
        });
        sum.get()[0]
    }

    /// Adds up the members' `terms`, index by index. For each index, one member calls `store` with
    /// the index and its sum.
    ///
    /// Every unit of the cube must call this, because it has barriers. `shared` needs room for
    /// `terms.len() + 1` numbers for each unit.
    pub fn store_sums(self, shared: Memory, terms: &[Value], store: impl FnOnce(Value, Value)) {
        // The padding puts one unit's terms in different banks of shared memory.
        let row = self.units + 1;
        for (index, &term) in terms.iter().enumerate() {
            shared.store(self.unit + index * row, term.cast(shared.kind()));
        }
        barrier();
        when(self.live, || {
            repeat(self.rank, terms.len(), self.size, |index| {
                store(index, self.sum(shared.kind(), |unit| shared.load(unit + index * row)));
            });
        });
        barrier();
    }
}
