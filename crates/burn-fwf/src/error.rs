use std::ops::RangeInclusive;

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
        /// The range that the setting must lie in.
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

    /// A mask, a state or a table of targets has the wrong shape.
    #[error("{what} has shape {found:?}, but needs {expected:?}")]
    Shape {
        /// What was given.
        what: &'static str,
        /// The shape that goes with the filter and the rows.
        expected: Vec<usize>,
        /// The shape that was given.
        found: Vec<usize>,
    },

    /// A method for one output was called on a filter with more.
    #[error("the filter has {outputs} outputs; use `{instead}`")]
    SeveralOutputs {
        /// The filter's outputs.
        outputs: usize,
        /// The method to call for a filter with several outputs.
        instead: &'static str,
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

    /// The filter is f64 or of a high order, on a device that cannot form features in f64.
    #[error(
        "this device cannot form features in f64; use f32 and an order of at most {most_order}"
    )]
    NeedsF64 {
        /// The highest order that f32 serves.
        most_order: usize,
    },

    /// The data to fit holds NaN or an infinity.
    #[error(
        "row {row} (counting from 0) has {value} in its {place}; only finite values can be fitted"
    )]
    NotFinite {
        /// The first such row.
        row: usize,
        /// Where in the row the value is: among the lags, among the features, or in the target.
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

    /// The rows lie so far from the modes that their features vanish.
    #[error(
        "no mode reaches {}, as the values lie many widths from its centre; standardise them, or \
         use `FwfConfig::train`",
        lag.map_or("the data".into(), |lag| format!("lag {lag} (counting from 0)"))
    )]
    OutOfReach {
        /// The first lag that is out of reach, unless all are.
        lag: Option<usize>,
    },

    /// The sums were gathered by a filter whose features differ from those of the filter that is
    /// using them.
    #[error(
        "these sums were gathered by a filter with other centres, widths, mixtures or poles; gather \
         them with this one"
    )]
    OtherFeatures,

    /// A series holds an infinity, or NaN where nothing may be missing.
    #[error("{column} is {value} at row {row} (counting from 0)")]
    BadValue {
        /// The target, or an input by name.
        column: String,
        /// The first such row.
        row: usize,
        /// The value.
        value: f64,
    },

    /// A column has more or fewer rows than the target.
    #[error("{column} has {found} rows, but the target has {expected}")]
    Length {
        /// An input by name, or the times.
        column: String,
        /// The target's rows.
        expected: usize,
        /// The column's rows.
        found: usize,
    },

    /// A column has no values, or they differ too little to be told apart.
    #[error("{0} is empty or all but constant, so there is nothing to learn from it")]
    Constant(String),

    /// The target has too few values for any forecast.
    #[error(
        "the series is too short: a forecast needs {needed} known values, and there are {found}"
    )]
    TooFewValues {
        /// The fewest known values that would be enough.
        needed: usize,
        /// The number of values that are not missing.
        found: usize,
    },

    /// Two series of a panel share a name.
    #[error("two series are named `{0}`")]
    RepeatedSeries(String),

    /// Too few rows have all the values that their window needs.
    #[error(
        "the series is too short: {purpose} needs {needed} rows with a full window and no \
         missing value, and there are {found}"
    )]
    TooShort {
        /// What was asked for.
        purpose: String,
        /// The fewest rows that would do.
        needed: usize,
        /// The usable rows.
        found: usize,
    },

    /// The model needs an input that the series lacks.
    #[error("the model needs input `{0}`, which the series does not have")]
    NoInput(String),

    /// Two inputs share a name.
    #[error("two inputs are named `{0}`")]
    RepeatedInput(String),

    /// The model has calendar terms, and the series has no times.
    #[error("the model has calendar terms, so every row needs a time")]
    NoTimes,

    /// An update cannot tell which rows are new.
    #[error("an update needs the position of its first row; set it with `Series::starting_at`")]
    NoPosition,

    /// The model has no closed form to update.
    #[error("a model {0} cannot be updated in closed form; fit it again on all the rows")]
    NotUpdatable(&'static str),

    /// Every candidate's forecasts grow without bound.
    #[error("the forecasts of every model of this kind diverge; try another kind or other lags")]
    Diverges,

    /// A prediction is infinite or NaN.
    #[error("the prediction overflowed at row {0} (counting from 0); the model diverges there")]
    Overflow(usize),

    /// A model file could not be read or written.
    #[error("{path}: {problem}")]
    File {
        /// The file.
        path: String,
        /// What is wrong.
        problem: FileProblem,
    },

    /// The backend could not hand over a tensor's values.
    #[error("could not read a tensor: {0}")]
    Unreadable(String),
}

/// What is wrong with a model file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum FileProblem {
    /// The system refused to read or write the file.
    #[error("{0}")]
    Io(String),
    /// The file does not begin with a model file's signature.
    #[error("this is not a model file")]
    Foreign,
    /// The file holds a panel, but a single forecaster was asked for.
    #[error("this file holds the models of many series; load it as a `Panel`")]
    Panel,
    /// The file has a later format than this version knows.
    #[error("the model has format {found}, and this version reads up to {newest}; upgrade it")]
    Newer {
        /// The file's format.
        found: u32,
        /// The latest known format.
        newest: u32,
    },
    /// The file's checksum is wrong, or its contents cannot be decoded.
    #[error("the model file is truncated or corrupt")]
    Damaged,
    /// The file is whole, but its parts do not make a model. The text names the first part that
    /// does not fit.
    #[error("the model file is corrupt: {0}")]
    Invalid(&'static str),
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

pub(crate) fn require_within(
    name: &'static str,
    value: usize,
    range: RangeInclusive<usize>,
) -> Result<(), FwfError> {
    let rule = format_args!("from {} to {}", range.start(), range.end());
    require(name, value as f64, range.contains(&value), rule)
}
