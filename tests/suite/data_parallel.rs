//! Tests that the ops and the filter train under Burn's data-parallel strategy, and that
//! least-squares sums from separate shards of the data can be merged.

use burn::{
    data::{
        dataloader::{DataLoaderBuilder, batcher::Batcher},
        dataset::InMemDataset,
    },
    module::{ModuleVisitor, Param},
    optim::{GradientsParams, SgdConfig},
    prelude::*,
    tensor::DType,
    train::{
        ExecutionStrategy, InferenceStep, Learner, MultiDeviceOptim, SupervisedTraining,
        TrainOutput, TrainStep,
    },
};
use burn_fwf::{Fwf, FwfConfig, FwfError};
use burn_scan::{Reduce, array_reduce, cummax, linear_recurrence};

use crate::{
    support::{assert_within, values},
    target::devices,
};

const SEQUENCES: usize = 4;
const STEPS: usize = 24;
const LAGS: usize = 2;
const EPOCHS: usize = 4;
const LEARNING_RATE: f64 = 2e-3;

#[derive(Module, Debug)]
struct Network {
    gates: Param<Tensor<3>>,
    filter: Fwf,
}

impl Network {
    fn new() -> Self {
        let (device, config) = (Device::flex().autodiff(), FwfConfig::new(LAGS, 3));
        let filter = config.with_linear(true).with_poles(1).init(&device).unwrap();
        Self { gates: Param::from_tensor(Tensor::full([1, 1, LAGS], 0.3, &device)), filter }
    }

    /// The loss is a sum and not a mean, so that the shards' gradients add up to the gradient of
    /// the whole batch.
    fn loss(&self, x: Tensor<3>) -> Tensor<1> {
        let targets = cummax(x.clone().narrow(2, 0, 1), 1).squeeze_dim(2);
        let smoothed = linear_recurrence(self.gates.val(), x, 1);
        let errors = self.filter.forward_sequences(smoothed).unwrap() - targets;
        array_reduce(errors.square(), [1], Reduce::Sum)
    }

    fn parameters(&self) -> Vec<f64> {
        struct Collector(Vec<f64>);
        impl ModuleVisitor for Collector {
            fn visit_float<const D: usize>(&mut self, parameter: &Param<Tensor<D>>) {
                self.0.extend(values(parameter.val()));
            }
        }
        let mut collector = Collector(Vec::new());
        self.visit(&mut collector);
        collector.0
    }
}

impl TrainStep for Network {
    type Input = Tensor<3>;
    type Output = ();

    fn step(&self, x: Tensor<3>) -> TrainOutput<()> {
        TrainOutput::new(self, self.loss(x).backward(), ())
    }
}

impl InferenceStep for Network {
    type Input = Tensor<3>;
    type Output = ();

    fn step(&self, _: Tensor<3>) {}
}

struct Sines;

impl Batcher<usize, Tensor<3>> for Sines {
    fn batch(&self, sequences: Vec<usize>, device: &Device) -> Tensor<3> {
        let sine = |&sequence: &usize| {
            (0..STEPS * LAGS).map(move |t| (t as f32 * 0.3 * (sequence + 1) as f32).sin())
        };
        let values = sequences.iter().flat_map(sine).collect();
        Tensor::from_data(TensorData::new(values, [sequences.len(), STEPS, LAGS]), device)
    }
}

fn all_sequences(device: &Device) -> Tensor<3> {
    Sines.batch((0..SEQUENCES).collect(), device)
}

/// The target's first and last device, which are the same if it has only one.
fn pair() -> [Device; 2] {
    [devices().remove(0), devices().pop().unwrap()]
}

#[test]
fn two_devices_take_the_steps_of_one() {
    let (untrained, x) = (Network::new(), all_sequences(&Device::flex().autodiff()));
    let (mut alone, mut sgd) = (untrained.clone(), SgdConfig::new().init());
    for _ in 0..EPOCHS {
        let gradients = GradientsParams::from_grads(alone.loss(x.clone()).backward(), &alone);
        alone = sgd.step(LEARNING_RATE, alone, gradients);
    }
    assert!(values(alone.loss(x.clone()))[0] < values(untrained.loss(x))[0] / 2.0);

    for optimiser in [MultiDeviceOptim::OptimMainDevice, MultiDeviceOptim::OptimSharded] {
        let sequences = InMemDataset::new((0..SEQUENCES).collect());
        let loader = DataLoaderBuilder::new(Sines).batch_size(SEQUENCES / 2).build(sequences);
        let logs = tempfile::tempdir().unwrap();
        let result = SupervisedTraining::new(&logs, loader.clone(), loader)
            .with_training_strategy(ExecutionStrategy::multi(pair().into(), optimiser).into())
            .with_application_logger(None)
            .num_epochs(EPOCHS)
            .launch(Learner::new(untrained.clone(), SgdConfig::new().init(), LEARNING_RATE));
        assert!(result.error.is_none(), "{:?}", result.error);
        assert_within(&result.model.parameters(), &alone.parameters(), 1e-5);
    }
}

#[test]
fn the_statistics_of_shards_merge_to_those_of_one_machine() -> Result<(), FwfError> {
    let config = FwfConfig::new(LAGS, 4).with_linear(true);
    let moments = |device: &Device, dtype, rows: std::ops::Range<usize>| {
        let x = all_sequences(device).cast(dtype).flatten::<2>(0, 1).slice(rows);
        let d = x.clone().prod_dim(1).squeeze_dim(1);
        config.init((device, dtype))?.moments(x, d)
    };
    for (dtype, tolerance) in [(DType::F64, 1e-13), (DType::F32, 1e-6)] {
        let [first, second] = pair();
        let mut merged = moments(&first, dtype, 0..41)?;
        // The second shard's sums go through JSON, as if they came from another machine.
        let sent = serde_json::to_string(&moments(&second, dtype, 41..SEQUENCES * STEPS)?).unwrap();
        merged.merge(&serde_json::from_str(&sent).unwrap())?;

        let whole = moments(&Device::flex(), dtype, 0..SEQUENCES * STEPS)?;
        assert_eq!(merged.rows(), whole.rows());
        assert_within(&merged.autocorrelation(), &whole.autocorrelation(), tolerance);
        assert_within(&merged.cross_correlation(), &whole.cross_correlation(), tolerance);
        assert_within(&merged.solve(1e-3)?, &whole.solve(1e-3)?, 1e3 * tolerance);
    }
    Ok(())
}
