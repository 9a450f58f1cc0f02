//! A model that may enter the stack.

use super::{mixed::MixedSpec, search::Search};
use crate::{FwfError, Kind, model::Member, train::Training};

pub(super) struct Candidate {
    /// The kind of model, or `None` for a naive forecast.
    pub kind: Option<Kind>,
    /// For each held-out fold, the model of the rows before it.
    pub by_fold: Vec<Member>,
    /// For a mixed candidate, its specification, its seed and the state in which its training
    /// stopped.
    pub training: Option<(MixedSpec, u64, Training)>,
}

impl Candidate {
    pub fn solved(kind: Option<Kind>, by_fold: Vec<Member>) -> Self {
        Self { kind, by_fold, training: None }
    }

    /// Trains one random start on the first part of the rows, and then on through the folds.
    pub fn trained(spec: &MixedSpec, search: &Search, seed: u64) -> Result<Self, FwfError> {
        let mut training = spec.plan.train(&spec.problem(search), &search.folds.first(1), seed)?;
        let mut by_fold = vec![spec.member(&training)];
        for parts in 2..search.folds.parts.len() {
            training = spec.extend(search, seed, training, &search.folds.first(parts))?;
            by_fold.push(spec.member(&training));
        }
        Ok(Self {
            kind: Some(Kind::Mixed),
            by_fold,
            training: Some((spec.clone(), seed, training)),
        })
    }

    pub fn latest(&self) -> &Member {
        &self.by_fold[self.by_fold.len() - 1]
    }

    /// Fits the candidate on all the rows. Training steps see only the rows of the folds, but a
    /// closed form is solved on every row.
    pub fn finish(&self, search: &Search) -> Result<Member, FwfError> {
        let mut member = self.latest().clone();
        if let Some((spec, seed, training)) = &self.training {
            let training = spec.extend(search, *seed, training.clone(), &search.folds.all())?;
            member = spec.member(&training);
            if training.is_sequential() {
                return Ok(member);
            }
        }
        member.refit(search.data)?;
        Ok(member)
    }
}
