//! Converts between a forecaster and the file's schema.

use super::{schema, validate::ensure};
use crate::{
    Aim, Anomaly, AnomalyKind, Choice, FileProblem, Forecaster, HeldOut, Kind, Moments, Report,
    Smoothing, Strategy, Transform,
    anomaly::Screen,
    data::{Calendar, Cycle, Scale, Source, Term},
    filter::{Block, Dimensions, Parameters},
    forecaster::{
        Bands, Limits, Preprocessing,
        origin::{Checkpoint, Origin},
        variable_quantiles::VariableQuantiles,
    },
    model::{Domain, Mean, Member, MemberState, Regressors, Schedule, Smoother, Stage},
};

/// A run-time type that has a counterpart in the schema.
pub(super) trait Storable: Sized {
    type Schema;

    fn store(&self) -> Self::Schema;

    /// Builds the run-time value, checking only what is needed to do so. `validate` checks the
    /// rest.
    fn restore(stored: Self::Schema) -> Result<Self, FileProblem>;
}

macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Storable for $type {
            type Schema = Self;

            fn store(&self) -> Self {
                self.to_owned()
            }

            fn restore(stored: Self) -> Result<Self, FileProblem> {
                Ok(stored)
            }
        }
    )*};
}

/// Implements `Storable` for structs whose counterparts have the same fields. A new field on either
/// side fails to compile.
macro_rules! by_field {
    ($($type:ident as $stored:ident { $($field:ident),* })*) => {$(
        impl Storable for $type {
            type Schema = schema::$stored;

            fn store(&self) -> Self::Schema {
                schema::$stored { $($field: self.$field.store()),* }
            }

            fn restore(stored: Self::Schema) -> Result<Self, FileProblem> {
                Ok(Self { $($field: Storable::restore(stored.$field)?),* })
            }
        }
    )*};
}

/// Implements `Storable` for enums whose counterparts have the same variants.
macro_rules! by_variant {
    ($($type:ident { $($variant:ident $(($($part:ident),*))?),* })*) => {$(
        impl Storable for $type {
            type Schema = schema::$type;

            fn store(&self) -> Self::Schema {
                match self {
                    $(Self::$variant $(($($part),*))? => schema::$type::$variant $(($($part.store()),*))?,)*
                }
            }

            fn restore(stored: Self::Schema) -> Result<Self, FileProblem> {
                Ok(match stored {
                    $(schema::$type::$variant $(($($part),*))? => Self::$variant $(($(Storable::restore($part)?),*))?,)*
                })
            }
        }
    )*};
}

unchanged!(
    bool,
    i8,
    u8,
    i64,
    usize,
    f64,
    [f64; 2],
    [f64; 16],
    String,
    std::ops::Range<usize>,
    jiff::civil::DateTime
);

by_field! {
    Preprocessing as Treatment { transform, screen, limits }
    Screen as Screen { period, strongest, longest_rest }
    Limits as Limits { floor, cap, is_assumed }
    Anomaly as Anomaly { recording, row, value, kind }
    Scale as Scale { mean, deviation, low, high }
    Member as Member { schedule, stages, is_naive, is_shared }
    Term as Term { source, lags, curved }
    Smoothing as Smoothing {
        level_gain, trend_gain, trend_weight, drift_weight, period, season_gain, season_weight
    }
    Domain as Domain { extents, slopes, output }
    Bands as Bands { by_lead, far, growth }
    Origin as Origin { known, end, window, time, anomalies }
    Checkpoint as Mark { row, states }
    MemberState as State { rings, depth, head, waiting, lead, memory, smoother }
    Smoother as Smoother {
        smoothing, row, target, previous, previous_is_measured, error, recent, overall, figures, total
    }
    Mean as Mean { value, count }
    Report as Report {
        aim, horizon, rows, missing_values, windows_left_out, seasons, transform, anomalies,
        unused_inputs, candidates, diverged, choices, held_out
    }
    HeldOut as HeldOut { forecasts, leads, model, persistence, seasonal_naive, linear }
    Choice as Choice {
        weight, starts, kind, lags, order, modes, poles, differenced, calendar, strategy, smoothing, shared
    }
}

by_variant! {
    Schedule { ByLead(leads), ByTimeOfDay }
    Calendar { Sine(cycle, harmonic), Cosine(cycle, harmonic), Weekday(day), DayOfMonth(day), MonthEnd }
    AnomalyKind { Outlier, LevelShift, Undecided }
    Cycle { Day, Year }
    Aim { Prediction, Simulation }
    Kind { Linear, Additive, Mixed }
    Strategy { Recursive, PerHorizon, LinearAfterOneStep, PerTimeOfDay }
}

impl Storable for Forecaster {
    type Schema = schema::Model;

    fn store(&self) -> Self::Schema {
        schema::Model {
            metadata: self.metadata.store(),
            inputs: self.inputs.store(),
            treatment: self.preprocessing.store(),
            scales: self.scales.store(),
            members: self.members.store(),
            spreads: self.variable_quantiles.store(),
            bands: self.bands.store(),
            report: self.report.store(),
            first_row: self.first_row.store(),
            origin: self.origin.store(),
        }
    }

    fn restore(stored: Self::Schema) -> Result<Self, FileProblem> {
        Ok(Self {
            metadata: Storable::restore(stored.metadata)?,
            inputs: Storable::restore(stored.inputs)?,
            preprocessing: Storable::restore(stored.treatment)?,
            scales: Storable::restore(stored.scales)?,
            members: Storable::restore(stored.members)?,
            variable_quantiles: Storable::restore(stored.spreads)?,
            bands: Storable::restore(stored.bands)?,
            report: Storable::restore(stored.report)?,
            first_row: Storable::restore(stored.first_row)?,
            origin: Storable::restore(stored.origin)?,
        })
    }
}

impl<T: Storable> Storable for Vec<T> {
    type Schema = Vec<T::Schema>;

    fn store(&self) -> Self::Schema {
        self.iter().map(T::store).collect()
    }

    fn restore(stored: Self::Schema) -> Result<Self, FileProblem> {
        stored.into_iter().map(T::restore).collect()
    }
}

impl<T: Storable> Storable for Option<T> {
    type Schema = Option<T::Schema>;

    fn store(&self) -> Self::Schema {
        self.as_ref().map(T::store)
    }

    fn restore(stored: Self::Schema) -> Result<Self, FileProblem> {
        stored.map(T::restore).transpose()
    }
}

impl<A: Storable, B: Storable> Storable for (A, B) {
    type Schema = (A::Schema, B::Schema);

    fn store(&self) -> Self::Schema {
        (self.0.store(), self.1.store())
    }

    fn restore((first, second): Self::Schema) -> Result<Self, FileProblem> {
        Ok((A::restore(first)?, B::restore(second)?))
    }
}

impl Storable for VariableQuantiles {
    type Schema = Vec<Vec<f64>>;

    fn store(&self) -> Self::Schema {
        self.0.clone()
    }

    fn restore(stored: Self::Schema) -> Result<Self, FileProblem> {
        Ok(Self(stored))
    }
}

impl Storable for Transform {
    type Schema = schema::Transform;

    fn store(&self) -> Self::Schema {
        match *self {
            Self::Identity => schema::Transform::Identity,
            Self::Root => schema::Transform::Root,
            Self::Log { knee } => schema::Transform::Log { knee },
        }
    }

    fn restore(stored: Self::Schema) -> Result<Self, FileProblem> {
        Ok(match stored {
            schema::Transform::Identity => Self::Identity,
            schema::Transform::Root => Self::Root,
            schema::Transform::Log { knee } => Self::Log { knee },
        })
    }
}

impl Storable for Source {
    type Schema = schema::Source;

    fn store(&self) -> Self::Schema {
        match *self {
            Self::Signal(signal) => schema::Source::Signal(signal),
            Self::Change { span, scale } => schema::Source::Change { span, scale },
            Self::Calendar(calendar) => schema::Source::Calendar(calendar.store()),
        }
    }

    fn restore(stored: Self::Schema) -> Result<Self, FileProblem> {
        match stored {
            schema::Source::One => Err(FileProblem::Invalid("a term is a constant")),
            schema::Source::Signal(signal) => Ok(Self::Signal(signal)),
            schema::Source::Change { span, scale } => Ok(Self::Change { span, scale }),
            schema::Source::Calendar(calendar) => Calendar::restore(calendar).map(Self::Calendar),
        }
    }
}

impl Storable for Moments {
    type Schema = schema::Moments;

    fn store(&self) -> Self::Schema {
        schema::Moments { rows: self.rows(), gram: self.packed_gram(), cross: self.cross() }
    }

    fn restore(schema::Moments { rows, gram, cross }: Self::Schema) -> Result<Self, FileProblem> {
        ensure(gram.iter().chain(&cross).all(|sum| sum.is_finite()), "a sum is not finite")?;
        ensure(i64::try_from(rows).is_ok(), "the sums count too many rows")?;
        Self::from_packed(rows, &gram, cross).ok_or(FileProblem::Invalid("the sums differ in size"))
    }
}

impl Storable for Stage {
    type Schema = schema::Stage;

    fn store(&self) -> Self::Schema {
        let mut filter = schema::Filter::default();
        for (values, block) in filter.blocks() {
            *values = self.filter.parameters()[block].to_vec();
        }
        schema::Stage {
            output: self.regressors.output.store(),
            terms: self.regressors.terms().iter().map(Term::store).collect(),
            filter,
            penalties: self.penalties.clone(),
            moments: self.moments.store(),
            smoothing: self.regressors.smoothing.store(),
            domain: self.domain.store(),
        }
    }

    fn restore(mut stored: Self::Schema) -> Result<Self, FileProblem> {
        ensure(
            stored.terms.is_sorted_by_key(|term| !term.curved),
            "a curved term follows a straight one",
        )?;
        let mut regressors =
            Regressors::new(Source::restore(stored.output)?, Storable::restore(stored.terms)?);
        regressors.smoothing = Storable::restore(stored.smoothing)?;
        let parameters = stored.filter.parameters()?;
        Ok(Self {
            penalties: stored.penalties,
            moments: Storable::restore(stored.moments)?,
            domain: Storable::restore(stored.domain)?,
            ..Self::new(regressors, parameters)
        })
    }
}

impl schema::Filter {
    fn blocks(&mut self) -> [(&mut Vec<f64>, Block); 14] {
        [
            (&mut self.weights, Block::Weights),
            (&mut self.slopes, Block::Slopes),
            (&mut self.intercept, Block::Intercepts),
            (&mut self.mixing, Block::Mixing),
            (&mut self.centres, Block::Centres),
            (&mut self.log_widths, Block::LogWidths),
            (&mut self.taps, Block::Taps),
            (&mut self.drive_levels, Block::DriveLevels),
            (&mut self.input_log_rates, Block::InputLogRates),
            (&mut self.input_angles, Block::InputAngles),
            (&mut self.output_log_rates, Block::OutputLogRates),
            (&mut self.output_angles, Block::OutputAngles),
            (&mut self.residues, Block::Residues),
            (&mut self.output_level, Block::OutputLevels),
        ]
    }

    /// The dimensions follow from the tensors' sizes, which must then all agree with them.
    fn parameters(&mut self) -> Result<Parameters, FileProblem> {
        let (modes, poles) = (self.centres.len(), self.input_angles.len());
        let dimensions = Dimensions {
            lags: self.slopes.len().saturating_sub(2 * poles),
            modes,
            order: self.weights.len().checked_div(modes).unwrap_or(0),
            poles,
            outputs: 1,
            is_mixed: !self.mixing.is_empty(),
            is_linear: true,
        };
        let fits =
            self.blocks().iter().all(|(values, block)| values.len() == dimensions.size(*block));
        ensure(fits && dimensions.make_a_filter(), "a filter's tensors differ in size")?;
        let mut parameters = Parameters::zeros(dimensions);
        self.blocks()
            .into_iter()
            .for_each(|(values, block)| parameters[block].copy_from_slice(values));
        ensure(parameters.is_finite(), "a filter's parameter is not finite")?;
        Ok(parameters)
    }
}
