//! Which mixed models are tried.

use super::{
    Aim, Kind,
    design::{Curves, Design, Form},
    recipe::{MOST_PARAMETERS, Recipe},
    search::Search,
};

/// Multiply-adds for each start: for a prediction from 2,000 rows, and for a simulation from 20,000.
const PREDICTION_BUDGET: f64 = 9e9;
const SIMULATION_BUDGET: f64 = 2e11;

/// Free runs on fewer rows than this hold few independent errors.
const FEW_ROWS: usize = 4000;

impl Search<'_> {
    /// The recipes that the settings allow, each cut down to what the rows and its budget support.
    pub fn recipes(&self) -> Vec<Recipe> {
        let recipes = match self.fit.aim {
            _ if !self.fit.allows(Kind::Mixed) => Vec::new(),
            Aim::Prediction => self.prediction_recipes(),
            Aim::Simulation => self.simulation_recipes(),
        };
        let required = self.fit.kind.is_some() || self.fit.poles.is_some_and(|poles| poles > 0);
        let sized = recipes.into_iter().enumerate().filter_map(|(index, mut recipe)| {
            let network = recipe.design.network(self.data, 1, Curves::NONE);
            let rows = self.data.usable(&network).within(&self.folds.parts[0]).count();
            let columns = network.columns();
            recipe.order = self.fit.order.unwrap_or(recipe.order);
            let affordable = (recipe.budget / 30.0 / rows.clamp(1, 2000) as f64).sqrt() as usize;
            while recipe.modes > 2 && recipe.parameters(columns) > affordable.min(rows / 3) {
                recipe.modes -= 1;
            }
            let supported = self.may_curve(&recipe.design)
                && rows >= 4 * columns
                && recipe.parameters(columns) <= MOST_PARAMETERS;
            (supported || required && index == 0).then_some(recipe)
        });
        sized.collect()
    }

    /// Whether single starts are too erratic to choose among, so that every recipe needs many.
    pub fn is_erratic(&self) -> bool {
        self.fit.aim == Aim::Simulation && self.folds.all().count() < FEW_ROWS
    }

    /// The given lags, or those of the best linear model within these bounds.
    fn lagged(&self, fewest: usize, most: usize) -> Design {
        Design::plain(self.fit.lags.unwrap_or(self.lags.clamp(fewest, most)))
    }

    fn budget(&self, budget: f64, for_rows: f64, [least, most]: [f64; 2]) -> f64 {
        budget * (self.folds.all().count() as f64 / for_rows).clamp(least, most)
    }

    fn prediction_recipes(&self) -> Vec<Recipe> {
        let recipe = |design: &Design, form, modes, order, spread| Recipe {
            design: Design { form, ..design.clone() },
            modes,
            order,
            poles: 0,
            spread,
            free_run: None,
            starts: 1,
            budget: self.budget(PREDICTION_BUDGET, 2000.0, [1.0, 8.0]),
        };
        let (few, many) = (self.lagged(2, 6), self.lagged(4, 16));
        if let Some(poles @ 1..) = self.fit.poles {
            return [2, 8]
                .map(|modes| Recipe { poles, ..recipe(&few, Form::Level, modes, 6, 0.7) })
                .into();
        }
        let mut recipes = vec![
            recipe(&many, Form::Level, 24, 4, 1.0),
            recipe(&many, Form::Level, 32, 8, 0.6),
            recipe(&few, Form::Level, 6, 4, 0.15),
            recipe(&many, Form::Change(1), 12, 4, 0.7),
        ];
        if let Some(seasonal) = self.seasonal() {
            recipes.extend(
                [Form::Level, Form::Change(1)].map(|form| recipe(&seasonal, form, 12, 4, 0.7)),
            );
        }
        recipes
    }

    fn simulation_recipes(&self) -> Vec<Recipe> {
        let (driven, erratic) = (!self.data.inputs().is_empty(), self.is_erratic());
        let lagged = |design, modes, spread| Recipe {
            design,
            modes,
            order: 4,
            poles: 0,
            spread,
            // Undriven, a long run drifts from the series however good the model is.
            free_run: Some(if driven { 512 } else { 16 }),
            starts: 1,
            budget: self.budget(SIMULATION_BUDGET, 20_000.0, [0.005, 1.0])
                / if erratic { 8.0 } else { 1.0 },
        };
        // With no targets among its terms, it is stable whatever it learns.
        let inputs_only = Design { lags: usize::from(!driven), ..Design::plain(1) };
        let remembering = |poles, (modes, order)| Recipe {
            order,
            poles,
            free_run: None,
            starts: if erratic { 1 } else { 3 },
            ..lagged(inputs_only.clone(), modes, 1.0)
        };
        let shapes = if erratic { [(2, 4), (4, 3)] } else { [(1, 16), (3, 6)] };
        let mut recipes =
            vec![lagged(self.lagged(2, 16), 4, 0.15), lagged(self.lagged(2, 4), 6, 0.5)];
        match self.fit.poles {
            Some(poles @ 1..) => return shapes.map(|shape| remembering(poles, shape)).into(),
            None if driven && self.fit.lags.is_none() => {
                recipes.extend(shapes.map(|shape| remembering(if erratic { 2 } else { 6 }, shape)));
            }
            _ => {}
        }
        recipes
    }
}
