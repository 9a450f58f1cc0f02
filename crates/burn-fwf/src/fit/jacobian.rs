//! A network's derivatives by all its parameters, carried forward through time.
//!
//! Gauss-Newton steps need the whole Jacobian, which reverse mode would give a row at a time.

use faer::c64;

use crate::{
    basis,
    linalg::add_scaled,
    model::{Banks, Network, Pole, Scratch, Source},
};

impl Network {
    /// In the order of a [`Jacobian`]'s rows.
    pub fn parameters(&self) -> Vec<f64> {
        let Banks { taps, before, after, residues } = &self.banks;
        let poles = before.iter().chain(after).flat_map(|&pole| <[f64; 2]>::from(pole));
        let weights = [&self.readout, &self.mixing, taps].into_iter().flatten().copied();
        weights.chain(poles).chain(residues.iter().copied()).collect()
    }

    pub fn moved_by(&self, step: &[f64]) -> Self {
        let mut moved = self.clone();
        let mut values = self.parameters().into_iter().zip(step).map(|(value, step)| value + step);
        let mut next = || values.next().expect("the step has a value for each parameter");
        let Banks { taps, before, after, residues } = &mut moved.banks;
        let weights = [&mut moved.readout, &mut moved.mixing, taps].into_iter().flatten();
        weights.for_each(|weight| *weight = next());
        before.iter_mut().chain(after).for_each(|pole| *pole = Pole::from([next(), next()]));
        residues.iter_mut().for_each(|residue| *residue = next());
        moved
    }
}

/// The derivatives of one output after another, along a sequence of rows.
pub(super) struct Jacobian<'a> {
    network: &'a Network,
    row: Vec<f64>,
    /// The sum's derivative by each value of the network's row.
    pulls: Vec<f64>,
    /// Each column, passed through each pole of the first bank.
    filtered_columns: Vec<c64>,
    /// For each pole of both banks; see [`Pole::derivatives`].
    echoes: Vec<c64>,
    second_bank: SecondBank<'a>,
    /// The column and the lag of each output that is fed back.
    feedback: Vec<(usize, usize)>,
    /// The latest rows, as a ring.
    earlier: Vec<Vec<f64>>,
    steps: usize,
}

impl<'a> Jacobian<'a> {
    /// With `feeds_back`, the network reads its own outputs as targets.
    pub fn new(network: &'a Network, feeds_back: bool) -> Self {
        let (row, poles) = (vec![0.0; network.parameters().len()], network.banks.after.len());
        let columns = network.columns_with_features().enumerate();
        let fed_back = columns.filter(|(_, (source, ..))| feeds_back && *source == Source::LEVEL);
        let feedback: Vec<_> = fed_back.map(|(column, (_, lag, _))| (column, lag)).collect();
        Self {
            network,
            pulls: vec![0.0; network.width()],
            filtered_columns: vec![c64::ZERO; network.banks.taps.len()],
            echoes: vec![c64::ZERO; network.banks.before.len() + poles],
            second_bank: SecondBank::new(&network.banks, row.len() - 4 * poles),
            earlier: vec![row.clone(); feedback.iter().map(|&(_, lag)| lag).max().unwrap_or(0)],
            feedback,
            row,
            steps: 0,
        }
    }

    /// The derivatives of the output that was just evaluated, with no curved terms.
    pub fn next(&mut self, scratch: &Scratch, memory: &[[f64; 2]], starts: bool) -> &[f64] {
        if starts {
            self.filtered_columns.fill(c64::ZERO);
            self.echoes.fill(c64::ZERO);
            self.earlier.iter_mut().for_each(|row| row.fill(0.0));
        }
        let mut filled = self.through_modes(scratch);
        let (early, late) = memory.split_at(self.network.banks.before.len());
        filled = self.through_first_bank(filled, &scratch.row, early);
        self.second_bank.filter(&mut self.row[..filled], starts);
        self.by_second_bank(filled, late);

        let depth = self.earlier.len();
        for &(column, lag) in &self.feedback {
            let earlier = &self.earlier[(self.steps + depth - lag) % depth];
            add_scaled(&mut self.row, earlier, self.pulls[column]);
        }
        if depth > 0 {
            self.earlier[self.steps % depth].copy_from_slice(&self.row);
        }
        self.steps += 1;
        &self.row
    }

    fn through_modes(&mut self, scratch: &Scratch) -> usize {
        let Network { readout, mixing, order, .. } = self.network;
        let (width, count) = (self.pulls.len(), readout.len());
        self.row[..count].copy_from_slice(&scratch.features[..count]);
        self.pulls.copy_from_slice(&readout[..width]);
        let slots = self.row[count..].chunks_exact_mut(width);
        for (mode, (mixture, slots)) in mixing.chunks_exact(width).zip(slots).enumerate() {
            let own = width + mode * order..width + (mode + 1) * order;
            let slope = basis::slope(
                scratch.arguments[mode],
                &scratch.features[own.clone()],
                &readout[own],
            );
            slots.iter_mut().zip(&scratch.row).for_each(|(slot, value)| *slot = slope * value);
            add_scaled(&mut self.pulls, mixture, slope);
        }
        count + mixing.len()
    }

    fn through_first_bank(&mut self, filled: usize, row: &[f64], states: &[[f64; 2]]) -> usize {
        let (poles, columns) = (&self.network.banks.before, self.pulls.len() - 2 * states.len());
        let (by_taps, by_poles) = self.row[filled..].split_at_mut(poles.len() * columns);
        for (index, (pole, &[re, im])) in poles.iter().zip(states).enumerate() {
            let pull = &self.pulls[columns + 2 * index..];
            let pulled = |change: c64| pull[0] * change.re + pull[1] * change.im;
            for (column, &value) in row[..columns].iter().enumerate() {
                let filtered = &mut self.filtered_columns[index * columns + column];
                *filtered = pole.step(*filtered, value);
                by_taps[index * columns + column] = pulled(*filtered);
            }
            let changes = pole.derivatives(c64::new(re, im), &mut self.echoes[index]);
            by_poles[2 * index..][..2].copy_from_slice(&changes.map(pulled));
        }
        filled + poles.len() * (columns + 2)
    }

    fn by_second_bank(&mut self, filled: usize, states: &[[f64; 2]]) {
        let Banks { before, after, residues, .. } = &self.network.banks;
        let (by_poles, by_residues) = self.row[filled..].split_at_mut(2 * after.len());
        for (index, (pole, &[re, im])) in after.iter().zip(states).enumerate() {
            let residue = &residues[2 * index..];
            let changes =
                pole.derivatives(c64::new(re, im), &mut self.echoes[before.len() + index]);
            let weighed = changes.map(|change| residue[0] * change.re + residue[1] * change.im);
            by_poles[2 * index..][..2].copy_from_slice(&weighed);
        }
        by_residues.copy_from_slice(states.as_flattened());
    }
}

/// The second bank, run on many signals side by side.
pub(super) struct SecondBank<'a> {
    banks: &'a Banks,
    /// For each pole, the real and the imaginary parts.
    states: Vec<[Vec<f64>; 2]>,
}

impl<'a> SecondBank<'a> {
    pub fn new(banks: &'a Banks, signals: usize) -> Self {
        Self { banks, states: vec![[vec![0.0; signals], vec![0.0; signals]]; banks.after.len()] }
    }

    /// Takes the signals' next values, or with `starts` their first.
    pub fn filter(&mut self, signals: &mut [f64], starts: bool) {
        if starts {
            self.states.iter_mut().flatten().for_each(|part| part.fill(0.0));
        }
        for (pole, [real, imaginary]) in self.banks.after.iter().zip(&mut self.states) {
            for ((re, im), &drive) in real.iter_mut().zip(imaginary.iter_mut()).zip(&*signals) {
                c64 { re: *re, im: *im } = pole.step(c64::new(*re, *im), drive);
            }
        }
        for (part, &residue) in self.states.iter().flatten().zip(&self.banks.residues) {
            add_scaled(signals, part, residue);
        }
    }
}

#[cfg(test)]
mod tests;
