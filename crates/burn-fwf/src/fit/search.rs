//! Which candidates are tried.

use super::{
    Aim, Fit, Kind, Phase,
    backtest::Backtest,
    candidate::Candidate,
    closed_form,
    design::{Curves, Design, Form, Timing, naive},
    folds::Folds,
    learned::{MOST_PARAMETERS, Recipe},
    seasons::Rhythm,
    selection::Entry,
    training::Objective,
};
use crate::{FwfError, data::Data, error::require};

/// The most columns of any model, and the most features of an additive one that was asked for.
const MOST_FEATURES: usize = 4096;

/// An additive model that was not asked for is tried up to this many features.
const MOST_TRIED_FEATURES: usize = 700;

/// Multiply-adds for each mixed candidate: for a prediction from 2,000 rows, and for a simulation.
const PREDICTION_BUDGET: f64 = 9e9;
const SIMULATION_BUDGET: f64 = 2e11;

pub(super) struct Search<'a> {
    pub fit: &'a Fit<'a>,
    pub data: &'a Data<'a>,
    pub folds: Folds,
    pub rhythm: Rhythm,
    pub backtest: Backtest<'a>,
    lags: usize,
}

impl<'a> Search<'a> {
    pub fn new(fit: &'a Fit<'a>, data: &'a Data<'a>) -> Result<Self, FwfError> {
        let shortest = Design::plain(fit.lags.unwrap_or(1)).network(data, 1, Curves::NONE);
        let per_column =
            if fit.kind == Some(Kind::Additive) { 1 + fit.order.unwrap_or(3) } else { 1 };
        let features = shortest.columns() * per_column;
        let most = if fit.kind == Some(Kind::Mixed) { MOST_PARAMETERS / 4 } else { MOST_FEATURES };
        let rule = format_args!("at most {most} in number for this kind; use fewer lags or inputs");
        require("features", features as f64, features <= most, rule)?;

        let horizon = fit.horizon.unwrap_or(1);
        let folds = Folds::new(data, &data.usable(&shortest), horizon)?;
        let leads = match fit.aim {
            Aim::Prediction => horizon,
            Aim::Simulation => folds.longest_run().max(horizon),
        };
        let lags = fit.lags.map_or_else(|| closed_form::choose_lags(data, &folds), Ok)?;
        let backtest = Backtest::new(data, &folds, leads);
        Ok(Self { fit, data, rhythm: Rhythm::of(data), backtest, folds, lags })
    }

    /// Every candidate with its held-out errors. Persistence comes first, and then the seasonal naive
    /// forecasts.
    pub fn entries(&self) -> Result<Vec<Entry>, FwfError> {
        let spans = [1].into_iter().chain(self.rhythm.seasons.iter().copied());
        let naive = |span| vec![naive(span); self.folds.held_out().len()];
        let mut entries: Vec<Entry> =
            spans.map(|span| self.judge(Candidate::solved(None, naive(span)))).collect();

        let solved = self.fit.each(Phase::Solving, &self.closed_forms(), |(design, curves)| {
            Ok(self.judge(closed_form::candidate(self.data, &self.folds, design, curves)?))
        });
        entries.extend(solved.into_iter().collect::<Result<Vec<_>, FwfError>>()?);

        let train = |phase, recipes: &[&Recipe], first: usize| -> Result<Vec<Entry>, FwfError> {
            let jobs: Vec<_> = recipes.iter().zip(first as u64..).collect();
            let seed = |index: u64| self.fit.seed.wrapping_mul(1000).wrapping_add(index);
            let trained = self.fit.each(phase, &jobs, |&(recipe, index)| {
                Ok(self.judge(recipe.train(self, seed(index))?))
            });
            trained.into_iter().collect()
        };
        let recipes = self.recipes();
        let explored = train(Phase::Exploring, &recipes.iter().collect::<Vec<_>>(), 0)?;
        let mut ranked: Vec<_> = recipes.iter().zip(explored.iter().map(Entry::score)).collect();
        ranked.sort_by(|p, q| p.1.total_cmp(&q.1));
        // More starts are worth their time only for designs that are in the running.
        let eligible = entries.iter().filter(|entry| entry.eligible);
        let best = eligible.chain(&explored).map(Entry::score).fold(f64::INFINITY, f64::min);
        let promising = ranked.iter().take(2).filter(|(_, score)| *score <= 1.5 * best);
        let more: Vec<&Recipe> = promising.map(|(recipe, _)| *recipe).cycle().take(6).collect();
        entries.extend(explored);
        entries.extend(train(Phase::Training, &more, recipes.len())?);
        Ok(entries)
    }

    /// With both the kind and the lags given, there is one design.
    fn is_prescribed(&self) -> bool {
        self.fit.kind.is_some() && self.fit.lags.is_some()
    }

    /// A few recent lags with the seasons and the calendar, if the series has either.
    fn seasonal(&self) -> Option<Design> {
        let Rhythm { seasons, calendar, .. } = &self.rhythm;
        let design = match self.fit.lags {
            Some(lags) => Design::plain(lags),
            None => Design {
                input_lags: self.lags.min(3),
                seasons: seasons.clone(),
                ..Design::plain(self.lags.min(6))
            },
        };
        let design = Design { calendar: calendar.clone(), ..design };
        let differs = !(design.seasons.is_empty() && design.calendar.is_empty());
        (differs && !self.is_prescribed()).then_some(design)
    }

    fn designs(&self) -> Vec<Design> {
        let (plain, seasonal) = (Design::plain(self.lags), self.seasonal());
        if self.is_prescribed() {
            return vec![plain];
        }
        let season = self.rhythm.seasons.first().copied().filter(|_| self.fit.lags.is_none());
        let whole_season = season.filter(|&season| (self.lags..200).contains(&season));
        let whole_season = whole_season.map(|season| Design { lags: season + 1, ..plain.clone() });
        let horizon = self.fit.horizon.filter(|&horizon| horizon > 1);

        let mut designs = Vec::new();
        for (design, direct) in
            [(Some(plain), true), (seasonal.clone(), true), (whole_season, false)]
        {
            let timings =
                [Some(Timing::Recursive), horizon.filter(|_| direct).map(Timing::PerLead)];
            for timing in timings.into_iter().flatten() {
                let variant = |form| Some(Design { form, timing, ..design.clone()? });
                designs.extend([Form::Level, Form::Change(1)].into_iter().filter_map(variant));
            }
        }
        if let Some(design) = seasonal {
            let changes = design.seasons.iter().map(|&season| Form::Change(season));
            designs.extend(changes.map(|form| Design { form, ..design.clone() }));
            let parts = (self.rhythm.rows_per_day.round() as usize).min(48);
            if parts > 1 {
                let mut design = Design { timing: Timing::PerTimeOfDay(parts), ..design };
                design.calendar.retain(|term| !term.follows_the_day());
                designs.push(design);
            }
        }
        designs
    }

    /// Each design that the rows can support, with the curves to choose among.
    fn closed_forms(&self) -> Vec<(Design, Vec<Curves>)> {
        let mut shapes = vec![(3, 3.0), (5, 2.0), (8, 1.0)];
        if let Some(order) = self.fit.order {
            shapes.iter_mut().for_each(|shape| shape.0 = order);
        }
        let asked = self.fit.kind == Some(Kind::Additive);
        let mut jobs = Vec::new();
        for (index, design) in self.designs().into_iter().enumerate() {
            let member = design.member(self.data, Curves::NONE);
            let last = member.stages.len() - 1;
            let columns = member.stages[last].network.columns();
            let rows = member.rows_of(last, self.data, &self.folds.parts[0]).count();
            // The first is the plain design, which stands in even when rows are scarce.
            if index > 0 && rows < 2 * columns {
                continue;
            }
            let most =
                if asked && index == 0 { MOST_FEATURES } else { MOST_TRIED_FEATURES.min(rows) };
            let affordable = shapes.iter().filter(|(order, _)| columns * (1 + order) <= most);
            let curves: Vec<_> =
                affordable.map(|&(order, sigma)| Curves { order, sigma }).collect();
            if self.fit.allows(Kind::Additive) && !curves.is_empty() {
                jobs.push((design.clone(), curves));
            }
            jobs.push((design, vec![Curves::NONE]));
        }
        jobs
    }

    fn recipes(&self) -> Vec<Recipe> {
        if !self.fit.allows(Kind::Mixed) {
            return Vec::new();
        }
        let recipes = match self.fit.aim {
            Aim::Prediction => self.prediction_recipes(),
            Aim::Simulation => self.simulation_recipes(),
        };
        let rows = |recipe: &Recipe| {
            let network = recipe.design.network(self.data, 1, Curves::NONE);
            (self.data.usable(&network).within(&self.folds.parts[0]).count(), network.columns())
        };
        let sized = recipes.into_iter().enumerate().filter_map(|(index, mut recipe)| {
            let (rows, columns) = rows(&recipe);
            recipe.order = self.fit.order.unwrap_or(recipe.order);
            // Enough rows for each parameter, and enough budget for many steps.
            let affordable = (recipe.budget / 30.0 / rows.clamp(1, 2000) as f64).sqrt() as usize;
            while recipe.modes > 2 && recipe.parameters(columns) > affordable.min(rows / 3) {
                recipe.modes -= 1;
            }
            let asked = index == 0 && self.fit.kind.is_some();
            let fits = recipe.parameters(columns) <= MOST_PARAMETERS;
            (fits && (asked || rows >= 4 * columns)).then_some(recipe)
        });
        sized.collect()
    }

    fn prediction_recipes(&self) -> Vec<Recipe> {
        let budget = PREDICTION_BUDGET * (self.folds.all().count() as f64 / 2000.0).clamp(1.0, 8.0);
        let recipe = |design: &Design, form, modes, order, spread| Recipe {
            design: Design { form, ..design.clone() },
            modes,
            order,
            poles: 0,
            spread,
            objectives: vec![Objective::OneStep],
            starts: 1,
            budget,
        };
        let lags =
            |fewest, most| Design::plain(self.fit.lags.unwrap_or(self.lags.clamp(fewest, most)));
        let (few, many) = (lags(2, 6), lags(4, 16));
        let mut recipes = vec![
            recipe(&many, Form::Level, 24, 4, 1.0),
            recipe(&few, Form::Level, 6, 4, 0.5),
            recipe(&many, Form::Level, 12, 6, 1.0),
            recipe(&many, Form::Change(1), 12, 4, 0.7),
        ];
        if let Some(seasonal) = self.seasonal() {
            recipes.extend(
                [Form::Level, Form::Change(1)].map(|form| recipe(&seasonal, form, 12, 4, 0.7)),
            );
        }
        if let Some(poles) = self.fit.poles.filter(|&poles| poles > 0) {
            let remembering = |modes| Recipe { poles, ..recipe(&few, Form::Level, modes, 6, 0.7) };
            recipes.splice(0..0, [2, 8].map(remembering));
        }
        recipes
    }

    fn simulation_recipes(&self) -> Vec<Recipe> {
        let driven = !self.data.inputs().is_empty();
        let budget =
            SIMULATION_BUDGET * (self.folds.all().count() as f64 / 20_000.0).clamp(0.1, 1.0);
        // Undriven, a run drifts from the series however good the model is.
        let runs = [Objective::OneStep, Objective::FreeRun(if driven { 512 } else { 16 })];
        let lagged = |fewest, most, modes, spread| Recipe {
            design: Design::plain(self.fit.lags.unwrap_or(self.lags.clamp(fewest, most))),
            modes,
            order: 4,
            poles: 0,
            spread,
            objectives: runs.to_vec(),
            starts: 1,
            budget,
        };
        let remembering = |poles, modes, order| Recipe {
            design: Design { lags: usize::from(!driven), ..Design::plain(1) },
            modes,
            order,
            poles,
            spread: 1.0,
            objectives: vec![if driven { Objective::OneStep } else { runs[0] }],
            starts: 4,
            budget,
        };
        let mut recipes = vec![lagged(2, 16, 4, 0.3), lagged(2, 4, 8, 0.7)];
        match self.fit.poles {
            Some(0) => {}
            Some(poles) => recipes.extend([remembering(poles, 1, 16), remembering(poles, 2, 8)]),
            None if driven && self.fit.lags.is_none() => {
                recipes.extend([remembering(2, 2, 6), remembering(6, 1, 16)]);
            }
            None => {}
        }
        recipes
    }
}
