//! Ridge penalties for a trained filter, set by the evidence for each group of its parameters
//! (MacKay's Bayesian regularisation).

use super::plan::trained_blocks;
use crate::filter::{Block, Parameters};

/// The most that one revision may scale a penalty by. Early estimates are far off, and a large
/// penalty would leave the modes with nothing to recover from.
const LARGEST_REVISION: f64 = 3.0;

/// The penalty on each column of the mixtures is shrunk towards the common penalty of all columns.
/// The common one counts as much as this many parameters.
const POOLING: f64 = 2.0;

/// A set of parameters that share one penalty.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Group {
    Free,
    Slopes,
    Curves,
    /// The weights that all the mixtures give to one column. Sharing a penalty lets a useless lag
    /// fade from every mode at once. The centres count as one more column.
    Mixing(usize),
    /// Parameters with this prior precision, which is never estimated again.
    Fixed(f64),
}

/// A Gaussian prior on the trained parameters. Each vector has one entry for each parameter.
#[derive(Clone, Debug)]
pub(super) struct Prior {
    groups: Vec<Group>,
    pub penalties: Vec<f64>,
    /// The value that each parameter is shrunk towards. For a pole or a width that is its initial
    /// value, and otherwise it is 0.
    means: Vec<f64>,
}

/// The sums from which a group's precision is estimated.
#[derive(Clone, Copy, Default)]
struct Evidence {
    /// The effective number of the group's parameters that the rows determine.
    determined: f64,
    squares: f64,
}

impl Prior {
    /// Starts with weak penalties, for residuals of about the variance `noise`.
    pub fn new(start: &Parameters, noise: f64) -> Self {
        let dimensions = start.dimensions;
        // A pole may change its rate by a factor of about e, and its angle by about its rate.
        let of_angle =
            |log_rates: Block, pole: usize| Group::Fixed((-2.0 * start[log_rates][pole]).exp());
        let (mut groups, mut means) = (Vec::new(), Vec::new());
        for block in trained_blocks(&dimensions) {
            for (index, &value) in start[block].iter().enumerate() {
                let (group, mean) = match block {
                    Block::Weights => (Group::Curves, 0.0),
                    Block::Slopes => (Group::Slopes, 0.0),
                    Block::Intercepts | Block::OutputLevels => (Group::Free, 0.0),
                    Block::Mixing => (Group::Mixing(index / dimensions.modes), 0.0),
                    Block::Centres if dimensions.is_mixed => {
                        (Group::Mixing(dimensions.width()), 0.0)
                    }
                    Block::Centres | Block::Taps | Block::DriveLevels => (Group::Fixed(1.0), 0.0),
                    Block::LogWidths | Block::InputLogRates | Block::OutputLogRates => {
                        (Group::Fixed(1.0), value)
                    }
                    Block::InputAngles => (of_angle(Block::InputLogRates, index), value),
                    Block::OutputAngles => (of_angle(Block::OutputLogRates, index), value),
                    Block::Residues => (Group::Fixed(0.01), 0.0),
                };
                groups.push(group);
                means.push(mean);
            }
        }
        let penalty = |group: &Group| match group {
            Group::Free => 1e-9,
            Group::Fixed(precision) => noise * precision,
            Group::Mixing(_) => noise * (dimensions.width() + 1) as f64,
            Group::Slopes | Group::Curves => noise,
        };
        Self { penalties: groups.iter().map(penalty).collect(), groups, means }
    }

    /// How far each parameter lies from its mean.
    pub fn offsets(&self, parameters: &Parameters) -> Vec<f64> {
        let values = trained_blocks(&parameters.dimensions).flat_map(|block| &parameters[block]);
        values.zip(&self.means).map(|(value, mean)| value - mean).collect()
    }

    pub fn cost(&self, parameters: &Parameters) -> f64 {
        let each = self.penalties.iter().zip(self.offsets(parameters));
        each.map(|(penalty, offset)| penalty * offset * offset).sum()
    }

    /// Estimates the penalties again from the evidence.
    ///
    /// `variances` is the diagonal of the inverse of the penalised Gram matrix. `noise` maps the
    /// effective number of parameters to the residuals' variance.
    pub fn revise(
        &mut self,
        parameters: &Parameters,
        variances: &[f64],
        noise: impl Fn(f64) -> f64,
    ) {
        let (mut all, mut mixing, mut slopes, mut curves) =
            <(Evidence, Evidence, Evidence, Evidence)>::default();
        let mut by_column = vec![Evidence::default(); parameters.dimensions.width() + 1];
        for (index, offset) in self.offsets(parameters).into_iter().enumerate() {
            let determined = (1.0 - self.penalties[index] * variances[index]).max(0.0);
            let add = |evidence: &mut Evidence| {
                evidence.determined += determined;
                evidence.squares += offset * offset;
            };
            add(&mut all);
            match self.groups[index] {
                Group::Slopes => add(&mut slopes),
                Group::Curves => add(&mut curves),
                Group::Mixing(column) => {
                    [&mut mixing, &mut by_column[column]].into_iter().for_each(add)
                }
                Group::Free | Group::Fixed(_) => {}
            }
        }
        let noise = noise(all.determined);
        for (penalty, &group) in self.penalties.iter_mut().zip(&self.groups) {
            let precision = match group {
                Group::Free => continue,
                Group::Fixed(precision) => precision,
                Group::Slopes => slopes.determined / slopes.squares,
                Group::Curves => curves.determined / curves.squares,
                Group::Mixing(column) => {
                    let Evidence { determined, squares } = by_column[column];
                    (determined + POOLING)
                        / (squares + POOLING * mixing.squares / mixing.determined)
                }
            };
            let wanted = noise * precision;
            if !wanted.is_nan() {
                let limited =
                    wanted.clamp(*penalty / LARGEST_REVISION, *penalty * LARGEST_REVISION);
                *penalty = limited.clamp(1e-12, 1e6);
            }
        }
    }
}
