//! The types of stored numbers.

/// The type of an array's elements. A mask is `U8` or `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[expect(missing_docs, reason = "these are the names of Rust's types")]
pub enum Dtype {
    F16,
    BF16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

impl Dtype {
    /// The size of one element in bytes.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::BF16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    /// Whether it is one of the four floats.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// The dtype of the state in a scan over values of this dtype. Half precision is widened to
    /// `F32`, because a slow decay would round to no change at all.
    #[inline]
    pub const fn of_state(self) -> Self {
        if matches!(self, Self::F16 | Self::BF16) { Self::F32 } else { self }
    }

    const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }
}

/// One of an operator's constants.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// A constant for floats of any size.
    Float(f64),
    /// A constant for integers. An unsigned value is stored with the same bits.
    Int(i64),
}

impl Number {
    /// Converts `value` for use with arrays of `dtype`. Infinities become the extremes of an
    /// integer dtype.
    #[inline]
    pub fn of(value: f64, dtype: Dtype) -> Self {
        let unused_bits = 64 - 8 * dtype.size();
        match value {
            _ if dtype.is_float() => Self::Float(value),
            f64::NEG_INFINITY if dtype.is_unsigned() => Self::Int(0),
            f64::INFINITY if dtype.is_unsigned() => {
                Self::Int((u64::MAX >> unused_bits).cast_signed())
            }
            f64::NEG_INFINITY | f64::INFINITY => Self::Int(value as i64 >> unused_bits),
            _ => Self::Int(value as i64),
        }
    }
}
