//! A forecaster's filters as modules.

use burn::tensor::{DType, Device};
use burn_fwf::{Duty, FwfError};

use crate::support::*;

#[test]
fn the_filters_on_duty_add_up_to_the_predictions() -> Result<(), FwfError> {
    for Example { name, table, model } in &*EXAMPLES {
        let transform = model.report().transform;
        let (mut sums, mut weights) = (vec![0.0; ROWS], vec![0.0; ROWS]);
        for member in model.filters((&Device::flex(), DType::F64)) {
            if matches!(member.duty, Duty::FromLead(2..)) {
                continue;
            }
            let examples = member.examples(&table.all())?;
            // A bank starts from zero on the forecaster's first prediction.
            let skipped = examples.rows.partition_point(|&row| row < model.warm_up());
            let outputs = member.filter.forward(examples.x.slice_dim(0, skipped..))?;
            let predictions = examples.baseline.clone().slice(skipped..) + outputs * examples.scale;
            for (&row, value) in
                examples.rows[skipped..].iter().zip(predictions.into_data().iter::<f64>())
            {
                sums[row] += member.weight * value;
                weights[row] += member.weight;
            }
            let targets: Vec<f64> =
                (examples.baseline + examples.d * examples.scale).try_into_vec_as().unwrap();
            assert_within(
                &targets,
                &Vec::from_iter(
                    examples.rows.iter().map(|&row| transform.apply(table.target[row])),
                ),
                1e-10,
                name,
            );
        }
        let (first, sums) =
            (model.warm_up(), Vec::from_iter(sums.into_iter().map(|sum| transform.invert(sum))));
        assert_within(&weights[first..], &vec![1.0; ROWS - first], 1e-12, name);
        assert_within(&sums[first..], &values(&model.predict(&table.all())?)[first..], 1e-10, name);
    }
    Ok(())
}
