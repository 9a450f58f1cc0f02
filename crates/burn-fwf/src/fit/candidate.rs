//! A model that may enter the stack.

use super::{recipe::Recipe, search::Search};
use crate::{FwfError, Kind, model::Member, train::Training};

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
