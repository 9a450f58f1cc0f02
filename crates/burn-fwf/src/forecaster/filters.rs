//! A forecaster's filters as Burn modules, to fine-tune or to embed.

use burn::tensor::{Tensor, TensorCreationOptions, TensorData};

use super::Forecaster;
use crate::{
    Fwf, FwfError, Series,
    model::{Schedule, Stage},
    series::TARGET,
};

/// One filter of a [`Forecaster`].
///
/// The filter reads standardised lags and calendar terms, which [`examples`](Self::examples) makes
/// from a series. For each row, the forecaster's prediction is the sum of
/// `weight · (baseline + scale · y)` over the filters whose [`Duty`] covers that row, where `y` is
/// each filter's output. That sum predicts the target under the report's
/// [`transform`](crate::Report::transform), before any floor or cap.
#[derive(Clone, Debug)]
pub struct MemberFilter<'a> {
    /// The filter's weight in the predictions that it takes part in.
    pub weight: f64,
    /// Which rows it predicts.
    pub duty: Duty,
    /// A copy, so that training it leaves the forecaster as it is.
    pub filter: Fwf,
    model: &'a Forecaster,
    stage: &'a Stage,
}

/// Which rows a filter predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Duty {
    /// The rows that lie at least this many rows past the last known target, until another filter
    /// of the same member takes over. A lead of 1 is a prediction one step ahead.
    FromLead(usize),
    /// The rows in one of several equal parts of the day.
    PartOfDay {
        /// The index of the part, where part 0 begins at midnight.
        part: usize,
        /// The number of parts in a day.
        parts: usize,
    },
}

/// The inputs and targets for one filter, made from a series.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Examples {
    /// The filter's inputs. `[rows, lags]`.
    pub x: Tensor<2>,
    /// The output that the filter should give for each row. `[rows]`.
    pub d: Tensor<1>,
    /// The index of each row in the series. A row is left out if its window or target has a missing
    /// value, so a filter with memory needs a reset wherever the indices skip.
    pub rows: Vec<usize>,
    /// What an output of 0 stands for, in the transformed target's units. `[rows]`.
    pub baseline: Tensor<1>,
    /// The size of one unit of the output, in the transformed target's units.
    pub scale: f64,
}

impl Forecaster {
    /// Copies out every filter of every member. `options` is a device or a `(&device, dtype)` pair.
    /// The filters were fitted in f64.
    ///
    /// ```
    /// # use burn::tensor::{DType, Device};
    /// # use burn_fwf::{Fit, Kind, Series};
    /// # let series = Series::new(Vec::from_iter((0..100).map(|t| f64::from(t % 7).sqrt())));
    /// let model = Fit::new().kind(Kind::Additive).lags(2).run(std::slice::from_ref(&series))?;
    /// let member = model.filters((&Device::flex().autodiff(), DType::F64)).remove(0);
    /// let examples = member.examples(&series)?;
    /// let loss = (member.filter.forward(examples.x)? - examples.d).square().mean();
    /// let gradients = loss.backward();
    /// # Ok::<(), burn_fwf::FwfError>(())
    /// ```
    pub fn filters(&self, options: impl Into<TensorCreationOptions>) -> Vec<MemberFilter<'_>> {
        let (options, mut filters) = (options.into(), Vec::new());
        for &(weight, ref member) in &self.members {
            for (index, stage) in member.stages.iter().enumerate() {
                let duty = match &member.schedule {
                    Schedule::ByLead(leads) => Duty::FromLead(leads[index]),
                    Schedule::ByTimeOfDay => {
                        Duty::PartOfDay { part: index, parts: member.stages.len() }
                    }
                };
                let filter = stage.filter.parameters().to_filter(options.clone());
                filters.push(MemberFilter { weight, duty, filter, model: self, stage });
            }
        }
        filters
    }
}

impl MemberFilter<'_> {
    /// Makes an example from each row of a series that the filter could be fitted on. The tensors
    /// are on the filter's device and in its dtype.
    pub fn examples(&self, series: &Series) -> Result<Examples, FwfError> {
        let (data, regressors) = (self.model.data(series)?, &self.stage.regressors);
        let mut rows = regressors.usable_rows(&data);
        if let Duty::PartOfDay { part, parts } = self.duty {
            rows = rows.filter(|_, row| {
                Schedule::part_of_day(data.recordings[0].time(row), parts) == part
            });
        }
        let (count, target) = (rows.count(), self.model.scales[TARGET]);
        let options = (&self.filter.weights.device(), self.filter.weights.dtype());
        let vector =
            |values: Vec<f64>| Tensor::from_data(TensorData::new(values, [count]), options);
        let baseline = |(_, row)| target.restore(regressors.target_of(0.0, &data.at(0, row)));
        let columns = TensorData::new(regressors.read(&data, &rows), [regressors.columns(), count]);
        Ok(Examples {
            x: Tensor::<2>::from_data(columns, options).transpose(),
            d: vector(regressors.targets(&data, &rows)),
            rows: rows.iter().map(|(_, row)| row).collect(),
            baseline: vector(rows.iter().map(baseline).collect()),
            scale: target.deviation * self.stage.output_scale(),
        })
    }
}
