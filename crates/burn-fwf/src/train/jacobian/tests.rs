//! Checks the trainer's normal equations against finite differences of its errors.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};

use crate::{
    data::{Data, Scale, Source, Term},
    device::host,
    filter::{Dimensions, Parameters},
    model::Regressors,
    rows::{Rows, Span},
    series::Recording,
    train::{
        Problem,
        levenberg_marquardt::moved_by,
        objective::Objective,
        plan::trained_size,
        samples::{Dependence, Samples},
    },
};

/// `Jᵀ · residuals` is minus half the gradient of the squared error, so it shows a wrong column.
#[test]
fn the_jacobian_matches_differences_through_memory_feedback_and_chunks() {
    let mut random = Random::seed_from_u64(1);
    let mut draws = |count| Vec::from_iter((0..count).map(|_| random.random_range(-0.4..0.4)));
    let (mut target, input) = (draws(900), draws(900));
    target[700] = f64::NAN;
    let unit = Scale { mean: 0.0, deviation: 1.0, low: -1.0, high: 1.0 };
    let data = Data::new(
        vec![Recording { signals: vec![target[..].into(), input[..].into()], times: None }],
        vec![unit; 2],
    );
    let (driven, fed_back) = (Term::new(Source::Signal(1), 0..2), Term::new(Source::LEVEL, 1..3));
    let rows: Rows =
        [2..400, 410..900].into_iter().map(|rows| Span { recording: 0, rows }).collect();

    for (term, poles, is_mixed, dependence) in [
        (&driven, 0, false, Dependence::None),
        (&driven, 2, true, Dependence::Memory(2)),
        (&driven, 1, false, Dependence::Memory(1)),
        (&fed_back, 0, true, Dependence::Feedback),
    ] {
        let regressors = Regressors::new(Source::LEVEL, vec![term.clone()]);
        let problem = Problem::new(&data, &regressors, &host());
        let modes = if is_mixed { 3 } else { 2 + 2 * poles };
        let dimensions =
            Dimensions { lags: 2, modes, order: 3, poles, outputs: 1, is_mixed, is_linear: true };
        let size = trained_size(&dimensions);
        let parameters = moved_by(&Parameters::zeros(dimensions), &draws(size));
        // Chunks are sized for this many columns, so there are several.
        let samples = Samples::new(&problem, &rows, dependence, 1000);
        let objective = Objective {
            problem: &problem,
            samples,
            feeds_back: dependence == Dependence::Feedback,
        };

        let found = objective.linearise(&parameters).unwrap().moments.cross();
        for (index, found) in found.into_iter().enumerate() {
            let [up, down] = [1e-5, -1e-5].map(|step| {
                let steps =
                    Vec::from_iter((0..size).map(|column| step * f64::from(column == index)));
                objective.errors(&moved_by(&parameters, &steps)).unwrap().residuals.squares
            });
            let expected = (down - up) / 4e-5;
            assert!(
                (found - expected).abs() < 1e-6 * expected.abs().max(1.0),
                "{dimensions:?}, column {index}: {found}, not {expected}"
            );
        }
    }
}
