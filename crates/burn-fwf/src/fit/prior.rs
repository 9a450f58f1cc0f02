//! Ridge penalties for a trained network, set by the evidence for each group of its parameters
//! (MacKay's Bayesian regularisation).

use crate::model::{Network, Role};

/// The most that one revision may scale a penalty by. Early estimates are far off, and a large
/// penalty would leave the modes with nothing to recover from.
const LARGEST_REVISION: f64 = 3.0;

/// How many parameters' worth of pull each column's penalty feels towards that of all columns.
const POOLING: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Group {
    Free,
    Slopes,
    Curves,
    /// The weights of one value of the row in all the mixtures, so that idle lags fade.
    Mixing(usize),
    /// With a precision that the evidence does not change.
    Fixed(f64),
}

#[derive(Clone, Debug)]
pub(super) struct Prior {
    groups: Vec<Group>,
    /// For each parameter.
    pub penalties: Vec<f64>,
    /// What each parameter is drawn towards: its start for a pole, and otherwise 0.
    centres: Vec<f64>,
}

impl Prior {
    /// Weak penalties, for residuals of about this variance.
    pub fn new(network: &Network, noise: f64) -> Self {
        let readout = network.roles().map(|role| match role {
            Role::Intercept => Group::Free,
            Role::Slope => Group::Slopes,
            Role::Curve => Group::Curves,
        });
        let (width, banks) = (network.width(), &network.banks);
        let poles = banks.before.iter().chain(&banks.after).map(|&pole| <[f64; 2]>::from(pole));
        // A pole may change its rate by a factor of about e, and its angle by about its rate.
        let of_pole = |[log_rate, _]: [f64; 2]| [1.0, (-2.0 * log_rate).exp()].map(Group::Fixed);
        let groups: Vec<Group> = readout
            .chain((0..network.mixing.len()).map(|index| Group::Mixing(index % width)))
            .chain(banks.taps.iter().map(|_| Group::Fixed(1.0)))
            .chain(poles.clone().flat_map(of_pole))
            .chain(banks.residues.iter().map(|_| Group::Fixed(0.01)))
            .collect();
        let mut centres =
            vec![0.0; groups.len() - 2 * poles.clone().count() - banks.residues.len()];
        centres.extend(poles.flatten());
        centres.resize(groups.len(), 0.0);
        let penalty = |group: &Group| match group {
            Group::Free => 1e-9,
            Group::Fixed(precision) => noise * precision,
            Group::Mixing(_) => noise * width as f64,
            Group::Slopes | Group::Curves => noise,
        };
        Self { penalties: groups.iter().map(penalty).collect(), groups, centres }
    }

    /// How far each parameter lies from its centre.
    pub fn offsets(&self, network: &Network) -> Vec<f64> {
        network
            .parameters()
            .iter()
            .zip(&self.centres)
            .map(|(value, centre)| value - centre)
            .collect()
    }

    pub fn cost(&self, network: &Network) -> f64 {
        self.penalties
            .iter()
            .zip(self.offsets(network))
            .map(|(penalty, offset)| penalty * offset * offset)
            .sum()
    }

    /// `variances` is the diagonal of the inverse of the penalised Gram matrix. `noise` gives the
    /// residuals' variance for a number of parameters in effective use.
    pub fn revise(&mut self, network: &Network, variances: &[f64], noise: impl Fn(f64) -> f64) {
        let parameters = self.offsets(network);
        // How many of the parameters the data determine, their sum of squares, and their number.
        let tally = |belongs: &dyn Fn(Group) -> bool| {
            let members = (0..parameters.len()).filter(|&index| belongs(self.groups[index]));
            members.fold([0.0; 3], |[used, squares, count], index| {
                let determined = (1.0 - self.penalties[index] * variances[index]).max(0.0);
                [used + determined, squares + parameters[index].powi(2), count + 1.0]
            })
        };
        let noise = noise(tally(&|_| true)[0]);
        let [mixing_used, mixing_squares, _] = tally(&|group| matches!(group, Group::Mixing(_)));
        let revised = |(&group, &old): (&Group, &f64)| {
            let [used, squares, _] = tally(&|other| other == group);
            let precision = match group {
                Group::Free => return old,
                Group::Fixed(precision) => precision,
                Group::Mixing(_) => {
                    (used + POOLING) / (squares + POOLING * mixing_squares / mixing_used)
                }
                Group::Slopes | Group::Curves => used / squares,
            };
            let wanted = noise * precision;
            let limits = (old / LARGEST_REVISION, old * LARGEST_REVISION);
            if wanted.is_nan() { old } else { wanted.clamp(limits.0, limits.1).clamp(1e-12, 1e6) }
        };
        self.penalties = self.groups.iter().zip(&self.penalties).map(revised).collect();
    }
}
