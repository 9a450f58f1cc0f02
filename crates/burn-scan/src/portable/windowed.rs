//! The windowed sum by its definition: one step for each term, over all starts at once.

use burn::backend::{Dispatch, TensorMetadata, ops::FloatTensorOps};

use crate::{
    call::WindowCall,
    erased::{Erased, ErasedOps, cat},
};

pub(crate) fn windowed_sum(operands: Vec<Erased>, call: &WindowCall) -> Erased {
    let (dtype, working, axis) = (operands[0].dtype(), operands[0].widest_float(), call.axis);
    let mut operands = operands.into_iter().map(|operand| operand.cast(working));
    let (x, y) = operands.next().zip(operands.next()).expect("`x` and `y` are always given");
    let y = y.expand(&call.shape);
    if call.shape.num_elements() == 0 {
        // The empty result is computed from every operand, so that each still gets a gradient.
        let totals = operands.chain([x]).map(|operand| Dispatch::float_sum_dim(operand, axis));
        return totals.fold(y, ErasedOps::plus).cast(dtype).into_result();
    }
    let mut windows = RunningSums { axis, y, running: None, ended: Vec::new() };
    windows.add_terms(x, operands.next(), call.length);
    windows.ended.extend(windows.running.map(|(_, sums)| sums));
    windows.ended.reverse();
    cat(windows.ended, axis).cast(dtype).into_result()
}

struct RunningSums {
    axis: usize,
    /// `y` for the starts whose windows have not yet reached the end of the row.
    y: Erased,
    /// The latest product and the sum so far, for each of those starts.
    running: Option<(Erased, Erased)>,
    /// The sums of the other starts, the last start first.
    ended: Vec<Erased>,
}

impl RunningSums {
    /// Adds the next `terms` terms, where `x` and `weights` begin at the first of them. The range
    /// is halved recursively, because slicing each term from the whole would make Burn's backward
    /// pass visit all of `x` for each term.
    fn add_terms(&mut self, x: Erased, weights: Option<Erased>, terms: usize) {
        let axis = self.axis;
        let reach = x.size(axis).min(terms + self.y.size(axis) - 1);
        let (x, weights) = (x.narrow(axis, 0..reach), weights.map(|w| w.narrow(axis, 0..terms)));
        if terms == 1 {
            return self.add_term(x, weights);
        }
        let half = terms / 2;
        self.add_terms(x.clone(), weights.clone(), half);
        let later_weights = weights.map(|weights| weights.narrow(axis, half..terms));
        self.add_terms(x.narrow(axis, half..reach), later_weights, terms - half);
    }

    fn add_term(&mut self, x: Erased, weight: Option<Erased>) {
        let (axis, starts) = (self.axis, x.size(self.axis));
        self.y = self.y.clone().narrow(axis, 0..starts);
        let factors = x.times(self.y.clone());
        let weigh = |products: &Erased| weight.into_iter().fold(products.clone(), ErasedOps::times);
        self.running = Some(match self.running.take() {
            None => (factors.clone(), weigh(&factors)),
            Some((products, sums)) => {
                if starts < sums.size(axis) {
                    self.ended.push(sums.clone().narrow(axis, starts..sums.size(axis)));
                }
                let products = products.narrow(axis, 0..starts).times(factors);
                let sums = sums.narrow(axis, 0..starts).plus(weigh(&products));
                (products, sums)
            }
        });
    }
}
