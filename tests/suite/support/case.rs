//! Checks a short scan with known results on every device and tuning. The scan is also padded so
//! that it lies across the boundaries of the engine's vectors, tiles and chunks.

use burn::tensor::{DType, Device, Tensor, TensorData};
use burn_scan::Scan;

use super::{assert_close, catalogue::*, conditions::*, values};
use crate::target::placements;

/// A short scan and its expected results. An empty list of outputs or gradients is not checked.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub op: Op,
    pub dtype: DType,
    pub inputs: &'a [&'a [f64]],
    pub reverse: bool,
    pub exclusive: bool,
    pub initial: Option<f64>,
    pub reset_at: Option<usize>,
    /// The cotangent of the first output. If it is empty, ones are used.
    pub cotangent: &'a [f64],
    pub outputs: &'a [&'a [f64]],
    /// The expected gradients of the inputs, and then of the initial state.
    pub gradients: &'a [&'a [f64]],
    /// Whether the case relies on a guarantee that only the kernels make. If so, it skips the
    /// portable engine.
    pub kernels_only: bool,
}

pub fn case<'a>(op: Op, inputs: &'a [&'a [f64]]) -> Case<'a> {
    Case {
        op,
        dtype: DType::F32,
        inputs,
        reverse: false,
        exclusive: false,
        initial: None,
        reset_at: None,
        cotangent: &[],
        outputs: &[],
        gradients: &[],
        kernels_only: false,
    }
}

impl Case<'_> {
    /// Runs the case in each of the target's placements, which pad it with identity elements and
    /// repeat it across lanes.
    #[track_caller]
    pub fn check(self) {
        for (device, tuning) in every_route()
            .into_iter()
            .filter(|(_, tuning)| !self.kernels_only || *tuning != PORTABLE)
        {
            for placement in placements(tuning) {
                tuning.apply(|| self.check_placed(&device, placement));
            }
        }
    }

    #[track_caller]
    fn check_placed(&self, device: &Device, [before, after, lanes, axis]: [usize; 4]) {
        let length = self.inputs[0].len();
        let tensor = |row: Vec<f64>| {
            let row = Tensor::<2>::from_data(
                TensorData::new(row.clone(), [1, row.len()]),
                (device, self.dtype),
            );
            if axis == 1 { row.repeat_dim(0, lanes) } else { row.transpose().repeat_dim(1, lanes) }
        };
        let placed = |values: &[f64], filler| {
            tensor([&vec![filler; before], values, &vec![filler; after]].concat())
        };
        let inputs = self
            .inputs
            .iter()
            .zip(self.op.identity())
            .map(|(values, &identity)| placed(values, identity));
        let leaves: Vec<Tensor<2>> =
            inputs.chain(self.initial.map(|h| tensor(vec![h]))).map(Tensor::require_grad).collect();
        let (inputs, initial) = leaves.split_at(self.inputs.len());
        let mask = self.reset_at.map(|at| {
            placed(&(0..length).map(|t| f64::from(t == at)).collect::<Vec<_>>(), 0.0)
                .equal_elem(1.0)
        });
        let scan =
            mask.into_iter().fold(directed(axis, self.reverse, self.exclusive), Scan::resets);

        let outputs = self.op.call(inputs, starting_from(scan, initial));
        let cotangent = placed(
            if self.cotangent.is_empty() { &[1.0; 256][..length] } else { self.cotangent },
            0.0,
        );
        let grads = (outputs[0].clone() * cotangent).sum().backward();
        let gradients = leaves.iter().map(|leaf| leaf.grad(&grads).unwrap());
        for (got, want) in
            outputs.into_iter().zip(self.outputs).chain(gradients.zip(self.gradients))
        {
            if !want.is_empty() {
                let got = if got.dims()[axis] > want.len() {
                    got.narrow(axis, before, length)
                } else {
                    got
                };
                assert_close(
                    &values(got.swap_dims(axis, 1)),
                    &want.repeat(lanes),
                    self.dtype.finfo().unwrap().epsilon,
                );
            }
        }
    }
}
