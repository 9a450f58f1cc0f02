//! Logarithmic-depth scans and reductions from plain tensor ops, which Burn differentiates.

use std::ops::Range;

use burn::backend::TensorMetadata;

use crate::erased::{Erased, ErasedOps, cat};

/// Combines an earlier and a later slice of every member.
pub(crate) type Combine<'a> = dyn FnMut(Vec<Erased>, Vec<Erased>) -> Vec<Erased> + 'a;

/// Tensors that are scanned together, each along its own axis.
#[derive(Clone)]
pub(crate) struct Sequence<'a> {
    pub members: Vec<Erased>,
    pub axes: &'a [usize],
}

impl Sequence<'_> {
    /// Work-efficient: neighbours are combined, those pairs are scanned to give every second
    /// prefix, and one more combination gives the others.
    pub fn scan(self, combine: &mut Combine) -> Self {
        let length = self.length();
        if length < 2 || self.members.iter().all(|member| member.shape().num_elements() == 0) {
            return self;
        }
        let odd = self.pairs(combine).scan(combine);
        let even = (length > 2).then(|| {
            let earlier = odd.narrow(0..(length - 1) / 2);
            combine(earlier.members, self.every_other(2..length).members)
        });
        let scanned = self.assign_every_other(1..length, odd.members);
        even.into_iter().fold(scanned, |scanned, even| scanned.assign_every_other(2..length, even))
    }

    /// Leaves one element. There must be at least one.
    pub fn reduce(mut self, combine: &mut Combine) -> Self {
        while let length @ 2.. = self.length() {
            let mut pairs = self.pairs(combine);
            if length % 2 == 1 {
                let unpaired = self.narrow(length - 1..length).members;
                pairs = pairs.zip(unpaired, |pairs, last, axis| cat(vec![pairs, last], axis));
            }
            self = pairs;
        }
        self
    }

    pub fn flip(self) -> Self {
        self.map(ErasedOps::flip)
    }

    pub fn length(&self) -> usize {
        self.members[0].size(self.axes[0])
    }

    pub fn narrow(&self, range: Range<usize>) -> Self {
        self.clone().map(|member, axis| member.narrow(axis, range.clone()))
    }

    fn every_other(&self, range: Range<usize>) -> Self {
        self.clone().map(|member, axis| member.every_other(axis, range.clone()))
    }

    fn assign_every_other(self, range: Range<usize>, values: Vec<Erased>) -> Self {
        self.zip(values, |member, values, axis| {
            member.assign_every_other(axis, range.clone(), values)
        })
    }

    fn pairs(&self, combine: &mut Combine) -> Self {
        let length = self.length();
        let (earlier, later) = (self.every_other(0..length - 1), self.every_other(1..length));
        Self { members: combine(earlier.members, later.members), axes: self.axes }
    }

    fn map(self, change: impl Fn(Erased, usize) -> Erased) -> Self {
        let members = self.members.into_iter().zip(self.axes);
        Self { members: members.map(|(member, &axis)| change(member, axis)).collect(), ..self }
    }

    fn zip(self, others: Vec<Erased>, join: impl Fn(Erased, Erased, usize) -> Erased) -> Self {
        let members = self.members.into_iter().zip(others).zip(self.axes);
        Self {
            members: members.map(|((own, other), &axis)| join(own, other, axis)).collect(),
            ..self
        }
    }
}

/// Folds left to right, starting from `total` if there is one.
///
/// Elements are reached by halving. Slicing each from the whole would make Burn's backward pass
/// quadratic, since every slice's gradient has the size of its source.
pub(super) fn fold(
    total: Option<Vec<Erased>>,
    elements: Sequence,
    combine: &mut Combine,
) -> Vec<Erased> {
    match (elements.length(), total) {
        (1, None) => elements.members,
        (1, Some(total)) => combine(total, elements.members),
        (length, total) => {
            let total = fold(total, elements.narrow(0..length / 2), combine);
            fold(Some(total), elements.narrow(length / 2..length), combine)
        }
    }
}
