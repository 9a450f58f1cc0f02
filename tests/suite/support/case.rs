//! A scan with known results, checked on every route and across the engine's edges.

use burn::tensor::{DType, Device, Tensor, TensorData};
use burn_scan::Scan;

use super::{assert_close, catalogue::*, conditions::*, values};
use crate::target::placements;

/// A short scan. Empty lists are not checked, and the cotangent defaults to ones.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub op: Op,
    pub dtype: DType,
    pub inputs: &'a [&'a [f64]],
    pub reverse: bool,
    pub exclusive: bool,
    pub initial: Option<f64>,
    pub reset_at: Option<usize>,
    /// Of the first output.
    pub cotangent: &'a [f64],
    pub outputs: &'a [&'a [f64]],
    /// Of the inputs, then of the initial state.
    pub gradients: &'a [&'a [f64]],
    /// Whether it rests on a rule that binds the kernels, and not the portable engine.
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
    /// Runs it alone, and among identities in each of the target's placements.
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
