//! Random parameters to start from, for standardised rows.

use rand::{RngExt, rngs::Xoshiro256PlusPlus as Random};
use rand_distr::StandardNormal;

use super::Plan;
use crate::filter::{Block, Dimensions, Parameters};

impl Plan {
    /// Draws the parameters of one start. The readout stays zero, because the first step solves for
    /// it.
    pub(super) fn start(&self, random: &mut Random) -> Parameters {
        let mut start = Parameters::zeros(self.dimensions);
        match self.dimensions.is_mixed {
            true => self.draw_mixtures(&mut start, random),
            false => self.draw_widths(&mut start, random),
        }
        self.draw_memory(&mut start, random);
        start
    }

    /// Draws each mode's mixture and centre. The centre is drawn as if it were one more weight of
    /// the mixture.
    fn draw_mixtures(&self, start: &mut Parameters, random: &mut Random) {
        let Dimensions { lags, modes, poles, .. } = self.dimensions;
        let deviation = self.spread / ((self.dimensions.width() + 1) as f64).sqrt();
        for mode in 0..modes {
            start[Block::Centres][mode] = -normal(deviation, random);
            let states = (lags..lags + poles).flat_map(|real| [real, real + poles]);
            for column in (0..lags).chain(states) {
                start[Block::Mixing][column * modes + mode] = normal(deviation, random);
            }
        }
    }

    /// All modes share a random width, so that starts differ in how smooth their curves are.
    fn draw_widths(&self, start: &mut Parameters, random: &mut Random) {
        start[Block::LogWidths].fill(random.random_range(-0.7..0.7) - self.spread.ln());
        start[Block::Centres].iter_mut().for_each(|centre| *centre = normal(0.3, random));
    }

    fn draw_memory(&self, start: &mut Parameters, random: &mut Random) {
        let Dimensions { lags, poles, .. } = self.dimensions;
        for pole in 0..poles {
            // The first draw belongs to the drive's level and is not used. That level starts at 0,
            // which is the mean of the standardised rows.
            let taps: Vec<f64> =
                (0..=lags).map(|_| normal(((lags + 1) as f64).sqrt().recip(), random)).collect();
            (0..lags).for_each(|lag| start[Block::Taps][lag * poles + pole] = taps[1 + lag]);
        }
        for index in (0..poles).flat_map(|real| [real, real + poles]) {
            start[Block::Residues][index] = normal(3.0, random);
        }
        let banks = [
            (Block::InputLogRates, Block::InputAngles),
            (Block::OutputLogRates, Block::OutputAngles),
        ];
        for (log_rates, angles) in banks {
            for pole in 0..poles {
                start[log_rates][pole] = random.random_range(-2.0..0.5) - self.time_scale.ln();
                start[angles][pole] = random.random_range(0.05..2.5) / self.time_scale;
            }
        }
    }
}

fn normal(deviation: f64, random: &mut Random) -> f64 {
    deviation * random.sample::<f64, _>(StandardNormal)
}
