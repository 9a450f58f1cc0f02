//! The serial part of the backward pass, which takes the adjoint back through a slab.

use super::{
    code::Code,
    execute::Zeros,
    registers::{Frame, Register},
};
use crate::{operator::each, simd::Pack};

/// The Jacobians and offsets of a slab's steps, already computed and held in registers.
#[derive(Clone, Copy)]
pub(super) struct SlabJacobians<'a> {
    pub code: &'a Code,
    pub frame: Frame,
    pub steps: usize,
    pub zeros: Zeros,
}

impl SlabJacobians<'_> {
    /// Takes `adjoint` from after the slab to before it, and leaves its value after each step in
    /// the registers. If `offsets` is false, the adjoint is only multiplied by the Jacobians.
    #[inline(always)]
    pub unsafe fn step_back<P: Pack>(self, adjoint: &mut [P], offsets: bool) {
        match (adjoint.len(), self.zeros) {
            (1, Zeros::Plain) => self.step_back_dense::<P, 1>(adjoint, offsets),
            (2, Zeros::Plain) => self.step_back_dense::<P, 2>(adjoint, offsets),
            (3, Zeros::Plain) => self.step_back_dense::<P, 3>(adjoint, offsets),
            _ => self.step_back_sparse(adjoint, offsets),
        }
    }

    /// The loop for a small state. The adjoint stays in the processor's registers, and absent terms
    /// are multiplied by zero, which is faster than branching on them.
    #[inline(always)]
    unsafe fn step_back_dense<P: Pack, const S: usize>(self, adjoint: &mut [P], has_offsets: bool) {
        let Code { rows, adjoints, zero, .. } = self.code;
        let packs = |register: Option<Register>| self.frame.packs::<P>(register.unwrap_or(*zero));
        let offsets: [_; S] = each!(|i| packs(rows[i].offset.filter(|_| has_offsets)));
        let factors: [[_; S]; S] = each!(|i| each!(|j| packs(rows[i].factors[j])));
        let places: [_; S] = each!(|i| packs(Some(adjoints[i])));
        let mut after: [P; S] = each!(|i| adjoint[i]);
        for t in (0..self.steps).rev() {
            let _: [(); S] = each!(|i| places[i].write(t, after[i]));
            after = each!(|i| {
                let mut sum: P = offsets[i].read(t);
                let _: [(); S] = each!(|j| sum = sum + after[j] * factors[i][j].read::<P>(t));
                sum
            });
        }
        adjoint.copy_from_slice(&after);
    }

    #[inline(always)]
    unsafe fn step_back_sparse<P: Pack>(self, adjoint: &mut [P], has_offsets: bool) {
        let Code { rows, adjoints, zero, .. } = self.code;
        for t in (0..self.steps).rev() {
            for (&register, &number) in adjoints.iter().zip(&*adjoint) {
                self.frame.packs::<P>(register).write(t, number);
            }
            for (row, sum) in rows.iter().zip(&mut *adjoint) {
                let offset = row.offset.filter(|_| has_offsets).unwrap_or(*zero);
                *sum = self.frame.packs::<P>(offset).read(t);
                for (&after, factor) in adjoints.iter().zip(&row.factors) {
                    let Some(factor) = *factor else { continue };
                    let after: P = self.frame.packs::<P>(after).read(t);
                    let factor: P = self.frame.packs::<P>(factor).read(t);
                    *sum = *sum
                        + match self.zeros {
                            Zeros::Plain => after * factor,
                            Zeros::Strong => after.strong_zero_product(factor),
                        };
                }
            }
        }
    }
}
