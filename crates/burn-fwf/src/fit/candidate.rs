//! A model that may enter the stack.

use super::training::Training;
use crate::{FwfError, Kind, data::Data, model::Member, rows::Rows};

pub(super) struct Candidate {
    /// None for a naive forecast.
    pub kind: Option<Kind>,
    /// For each held-out fold, the model of the rows before it.
    pub by_fold: Vec<Member>,
    /// Where gradient steps left off, and how many more are due on all the rows.
    pub training: Option<(Training, usize)>,
}

impl Candidate {
    pub fn solved(kind: Option<Kind>, by_fold: Vec<Member>) -> Self {
        Self { kind, by_fold, training: None }
    }

    pub fn latest(&self) -> &Member {
        &self.by_fold[self.by_fold.len() - 1]
    }

    /// The model of all the rows. Gradient steps see only the `searched` ones.
    pub fn finish(&self, data: &Data, searched: &Rows) -> Result<Member, FwfError> {
        let mut member = self.latest().clone();
        if let Some((training, steps)) = &self.training {
            let mut training = training.clone();
            training.improve(data, searched, *steps)?;
            member = training.member();
            if training.is_sequential() {
                return Ok(member);
            }
        }
        member.refit(data)?;
        Ok(member)
    }
}
