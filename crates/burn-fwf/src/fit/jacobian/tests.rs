//! The row-at-a-time network against the Burn module, and its Jacobian against differences.

use burn::{
    module::Param,
    tensor::{DType, Device, Tensor, TensorData},
};
use jiff::civil::DateTime;

use super::*;
use crate::{
    FwfConfig, LinearPath, Memory, Poles,
    model::{Past, Term},
};

const ROWS: usize = 30;

/// Signal 0 is the outputs so far, and signal 1 a wave.
struct Run<'a>(&'a [f64]);

fn wave(row: usize, lag: usize) -> f64 {
    (1.7 * (row as f64 - lag as f64)).sin()
}

impl Past for Run<'_> {
    fn signal(&self, signal: usize, lag: usize) -> f64 {
        match signal {
            0 => self.0.len().checked_sub(lag).map_or(0.1, |row| self.0[row]),
            _ => wave(self.0.len(), lag),
        }
    }

    fn time(&self) -> DateTime {
        DateTime::ZERO
    }
}

/// Two columns, and two modes of order 3.
fn network(term: Term, poles: usize) -> Network {
    let bank = vec![Pole::from([-1.0, 0.5]); poles];
    let (taps, residues) = (vec![0.0; 2 * poles], vec![0.0; 2 * poles]);
    let banks = Banks { taps, before: bank.clone(), after: bank, residues };
    let additive = Network::additive(Source::LEVEL, vec![term], 3, 1.0);
    let blank =
        Network { mixing: vec![0.0; 2 * (2 + 2 * poles)], banks, ..additive }.with_zero_readout();
    let draws = (1..=blank.parameters().len()).map(|index| 0.5 * ((index * index) as f64).sin());
    blank.moved_by(&draws.collect::<Vec<_>>())
}

/// Each output, and its derivatives.
fn run(network: &Network) -> (Vec<f64>, Vec<Vec<f64>>) {
    let (mut memory, mut scratch) =
        (network.fresh_memory(), Scratch::for_all([network].into_iter()));
    let (mut jacobian, mut outputs, mut rows) =
        (Jacobian::new(network, true), Vec::new(), Vec::new());
    for row in 0..ROWS {
        outputs.push(network.evaluate(&Run(&outputs), &mut memory, &mut scratch));
        rows.push(jacobian.next(&scratch, &memory, row == 0).to_vec());
    }
    (outputs, rows)
}

#[test]
fn derivatives_match_differences_through_memory_and_feedback() {
    for network in
        [network(Term::new(Source::Signal(1), 0..2), 2), network(Term::new(Source::LEVEL, 1..3), 0)]
    {
        let (count, derivatives) = (network.parameters().len(), run(&network).1);
        for index in 0..count {
            let [up, down] = [1e-6, -1e-6].map(|step| {
                let steps: Vec<f64> =
                    (0..count).map(|own| step * f64::from(own == index)).collect();
                run(&network.moved_by(&steps)).0
            });
            for (row, derivatives) in derivatives.iter().enumerate() {
                let difference = (up[row] - down[row]) / 2e-6;
                assert!(
                    (derivatives[index] - difference).abs() < 1e-8,
                    "parameter {index}, row {row}"
                );
            }
        }
    }
}

fn tensor<const D: usize>(shape: [usize; D], value: impl Fn(usize) -> f64) -> Tensor<D> {
    let values: Vec<f64> = (0..shape.iter().product()).map(value).collect();
    Tensor::from_data(TensorData::new(values, shape), (&Device::flex(), DType::F64))
}

#[test]
fn a_network_is_the_function_of_the_module() {
    let network = network(Term::new(Source::Signal(1), 0..2), 2);
    let Network { readout, mixing, banks, .. } = &network;
    // The module puts all real parts before the imaginary ones.
    let place = |index: usize| [0, 1, 2, 4, 3, 5][index];
    let poles = |bank: &[Pole]| {
        let part =
            |part: usize| Param::from_tensor(tensor([2], |i| <[f64; 2]>::from(bank[i])[part]));
        Poles { log_rates: part(0), angles: part(1) }
    };
    let mut module = FwfConfig::new(2, 3).init((&Device::flex(), DType::F64)).unwrap();
    module.weights = Param::from_tensor(tensor([2, 3], |i| readout[6 + i]));
    module.mixing = Some(Param::from_tensor(tensor([6, 2], |i| mixing[i % 2 * 6 + place(i / 2)])));
    module.linear = Some(LinearPath {
        slopes: Param::from_tensor(tensor([6], |i| readout[place(i)])),
        intercept: Param::from_tensor(tensor([1], |_| 0.0)),
    });
    module.memory = Some(Memory {
        taps: Param::from_tensor(tensor([2, 2], |i| banks.taps[i % 2 * 2 + i / 2])),
        before: poles(&banks.before),
        after: poles(&banks.after),
        residues: Param::from_tensor(tensor([2, 2], |i| banks.residues[i % 2 * 2 + i / 2])),
    });

    let outputs = module.forward(tensor([ROWS, 2], |i| wave(i / 2, i % 2))).unwrap();
    for (found, expected) in outputs.into_data().iter::<f64>().zip(run(&network).0) {
        assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
    }
}
