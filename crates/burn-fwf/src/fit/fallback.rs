//! Linear models that take over where a member's modes cannot be trusted.

use super::backtest::explodes;
use crate::{
    FwfError,
    data::Data,
    filter::Block,
    model::{Domain, Member, Schedule, Stage},
    rows::Rows,
};

/// The slopes that carry a member beyond its domain are fitted on this many of the latest rows.
const SLOPE_ROWS: usize = 10_000;

/// Leaves every step after the first to a linear model of the same terms.
///
/// Modes say nothing about windows unlike the fitted ones, so a model that is excellent one step
/// ahead can still run away on its own forecasts.
pub(super) fn add_linear_fallback(
    member: &mut Member,
    data: &Data,
    rows: &Rows,
) -> Result<(), FwfError> {
    let linear = linear_stage(&member.stages[0], data, &member.rows_of(0, data, rows))?;
    member.stages.push(linear);
    member.schedule = Schedule::ByLead(vec![1, 2]);
    Ok(())
}

/// Gives each stage with modes its [`Domain`], outside which a linear model extrapolates. If that
/// linear model would itself explode, its slopes are set to zero, and predictions stay at the edge
/// of the domain.
pub(super) fn set_domains(member: &mut Member, data: &Data) -> Result<(), FwfError> {
    if member.stages.iter().all(|stage| stage.dimensions().modes == 0) {
        return Ok(());
    }
    let rows: Vec<Rows> =
        (0..member.stages.len()).map(|index| member.rows_of(index, data, &data.all())).collect();
    let each = member.stages.iter().zip(&rows);
    let stages = each.map(|(stage, rows)| linear_stage(stage, data, &rows.last(SLOPE_ROWS)));
    let linear = Member::new(member.schedule.clone(), stages.collect::<Result<_, _>>()?);
    let share = f64::from(!explodes(data, &linear));
    for ((stage, linear), rows) in member.stages.iter_mut().zip(&linear.stages).zip(&rows) {
        if stage.dimensions().modes > 0 && rows.count() > 0 {
            let slopes =
                linear.filter.parameters()[Block::Slopes].iter().map(|slope| share * slope);
            stage.domain = Some(Domain::new(slopes.collect(), &stage.regressors, data, rows));
        }
    }
    Ok(())
}

/// Fits a linear model of a stage's terms on these rows, which must have no missing value.
fn linear_stage(stage: &Stage, data: &Data, rows: &Rows) -> Result<Stage, FwfError> {
    let mut linear = Stage::additive(stage.regressors.without_modes(), 0, 1.0);
    linear.penalties = vec![1e-3; linear.dimensions().readout_size()];
    linear.solve(linear.moments_of(data, rows)?)?;
    Ok(linear)
}
