//! Fits linear and additive candidates, which have a closed form.

use super::{
    candidate::Candidate,
    design::{Curves, Design},
    folds::Folds,
    tuning::{Tuning, by_part, is_as_good, running_totals},
};
use crate::{FwfError, Kind, data::Data};

/// Fits a design for each fold. The ridge penalties are tuned for each of the `choices` of curves,
/// and the first choice that does about as well as the best is used.
pub(super) fn candidate(
    data: &Data,
    folds: &Folds,
    design: &Design,
    choices: &[Curves],
) -> Result<Candidate, FwfError> {
    let tuned = choices.iter().map(|&curves| {
        let member = design.member(data, curves);
        let (error, ridge) = Tuning::new(data, folds, &member, &folds.all())?.best();
        Ok((error, ridge, member))
    });
    let tuned: Vec<_> = tuned.collect::<Result<_, FwfError>>()?;
    let lowest = tuned.iter().map(|(error, ..)| *error).fold(f64::INFINITY, f64::min);
    let simplest = tuned.into_iter().find(|&(error, ..)| is_as_good(error, lowest));
    let (_, ridge, member) = simplest.ok_or(FwfError::Unsolvable)?;

    let mut by_fold = vec![member.clone(); folds.held_out().len()];
    for (index, stage) in member.stages.iter().enumerate() {
        let rows = member.rows_of(index, data, &folds.all());
        let parts = by_part(data, &folds.parts[..by_fold.len()], stage, &rows)?;
        for (fitted, sums) in by_fold.iter_mut().zip(running_totals(&parts)?) {
            let stage = &mut fitted.stages[index];
            stage.penalties = ridge.of(stage.dimensions());
            stage.set_readout(&sums.ridge(&stage.penalties)?);
        }
    }
    let curved = member.stages[0].dimensions().modes > 0;
    Ok(Candidate::solved(Some(if curved { Kind::Additive } else { Kind::Linear }), by_fold))
}
