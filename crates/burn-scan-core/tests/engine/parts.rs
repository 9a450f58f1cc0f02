//! Cutting an axis into parts, and joining them.

use burn_scan_core::{Dtype, cpu::parts, shape::Part};

use crate::support::*;

#[test]
fn parts_join_to_the_whole_and_gaps_are_zero() {
    for_seeds(200, |random| {
        let (shape, settings) = (shape(6000, random), settings(random));
        let dtype = pick(&[Dtype::F16, Dtype::F32, Dtype::F64], random);
        let values = Values::from_fn(shape, |[o, t, i]| ((o + 3 * t + 7 * i) % 100) as f64);
        let whole = Stored::random_layout(values, dtype, random);
        let halves = [0, 1].map(|first| Part::every_other(first.min(shape[1])..shape[1]));
        let arrays = halves.map(|part| parts::cut(settings, &whole.view(), 1, part));
        let given = [0, 1].map(|half| (arrays[half].view(), halves[half]));

        whole.values.assert_matches(&parts::join(settings, &shape, 1, &given).view());
        Values::from_fn(shape, |at| if at[1] % 2 == 0 { whole.values[at] } else { 0.0 })
            .assert_matches(&parts::join(settings, &shape, 1, &given[..1]).view());
    });
}
