//! Which mixed models are tried.

use super::{
    design::{Curves, Design, Form},
    mixed::MixedSpec,
    search::{MOST_PARAMETERS, Search},
};
use crate::{
    Aim, Kind,
    filter::Dimensions,
    train::{Plan, trained_size},
};

/// The budget of each start, in multiply-adds. It is scaled by the number of rows: these are the
/// budgets for prediction with 2,000 rows and for simulation with 20,000.
const PREDICTION_BUDGET: f64 = 9e9;
const SIMULATION_BUDGET: f64 = 2e11;

impl Search<'_> {
    /// Lists the specifications that the settings allow. Each loses modes until its rows and its
    /// budget can support it.
    pub fn specs(&self) -> Vec<MixedSpec> {
        let specs = match self.fit.aim {
            _ if !self.fit.allows(Kind::Mixed) => Vec::new(),
            Aim::Prediction => self.prediction_specs(),
            Aim::Simulation => self.simulation_specs(),
        };
        let required = self.fit.kind.is_some() || self.fit.poles.is_some_and(|poles| poles > 0);
        let sized = specs.into_iter().enumerate().filter_map(|(index, mut spec)| {
            let rows = spec.regressors.usable_rows(self.data).within(&self.folds.parts[0]).count();
            let Plan { dimensions, budget, .. } = &mut spec.plan;
            dimensions.order = self.fit.order.unwrap_or(dimensions.order);
            let affordable = (*budget / 30.0 / rows.clamp(1, 2000) as f64).sqrt() as usize;
            while dimensions.modes > 2 && trained_size(dimensions) > affordable.min(rows / 3) {
                dimensions.modes -= 1;
            }
            let supported = dimensions.lags > 0
                && self.may_curve(&spec.design)
                && rows >= 4 * (dimensions.lags + 1)
                && trained_size(dimensions) <= MOST_PARAMETERS;
            (supported || required && index == 0).then_some(spec)
        });
        sized.collect()
    }

    /// Returns a plain design with the lags that were asked for. Otherwise it has the lags of the
    /// best linear model, clamped to these bounds.
    fn lagged(&self, fewest: usize, most: usize) -> Design {
        Design::plain(self.fit.lags.unwrap_or(self.lags.clamp(fewest, most)))
    }

    fn budget(&self, budget: f64, for_rows: f64, [least, most]: [f64; 2]) -> f64 {
        budget * (self.folds.all().count() as f64 / for_rows).clamp(least, most)
    }

    /// Specifies a mixed filter with a linear path, which is trained on one-step errors from a
    /// single random draw.
    fn spec(
        &self,
        design: Design,
        [modes, order, poles]: [usize; 3],
        spread: f64,
        budget: f64,
    ) -> MixedSpec {
        let regressors = design.regressors(self.data, 1, Curves::NONE);
        let lags = regressors.columns();
        let dimensions =
            Dimensions { lags, modes, order, poles, outputs: 1, is_mixed: true, is_linear: true };
        let time_scale = self.patterns.time_scale;
        let plan = Plan { dimensions, spread, time_scale, free_run: None, trials: 1, budget };
        MixedSpec { design, regressors, plan }
    }

    fn prediction_specs(&self) -> Vec<MixedSpec> {
        let budget = self.budget(PREDICTION_BUDGET, 2000.0, [1.0, 8.0]);
        let spec = |design: &Design, form, modes, order, spread| {
            self.spec(Design { form, ..design.clone() }, [modes, order, 0], spread, budget)
        };
        let (few, many) = (self.lagged(2, 6), self.lagged(4, 16));
        if let Some(poles @ 1..) = self.fit.poles {
            return [2, 8]
                .map(|modes| self.spec(few.clone(), [modes, 6, poles], 0.7, budget))
                .into();
        }
        let mut specs = vec![
            spec(&many, Form::Level, 24, 4, 1.0),
            spec(&many, Form::Level, 32, 8, 0.6),
            spec(&few, Form::Level, 6, 4, 0.15),
            spec(&many, Form::Change(1), 12, 4, 0.7),
        ];
        if let Some(seasonal) = self.seasonal() {
            specs.extend(
                [Form::Level, Form::Change(1)].map(|form| spec(&seasonal, form, 12, 4, 0.7)),
            );
        }
        specs
    }

    fn simulation_specs(&self) -> Vec<MixedSpec> {
        let (driven, is_noisy) = (self.data.has_inputs(), self.has_noisy_starts());
        let budget = self.budget(SIMULATION_BUDGET, 20_000.0, [0.005, 1.0])
            / if is_noisy { 8.0 } else { 1.0 };
        let lagged = |design, modes, spread| {
            let mut spec = self.spec(design, [modes, 4, 0], spread, budget);
            // Without inputs, a long run drifts from the series however good the model is.
            spec.plan.free_run = Some(if driven { 512 } else { 16 });
            spec
        };
        // A model with memory reads only the inputs, if there are any. With no targets fed back, it
        // is stable whatever it learns.
        let inputs_only = Design { lags: usize::from(!driven), ..Design::plain(1) };
        let with_memory = |poles, (modes, order)| {
            let mut spec = self.spec(inputs_only.clone(), [modes, order, poles], 1.0, budget);
            spec.plan.trials = if is_noisy { 1 } else { 3 };
            spec
        };
        let shapes = if is_noisy { [(2, 4), (4, 3)] } else { [(1, 16), (3, 6)] };
        let mut specs =
            vec![lagged(self.lagged(2, 16), 4, 0.15), lagged(self.lagged(2, 4), 6, 0.5)];
        match self.fit.poles {
            Some(poles @ 1..) => return shapes.map(|shape| with_memory(poles, shape)).into(),
            None if driven && self.fit.lags.is_none() => {
                specs.extend(shapes.map(|shape| with_memory(if is_noisy { 2 } else { 6 }, shape)));
            }
            _ => {}
        }
        specs
    }
}
