//! Numbers and masks inside a kernel.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use burn::{backend::cubecl::dtype_to_storage_type, tensor::DType};
pub use cubecl::ir::ElemType as Kind;
use cubecl::ir::{
    ConstantValue, FloatKind, UIntKind,
    dialect::{
        bitwise::{BitwiseAndOp, BitwiseOrOp, ShiftLeftOp, ShiftRightOp},
        cmp::*,
        general::{
            BoolAndOp, BoolNotOp, BoolOrOp, CastOp, ReadScalarOp, ReinterpretCastOp, SelectOp,
        },
        math::*,
        plane::{ShuffleDownOp, ShuffleUpOp},
    },
    pliron::{self, builtin::op_interfaces::OneResultInterface, context::Context},
};

use super::scope::{Language, SCOPE, language};

pub(super) const U32: Kind = Kind::UInt(UIntKind::U32);
const F32: Kind = Kind::Float(FloatKind::F32);

/// Every kernel takes infinity and NaN as its first two f32 arguments. They cannot be constants:
/// WGSL has no literal for either, and a compiler that assumes finite numbers would fold away
/// comparisons with them.
pub const NON_FINITE: [f32; 2] = [f32::INFINITY, f32::NAN];

pub fn kind_of(dtype: DType) -> Kind {
    dtype_to_storage_type(dtype)
}

/// The result of one instruction. Each unit has its own copy.
#[derive(Clone, Copy)]
pub struct Value {
    pub(super) id: pliron::value::Value,
    pub kind: Kind,
}

/// Writes one instruction.
pub(super) fn emit<O: OneResultInterface>(kind: Kind, op: impl FnOnce(&mut Context) -> O) -> Value {
    SCOPE.with(|scope| Value { id: scope.register_with_result(&op(scope.ctx_mut())), kind })
}

/// A value, or a literal that takes the kind of the value beside it.
pub trait IntoValue: Sized {
    fn of_kind(self, kind: Kind) -> Value;
}

impl IntoValue for Value {
    fn of_kind(self, kind: Kind) -> Value {
        assert_eq!(self.kind, kind, "values are cast explicitly");
        self
    }
}

impl IntoValue for usize {
    fn of_kind(self, kind: Kind) -> Value {
        Value::literal(self as u64, kind)
    }
}

impl IntoValue for f64 {
    fn of_kind(self, kind: Kind) -> Value {
        let rounded = if kind == F32 { f64::from(self as f32) } else { self };
        let [infinity, nan] =
            [0, 1].map(|position| move || Value::argument(position, F32).cast(kind));
        match rounded {
            f64::INFINITY => infinity(),
            f64::NEG_INFINITY => -infinity(),
            _ if rounded.is_nan() => nan(),
            _ => Value::literal(rounded, kind),
        }
    }
}

/// Emits the float, the signed or the unsigned form of an instruction, as the operands' kind
/// demands.
macro_rules! by_kind {
    ($result:expr, $p:expr, $q:expr; $float:ident, $signed:ident, $unsigned:ident) => {{
        let (p, q) = ($p, $q.of_kind($p.kind));
        match p.kind {
            Kind::Float(_) => emit($result, |ctx| $float::new(ctx, p.id, q.id)),
            Kind::Int(_) => emit($result, |ctx| $signed::new(ctx, p.id, q.id)),
            _ => emit($result, |ctx| $unsigned::new(ctx, p.id, q.id)),
        }
    }};
}

impl Value {
    pub fn literal(value: impl Into<ConstantValue>, kind: Kind) -> Self {
        Self { id: SCOPE.with(|scope| kind.constant(value.into()).value(scope)), kind }
    }

    /// Reads one of the kernel's scalar arguments. `position` counts only the arguments of this
    /// kind.
    pub fn argument(position: usize, kind: Kind) -> Self {
        emit(kind, |ctx| ReadScalarOp::new(ctx, kind.to_type(ctx), position))
    }

    pub fn index(value: impl IntoValue) -> Self {
        value.of_kind(Kind::Index)
    }

    pub fn truth(holds: bool) -> Self {
        Self::literal(holds, Kind::Bool)
    }

    pub fn cast(self, kind: Kind) -> Self {
        if kind == self.kind {
            return self;
        }
        emit(kind, |ctx| CastOp::new(ctx, kind.to_type(ctx), self.id))
    }

    pub fn reinterpret(self, kind: Kind) -> Self {
        emit(kind, |ctx| ReinterpretCastOp::new(ctx, kind.to_type(ctx), self.id))
    }

    pub fn less(self, other: impl IntoValue) -> Self {
        by_kind!(Kind::Bool, self, other; FLessThanOp, SLessThanOp, ULessThanOp)
    }

    pub fn at_most(self, other: impl IntoValue) -> Self {
        by_kind!(Kind::Bool, self, other; FLessThanOrEqualOp, SLessThanOrEqualOp, ULessThanOrEqualOp)
    }

    pub fn equals(self, other: impl IntoValue) -> Self {
        by_kind!(Kind::Bool, self, other; FEqualOp, IEqualOp, IEqualOp)
    }

    pub fn min(self, other: impl IntoValue) -> Self {
        by_kind!(self.kind, self, other; FMinOp, SMinOp, UMinOp)
    }

    pub fn max(self, other: impl IntoValue) -> Self {
        by_kind!(self.kind, self, other; FMaxOp, SMaxOp, UMaxOp)
    }

    pub fn saturating_sub(self, other: impl IntoValue) -> Self {
        self - self.min(other)
    }

    pub fn div_ceil(self, divisor: impl IntoValue + Copy) -> Self {
        (self + divisor - 1) / divisor
    }

    /// `yes` where the mask `self` is true, and `no` elsewhere.
    pub fn select(self, yes: Self, no: impl IntoValue) -> Self {
        let no = no.of_kind(yes.kind);
        emit(yes.kind, |ctx| SelectOp::new(ctx, self.id, yes.id, no.id))
    }

    pub fn abs(self) -> Self {
        emit(self.kind, |ctx| FAbsOp::new(ctx, self.id))
    }

    pub fn is_nan(self) -> Self {
        match (self.kind, language()) {
            (Kind::Float(_), Language::Native) => {
                emit(Kind::Bool, |ctx| IsNanOp::new(ctx, self.id))
            }
            (Kind::Float(_), Language::Shader) => {
                let (magnitude, infinity) = self.magnitude_bits();
                infinity.less(magnitude)
            }
            _ => Self::truth(false),
        }
    }

    pub fn is_finite(self) -> Self {
        match language() {
            Language::Native => self.abs().less(f64::INFINITY),
            Language::Shader => {
                let (magnitude, infinity) = self.magnitude_bits();
                magnitude.less(infinity)
            }
        }
    }

    /// The bits of this float without its sign, and the bits of infinity. They are compared as
    /// integers, which a compiler that assumes finite numbers cannot fold away.
    fn magnitude_bits(self) -> (Self, Self) {
        let (mask, infinity) = match self.kind {
            F32 => (u64::from(u32::MAX >> 1), f32::INFINITY.to_bits().into()),
            _ => (u64::MAX >> 1, f64::INFINITY.to_bits()),
        };
        let kind = unsigned(self.kind);
        (self.reinterpret(kind) & Self::literal(mask, kind), Self::literal(infinity, kind))
    }

    /// Reads this value from the unit that is `distance` away in the plane. That unit is an earlier
    /// one if `from_before` is set, and a later one otherwise.
    pub fn shuffled(self, distance: Self, from_before: bool) -> Self {
        let distance = distance.cast(U32).id;
        match from_before {
            true => emit(self.kind, |ctx| ShuffleUpOp::new(ctx, self.id, distance)),
            false => emit(self.kind, |ctx| ShuffleDownOp::new(ctx, self.id, distance)),
        }
    }
}

pub fn cast_all(values: &[Value], kind: Kind) -> Vec<Value> {
    values.iter().map(|value| value.cast(kind)).collect()
}

pub fn select_all(mask: Value, yes: &[Value], no: &[Value]) -> Vec<Value> {
    yes.iter().zip(no).map(|(&yes, &no)| mask.select(yes, no)).collect()
}

/// The unsigned integer of the same size.
pub(super) fn unsigned(kind: Kind) -> Kind {
    if kind.size() == 8 { Kind::UInt(UIntKind::U64) } else { U32 }
}

macro_rules! operators {
    ($($name:ident::$method:ident: $special:pat => $first:ident, $otherwise:ident;)*) => {$(
        impl<T: IntoValue> $name<T> for Value {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let (kind, other) = (self.kind, other.of_kind(self.kind));
                match kind {
                    $special => emit(kind, |ctx| $first::new(ctx, self.id, other.id)),
                    // In C++, only unsigned integers wrap.
                    Kind::Int(_) => {
                        self.cast(unsigned(kind)).$method(other.cast(unsigned(kind))).cast(kind)
                    }
                    _ => emit(kind, |ctx| $otherwise::new(ctx, self.id, other.id)),
                }
            }
        }
    )*};
}

operators! {
    Add::add: Kind::Float(_) => FAddOp, IAddOp;
    Sub::sub: Kind::Float(_) => FSubOp, ISubOp;
    Mul::mul: Kind::Float(_) => FMulOp, IMulOp;
    Div::div: Kind::Float(_) => FDivOp, UDivOp;
    Rem::rem: Kind::Float(_) => FRemOp, URemOp;
    BitAnd::bitand: Kind::Bool => BoolAndOp, BitwiseAndOp;
    BitOr::bitor: Kind::Bool => BoolOrOp, BitwiseOrOp;
}

macro_rules! shifts {
    ($($name:ident::$method:ident => $op:ident,)*) => {$(
        impl<T: IntoValue> $name<T> for Value {
            type Output = Self;

            fn $method(self, bits: T) -> Self {
                let bits = bits.of_kind(self.kind);
                emit(self.kind, |ctx| $op::new(ctx, self.id, bits.id))
            }
        }
    )*};
}

shifts! {
    Shl::shl => ShiftLeftOp,
    Shr::shr => ShiftRightOp,
}

impl Neg for Value {
    type Output = Self;

    fn neg(self) -> Self {
        emit(self.kind, |ctx| FNegOp::new(ctx, self.id))
    }
}

impl Not for Value {
    type Output = Self;

    fn not(self) -> Self {
        emit(Kind::Bool, |ctx| BoolNotOp::new(ctx, self.id))
    }
}
