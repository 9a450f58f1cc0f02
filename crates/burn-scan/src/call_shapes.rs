//! Checks that a call's tensors have the shapes that the call describes.
//!
//! GPU kernels do not check their indices. The ops validate their arguments, but a server gets its
//! calls from a client, and a faulty one must not make a kernel reach outside its buffers. The CPU
//! engine makes the same checks on its own views.

#![cfg_attr(not(feature = "cube"), allow(dead_code, reason = "only the tests are built"))]

use burn::tensor::Shape;
use burn_scan_core::{cpu::matrix_scan::Input, shape::broadcasts_to};

use crate::{
    call::{MatrixScanCall, ScanCall, WindowCall},
    shape::resized,
};

/// The shapes of the tensors that one pass of an op is given.
#[derive(Debug, Default)]
pub(crate) struct GivenShapes {
    /// An entry is absent if the backward pass did not keep that operand.
    pub operands: Vec<Option<Shape>>,
    pub resets: Option<Shape>,
    /// The shape in which each operand's gradient is to be returned. A forward pass has none.
    pub gradients: Vec<Shape>,
    /// An entry for each float result, which is absent if that result was not used.
    pub cotangents: Vec<Option<Shape>>,
}

impl GivenShapes {
    pub fn fit_scan(&self, call: &ScanCall) -> bool {
        let state = call.state_shape();
        let fits = |index: usize, shape: &Shape| {
            broadcasts_to(shape, if index < call.inputs { &call.shape } else { &state })
        };
        let results = call.results().into_iter().filter(|(_, dtype)| dtype.is_float());
        self.all_operands(fits)
            && self.all_gradients(fits)
            && self.resets.iter().all(|mask| broadcasts_to(mask, &call.shape))
            && self.cotangents_fit(results.map(|(shape, _)| shape))
    }

    pub fn fit_windowed_sum(&self, call: &WindowCall) -> bool {
        let WindowCall { ref shape, axis, elements, length, .. } = *call;
        let starts = shape[axis];
        let fits = |index: usize, operand: &Shape| {
            let size = operand[axis];
            let has_size = [size == elements, size == starts, size >= length][index];
            has_size && broadcasts_to(operand, &resized(shape, axis, size))
        };
        starts <= elements
            && (length > 0 || starts == 0)
            && self.all_operands(fits)
            && self
                .gradients
                .iter()
                .zip(&self.operands)
                .all(|(gradient, operand)| Some(gradient) == operand.as_ref())
            && self.cotangents_fit([shape.clone()].into_iter())
    }

    pub fn fit_matrix_scan(&self, call: &MatrixScanCall) -> bool {
        let scan = &call.scan;
        let inputs: Vec<Input> = scan.inputs().collect();
        // In the backward pass, the checkpoints follow the inputs.
        let is_backward = !self.gradients.is_empty();
        let operand_fits = |index: usize, shape: &Shape| match inputs.get(index) {
            Some(&input) => shape[..] == scan.shape(input)[..],
            None => shape[..] == scan.checkpoints_shape(),
        };
        let gradient_fits = |index: usize, shape: &Shape| {
            inputs.get(index).is_none_or(|&input| shape[..] == scan.gradient_shape(input)[..])
        };
        scan.heads.is_multiple_of(scan.groups)
            && (scan.heads == 1 || !scan.rule.is_selective())
            && self.operands.iter().flatten().count() == inputs.len() + usize::from(is_backward)
            && self.all_operands(operand_fits)
            && self.all_gradients(gradient_fits)
            && self.resets.iter().all(|mask| mask[..] == [scan.batch, scan.length])
            && self.cotangents_fit(
                [Input::Value, Input::Initial].into_iter().map(|like| scan.shape(like)[..].into()),
            )
    }

    fn all_operands(&self, fits: impl Fn(usize, &Shape) -> bool) -> bool {
        let mut operands = self.operands.iter().enumerate();
        operands.all(|(index, shape)| shape.as_ref().is_none_or(|shape| fits(index, shape)))
    }

    fn all_gradients(&self, fits: impl Fn(usize, &Shape) -> bool) -> bool {
        self.gradients.iter().enumerate().all(|(index, shape)| fits(index, shape))
    }

    fn cotangents_fit(&self, mut results: impl Iterator<Item = Shape>) -> bool {
        self.cotangents.iter().all(|cotangent| {
            let result = results.next();
            cotangent.is_none() || *cotangent == result
        })
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::DType;
    use burn_scan_core::{
        Dtype, builtin,
        cpu::matrix_scan::{MatrixScan, Rule},
    };

    use super::*;
    use crate::tuning::Tuning;

    fn given(operands: &[&[usize]]) -> GivenShapes {
        let operands = operands.iter().map(|&shape| Some(shape.into())).collect();
        GivenShapes { operands, ..GivenShapes::default() }
    }

    #[test]
    fn a_scan_refuses_an_operand_or_a_cotangent_that_is_too_small() {
        let call = ScanCall::plain(builtin::affine(), [4, 9].into(), 1, DType::F32);
        assert!(given(&[&[1, 9], &[4, 9], &[4, 1]]).fit_scan(&call));
        assert!(!given(&[&[2, 9], &[4, 9]]).fit_scan(&call));
        let cotangents = vec![Some([4, 8].into())];
        assert!(!GivenShapes { cotangents, ..given(&[&[4, 9], &[4, 9]]) }.fit_scan(&call));
    }

    #[test]
    fn a_windowed_sum_refuses_too_few_elements_or_weights() {
        let (shape, tuning) = ([2, 5].into(), Tuning::DEFAULT);
        let call = WindowCall { shape, axis: 1, elements: 9, length: 3, tuning };
        assert!(given(&[&[1, 9], &[2, 5], &[1, 3]]).fit_windowed_sum(&call));
        assert!(!given(&[&[1, 8], &[2, 5], &[1, 3]]).fit_windowed_sum(&call));
        assert!(!given(&[&[1, 9], &[2, 5], &[1, 2]]).fit_windowed_sum(&call));
    }

    #[test]
    fn a_matrix_scan_refuses_a_short_or_missing_input() {
        let scan = MatrixScan {
            rule: Rule::SELECTIVE,
            batch: 2,
            length: 7,
            groups: 1,
            heads: 1,
            rows: 3,
            lanes: 5,
            dtype: Dtype::F32,
            reverse: false,
            has_initial: false,
            returns_state: false,
            checkpoint_interval: None,
        };
        let call = MatrixScanCall { scan, dtype: DType::F32, tuning: Tuning::DEFAULT };
        let (values, keys): (&[usize], &[usize]) = (&[2, 7, 5], &[2, 7, 3]);
        assert!(given(&[values, keys, keys, values, &[5, 3]]).fit_matrix_scan(&call));
        assert!(!given(&[values, keys, keys, values, &[4, 3]]).fit_matrix_scan(&call));
        assert!(!given(&[values, keys, keys, values]).fit_matrix_scan(&call));
    }
}
