//! Format 1, and its migration.
//!
//! Format 1 stores the same function as a filter, in another layout that is called a network here.
//! The intercept is a column of ones, which the mixtures and the taps read too. Each curved column
//! is followed by its mode's features, and each pole's real part by its imaginary part.

use burn_scan::{GaussianSeries, gaussian_series};
use serde::Deserialize;

use super::{
    schema::{self, Filter, Model, Moments, Schedule, Source, Term},
    validate::ensure,
};
use crate::{
    FileProblem,
    device::{host_tensor, host_values},
    filter::one_mode,
};

#[derive(Deserialize)]
pub(super) struct Member {
    schedule: Schedule,
    stages: Vec<Stage>,
}

#[derive(Deserialize)]
struct Stage {
    network: Network,
    penalties: Vec<f64>,
    moments: Option<Moments>,
}

#[derive(Deserialize)]
struct Network {
    output: Source,
    terms: Vec<Term>,
    order: usize,
    sigma: f64,
    /// The weights of the features, in this order: each column followed by its mode's features, the
    /// input bank's states, and the mixed modes' features.
    readout: Vec<f64>,
    /// For each mixed mode, a weight for each value of the row.
    mixing: Vec<f64>,
    banks: NetworkBanks,
}

#[derive(Deserialize)]
struct NetworkBanks {
    /// For each pole of `before`, a weight for each column.
    taps: Vec<f64>,
    /// Each pole's log rate and angle.
    before: Vec<[f64; 2]>,
    after: Vec<[f64; 2]>,
    residues: Vec<f64>,
}

const MISFIT: &str = "a filter's weights do not match its terms";

pub(super) fn migrate(old: Model<Member>) -> Result<Model, FileProblem> {
    let Model {
        metadata,
        inputs,
        treatment,
        scales,
        members,
        mut spreads,
        bands,
        report,
        first_row,
        mut origin,
    } = old;
    let mut migrated = Vec::new();
    for (index, (weight, Member { schedule, mut stages })) in members.into_iter().enumerate() {
        stages.iter_mut().try_for_each(Stage::absorb_constant_modes)?;
        let first = &stages.first().ok_or(FileProblem::Invalid("a member has no filter"))?.network;
        let (is_naive, places) = (first.terms.is_empty(), IndexMap::of(first)?);
        if let Some(spread) = spreads.get_mut(index) {
            let arguments = places.width..places.width + places.mixed_modes;
            let variables = places.row.iter().copied().chain(arguments);
            *spread = variables.filter_map(|variable| spread.get(variable).cloned()).collect();
        }
        for state in [&mut origin.known, &mut origin.end]
            .into_iter()
            .filter_map(|mark| mark.states.get_mut(index))
        {
            // Format 1 multiplies the output bank's states by their poles' gains, and the current
            // format does not.
            let states = state.memory.iter_mut().skip(first.banks.before.len());
            for (state, [log_rate, _]) in states.zip(&first.banks.after) {
                let gain = 1.0 - (-log_rate.exp()).exp();
                *state = state.map(|part| part / gain);
            }
        }
        let stages = stages.into_iter().map(Stage::migrate).collect::<Result<_, _>>()?;
        migrated.push((weight, schema::Member { schedule, stages, is_naive, is_shared: false }));
    }
    Ok(Model {
        metadata,
        inputs,
        treatment,
        scales,
        members: migrated,
        spreads,
        bands,
        report,
        first_row,
        origin,
    })
}

/// Maps the indices of a filter to those of the network that it is migrated from.
struct IndexMap {
    /// The width of the network's row, including the column of ones.
    width: usize,
    mixed_modes: usize,
    curved_columns: usize,
    /// For each value of the filter's row, its place in the network's.
    row: Vec<usize>,
    /// For each weight, each slope and the intercept, its place among the network's features.
    readout: Vec<usize>,
}

impl IndexMap {
    fn of(network: &Network) -> Result<Self, FileProblem> {
        let Network { terms, order, readout, mixing, banks, .. } = network;
        // A sound file has a weight for every column. Checking that first keeps the allocations
        // below in proportion to the file's size.
        let columns = terms.iter().fold(0, |sum: usize, term| sum.saturating_add(term.lags.len()));
        ensure(columns <= readout.len() && *order <= GaussianSeries::MAX_ORDER, MISFIT)?;
        let is_one =
            |term: &Term| term.source == Source::One && term.lags == (0..1) && !term.curved;
        ensure(terms.first().is_none_or(is_one), "a filter has no intercept")?;

        // Each column's place in the row and among the features, and whether it is curved.
        let (mut places, mut features) = (Vec::new(), 0);
        for term in terms {
            for _ in term.lags.clone() {
                places.push((places.len(), features, term.curved));
                features += 1 + if term.curved { *order } else { 0 };
            }
        }
        let (poles, intercept) =
            (banks.before.len(), places.first().map(|&(_, feature, _)| feature));
        let mut places = places.split_off(columns.min(1));
        places.sort_by_key(|&(.., curved)| !curved);
        let states = (0..2).flat_map(|part| (0..poles).map(move |pole| 2 * pole + part));
        places.extend(states.map(|state| (columns + state, features + state, false)));

        let (width, first_mixed) = (columns + 2 * poles, features + 2 * poles);
        let mixed_modes = mixing.len().checked_div(width).unwrap_or(0);
        let sizes = [
            mixing.len(),
            readout.len(),
            banks.taps.len(),
            banks.after.len(),
            banks.residues.len(),
        ];
        ensure(
            sizes
                == [
                    mixed_modes * width,
                    first_mixed + mixed_modes * order,
                    poles * columns,
                    poles,
                    2 * poles,
                ],
            MISFIT,
        )?;
        ensure(intercept.is_some() || poles == 0, MISFIT)?;

        let curved = places.iter().filter(|&&(.., curved)| curved);
        let weights = curved.clone().flat_map(|&(_, slope, _)| slope + 1..=slope + order);
        let slopes = places.iter().map(|&(_, slope, _)| slope);
        Ok(Self {
            width,
            mixed_modes,
            curved_columns: curved.count(),
            row: places.iter().map(|&(column, ..)| column).collect(),
            readout: weights
                .chain(first_mixed..readout.len())
                .chain(slopes)
                .chain(intercept)
                .collect(),
        })
    }

    fn reordered(&self, by_feature: &[f64]) -> Result<Vec<f64>, FileProblem> {
        ensure(by_feature.len() == self.readout.len(), MISFIT)?;
        Ok(self.readout.iter().map(|&place| by_feature[place]).collect())
    }

    fn reordered_sums(
        &self,
        Moments { rows, gram, cross }: Moments,
    ) -> Result<Moments, FileProblem> {
        let (cross, size) = (self.reordered(&cross)?, self.readout.len());
        ensure(gram.len() == size * (size + 1) / 2, "the sums differ in size")?;
        let entry = |i: usize, j: usize| {
            let (column, row) = (i.min(j), i.max(j));
            gram[column * (2 * size + 1 - column) / 2 + row - column]
        };
        let columns = self.readout.iter().enumerate();
        let gram =
            columns.flat_map(|(at, &j)| self.readout[at..].iter().map(move |&i| entry(i, j)));
        Ok(Moments { rows, gram: gram.collect(), cross })
    }
}

impl Stage {
    /// Folds constant modes into the intercept. In format 1, a mixed model of changes with one lag
    /// reads nothing but the column of ones, so its modes are constants. A filter's modes need a
    /// column to read.
    fn absorb_constant_modes(&mut self) -> Result<(), FileProblem> {
        let (places, network) = (IndexMap::of(&self.network)?, &mut self.network);
        if places.width != 1 || places.mixed_modes == 0 {
            return Ok(());
        }
        ensure(network.order > 0, MISFIT)?;
        let weights = network.readout.split_off(1);
        for (offset, weights) in network.mixing.drain(..).zip(weights.chunks(network.order)) {
            let mode = one_mode(0.0, 0.0, weights.to_vec());
            network.readout[0] +=
                host_values(gaussian_series(host_tensor(vec![offset], [1, 1]), mode))[0];
        }
        self.penalties.truncate(1);
        if let Some(Moments { gram, cross, .. }) = &mut self.moments {
            gram.truncate(1);
            cross.truncate(1);
        }
        Ok(())
    }

    fn migrate(self) -> Result<schema::Stage, FileProblem> {
        let places = IndexMap::of(&self.network)?;
        let mut terms: Vec<Term> = self.network.terms.iter().skip(1).cloned().collect();
        terms.sort_by_key(|term| !term.curved);
        Ok(schema::Stage {
            output: self.network.output,
            terms,
            filter: self.network.migrate(&places)?,
            penalties: places.reordered(&self.penalties)?,
            moments: self.moments.map(|sums| places.reordered_sums(sums)).transpose()?,
            smoothing: None,
            domain: None,
        })
    }
}

impl Network {
    fn migrate(&self, places: &IndexMap) -> Result<Filter, FileProblem> {
        let NetworkBanks { taps, before, after, residues } = &self.banks;
        let (mut weights, poles) = (places.reordered(&self.readout)?, before.len());
        // A naive member had no intercept, and so no weights at all.
        let intercept = vec![weights.pop().unwrap_or(0.0)];
        let slopes = weights.split_off(weights.len() - places.row.len());

        // This reads one column of a row-major table that has a row for each mode or pole.
        let column = |table: &[f64], rows: usize, column: usize| -> Vec<f64> {
            (0..rows).map(|row| table[row * (table.len() / rows) + column]).collect()
        };
        let (modes, lags) = (places.mixed_modes, &places.row[..places.row.len() - 2 * poles]);
        let offsets = column(&self.mixing, modes, 0).into_iter().map(|offset| -offset);
        Ok(Filter {
            weights,
            slopes,
            intercept,
            mixing: places
                .row
                .iter()
                .flat_map(|&place| column(&self.mixing, modes, place))
                .collect(),
            centres: vec![0.0; places.curved_columns].into_iter().chain(offsets).collect(),
            log_widths: [vec![self.sigma.ln(); places.curved_columns], vec![0.0; modes]].concat(),
            taps: lags.iter().flat_map(|&place| column(taps, poles, place)).collect(),
            drive_levels: column(taps, poles, 0),
            input_log_rates: column(before.as_flattened(), poles, 0),
            input_angles: column(before.as_flattened(), poles, 1),
            output_log_rates: column(after.as_flattened(), poles, 0),
            output_angles: column(after.as_flattened(), poles, 1),
            residues: [0, 1].map(|part| column(residues, poles, part)).concat(),
            output_level: vec![0.0; poles.min(1)],
        })
    }
}
