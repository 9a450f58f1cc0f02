//! `fwf update`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{
    matched,
    notes::{self, Notes},
    working,
};
use crate::{
    load::{Contents, Part, Reading, Recording},
    model::Model,
    models::Models,
    output::check_outputs,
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

/// What became of one series.
struct Outcome {
    is_changed: bool,
    notes: Vec<String>,
}

impl Update {
    pub fn run(self) -> Result<()> {
        let (mut models, mut notes) = (Models::load(&self.model)?, Notes::default());
        check_outputs([&*self.model], [&*self.file])?;
        let mut contents =
            working("reading", |_| self.reading.read(&self.file, Some(models.schema()), true))?;
        notes.add_file(&contents, models.is_panel());
        contents.add_idle(models.0.iter().map(|model| &model.key));
        let pairs = matched(&mut models.0, &mut contents, &mut notes);
        let update = |(model, part): (&mut Model, Part)| {
            let outcome =
                self.update(model, &contents, part).map(|outcome| (model.key.clone(), outcome));
            (model.key.clone(), outcome)
        };
        let all =
            notes.succeeded(working("updating", |_| pairs.into_iter().map(update).collect()))?;
        if all.iter().any(|(_, outcome)| outcome.is_changed) {
            models.0.iter_mut().for_each(|model| model.schema.learn_codes(&self.reading.spelling));
            models.save(&self.model)?;
        }
        all.into_iter().for_each(|(key, outcome)| notes.add(&key, outcome.notes));
        notes.print();
        Ok(())
    }

    /// Adds one series' rows to its model. On an error the model is as it was.
    fn update(&self, model: &mut Model, contents: &Contents, mut part: Part) -> Result<Outcome> {
        let before = model.forecaster.fitted_rows().end;
        if contents.absent_is_zero() && model.schema.grid.has_times() {
            part.stretch_back_to(model.schema.grid.stamp(before)?);
        }
        let mut recording = contents.place(part, Some(&model.schema.grid))?;
        let start = self.start(model, &recording).with_context(|| recording.name.clone())?;
        let stretch = Stretch::new(start, &recording.target);
        let series = model.series(&mut recording).starting_at(start);

        let known = model.forecaster.anomalies().to_vec();
        let updated = model.forecaster.update(&series, self.forget)?;
        let (timeline, fitted) = (&recording.timeline, model.forecaster.fitted_rows());
        let skipped = timeline.rows_before(timeline.start() + updated.skipped as i64);
        if model.shares_times(&recording) && fitted.end > before {
            model.schema.grid = timeline.grid.clone();
        }

        let mut notes = notes::of_reading(&recording);
        if start > before {
            notes.push(format!(
                "the file starts after a gap of {}",
                count((start - before) as usize, "step")
            ));
        }
        let found = model.forecaster.anomalies().iter().filter(|anomaly| !known.contains(anomaly));
        notes.extend(notes::of_anomalies(found, &model.schema.grid, fitted.start));
        let is_changed = updated.added > 0 || fitted.end != before;
        let change = match is_changed {
            true => format!("added {}", count(updated.added, "row")),
            false => "nothing is new, and the model is unchanged".into(),
        };
        let (skipped, origin) =
            (count(skipped, "row"), model.schema.grid.label(fitted.end).unwrap_or_default());
        notes.push(format!(
            "skipped {skipped} already fitted; {change}; forecasts start at {origin}"
        ));
        if is_changed {
            remember(model, stretch, &recording);
        }
        Ok(Outcome { is_changed, notes })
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
