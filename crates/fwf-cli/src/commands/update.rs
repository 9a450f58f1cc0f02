//! `fwf update`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{note_reading, working};
use crate::{
    load::{Reading, Recording},
    model::Model,
    output::{check_outputs, note},
    stretch::{Stretch, known_rows},
    words::count,
};

/// A longer gap than this, and than the fitted rows, is more likely a mistyped year. The update
/// would move the forecasts there for good.
const HARMLESS_GAP: i64 = 100;

#[derive(clap::Args)]
pub struct Update {
    /// A model that `fwf fit --output` saved; it is replaced
    model: PathBuf,

    /// New rows, with or without the old ones; - is standard input
    file: PathBuf,

    /// The weight that earlier rows lose with each new one
    #[arg(long, value_name = "RATE", default_value_t = 0.0)]
    forget: f64,

    /// The file has no times, and all its rows follow the fitted ones
    #[arg(long)]
    append: bool,

    #[command(flatten)]
    reading: Reading,
}

impl Update {
    pub fn run(self) -> Result<()> {
        let mut model = Model::load(&self.model)?;
        check_outputs([&*self.model], [&*self.file])?;
        let mut recording = working("reading", |_| self.reading.like(&self.file, &model.schema))?;
        let start = self.start(&model, &recording).with_context(|| recording.name.clone())?;
        let stretch = Stretch::new(start, &recording.target);
        let series = model.series(&mut recording).starting_at(start);

        let before = model.forecaster.fitted_rows().end;
        let updated = working("updating", |_| model.forecaster.update(&series, self.forget))?;
        let (timeline, after) = (&recording.timeline, model.forecaster.fitted_rows().end);
        let skipped = timeline.rows_before(timeline.start() + updated.skipped as i64);
        if model.shares_times(&recording) && after > before {
            model.schema.grid = timeline.grid.clone();
        }
        let origin = model.schema.grid.label(after)?;

        let outcome = if updated.added == 0 && after == before {
            "nothing is new, and the model is unchanged".into()
        } else {
            remember(&mut model, stretch, &recording);
            model.schema.learn_codes(&self.reading.spelling);
            model.save(&self.model)?;
            format!("added {}", count(updated.added, "row"))
        };
        note_reading(&recording);
        if start > before {
            note(format_args!(
                "the file starts after a gap of {}",
                count((start - before) as usize, "step")
            ));
        }
        note(format_args!(
            "skipped {} already fitted; {outcome}; forecasts start at {origin}",
            count(skipped, "row")
        ));
        Ok(())
    }

    /// The position of the recording's first row.
    fn start(&self, model: &Model, recording: &Recording) -> Result<i64> {
        let (fitted, targets) = (model.forecaster.fitted_rows(), &recording.target);
        if model.shares_times(recording) {
            let timeline = &recording.timeline;
            ensure!(
                !model.sees_restart(recording),
                "its times start again, but its values are not the fitted ones; use --no-time \
                 --append if all its rows follow them, or fit afresh if they were revised"
            );
            ensure!(!self.append, "its times say which rows are new, so --append does not apply");
            ensure!(timeline.is_aligned, "its times fall between those of the fitted rows");
            let mut next = fitted.end;
            for row in timeline.rows_before(next)..timeline.rows() {
                let position = timeline.start() + timeline.slot(row) as i64;
                ensure!(
                    position - next <= HARMLESS_GAP.max(fitted.end - fitted.start),
                    "{} follows a gap from {} that is longer than the fitted rows; correct that \
                     time, or fit afresh",
                    timeline.label(row),
                    model.schema.grid.label(next)?
                );
                next = position + 1;
            }
            return Ok(timeline.start());
        }
        let is_repeated = |stretch: &&Stretch| stretch.shared_start(targets) > 0;
        let history = model.fitted.iter().rfind(|stretch| stretch.start == fitted.start);
        if let Some(history) = history.filter(is_repeated) {
            return Ok(history.start);
        }
        ensure!(
            self.append,
            "with no times to tell which rows are new, the file must start with the fitted rows; \
             use --append if all its rows follow them"
        );
        let is_again = |last: &&Stretch| last.rows == known_rows(targets) && is_repeated(last);
        Ok(model.fitted.last().filter(is_again).map_or(fitted.end, |last| last.start))
    }
}

/// Records the added rows without letting the record grow with each update.
fn remember(model: &mut Model, added: Stretch, recording: &Recording) {
    let (has_times, first) = (model.shares_times(recording), model.forecaster.fitted_rows().start);
    match model.fitted.last_mut() {
        Some(last) if has_times => {
            last.rows = (added.end() - last.start).max(last.rows as i64) as usize
        }
        Some(last) if last.start != first || added.start == first => *last = added,
        _ => model.fitted.push(added),
    }
}
