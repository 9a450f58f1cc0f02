//! Adds up numbers across the lanes of a cube that share an element of a broadcast operand.

use super::code::*;

/// Units that have the same rank in different teams, and whose terms go into one sum. Their numbers
/// in the cube differ only in some bits.
#[derive(Clone, Copy)]
pub(super) struct Group {
    unit: Value,
    units: usize,
    bits: Value,
    /// The number of members, which is a power of two.
    pub size: Value,
    /// This unit's place among them.
    pub rank: Value,
    /// Whether any member has a lane of the tensor, so that the sum has somewhere to go.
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

    /// The sum of `term` over the members, in a fixed order. It is given each one's number in the cube.
    pub fn sum(self, kind: Kind, term: impl FnOnce(Value) -> Value) -> Value {
        let first = self.unit - (self.unit & self.bits);
        let (sum, offset) =
            (Registers::new(&[0.of_kind(kind)]), Registers::new(&[Value::index(0)]));
        repeat(0, self.size, 1, |_| {
            let current = offset.get()[0];
            let term = term(first + current);
            sum.set(&[sum.get()[0] + term]);
            // This counts up within `bits`, since the carry passes through all the other bits.
            offset.set(&[(current + self.units - self.bits) & self.bits]);
        });
        sum.get()[0]
    }

    /// Adds up the members' `terms`, index by index, and has one member call `store` with each index
    /// and its sum. Every unit of the cube must call this. `shared` needs a row more than there are terms.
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
