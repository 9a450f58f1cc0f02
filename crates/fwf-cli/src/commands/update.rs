//! `fwf update`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{note_reading, working};
use crate::{
    load::{Reading, Recording},
    model::{Model, Stretch},
    output::{check_outputs, note},
    words::count,
};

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
        let skipped =
            (0..timeline.rows()).take_while(|&row| timeline.slot(row) < updated.skipped).count();
        if model.shares_times(&recording) && after > before {
            model.schema.grid = timeline.grid.clone();
        }
        let origin = model.schema.grid.label(after)?;

        let outcome = if updated.added == 0 && after == before {
            "nothing is new, and the model is unchanged".into()
        } else {
            remember(&mut model, stretch, &recording);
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
        if model.shares_times(recording) {
            ensure!(!self.append, "its times say which rows are new, so --append does not apply");
            ensure!(
                recording.timeline.is_aligned,
                "its times fall between those of the fitted rows"
            );
            return Ok(recording.timeline.start());
        }
        let (fitted, targets) = (model.forecaster.fitted_rows(), &recording.target);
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
        let is_again =
            |last: &&Stretch| last.rows == Stretch::new(0, targets).rows && is_repeated(last);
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
