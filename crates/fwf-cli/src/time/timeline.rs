//! A file's rows, placed on a grid.

use anyhow::{Context, Result, bail, ensure};
use jiff::civil::DateTime;

use super::{
    DAY, Grid, NO_TIME, Stamp, TimeStyle, Times, Zone, civil,
    grid::Moment,
    order::put_in_order,
    step::{Scale, Step, TOLERANCE, is_weekend},
};
use crate::formatting::{count, list, ordinal};

/// A mistyped year must not turn a small file into a huge series.
const MAX_SLOTS_PER_ROW: usize = 10;
const SPARE_SLOTS: usize = 10_000;

/// What is known about rows before they are placed.
#[derive(Clone, Copy)]
pub struct GridOptions<'a> {
    /// The grid to put the rows on. If it is `None`, a grid is inferred from the rows.
    pub known: Option<&'a Grid>,
    pub zone: Option<&'a Zone>,
    /// Whether most times may be absent.
    pub sparse: bool,
}

/// A series' rows in order of time.
///
/// A *slot* is a step counted from the first row. Each row has a slot, and the slots between rows
/// are absent times. A slot plus [`start`](Self::start) is a *position* on the grid.
pub struct Timeline {
    rows: usize,
    /// The rows' times, or `None` if the rows are only numbered.
    times: Option<Times>,
    /// The slot of each row. This is empty if no time is absent, since slots then equal rows.
    slots: Vec<u32>,
    /// The grid that ends at the last row.
    pub grid: Grid,
    /// Whether the times fall on those of the grid that was given, and not between them.
    pub is_aligned: bool,
    /// Notes for the user on how the rows were reordered or corrected.
    pub notes: Vec<String>,
}

impl Timeline {
    /// A timeline for rows that have no times. There must be at least one row.
    pub fn numbered(rows: usize) -> Self {
        let last = Moment { stamp: Stamp::local(rows as f64), is_repeat: false };
        let grid = Grid {
            style: TimeStyle::Row,
            step: Step::ROW,
            zone: None,
            lead: 0.0,
            last,
            end: rows as i64 - 1,
        };
        Self { rows, times: None, slots: Vec::new(), grid, is_aligned: true, notes: Vec::new() }
    }

    /// Places rows on a grid, and spreads `columns` over the slots.
    pub fn new(mut times: Times, columns: &mut [Vec<f64>], options: GridOptions) -> Result<Self> {
        let (GridOptions { known, zone, sparse }, mut notes) = (options, Vec::new());
        let clock = put_in_order(&mut times, columns, options, &mut notes)?;
        let step = match known {
            Some(grid) => check_step(&times, grid, sparse)?,
            None if !sparse && let Some(days) = few_days_of_month(&times) => bail!(
                "the rows are the {days} of each month, which are not evenly spaced; \
                 resample the series, {NO_TIME}"
            ),
            None => {
                Step::find(&times, sparse).context("one row is too few to find the time step")?
            }
        };
        let slots = slots(&times, &step)?;
        let rows = times.len();
        let slot = |row: usize| slots.get(row).map_or(row as i64, |&slot| i64::from(slot));
        let moment =
            |row| Moment { stamp: times.stamp(row), is_repeat: clock.is_repeat(&times, row) };

        // Positions are counted from the row nearest to the known grid's end, so that drift and
        // clock changes further away cannot shift them.
        let (start, is_aligned) = known.map_or((0, true), |grid| {
            let steps = |row: usize| grid.steps_to(moment(row));
            let distance = |row: usize| (times.walls[row] - grid.last.stamp.wall).abs();
            let is_other_hour = |row: usize| moment(row).is_repeat != grid.last.is_repeat;
            let order = |&a: &usize, &b: &usize| {
                distance(a)
                    .total_cmp(&distance(b))
                    .then_with(|| is_other_hour(a).cmp(&is_other_hour(b)))
            };
            let row = (0..rows).min_by(order).unwrap_or(0);
            let whole = steps(row).round().clamp(-1e15, 1e15);
            (grid.end + whole as i64 - slot(row), (steps(row) - whole).abs() <= TOLERANCE)
        });
        let style = match known {
            Some(grid) if matches!(grid.style, TimeStyle::DateTime | TimeStyle::Duration) => {
                grid.style
            }
            _ if step.size < DAY
                && times.style == TimeStyle::Date
                && !matches!(step.scale, Scale::Months { .. }) =>
            {
                TimeStyle::DateTime
            }
            _ => times.style,
        };
        let (last, end) = (moment(rows - 1), start + slot(rows - 1));
        columns.iter_mut().for_each(|column| spread(column, &slots));
        times.lines = Vec::new();
        let mut grid = Grid { style, step, zone: None, lead: clock.label_shift, last, end };
        if let Some(zone) = zone.or_else(|| known?.zone.as_ref()) {
            grid.follow_zone(zone);
        }
        Ok(Self { rows, times: Some(times), slots, grid, is_aligned, notes })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn slot(&self, row: usize) -> usize {
        self.slots.get(row).map_or(row, |&slot| slot as usize)
    }

    /// The slots that have no row.
    pub fn absent_slots(&self) -> impl Iterator<Item = usize> {
        self.slots.windows(2).flat_map(|pair| pair[0] as usize + 1..pair[1] as usize)
    }

    /// The number of slots.
    pub fn len(&self) -> usize {
        self.slot(self.rows - 1) + 1
    }

    /// The first row's position on the grid.
    pub fn start(&self) -> i64 {
        self.grid.end + 1 - self.len() as i64
    }

    /// How many rows lie before a position on the grid.
    pub fn rows_before(&self, position: i64) -> usize {
        let slot = (position - self.start()).clamp(0, self.len() as i64);
        match self.slots.is_empty() {
            true => slot as usize,
            false => self.slots.partition_point(|&row_slot| i64::from(row_slot) < slot),
        }
    }

    /// Whether the times are of a kind that may start again in each file: times of day, durations,
    /// or a count from 0 or 1.
    pub fn may_restart(&self) -> bool {
        match self.grid.style {
            TimeStyle::Number => {
                self.stamp(0).wall.abs() <= (1.0 + TOLERANCE) * self.grid.step.size
            }
            style => style.is_clock(),
        }
    }

    pub fn stamp(&self, row: usize) -> Stamp {
        self.times.as_ref().map_or(Stamp::local(row as f64 + 1.0), |times| times.stamp(row))
    }

    pub fn label(&self, row: usize) -> String {
        self.grid.style.label(self.stamp(row))
    }

    /// The wall time of each slot.
    pub fn walls(&self) -> impl Iterator<Item = f64> {
        (0..self.rows).flat_map(move |row| {
            let absent = if row + 1 < self.rows { self.slot(row + 1) - self.slot(row) } else { 1 };
            let wall = self.stamp(row).wall;
            let later = (1..absent as i64).map(move |steps| self.grid.step.advance(wall, steps));
            [wall].into_iter().chain(later.map(move |later| later.unwrap_or(wall)))
        })
    }

    /// The date and time of each slot, if times are dates.
    pub fn calendar(&self) -> Option<Vec<DateTime>> {
        self.grid.style.is_calendar().then(|| {
            let mut times = Vec::with_capacity(self.len());
            times.extend(self.walls().map(civil));
            times
        })
    }
}

/// Checks that the rows fit the grid's step, and returns that step. The check is lenient with short
/// files, because a few rows with gaps cannot show a step of their own.
fn check_step(times: &Times, grid: &Grid, sparse: bool) -> Result<Step> {
    let Step { scale, size } = &grid.step;
    let is_closed = |wall: f64| match scale {
        Scale::Open(opening) => !opening.is_open(wall),
        _ => *scale == Scale::Weekdays && is_weekend(wall),
    };
    if times.style.is_calendar()
        && let Some(row) = times.walls.iter().position(|&wall| is_closed(wall))
    {
        bail!(
            "{} is a time of the week that the fitted data never had; fit afresh",
            times.describe(row)
        );
    }
    let found = Step::find(times, sparse);
    let is_same_kind = times.style.is_calendar() == grid.style.is_calendar()
        && times.style.is_clock() == grid.style.is_clock();
    let is_same = is_same_kind && {
        let ratio = scale.usual_jump(times).map_or(1.0, |jump| jump / size);
        let is_same_size = (ratio - 1.0).abs() < if times.len() < 20 { TOLERANCE } else { 0.02 };
        let found_scale = found.as_ref().map(|found| &found.scale);
        (is_same_size || (sparse || times.len() == 2) && ratio > 1.0)
            && match scale {
                Scale::Months { .. } => (1..times.len()).all(|row| scale.jump(times, row) > 0.0),
                Scale::Weekdays | Scale::Open(_) => true,
                _ => found_scale != Some(&Scale::Weekdays) || times.len() < 10 || sparse,
            }
    };
    match found {
        _ if is_same => Ok(grid.step.clone()),
        Some(found) if is_same_kind => {
            bail!("the time step is {found}, but must be {} as in the fitted data", grid.step)
        }
        _ => bail!(
            "the time {} is not of the same kind as the fitted {}",
            times.describe(0),
            grid.label(grid.end)?
        ),
    }
}

/// If the rows fall on the same two or three days of each month, names those days, as in `1st and
/// 15th`.
fn few_days_of_month(times: &Times) -> Option<String> {
    const LAST: i8 = 31;
    let day = |&wall: &f64| {
        let time = civil(wall);
        if time.day() == time.days_in_month() { LAST } else { time.day() }
    };
    let mut days: Vec<i8> = times.walls.iter().take(24).map(day).collect();
    let repeats =
        |&period: &usize| days.len() > 2 * period && days[period..] == days[..days.len() - period];
    let period =
        (1..=3).find(repeats).filter(|&period| period > 1 && times.style == TimeStyle::Date)?;
    let is_monthly = times.walls[period] - times.walls[0] < 32.0 * DAY;
    days.truncate(period);
    days.sort_unstable();
    is_monthly.then(|| {
        list(days.iter().map(|&day| if day == LAST { "last".into() } else { ordinal(day) }))
    })
}

/// Computes each row's slot. The result is empty if every slot equals its row's index.
fn slots(times: &Times, step: &Step) -> Result<Vec<u32>> {
    let steps = |row: usize| step.scale.jump(times, row) / step.size;
    let (mut total, mut widest) = (1.0, (0.0, 0));
    for row in 1..times.len() {
        let (exact, whole) = (steps(row), steps(row).round());
        // Over a long gap, a logger's clock drifts.
        ensure!(
            whole >= 1.0 && (exact - whole).abs() <= TOLERANCE + 1e-4 * whole,
            "the times are not evenly spaced: the step is {step}, but {} follows {}; \
             resample the series, {NO_TIME}",
            times.describe(row),
            times.describe(row - 1)
        );
        total += whole;
        widest = if whole > widest.0 { (whole, row) } else { widest };
    }
    ensure!(
        total <= (MAX_SLOTS_PER_ROW * times.len() + SPARE_SLOTS).min(crate::load::MAX_ROWS) as f64,
        "at a step of {step}, the {} would be lost among absent times; the widest gap is from {} \
         to {}; correct that time, or split the file there",
        count(times.len(), "row"),
        times.describe(widest.1 - 1),
        times.describe(widest.1)
    );
    if total == times.len() as f64 {
        return Ok(Vec::new());
    }
    let later = (1..times.len()).scan(0, |slot, row| {
        *slot += steps(row).round() as u32;
        Some(*slot)
    });
    Ok([0].into_iter().chain(later).collect())
}

/// Moves each value to its slot, in place, and leaves NaN in the others.
fn spread(column: &mut Vec<f64>, slots: &[u32]) {
    let Some(&last) = slots.last() else { return };
    column.resize(last as usize + 1, f64::NAN);
    for (row, &slot) in slots.iter().enumerate().rev() {
        column[slot as usize] = std::mem::replace(&mut column[row], f64::NAN);
    }
}
