//! A model that may enter the stack.

use super::{recipe::Recipe, search::Search};
use crate::{
    FwfError, Kind,
    data::Data,
    model::{Member, Schedule, Stage},
    rows::Rows,
    train::Training,
};

pub(super) struct Candidate {
    /// None for a naive forecast.
    pub kind: Option<Kind>,
    /// For each held-out fold, the model of the rows before it.
    pub by_fold: Vec<Member>,
    /// The recipe and the seed of a trained one, and where its training left off.
    pub training: Option<(Recipe, u64, Training)>,
}

impl Candidate {
    pub fn solved(kind: Option<Kind>, by_fold: Vec<Member>) -> Self {
        Self { kind, by_fold, training: None }
    }

    pub fn latest(&self) -> &Member {
        &self.by_fold[self.by_fold.len() - 1]
    }

    /// The model of all the rows. Gradient steps see only the searched ones.
    pub fn finish(&self, search: &Search) -> Result<Member, FwfError> {
        let mut member = self.latest().clone();
        if let Some((recipe, seed, training)) = &self.training {
            let training = recipe.extend(search, *seed, training.clone(), &search.folds.all())?;
            member = recipe.member(&training);
            if training.is_sequential() {
                return Ok(member);
            }
        }
        member.refit(search.data)?;
        Ok(member)
    }
}

/// Leaves every step after the first to a linear model of the same terms.
///
/// Modes say nothing about windows unlike the fitted ones, so a model that is excellent one step ahead
/// can still run away on its own forecasts.
pub(super) fn hand_over(member: &mut Member, data: &Data, rows: &Rows) -> Result<(), FwfError> {
    let mut linear = Stage::additive(member.stages[0].regressors.straightened(), 0, 1.0);
    linear.penalties = vec![1e-3; linear.dimensions().readout_size()];
    linear.solve(linear.moments_of(data, &data.usable(&linear.regressors).within(rows))?)?;
    member.stages.push(linear);
    member.schedule = Schedule::ByLead(vec![1, 2]);
    Ok(())
}
