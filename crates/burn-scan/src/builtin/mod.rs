//! The operators behind the built-in ops. They use nothing that a user's operator cannot.

mod affine;
mod complex_affine;
mod extremum;
mod log_sum_exp;
mod product;
mod share;
mod sum;

pub(crate) use affine::Affine;
pub(crate) use complex_affine::ComplexAffine;
pub(crate) use extremum::{Extremum, IndexedExtremum, Max, Min, SharedExtremum};
pub(crate) use log_sum_exp::LogSumExp;
pub(crate) use product::Product;
pub(crate) use share::Share;
pub(crate) use sum::{Mean, Sum};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{LawViolation, check_laws};

    #[test]
    fn every_builtin_obeys_the_laws() -> Result<(), LawViolation> {
        let singles = [[0.5], [-2.0], [0.0], [3.0]];
        let pairs = [[0.5, 1.0], [-2.0, 0.0], [0.5, 2.0], [f64::NEG_INFINITY, 0.0]];
        check_laws(&Sum, &singles)?;
        check_laws(&Mean { count: 3.0 }, &singles)?;
        check_laws(&Product, &singles)?;
        check_laws(&Extremum(Max), &singles)?;
        check_laws(&Extremum(Min), &singles)?;
        check_laws(&SharedExtremum(Max), &pairs)?;
        check_laws(&IndexedExtremum(Min), &pairs[..3])?;
        check_laws(&LogSumExp, &pairs)?;
        check_laws(&Affine, &pairs[..3])?;
        check_laws(&ComplexAffine, &[[0.5, 1.0, -2.0, 0.3], [0.0, -0.7, 1.5, 2.0]])
    }
}
