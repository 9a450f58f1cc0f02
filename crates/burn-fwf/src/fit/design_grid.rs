//! Which linear and additive designs are tried.

use super::{
    design::{Curves, Design, Form, Timing},
    search::{MOST_FEATURES, Search},
};
use crate::{Kind, patterns::Patterns};

/// An additive model that was not asked for is tried up to this many features.
const MOST_TRIED_FEATURES: usize = 700;

impl Search<'_> {
    /// With both the kind and the lags given, there is one design.
    fn is_prescribed(&self) -> bool {
        self.fit.kind.is_some() && self.fit.lags.is_some()
    }

    /// Whether a design may have modes. Modes die away outside the fitted range, so they are not
    /// used on the level of a trending series.
    pub fn may_curve(&self, design: &Design) -> bool {
        !(self.patterns.trends && design.form == Form::Level && design.lags > 0)
    }

    /// Returns a design with a few recent lags, the seasonal lags and the calendar terms. Returns
    /// `None` if the series has no season or calendar, or if the settings prescribe the design.
    pub fn seasonal(&self) -> Option<Design> {
        let Patterns { seasons, calendar, .. } = self.patterns;
        let design = match self.longest_window {
            Some(_) => Design::plain(self.lags),
            None => Design {
                input_lags: self.lags.min(3),
                seasons: seasons.clone(),
                season_rows: (self.folds.parts[0].count() / 3).min(200),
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
        let season =
            self.patterns.seasons.first().copied().filter(|_| self.longest_window.is_none());
        let whole_season = season.filter(|&season| (self.lags..200).contains(&season));
        let whole_season = whole_season.map(|season| Design { lags: season + 1, ..plain.clone() });
        let horizon = Some(self.horizon).filter(|&horizon| horizon > 1 && !self.is_short());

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
        if !self.patterns.calendar.is_empty() && self.fit.is_automatic() {
            // This design reads no targets, so neither their noise nor their gaps can disturb it.
            let calendar = self.patterns.calendar.clone();
            designs.push(Design { lags: 0, calendar, ..Design::plain(self.lags.min(3)) });
        }
        if let Some(design) = seasonal {
            let changes = design.seasons.iter().map(|&season| Form::Change(season));
            designs.extend(changes.map(|form| Design { form, ..design.clone() }));
            let parts = (self.patterns.rows_per_day.round() as usize).min(48);
            if parts > 1 {
                let mut design = Design { timing: Timing::PerTimeOfDay(parts), ..design };
                design.calendar.retain(|term| !term.follows_the_day());
                let forms = [Form::Level, Form::Change(1)]
                    .into_iter()
                    .chain(design.seasons.first().map(|&season| Form::Change(season)));
                designs.extend(forms.map(|form| Design { form, ..design.clone() }));
            }
        }
        designs
    }

    /// Lists the designs that the rows can support, each with the curves to choose among.
    pub fn closed_forms(&self) -> Vec<(Design, Vec<Curves>)> {
        let mut shapes = [(3, 3.0), (5, 2.0), (8, 1.0)];
        if let Some(order) = self.fit.order {
            shapes.iter_mut().for_each(|shape| shape.0 = order);
        }
        let asked = self.fit.kind == Some(Kind::Additive);
        let mut jobs = Vec::new();
        for (index, design) in self.designs().into_iter().enumerate() {
            let member = design.member(self.data, Curves::NONE);
            let last = member.stages.len() - 1;
            let columns = member.stages[last].dimensions().readout_size();
            let rows = member.rows_of(last, self.data, &self.folds.parts[0]).count();
            // The first design is the plain one, which is tried even when rows are scarce.
            if index > 0 && rows < 2 * columns {
                continue;
            }
            let most =
                if asked && index == 0 { MOST_FEATURES } else { MOST_TRIED_FEATURES.min(rows) };
            let affordable = shapes.iter().filter(|(order, _)| columns * (1 + order) <= most);
            let affordable = affordable.filter(|_| index == 0 || !self.is_short());
            let curves: Vec<_> =
                affordable.map(|&(order, sigma)| Curves { order, sigma }).collect();
            if self.fit.allows(Kind::Additive)
                && !curves.is_empty()
                && (design.lags > 0 || self.data.has_inputs())
                && (self.may_curve(&design) || asked && index == 0)
            {
                jobs.push((design.clone(), curves));
            }
            jobs.push((design, vec![Curves::NONE]));
        }
        jobs
    }
}
