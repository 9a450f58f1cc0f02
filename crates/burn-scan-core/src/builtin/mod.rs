//! The programs behind the built-in ops. Their operators use nothing that a user's cannot.
//!
//! No function here is inlined, so that each kernel is compiled once, in this crate.

mod affine;
mod complex_affine;
mod extremum;
mod log_sum_exp;
mod product;
mod reduction_gradient;
mod sum;

use affine::Affine;
use complex_affine::ComplexAffine;
use extremum::{Extremum, IndexedExtremum, Max, Min, SharedExtremum};
use log_sum_exp::LogSumExp;
use product::Product;
use reduction_gradient::ReductionGradient;
use sum::{Mean, Sum};

use crate::{
    Dtype, Program,
    program::{Builtin, CompiledOperator},
    simd::{ExactInF32, Floats, ForwardOnly, Indexed, Signed, Unsigned},
};

macro_rules! program {
    ($name:ident, $dtype:ident, $domain:ty, $operator:expr) => {
        Program::borrowing(
            &const {
                let builtin = Builtin::Listed(Name::$name as u8, Dtype::$dtype);
                CompiledOperator::<$domain, _, _, _, _>::new($operator, Some(builtin))
            },
        )
    };
}

/// Declares the function that returns each program. A function with a `dtype` argument lists three
/// domains: for floats, for other integers, and for `u64`.
macro_rules! programs {
    ($($(#[$doc:meta])* $name:ident($($dtype:ident)?) = $operator:expr, in $($domain:ty),+;)*) => {
        #[expect(non_camel_case_types, reason = "each is named after its function")]
        enum Name { $($name),* }

        /// Each function in the order of [`Name`], ignoring the dtype where it takes none.
        const LISTED: &[fn(Dtype) -> Program] = &[$(|_dtype| {
            $(let $dtype = _dtype;)?
            $name($($dtype)?)
        }),*];

        $(
            $(#[$doc])*
            #[inline(never)]
            pub fn $name($($dtype: Dtype)?) -> Program {
                programs!(@choose $name [$($dtype)?] $operator, $($domain),+)
            }
        )*
    };
    (@choose $name:ident [] $operator:expr, $floats:ty) => {
        program!($name, F64, $floats, $operator)
    };
    (@choose $name:ident [$dtype:ident] $operator:expr, $floats:ty, $integers:ty, $u64:ty) => {
        match $dtype {
            _ if $dtype.is_float() => program!($name, F64, $floats, $operator),
            Dtype::U64 => program!($name, U64, $u64, $operator),
            _ => program!($name, I64, $integers, $operator),
        }
    };
}

programs! {
    /// Addition.
    sum(dtype) = Sum, in Floats, Signed, Signed;
    /// Multiplication.
    product(dtype) = Product, in Floats, Signed, Signed;
    /// The maximum. An initial state is rounded to `f32` unless the elements are wider.
    max(dtype) = Extremum(Max), in ExactInF32, Signed, Unsigned;
    /// The minimum. An initial state is rounded as it is for [`max`].
    min(dtype) = Extremum(Min), in ExactInF32, Signed, Unsigned;
    /// The maximum and its position, for a call that supplies positions.
    indexed_max(dtype) =
        IndexedExtremum(Max), in Indexed<Floats>, Indexed<Signed>, Indexed<Unsigned>;
    /// The minimum and its position, for a call that supplies positions.
    indexed_min(dtype) =
        IndexedExtremum(Min), in Indexed<Floats>, Indexed<Signed>, Indexed<Unsigned>;
    /// The maximum, with its gradient split evenly among ties. The state's second number counts the
    /// ties beyond the first.
    shared_max() = SharedExtremum(Max), in ExactInF32;
    /// The minimum, with its gradient split among ties as in [`shared_max`].
    shared_min() = SharedExtremum(Min), in ExactInF32;
    /// `ln Σ e^x`. Its state is `[peak, rest]`, with `Σ e^x = e^peak · (1 + rest)`.
    log_sum_exp() = LogSumExp, in Floats;
    /// The gradient of a reduction by [`shared_max`] or [`shared_min`]. Its inputs are the
    /// reduction's input, both numbers of its last state, and its cotangent.
    extremum_gradient() = ReductionGradient::<false>, in ForwardOnly<ExactInF32>;
    /// The gradient of a reduction by [`log_sum_exp()`], from the same inputs as
    /// [`extremum_gradient`].
    log_sum_exp_gradient() = ReductionGradient::<true>, in ForwardOnly<Floats>;
    /// `h ↦ a·h + b`, for elements `[a, b]`.
    affine() = Affine, in Floats;
    /// `h ↦ a·h + b` over complex numbers, for elements `[Re a, Im a, Re b, Im b]`.
    complex_affine() = ComplexAffine, in Floats;
}

/// A sum divided by `count`.
#[inline(never)]
pub fn mean(count: f64) -> Program {
    Program::owning(CompiledOperator::<Floats, _, _, _, _>::new(
        Mean { count },
        Some(Builtin::Mean(count)),
    ))
}

/// The program with this name, if there is one. It is the inverse of [`Program::builtin`].
pub fn named(builtin: Builtin) -> Option<Program> {
    match builtin {
        Builtin::Listed(index, dtype) => Some(LISTED.get(usize::from(index))?(dtype)),
        Builtin::Mean(count) => Some(mean(count)),
    }
}

/// Only a built-in program can be serialised, since a user's is code that the reader does not have.
#[cfg(feature = "serde")]
impl serde::Serialize for Program {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let refusal = || serde::ser::Error::custom("the program is not built in");
        self.builtin().ok_or_else(refusal)?.serialize(serializer)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Program {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let refusal = || serde::de::Error::custom("there is no such built-in program");
        named(Builtin::deserialize(deserializer)?).ok_or_else(refusal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{LawViolation, check_laws};

    #[test]
    fn every_builtin_is_found_by_its_name() {
        let dtypes = [Dtype::F16, Dtype::I8, Dtype::U64];
        let listed = LISTED.iter().flat_map(|function| dtypes.map(function));
        for program in listed.chain([mean(3.0)]) {
            let found = named(program.builtin().unwrap()).unwrap();
            assert_eq!((found.builtin(), found.tapes()), (program.builtin(), program.tapes()));
            assert_eq!(found.traits().float, program.traits().float);
        }
    }

    #[test]
    fn every_builtin_obeys_the_laws() -> Result<(), LawViolation> {
        let singles = [[0.5], [-2.0], [0.0], [3.0]];
        let pairs = [[0.5, 1.0], [-2.0, 0.0], [0.5, 2.0], [f64::NEG_INFINITY, 0.0]];
        check_laws(&Sum, &singles)?;
        check_laws(&Mean { count: 3.0 }, &singles)?;
        check_laws(&Product, &singles)?;
        check_laws(&Extremum(Max), &singles)?;
        check_laws(&Extremum(Min), &singles)?;
        check_laws(&SharedExtremum(Max), &pairs)?;
        check_laws(&IndexedExtremum(Min), &pairs[..3])?;
        check_laws(&LogSumExp, &pairs)?;
        check_laws(&Affine, &pairs[..3])?;
        check_laws(&ComplexAffine, &[[0.5, 1.0, -2.0, 0.3], [0.0, -0.7, 1.5, 2.0]])
    }
}
