//! The selective scan and linear attention, against a plain loop under every option.

use burn::tensor::{DType, Tensor};
use burn_scan::GradientCheck;
use proptest::{option, prelude::*, sample::select};
use rand::{RngExt, SeedableRng};

use crate::support::{array::*, conditions::*, matrix_trial::*, *};

fn rules() -> impl Strategy<Value = Rule> {
    let attention = (select(&[Decay::None, Decay::ByHead, Decay::ByKey][..]), any::<[bool; 2]>())
        .prop_map(|(decay, [delta_rule, low_rank])| Rule { decay, delta_rule, low_rank });
    prop_oneof![1 => Just(Rule::plain(Decay::Selective)), 3 => attention]
}

/// Draws `[batch, length, groups, heads in a group, keys, values]`. The sizes fall on both sides of
/// the boundaries of the kernels' vectors, panels, tiles and spans between checkpoints.
fn sizes() -> impl Strategy<Value = [usize; 6]> {
    let size = |usual: &'static [usize]| prop_oneof![40 => select(usual), 1 => Just(0)];
    [
        size(&[1, 1, 2, 3]),
        size(&[1, 2, 15, 16, 17, 33, 70, 259, 300]),
        size(&[1, 1, 2]),
        size(&[1, 1, 2, 3]),
        size(&[1, 2, 4, 5, 16, 19]),
        size(&[1, 3, 8, 16, 17, 33, 64, 70, 130]),
    ]
}

/// The options of a trial. Each `u8` is a mask with a bit set for every axis on which the operands
/// that it names are broadcast.
#[derive(Clone, Debug)]
struct Options {
    reverse: bool,
    update: u8,
    low_rank_by_group: bool,
    initial: Option<u8>,
    resets: Option<u8>,
    unused_result: Option<usize>,
}

fn options() -> impl Strategy<Value = Options> {
    let mask = |end: u8| prop_oneof![2 => Just(0), 1 => 0..end];
    let unused = option::weighted(0.4, 0..2usize);
    (any::<[bool; 2]>(), mask(8), option::of(mask(16)), option::of(mask(4)), unused).prop_map(
        |([reverse, low_rank_by_group], update, initial, resets, unused_result)| Options {
            reverse,
            update,
            low_rank_by_group,
            initial,
            resets,
            unused_result,
        },
    )
}

/// Shortens the drawn length to keep the test fast. The reference loop takes a few dozen
/// nanoseconds for each number of the state at each step, and the portable engine runs a few dozen
/// ops for each step.
fn affordable(rule: Rule, drawn: [usize; 6], conditions: &Conditions) -> Sizes {
    let [batch, length, groups, in_group, keys, values] = drawn;
    let [groups, heads] =
        if rule.decay == Decay::Selective { [1, 1] } else { [groups, groups * in_group] };
    let longest = match crate::target::is_portable(conditions.tuning) {
        true => 7,
        false => 60_000 / (batch * heads * keys * values).max(1),
    };
    Sizes { batch, length: length.min(longest.max(1)), groups, heads, keys, values }
}

fn with_options(mut trial: Trial, options: &Options) -> Trial {
    let (Sizes { batch, length, groups, .. }, seed) = (trial.sizes, trial.conditions.seed);
    trial.operands.retain(|&(name, _)| name != Name::Initial || options.initial.is_some());
    for (name, array) in trial.operands.iter_mut().filter(|(_, own)| !own.values.is_empty()) {
        let shape = match name {
            Name::LowRankA | Name::LowRankB if options.low_rank_by_group => {
                with_size(array.shape, 2, groups)
            }
            Name::LogDecay | Name::Beta | Name::LowRankA => squeezed(array.shape, options.update),
            Name::Initial => squeezed(array.shape, options.initial.unwrap_or(0)),
            _ => array.shape,
        };
        *array = Array { shape, values: indices(shape).map(|index| array[index]).collect() };
    }
    let random = &mut Random::seed_from_u64(!seed);
    trial.resets = options.resets.map(|mask| {
        Array::sample(squeezed([batch, length, 1, 1], mask), DType::F32, || {
            random.random_bool(0.1).into()
        })
    });
    if let Some(result) = options.unused_result {
        trial.cotangents[result] = None;
    }
    Trial { reverse: options.reverse, ..trial }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn values_and_gradients_match_the_loop(rule in rules(), sizes in sizes(), options in options(), conditions in conditions(FLOATS)) {
        let sizes = affordable(rule, sizes, &conditions);
        with_options(Trial::new(rule, sizes, conditions), &options).check();
    }

    /// When no gradient is tracked, a single step of a small state takes a separate code path.
    #[test]
    fn a_decoding_step_matches_the_loop(rule in rules(), mut sizes in sizes(), options in options(), conditions in conditions(FLOATS)) {
        sizes[1] = 1;
        let trial = with_options(Trial::new(rule, affordable(rule, sizes, &conditions), conditions), &options);
        let operands: Vec<_> = trial.leaves().into_iter().map(|leaf| leaf.set_require_grad(false)).collect();
        trial.check_results(<[_; 2]>::from(trial.call(&operands)).into());
    }
}

proptest! {
    #![proptest_config(seeded(14))]

    /// When there are more threads than panels of lanes, each backward task passes on the state's
    /// gradient before it does the rest of its work. These sizes have few panels, so five threads
    /// do that where one thread need not.
    #[test]
    fn large_scans_are_right_and_the_same_on_any_number_of_threads(
        rule in rules(),
        [length, groups, heads, keys, lanes] in select(&[[700, 1, 1, 16, 64], [300, 1, 2, 18, 70], [130, 2, 4, 40, 40]][..]),
        options in options(), seed: u64,
    ) {
        let [groups, heads, lanes] =
            if rule.decay == Decay::Selective { [1, 1, heads * lanes] } else { [groups, heads, lanes] };
        let sizes = Sizes { batch: 1, length, groups, heads, keys, values: lanes };
        let trial = with_options(Trial::new(rule, sizes, Conditions { seed, ..Conditions::plain(DType::F32) }), &options);
        trial.check();
        assert_same_bits_on_any_threads(|| trial.run().into_iter().flat_map(values).collect());
    }
}

#[test]
fn the_gradient_checker_agrees() {
    fn check<const N: usize>(rule: Rule, [groups, heads]: [usize; 2]) {
        for tuning in every_engine() {
            let sizes = Sizes { batch: 2, length: 5, groups, heads, keys: 3, values: 2 };
            let trial =
                Trial::new(rule, sizes, Conditions { tuning, ..Conditions::plain(DType::F64) });
            let resets = Array { shape: [1, 5, 1, 1], values: vec![0.0, 1.0, 0.0, 0.0, 0.0] };
            let trial = Trial { reverse: true, resets: Some(resets), ..trial };
            let leaves: [Tensor<4>; N] = trial.leaves().try_into().unwrap();
            let call = |tensors: [Tensor<4>; N]| trial.call(&tensors);
            GradientCheck::default().random_directions(1).run(leaves, call).unwrap();
        }
    }
    check::<6>(Rule::plain(Decay::Selective), [1, 1]);
    check::<8>(Rule { decay: Decay::ByKey, delta_rule: true, low_rank: true }, [2, 4]);
}
