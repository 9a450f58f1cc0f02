//! The model as a sum of curves of one variable each.

use burn_scan::gaussian_series;
use serde::Serialize;

use super::{
    Forecaster,
    equation::LinearExpr,
    variable_quantiles::{QUANTILES, VariableQuantiles},
};
use crate::{
    device::{host_tensor, host_values},
    filter::{Block, Dimensions, one_mode},
    linalg::{add_scaled, mean},
    model::Stage,
    series::TARGET,
};

const CURVE_POINTS: usize = 65;

/// What a model has learned, for a prediction one step ahead.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The modes, sorted with the largest share first.
    pub modes: Vec<Mode>,
    /// The model as assignments in Python's notation. Running them for each row in turn gives the
    /// predictions.
    pub equation: String,
}

/// The learned curve of one lag, or the nonlinear part of one mixed mode.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Mode {
    /// Its variable in the [equation](Explanation::equation), such as `y[t-1]` or `u3[t]`.
    pub variable: String,
    /// Its variance over the fitted rows, as a share of the sum of all modes' variances.
    pub share: f64,
    /// Points of the curve. Each holds a value of the variable within its fitted range, and the
    /// centred effect in the target's units. Under a transform, the effect is that on a target of
    /// the usual size.
    pub curve: Vec<(f64, f64)>,
}

/// The effect of one standardised variable `v` on the prediction: a line plus some curves.
struct Effect<'a> {
    /// The definition of `v` in the equation's terms.
    variable: LinearExpr,
    quantiles: &'a [f64],
    slope: f64,
    curves: Vec<Curve>,
}

struct Curve {
    centre: f64,
    log_width: f64,
    weights: Vec<f64>,
}

impl Effect<'_> {
    fn add(&mut self, other: Self) {
        self.slope += other.slope;
        for new in other.curves {
            let basis = |curve: &Curve| (curve.centre, curve.log_width, curve.weights.len());
            match self.curves.iter_mut().find(|old| basis(old) == basis(&new)) {
                Some(old) => add_scaled(&mut old.weights, &new.weights, 1.0),
                None => self.curves.push(new),
            }
        }
    }

    /// Evaluates the effect at each of the points.
    fn at(&self, points: &[f64]) -> Vec<f64> {
        let mut values: Vec<f64> = points.iter().map(|point| self.slope * point).collect();
        for Curve { centre, log_width, weights } in &self.curves {
            let series = one_mode(*centre, *log_width, weights.clone());
            let curve = gaussian_series(host_tensor(points.to_vec(), [points.len(), 1]), series);
            add_scaled(&mut values, &host_values(curve), 1.0);
        }
        values
    }

    /// Values of `v` that each stand for an equal share of the fitted rows.
    fn sample(&self) -> Vec<f64> {
        self.quantiles.windows(2).map(|ends| ends[0].midpoint(ends[1])).collect()
    }
}

fn covariance(left: &[f64], right: &[f64]) -> f64 {
    let [left_mean, right_mean] = [left, right].map(|values| mean(values.iter().copied()));
    mean(left.iter().zip(right).map(|(p, q)| (p - left_mean) * (q - right_mean)))
}

impl Forecaster {
    /// Returns each mode's curve and share of the variance, and the model's difference equation.
    ///
    /// Curves of the same lag are added across members, and stages for different times of day are
    /// averaged. With memory, the curves show the signal before the output bank filters it.
    pub fn explain(&self) -> Explanation {
        let (equation, variables) = self.equation();
        let mut effects: Vec<Effect> = Vec::new();
        for (((weight, member), distribution), variables) in
            self.members.iter().zip(&self.variable_quantiles).zip(&variables)
        {
            let stages = member.one_step_stages();
            let weight = weight / stages.len() as f64;
            for effect in
                stages.iter().flat_map(|stage| effects_of(stage, weight, distribution, variables))
            {
                match effects.iter_mut().find(|old| old.variable == effect.variable) {
                    Some(old) => old.add(effect),
                    None => effects.push(effect),
                }
            }
        }

        let samples: Vec<Vec<f64>> =
            effects.iter().map(|effect| effect.at(&effect.sample())).collect();
        let total: f64 = samples.iter().map(|sample| covariance(sample, sample)).sum();
        let mode = |(effect, sample): (&Effect, &Vec<f64>)| {
            let (low, high) = (effect.quantiles[0], effect.quantiles[QUANTILES - 1]);
            let point =
                |index: usize| low + (high - low) * index as f64 / (CURVE_POINTS - 1) as f64;
            let points: Vec<f64> = (0..CURVE_POINTS).map(point).collect();
            let (name, in_raw_units) = effect.variable.inverted()?;
            let (centre, scale) = (mean(sample.iter().copied()), self.scales[TARGET]);
            let deviation =
                scale.deviation * self.preprocessing.transform.inverse_derivative(scale.mean);
            let curve = points.iter().zip(effect.at(&points));
            let curve = curve.map(|(&v, value)| (in_raw_units(v), (value - centre) * deviation));
            let share = covariance(sample, sample) / total;
            (share > 0.0).then(|| Mode { variable: name, share, curve: curve.collect() })
        };
        let mut modes: Vec<Mode> = effects.iter().zip(&samples).filter_map(mode).collect();
        modes.sort_by(|p, q| q.share.total_cmp(&p.share));
        Explanation { modes, equation }
    }
}

/// Returns a stage's effects on the standardised target: one for each value of its row, and one for
/// each mixed mode.
fn effects_of<'a>(
    stage: &Stage,
    weight: f64,
    distribution: &'a VariableQuantiles,
    variables: &[LinearExpr],
) -> Vec<Effect<'a>> {
    let (weight, parameters) = (weight * stage.output_scale(), stage.filter.parameters());
    let Dimensions { modes, order, is_mixed, .. } = parameters.dimensions;
    let (slopes, width) = (&parameters[Block::Slopes], parameters.dimensions.width());
    let effect = |(index, (variable, quantiles)): (usize, (&LinearExpr, &'a Vec<f64>))| {
        let slope = weight * slopes.get(index).unwrap_or(&0.0);
        Effect { variable: variable.clone(), quantiles, slope, curves: Vec::new() }
    };
    let mut effects: Vec<Effect> =
        variables.iter().zip(&distribution.0).enumerate().map(effect).collect();

    for mode in 0..modes {
        let weights = parameters[Block::Weights][mode * order..][..order]
            .iter()
            .map(|coefficient| weight * coefficient)
            .collect();
        let (centre, log_width) =
            (parameters[Block::Centres][mode], parameters[Block::LogWidths][mode]);
        if !is_mixed {
            effects[mode].curves.push(Curve { centre, log_width, weights });
            continue;
        }
        // A mixed mode's variable is its argument. A wide mode is mostly a straight line that the
        // linear path cancels. So that line is moved from the mode to the slopes of the columns.
        let effect = &mut effects[width + mode];
        effect.curves.push(Curve { centre: 0.0, log_width: 0.0, weights });
        let sample = effect.sample();
        let line = covariance(&sample, &effect.at(&sample)) / covariance(&sample, &sample);
        if line.is_finite() {
            effect.slope = -line;
            let mixture = parameters[Block::Mixing].iter().skip(mode).step_by(modes);
            for (column, share) in effects.iter_mut().zip(mixture) {
                column.slope += line * share * (-log_width).exp();
            }
        }
    }
    effects
}
