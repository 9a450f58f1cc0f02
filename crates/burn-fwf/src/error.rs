use burn::tensor::DType;

/// Why a filter could not be built, fitted or applied.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum FwfError {
    /// A setting is out of range.
    #[error("`{name}` must be {rule}, got {value}")]
    Setting {
        /// The setting.
        name: &'static str,
        /// Its range.
        rule: String,
        /// What was given.
        value: f64,
    },

    /// Rows have the wrong number of columns.
    #[error("expected rows of {expected} values, got {found}")]
    Columns {
        /// The filter's lags, or the number of features so far.
        expected: usize,
        /// What was given.
        found: usize,
    },

    /// Rows and targets differ in number.
    #[error("there are {rows} rows but {targets} targets")]
    Targets {
        /// The number of rows.
        rows: usize,
        /// The number of targets.
        targets: usize,
    },

    /// The rows' dtype is not the filter's.
    #[error("the rows are {}, but the filter is {}; cast one of them", found.name(), expected.name())]
    DType {
        /// The filter's dtype.
        expected: DType,
        /// The rows' dtype.
        found: DType,
    },

    /// The rows are not on the filter's device.
    #[error("the rows are on {found}, but the filter is on {expected}")]
    Device {
        /// The filter's device.
        expected: String,
        /// The rows' device.
        found: String,
    },

    /// The data to fit holds NaN or an infinity.
    #[error(
        "row {row} (counting from 0) has {value} in its {place}; only finite values can be fitted"
    )]
    NotFinite {
        /// The first such row.
        row: usize,
        /// Whether it is among the lags or features, or is the target.
        place: &'static str,
        /// The value.
        value: f64,
    },

    /// There is nothing to fit.
    #[error("there are no rows to fit")]
    NoRows,

    /// The closed form has no finite solution.
    #[error("the closed form overflowed or did not converge; scale the data down")]
    Unsolvable,

    /// The backend could not hand over a tensor's values.
    #[error("could not read a tensor: {0}")]
    Unreadable(String),
}

/// Checks one setting against its rule.
pub(crate) fn require(
    name: &'static str,
    value: f64,
    holds: bool,
    rule: impl ToString,
) -> Result<(), FwfError> {
    if holds { Ok(()) } else { Err(FwfError::Setting { name, rule: rule.to_string(), value }) }
}
