//! Logarithmic-depth scans and reductions from plain tensor ops, which Burn differentiates.

use std::{ops::Range, sync::Arc};

use burn::backend::TensorMetadata;
use burn_scan_core::shape::Part;

use crate::{
    backend::parts,
    call::PartsCall,
    erased::{Erased, ErasedOps, cat},
};

/// Combines an earlier and a later slice of every member.
pub(crate) type Combine<'a> = dyn FnMut(Vec<Erased>, Vec<Erased>) -> Vec<Erased> + 'a;

/// Tensors that are scanned together, each along its own axis.
#[derive(Clone)]
pub(crate) struct Sequence<'a> {
    pub members: Vec<Erased>,
    pub axes: &'a [usize],
}

impl Sequence<'_> {
    /// The work-efficient parallel scan. It combines neighbouring elements in pairs, and scans the
    /// pairs recursively, which gives every second prefix. One more combination gives the other
    /// prefixes.
    pub fn scan(self, combine: &mut Combine) -> Self {
        let length = self.length();
        if length < 2 || self.members.iter().all(|member| member.shape().num_elements() == 0) {
            return self;
        }
        let [earlier, later] = [0..length - 1, 1..length].map(Part::every_other);
        let mut neighbours = self.cut(&[earlier, later]);
        let pairs = combine(neighbours.remove(0), neighbours.remove(0));
        let odd = Self { members: pairs, ..self }.scan(combine);

        let (first, even) = (Part::run(0..1), Part::every_other(2..length));
        let parts = &[first, even, later][..];
        if even.count == 0 {
            return self.joined(&[first, later], vec![self.narrow(0..1).members, odd.members]);
        }
        let mut pieces = self.cut(&parts[..2]);
        let finished = combine(odd.narrow(0..even.count).members, pieces.remove(1));
        pieces.extend([finished, odd.members]);
        self.joined(parts, pieces)
    }

    /// Combines neighbours in pairs until one element is left. The sequence must not be empty.
    pub fn reduce(mut self, combine: &mut Combine) -> Self {
        while let length @ 2.. = self.length() {
            let [earlier, later] = [0..length - 1, 1..length].map(Part::every_other);
            let unpaired = Part::run(length - 1..length);
            let mut pieces = self.cut(&[earlier, later, unpaired][..2 + length % 2]);
            self.members = combine(pieces.remove(0), pieces.remove(0));
            if let Some(last) = pieces.pop() {
                let members = self.members.into_iter().zip(last).zip(self.axes);
                self.members =
                    members.map(|((pairs, last), &axis)| cat(vec![pairs, last], axis)).collect();
            }
        }
        self
    }

    /// Folds from left to right, with no identity. The sequence must not be empty.
    pub fn fold(self, combine: &mut Combine) -> Vec<Erased> {
        let mut total = None;
        self.for_each(&mut |element| {
            total = Some(match total.take() {
                Some(total) => combine(total, element),
                None => element,
            });
        });
        total.expect("there is an element")
    }

    /// Visits each element in order. The sequence must not be empty.
    ///
    /// The gradient of one of Burn's slices is as large as the tensor that it was cut from, so
    /// slicing every element from the whole would make the backward pass quadratic. Unless the
    /// backend can cut all the parts at once, the sequence is therefore halved recursively.
    pub fn for_each(self, visit: &mut dyn FnMut(Vec<Erased>)) {
        let length = self.length();
        if length == 1 {
            return visit(self.members);
        }
        let ways = if self.members.iter().all(parts::cuts_at_once) { length } else { 2 };
        let run = |way| Part::run(way * length / ways..(way + 1) * length / ways);
        for members in self.cut(&(0..ways).map(run).collect::<Vec<_>>()) {
            Self { members, ..self }.for_each(visit);
        }
    }

    pub fn flip(self) -> Self {
        let members = self.members.into_iter().zip(self.axes);
        Self { members: members.map(|(member, &axis)| member.flip(axis)).collect(), ..self }
    }

    pub fn length(&self) -> usize {
        self.members[0].size(self.axes[0])
    }

    pub fn narrow(&self, range: Range<usize>) -> Self {
        if range.len() == self.length() {
            return self.clone();
        }
        Self { members: self.cut(&[Part::run(range)]).remove(0), ..*self }
    }

    /// Cuts every member into `parts`. The result has one list of members for each part.
    fn cut(&self, parts: &[Part]) -> Vec<Vec<Erased>> {
        let mut pieces = vec![Vec::new(); parts.len()];
        for (member, call) in self.calls(parts) {
            let cuts = parts::cut(member.clone(), call);
            pieces.iter_mut().zip(cuts).for_each(|(piece, cut)| piece.push(cut));
        }
        pieces
    }

    /// A sequence like this one, made of these pieces.
    fn joined(&self, parts: &[Part], mut pieces: Vec<Vec<Erased>>) -> Self {
        let join = |(member, call): (&Erased, PartsCall)| {
            let tensors = pieces.iter_mut().map(|piece| piece.remove(0)).collect();
            parts::join(member.clone(), tensors, call)
        };
        Self { members: self.calls(parts).map(join).collect(), ..*self }
    }

    fn calls(&self, parts: &[Part]) -> impl Iterator<Item = (&Erased, PartsCall)> {
        let parts: Arc<[Part]> = parts.into();
        self.members.iter().zip(self.axes).map(move |(member, &axis)| {
            (member, PartsCall { shape: member.shape(), axis, parts: parts.clone() })
        })
    }
}
