//! Tests the selective scan and linear attention on inputs that break the usual chunked algorithms,
//! and against reference numbers from ONNX.

use burn::tensor::{DType, Tensor, TensorData};
use burn_scan::{Scan, Update, linear_attention_with_state, tuning::Tuning};
use serde::Deserialize;

use crate::support::{array::*, conditions::*, matrix_trial::*, *};

const DECAYS: [Decay; 3] = [Decay::ByHead, Decay::ByKey, Decay::Selective];
const DELTA_RULE: Rule = Rule { decay: Decay::None, delta_rule: true, low_rank: false };

/// Returns a small trial with one head for each engine. On a GPU, the trial saves a checkpoint at
/// every second tile.
fn trials(rule: Rule, length: usize) -> impl Iterator<Item = Trial> {
    let sizes = Sizes { batch: 1, length, groups: 1, heads: 1, keys: 2, values: 3 };
    every_engine().into_iter().map(move |mut tuning: Tuning| {
        tuning.gpu.chunk_tiles = Some(2);
        Trial::new(rule, sizes, Conditions { tuning, ..Conditions::plain(DType::F32) })
    })
}

/// Sets the log decay of each step. The selective scan's log decay is its rate times its step size,
/// so there the rate is set to -1 and the step size to minus the log decay.
fn with_log_decays(trial: Trial, log_decay: impl Fn(usize) -> f64) -> Trial {
    match trial.rule.decay {
        Decay::Selective => {
            trial.with(Name::Rates, |_, _| -1.0).with(Name::Delta, |[_, t, ..], _| -log_decay(t))
        }
        _ => trial.with(Name::LogDecay, |[_, t, ..], _| log_decay(t)),
    }
}

#[track_caller]
fn assert_finite(results: &[Vec<f64>]) {
    assert!(results.iter().flatten().all(|number| number.is_finite()), "{results:?}");
}

#[test]
fn small_log_decays_count_after_a_huge_one() {
    for (decay, first) in DECAYS.into_iter().flat_map(|decay| [(decay, 0), (decay, 27)]) {
        for trial in trials(Rule::plain(decay), first + 10) {
            let written = if decay == Decay::Selective { 1e-8 } else { 1.0 };
            let trial = with_log_decays(trial, |t| if t == first { -1e8 } else { -0.1 })
                .with(Name::V, |[_, t, ..], _| if t == first { written } else { 0.0 })
                .with(Name::K, |_, _| 1.0)
                .with(Name::Q, |_, _| 0.5);
            assert_within(&trial.check()[0][3 * (first + 9)..], &[0.406570; 3], 1e-6);
        }
    }
}

#[test]
fn a_log_decay_of_minus_infinity_is_a_clean_reset() {
    for (decay, delta_rule) in [(Decay::ByHead, true), (Decay::ByKey, false)] {
        for trial in trials(Rule { decay, delta_rule, low_rank: false }, 37) {
            let clear = |[_, t, ..]: Shape, g| if t == 32 { f64::NEG_INFINITY } else { g };
            let cleared = trial.clone().with(Name::LogDecay, clear).check();
            assert_finite(&cleared);
            let mut mask = Array::zeros([1, 37, 1, 1]);
            mask.values[32] = 1.0;
            assert_eq!(cleared, Trial { resets: Some(mask), ..trial }.check());
        }
    }
}

#[test]
fn a_rate_of_minus_infinity_keeps_nothing() {
    for trial in trials(Rule::plain(Decay::Selective), 19) {
        let with_rate = |rate| {
            trial.clone().with(Name::Rates, move |[.., n, _], own| if n == 0 { rate } else { own })
        };
        assert_finite(&with_rate(-1e30).check_results(with_rate(f64::NEG_INFINITY).run()));
    }
}

/// Under such a strong decay, the decay's gradient is about a hundredth of the other gradients. Its
/// tolerance is relative to its own size, so the larger ones cannot hide an error in it.
#[test]
fn a_strong_decay_for_200_steps_stays_finite_and_accurate() {
    for trial in DECAYS.into_iter().flat_map(|decay| trials(Rule::plain(decay), 200)) {
        assert_finite(&with_log_decays(trial, |_| -5.0).check());
    }
}

#[test]
fn a_log_decay_of_zero_is_the_plain_rule() {
    for trial in DECAYS.into_iter().flat_map(|decay| trials(Rule::plain(decay), 21)) {
        with_log_decays(trial.clone(), |t| if t % 3 == 0 { -0.5 } else { 0.0 }).check();
        if trial.rule.decay != Decay::Selective {
            let mut plain = trial.clone();
            plain.operands.retain(|&(name, _)| name != Name::LogDecay);
            assert_eq!(with_log_decays(trial, |_| 0.0).check()[..6], plain.check());
        }
    }
}

fn with_one_unit_key(trial: Trial, beta: f64) -> Trial {
    let unit = |[.., n]: Shape, _| f64::from(n == 1);
    trial.with(Name::K, unit).with(Name::Q, unit).with(Name::Beta, |_, _| beta)
}

#[test]
fn the_delta_rule_returns_each_value_of_a_repeated_key() {
    for trial in trials(DELTA_RULE, 70).map(|trial| with_one_unit_key(trial, 1.0)) {
        let values = &trial.operands[trial.position(Name::V).unwrap()].1.values;
        assert_within(&trial.check()[0], values, 2e-7);
    }
}

#[test]
fn a_beta_of_two_flips_a_row_at_each_step() {
    for trial in trials(DELTA_RULE, 70).map(|trial| with_one_unit_key(trial, 2.0)) {
        let trial = trial.with(Name::V, |_, _| 0.0);
        let initial = &trial.operands[trial.position(Name::Initial).unwrap()].1;
        let flipped =
            |[_, t, _, column]: Shape| (-1f64).powi(t as i32 + 1) * initial[[0, 0, 1, column]];
        assert_eq!(trial.check()[0], indices([1, 70, 1, 3]).map(flipped).collect::<Vec<_>>());
    }
}

#[test]
fn a_prefix_and_then_single_steps_give_the_results_of_one_call() {
    let everything = Rule { decay: Decay::ByKey, delta_rule: true, low_rank: true };
    for trial in
        [Rule::plain(Decay::Selective), everything].into_iter().flat_map(|rule| trials(rule, 21))
    {
        let initial = trial.position(Name::Initial).unwrap();
        trial.check_results(trial.run_as(|leaves| {
            let (mut outputs, mut state) = (Vec::new(), leaves[initial].clone());
            for (first, steps) in [(0, 18), (18, 1), (19, 1), (20, 1)] {
                let part = |(leaf, (name, _)): (&Tensor<4>, &(Name, Array))| match name {
                    Name::Initial => state.clone(),
                    Name::Rates => leaf.clone(),
                    _ => leaf.clone().narrow(1, first, steps),
                };
                let output;
                (output, state) =
                    trial.call(&leaves.iter().zip(&trial.operands).map(part).collect::<Vec<_>>());
                outputs.push(output);
            }
            (Tensor::cat(outputs, 1), state)
        }));
    }
}

#[test]
fn a_state_that_is_held_elsewhere_is_left_alone_and_a_lone_one_is_carried() {
    let one = || Tensor::<4>::ones([1, 1, 2, 3], &main_device());
    let step = |state| {
        linear_attention_with_state(
            one(),
            one(),
            one(),
            Update::default(),
            Scan::along(1).initial(state),
        )
        .1
    };
    let held = step(Tensor::<4>::ones([1, 2, 3, 3], &main_device()));
    assert_eq!(values(step(step(held.clone()))), [4.0; 18]);
    assert_eq!(values(held), [2.0; 18]);
}

#[test]
fn nan_does_not_cross_a_reset() {
    for trial in
        [Rule::plain(Decay::Selective), DELTA_RULE].into_iter().flat_map(|rule| trials(rule, 40))
    {
        let mut mask = Array::zeros([1, 40, 1, 1]);
        (mask.values[13], mask.values[35]) = (1.0, 1.0);
        let clean = Trial { resets: Some(mask), ..trial };
        let spoil = |[_, t, ..]: Shape, own| if t == 20 { f64::NAN } else { own };
        let spoilt = clean.clone().with(Name::V, spoil).with(Name::Q, spoil).run();
        // These are the output and the gradients of `q`, `k` and `v`.
        for (got, want) in
            spoilt.into_iter().zip(clean.run()).take(5).filter(|(own, _)| own.dims()[1] == 40)
        {
            assert!(values(got.clone()).iter().any(|number| number.is_nan()));
            for (first, steps) in [(0, 13), (35, 5)] {
                assert_eq!(
                    values(got.clone().narrow(1, first, steps)),
                    values(want.clone().narrow(1, first, steps))
                );
            }
        }
    }
}

#[test]
fn the_numbers_of_onnx_are_reproduced() {
    #[derive(Deserialize)]
    struct Numbers {
        shape: Shape,
        values: Vec<f32>,
    }
    #[derive(Deserialize)]
    struct Golden {
        query: Numbers,
        key: Numbers,
        value: Numbers,
        past_state: Numbers,
        decay: Option<Numbers>,
        beta: Option<Numbers>,
        output: Numbers,
        present_state: Numbers,
    }
    let all: Vec<Golden> =
        serde_json::from_str(include_str!("../golden/linear_attention.json")).unwrap();
    assert_eq!(all.len(), 6);
    for (golden, tuning) in
        all.iter().flat_map(|own| every_engine().into_iter().map(move |tuning| (own, tuning)))
    {
        let tensor = |own: &Numbers| {
            Tensor::<4>::from_data(TensorData::new(own.values.clone(), own.shape), &main_device())
        };
        let [q, k, v] = [&golden.query, &golden.key, &golden.value].map(tensor);
        let update = golden.decay.iter().map(tensor).fold(Update::default(), Update::log_decay);
        let update = golden.beta.iter().map(tensor).fold(update, Update::delta_rule);
        let along = Scan::along(1).initial(tensor(&golden.past_state));
        let scale = (golden.query.shape[3] as f64).sqrt().recip();
        let (output, state) =
            tuning.apply(|| linear_attention_with_state(q * scale, k, v, update, along));
        assert_within(&values(output), &values(tensor(&golden.output)), 2e-6);
        assert_within(&values(state), &values(tensor(&golden.present_state)), 2e-6);
    }
}
