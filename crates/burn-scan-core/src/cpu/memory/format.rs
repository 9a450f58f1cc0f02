use crate::Dtype;

/// How a number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    F16,
    BF16,
    F32,
    F64,
    I8,
    I16,
    I32,
    /// Either `i64` or `u64`, since neither needs converting.
    I64,
    U8,
    U16,
    U32,
    /// A position along the axis. Nothing is stored: reading an address gives the address itself.
    Position,
}

impl Format {
    pub const fn of(dtype: Dtype) -> Self {
        match dtype {
            Dtype::F16 => Self::F16,
            Dtype::BF16 => Self::BF16,
            Dtype::F32 => Self::F32,
            Dtype::F64 => Self::F64,
            Dtype::I8 => Self::I8,
            Dtype::I16 => Self::I16,
            Dtype::I32 => Self::I32,
            Dtype::I64 | Dtype::U64 => Self::I64,
            Dtype::U8 => Self::U8,
            Dtype::U16 => Self::U16,
            Dtype::U32 => Self::U32,
        }
    }

    /// The size in bytes. It is signed, like the strides that it is compared with.
    pub const fn size(self) -> isize {
        match self {
            Self::I8 | Self::U8 | Self::Position => 1,
            Self::F16 | Self::BF16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 => 8,
        }
    }

    /// The format that these numbers have in a tile. It is the narrowest one that holds them
    /// exactly, among those that a float or an integer kernel can read.
    pub fn in_tile(self, float: bool) -> Self {
        match (float, self) {
            (true, Self::F16 | Self::BF16 | Self::F32 | Self::U8) => Self::F32,
            (true, _) => Self::F64,
            (false, Self::I64 | Self::U32 | Self::Position) => Self::I64,
            (false, _) => Self::I32,
        }
    }
}
