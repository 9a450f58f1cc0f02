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
    Banks,
}

#[derive(Clone, Debug)]
pub(super) struct Prior {
    groups: Vec<Group>,
    /// For each parameter.
    pub penalties: Vec<f64>,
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
        let groups: Vec<Group> = readout
            .chain((0..network.mixing.len()).map(|index| Group::Mixing(index % width)))
            .chain(banks.taps.iter().map(|_| Group::Banks))
            .chain((0..2 * (banks.before.len() + banks.after.len())).map(|_| Group::Free))
            .chain(banks.residues.iter().map(|_| Group::Banks))
            .collect();
        let penalty = |group: &Group| match group {
            Group::Free => 1e-9,
            Group::Mixing(_) => noise * width as f64,
            _ => noise,
        };
        Self { penalties: groups.iter().map(penalty).collect(), groups }
    }

    pub fn cost(&self, parameters: &[f64]) -> f64 {
        self.penalties.iter().zip(parameters).map(|(penalty, value)| penalty * value * value).sum()
    }

    /// `variances` is the diagonal of the inverse of the penalised Gram matrix. `noise` gives the
    /// residuals' variance for a number of parameters in effective use.
    pub fn revise(&mut self, parameters: &[f64], variances: &[f64], noise: impl Fn(f64) -> f64) {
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
                Group::Free | Group::Banks => return old,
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
