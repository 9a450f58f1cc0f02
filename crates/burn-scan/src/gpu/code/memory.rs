//! A kernel's mutable storage: registers, and global, shared and private arrays.

use cubecl::{
    ir::{
        dialect::{
            memory::{IndexOp, LoadOp, StoreOp},
            plane::UniformLoadOp,
            vector::{CompositeExtractOp, CompositeInsertOp},
        },
        pliron::r#type::Typed,
        types::ArrayType,
    },
    prelude::broadcast_value,
};

use super::{
    scope::SCOPE,
    value::{IntoValue, Kind, Value, emit},
};
use crate::gpu_limits::VECTOR;

/// Values that a loop or a branch can change.
pub struct Registers(Vec<Value>);

impl Registers {
    pub fn new(values: &[Value]) -> Self {
        let declare = |value: &Value| {
            SCOPE.with(|scope| {
                let id = scope.create_local_mut(value.id.get_type(scope.ctx()), None);
                Value { id, kind: value.kind }
            })
        };
        let registers = Self(values.iter().map(declare).collect());
        registers.set(values);
        registers
    }

    pub fn get(&self) -> Vec<Value> {
        self.0.iter().copied().map(load).collect()
    }

    pub fn set(&self, values: &[Value]) {
        assert_eq!(self.0.len(), values.len());
        self.0.iter().zip(values).for_each(|(&pointer, &value)| store(pointer, value));
    }
}

/// An array of numbers or of vectors. Indices into it are not checked.
#[derive(Clone, Copy)]
pub struct Memory(Value);

impl Memory {
    /// One of the kernel's buffers.
    pub fn global(position: usize, kind: Kind) -> Self {
        Self(Value { id: SCOPE.with(|scope| scope.kernel_arg(position)), kind })
    }

    /// One array for the whole cube.
    pub fn shared(kind: Kind, length: usize) -> Self {
        let id = SCOPE.with(|scope| {
            let array = ArrayType::get(scope.ctx(), kind.to_type(scope.ctx()), length);
            scope.create_shared(array, None)
        });
        Self(Value { id, kind })
    }

    /// An array for each unit.
    pub fn private(kind: Kind, length: usize) -> Self {
        let id = SCOPE.with(|scope| {
            let array = ArrayType::get(scope.ctx(), kind.to_type(scope.ctx()), length);
            scope.create_local_mut(array, None)
        });
        Self(Value { id, kind })
    }

    pub fn kind(self) -> Kind {
        self.0.kind
    }

    pub fn load(self, index: impl IntoValue) -> Value {
        load(self.pointer(index))
    }

    /// Waits at a barrier and then loads. The compiler knows that the result is the same in every
    /// unit, so a branch on it may contain further barriers.
    pub fn load_together(self, index: impl IntoValue) -> Value {
        let pointer = self.pointer(index);
        emit(self.kind(), |ctx| UniformLoadOp::new(ctx, pointer.id))
    }

    pub fn store(self, index: impl IntoValue, value: impl IntoValue) {
        store(self.pointer(index), value.of_kind(self.kind()));
    }

    fn pointer(self, index: impl IntoValue) -> Value {
        let index = Value::index(index);
        emit(self.kind(), |ctx| IndexOp::maybe_checked(ctx, self.0.id, index.id, false))
    }
}

impl Value {
    /// Splits a vector into its numbers.
    pub fn unpacked(self) -> [Self; VECTOR] {
        std::array::from_fn(|i| emit(self.kind, |ctx| CompositeExtractOp::new(ctx, self.id, i)))
    }

    /// Joins numbers into a vector.
    pub fn packed(numbers: &[Self]) -> Self {
        let Self { id, kind } = numbers[0];
        let first = Self { id: SCOPE.with(|scope| broadcast_value(scope, id, VECTOR)), kind };
        (1..VECTOR).fold(first, |vector, i| {
            emit(kind, |ctx| CompositeInsertOp::new(ctx, vector.id, numbers[i].id, i))
        })
    }
}

fn load(pointer: Value) -> Value {
    emit(pointer.kind, |ctx| LoadOp::new(ctx, pointer.id))
}

fn store(pointer: Value, value: Value) {
    SCOPE.with(|scope| scope.register(&StoreOp::new(scope.ctx_mut(), pointer.id, value.id)));
}
