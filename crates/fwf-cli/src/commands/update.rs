//! `fwf update`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};

use super::{
    match_series,
    notes::{self, Notes},
    with_spinner,
};
use crate::{
    fingerprint::{self, Overlap},
    formatting::{count, list_up_to},
    load::{FileContents, RawSeries, ReadOptions, Recording},
    lock::Lock,
    model::Model,
    models::Models,
    output::check_outputs,
    time::Grid,
};

/// A gap is refused if it is longer than both this many steps and the fitted rows. Such a gap is
/// probably a mistyped year, and the update would move the forecast origin there for good.
const HARMLESS_GAP: i64 = 100;

#[derive(clap::Args)]
pub struct UpdateCommand {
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
    read_options: ReadOptions,
}

/// The result of updating one series.
struct UpdateOutcome {
    is_changed: bool,
    notes: Vec<String>,
}

impl UpdateCommand {
    pub fn run(self) -> Result<()> {
        let _lock = Lock::take(&self.model)?;
        let (mut models, mut notes) = (Models::load(&self.model)?, Notes::default());
        check_outputs([&*self.model], [&*self.file])?;
        let mut contents = with_spinner("reading", |_| {
            self.read_options.read(&self.file, Some(models.schema()), true)
        })?;
        notes.add_file(&contents, models.is_panel());
        contents.add_absent_series(models.0.iter().map(|model| &model.key));
        let pairs = match_series(&mut models.0, &mut contents, &mut notes);
        let update = |(model, raw): (&mut Model, RawSeries)| {
            let outcome =
                self.update(model, &contents, raw).map(|outcome| (model.key.clone(), outcome));
            (model.key.clone(), outcome)
        };
        let all = notes
            .succeeded(with_spinner("updating", |_| pairs.into_iter().map(update).collect()))?;
        if all.iter().any(|(_, outcome)| outcome.is_changed) {
            models
                .0
                .iter_mut()
                .for_each(|model| model.schema.remember_options(&self.read_options.parse_options));
            models.save(&self.model)?;
        }
        all.into_iter().for_each(|(key, outcome)| notes.add(&key, outcome.notes));
        notes.print();
        Ok(())
    }

    /// Adds one series' rows to its model. After an error, the model is unchanged.
    fn update(
        &self,
        model: &mut Model,
        contents: &FileContents,
        mut raw: RawSeries,
    ) -> Result<UpdateOutcome> {
        let before = model.forecaster.fitted_rows().end;
        if contents.absent_is_zero() && model.schema.grid.has_times() {
            raw.pad_start_to(model.schema.grid.stamp(before)?);
        }
        let mut recording = contents.place(raw, Some(&model.schema.grid))?;
        let start = self.start(model, &recording).with_context(|| recording.name.clone())?;
        let revision = revision(&model.overlap(start, &recording), &model.schema.grid);
        let mut remembered = model.fitted.clone();
        fingerprint::record_update(&mut remembered, start, &recording);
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
        notes.extend(revision);
        if is_changed {
            model.fitted = remembered;
        }
        Ok(UpdateOutcome { is_changed, notes })
    }

    /// Works out the position of the recording's first row, and refuses a file in which the new
    /// rows cannot be told from the fitted ones.
    fn start(&self, model: &Model, recording: &Recording) -> Result<i64> {
        let fitted = model.forecaster.fitted_rows();
        if model.shares_times(recording) {
            let timeline = &recording.timeline;
            ensure!(
                !model.clock_restarted(recording),
                "its times start again, but it does not hold the fitted rows; use --no-time \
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
        if self.append {
            return Ok(fitted.end);
        }
        let overlap = model.overlap(fitted.start, recording);
        ensure!(
            overlap.mostly_agrees() && model.rows_beyond(fitted.start, recording) >= 0,
            "with no times to tell which rows are new, the file must start with all the fitted rows; \
             use --append if all its rows follow them, or fit afresh if they were revised"
        );
        // With no times, a changed row could also mean that rows were added or dropped, which would
        // shift all the later ones. A revision is therefore an error here.
        match revision(&overlap, &model.schema.grid) {
            Some(note) => Err(anyhow!(note)),
            None => Ok(fitted.start),
        }
    }
}

/// A note that says which fitted rows have other values in the new file.
fn revision(overlap: &Overlap, grid: &Grid) -> Option<String> {
    let label = |position| grid.label(position).unwrap_or_default();
    let ranges = overlap.changed.chunk_by(|p, q| p.end == q.start).map(|segments| {
        match (segments[0].start, segments[segments.len() - 1].end - 1) {
            (first, last) if first == last => format!("at {}", label(first)),
            (first, last) => format!("between {} and {}", label(first), label(last)),
        }
    });
    (!overlap.changed.is_empty()).then(|| {
        format!(
            "rows that were already fitted now have other values, {}; the model keeps the old ones, \
             so refit it with `fwf fit` on the whole series to take the new",
            list_up_to(ranges, 5)
        )
    })
}
