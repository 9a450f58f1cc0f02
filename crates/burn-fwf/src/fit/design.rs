//! What a candidate reads and predicts, before anything is fitted.

use crate::{
    data::{Calendar, Data, Source, Term},
    linalg::mean,
    model::{Member, Regressors, Schedule, Stage},
    series::TARGET,
};

const SAMPLE_ROWS: usize = 5000;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Design {
    /// The number of lags of the target. It is 0 for a model that is driven by its inputs alone.
    pub lags: usize,
    pub input_lags: usize,
    pub form: Form,
    pub seasons: Vec<usize>,
    /// The number of rows over which lags from earlier seasons may reach back.
    pub season_rows: usize,
    pub calendar: Vec<Calendar>,
    pub timing: Timing,
}

/// Whether a model works on the target's level or on its differences.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Level,
    /// Differences over so many rows, which take out a trend or a season.
    Change(usize),
}

/// How a model's stages divide the rows between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Timing {
    Recursive,
    /// A fit for each of several leads, up to this one.
    PerLead(usize),
    /// A fit for each of this many parts of the day.
    PerTimeOfDay(usize),
}

/// The modes of an additive model.
#[derive(Clone, Copy, Debug)]
pub(super) struct Curves {
    pub order: usize,
    pub sigma: f64,
}

impl Curves {
    pub const NONE: Self = Self { order: 0, sigma: 1.0 };
}

impl Design {
    /// At most this many leads get a fit of their own. Each fit runs on recursively until the next
    /// one takes over.
    const MOST_LEADS: usize = 24;

    pub fn plain(lags: usize) -> Self {
        let (seasons, season_rows, calendar) = Default::default();
        Self {
            lags,
            input_lags: lags,
            form: Form::Level,
            seasons,
            season_rows,
            calendar,
            timing: Timing::Recursive,
        }
    }

    /// A member that is still to be fitted.
    pub fn member(&self, data: &Data, curves: Curves) -> Member {
        let (schedule, leads) = match self.timing {
            Timing::Recursive => (Schedule::ByLead(vec![1]), vec![1]),
            Timing::PerTimeOfDay(parts) => (Schedule::ByTimeOfDay, vec![1; parts]),
            Timing::PerLead(horizon) => {
                let count = horizon.min(Self::MOST_LEADS);
                let extra = |index: usize| (horizon - count) * index.pow(2) / count.pow(2);
                let leads: Vec<usize> = (0..count).map(|index| 1 + index + extra(index)).collect();
                (Schedule::ByLead(leads.clone()), leads)
            }
        };
        let stage =
            |lead| Stage::additive(self.regressors(data, lead, curves), curves.order, curves.sigma);
        let stages = match schedule {
            Schedule::ByLead(_) => leads.into_iter().map(stage).collect(),
            Schedule::ByTimeOfDay => vec![stage(1); leads.len()],
        };
        Member::new(schedule, stages)
    }

    /// Regressors that read no target later than `lead` rows back.
    pub fn regressors(&self, data: &Data, lead: usize, curves: Curves) -> Regressors {
        let curved = |term: Term| Term { curved: curves.order > 0, ..term };
        let around = |lag: usize, earliest: usize| (lag - 1).max(earliest)..lag + 2;
        let season_lags = self.seasons.iter().map(|season| lead.next_multiple_of(*season));
        let mut terms = Vec::new();

        let output = match self.form {
            Form::Level => {
                terms.push(curved(Term::new(Source::LEVEL, lead..lead + self.lags)));
                for (&season, lag) in self.seasons.iter().zip(season_lags.clone()) {
                    terms.push(Term::new(Source::LEVEL, around(lag, lead)));
                    terms.extend(self.earlier_seasons(Source::LEVEL, season, lag));
                    // The last known row is also read in earlier seasons. Comparing them shows how
                    // far this season differs from those.
                    terms.extend(self.earlier_seasons(Source::LEVEL, season, lead));
                }
                Source::LEVEL
            }
            Form::Change(span) => {
                let recent = lead..lead + self.lags - usize::from(span == 1);
                terms.push(curved(Term::new(change(data, span), recent)));
                let output = change(data, lead.next_multiple_of(span));
                for (&season, lag) in self.seasons.iter().zip(season_lags.clone()) {
                    terms.push(Term::new(output, around(lag, lead)));
                    terms.extend(self.earlier_seasons(output, season, lag));
                    terms.push(Term::new(change(data, season), lead..lead + 1));
                }
                output
            }
        };
        for input in data.inputs() {
            let (source, recent) = (Source::Signal(input), 0..self.input_lags);
            let shaped = |term| if is_binary(data, input) { term } else { curved(term) };
            terms.push(shaped(Term::new(source, recent.clone())));
            // The inputs are also read at the lags of the older targets. They explain the part of
            // those targets that will not repeat.
            let older = season_lags.clone().chain((lead > 1).then_some(lead));
            let older = older.filter(|lag| !recent.contains(lag));
            terms.extend(older.map(|lag| shaped(Term::new(source, lag..lag + 1))));
        }
        terms.extend(self.calendar.iter().map(|&term| Term::new(Source::Calendar(term), 0..1)));
        Regressors::new(output, without_repeats(terms))
    }

    /// Returns terms at the same place in the season as `lag`, in earlier seasons. Reading several
    /// of them averages out their noise.
    fn earlier_seasons(
        &self,
        source: Source,
        season: usize,
        lag: usize,
    ) -> impl Iterator<Item = Term> {
        let count = (self.season_rows / season).clamp(1, 7);
        (1..=count)
            .map(move |back| lag + back * season)
            .map(move |lag| Term::new(source, lag..lag + 1))
    }
}

/// The member that repeats the target from `span` rows back.
pub(super) fn naive(span: usize) -> Member {
    let output = Source::Change { span, scale: 1.0 };
    let regressors = Regressors::new(output, Vec::new());
    Member { is_naive: true, ..Member::recursive(Stage::additive(regressors, 0, 1.0)) }
}

/// The target's change over `span` rows, in units of its usual size.
pub(super) fn change(data: &Data, span: usize) -> Source {
    let levels = data.sample(TARGET, SAMPLE_ROWS + span);
    let squares = levels.iter().zip(levels.iter().skip(span)).map(|(p, q)| (p - q).powi(2));
    let scale = mean(squares).sqrt();
    Source::Change { span, scale: if scale > 1e-9 { scale } else { 1.0 } }
}

/// Whether a signal takes only two values. Such an input needs no mode, because a curve through two
/// points is a line.
fn is_binary(data: &Data, signal: usize) -> bool {
    let ends = data.scales[signal].standardised_range();
    data.sample(signal, SAMPLE_ROWS).iter().all(|value| value.is_nan() || ends.contains(value))
}

/// Trims from the ends of each term the lags that an earlier term already has.
fn without_repeats(terms: Vec<Term>) -> Vec<Term> {
    let mut kept: Vec<Term> = Vec::new();
    for mut term in terms {
        let source = term.source;
        let is_new =
            |lag: &usize| !kept.iter().any(|old| old.source == source && old.lags.contains(lag));
        if let Some((first, last)) =
            term.lags.clone().find(is_new).zip(term.lags.clone().rfind(is_new))
        {
            term.lags = first..last + 1;
            kept.push(term);
        }
    }
    kept
}
