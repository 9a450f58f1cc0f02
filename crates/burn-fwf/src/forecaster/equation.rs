//! The model as a difference equation, in the series' own units.

use std::fmt;

use burn_scan::StablePoles;

use super::{Forecaster, Preprocessing};
use crate::{
    data::{Calendar, Cycle, Scale, Source},
    device::host_values,
    filter::Block,
    model::{Schedule, Smoothing, Stage, Transform},
    series::TARGET,
};

/// A constant plus multiples of named terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct LinearExpr {
    constant: f64,
    terms: Vec<(f64, String)>,
}

impl LinearExpr {
    fn term(name: String) -> Self {
        Self { constant: 0.0, terms: vec![(1.0, name)] }
    }

    fn plus(mut self, factor: f64, other: &Self) -> Self {
        self.constant += factor * other.constant;
        for (weight, name) in &other.terms {
            match self.terms.iter_mut().find(|(_, existing)| existing == name) {
                Some((total, _)) => *total += factor * weight,
                None => self.terms.push((factor * weight, name.clone())),
            }
        }
        self
    }

    fn times(&self, factor: f64) -> Self {
        Self::default().plus(factor, self)
    }

    fn constant(constant: f64) -> Self {
        Self { constant, terms: Vec::new() }
    }

    fn weighted<'a>(
        weights: impl IntoIterator<Item = &'a f64>,
        sums: impl IntoIterator<Item = &'a Self>,
    ) -> Self {
        weights
            .into_iter()
            .zip(sums)
            .fold(Self::default(), |total, (&weight, sum)| total.plus(weight, sum))
    }

    /// For an expression in one term, or in the difference of two terms, returns the name of that
    /// term or difference. Also returns the function that recovers its value from the expression's
    /// value.
    pub fn inverted(&self) -> Option<(String, impl Fn(f64) -> f64)> {
        let factor = self.terms.first()?.0;
        let names: Vec<&str> = self.terms.iter().map(|(_, name)| name.as_str()).collect();
        Some((names.join(" - "), move |value| (value - self.constant) / factor))
    }
}

impl fmt::Display for LinearExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = self.terms.iter().filter(|(weight, _)| *weight != 0.0);
        let terms = terms.map(|(weight, name)| match weight.abs() {
            1.0 => (*weight, name.clone()),
            size => (*weight, format!("{size:?}*{name}")),
        });
        let constant =
            (self.constant != 0.0).then(|| (self.constant, format!("{:?}", self.constant.abs())));
        let mut signs = ["", "-"];
        for (weight, text) in constant.into_iter().chain(terms) {
            write!(f, "{}{text}", signs[usize::from(weight < 0.0)])?;
            signs = [" + ", " - "];
        }
        f.write_str(if signs[0].is_empty() { "0" } else { "" })
    }
}

impl Forecaster {
    /// Writes the equation. Also returns each member's variables: the values of its row, and then
    /// its mixed modes' arguments.
    pub(super) fn equation(&self) -> (String, Vec<Vec<LinearExpr>>) {
        let Preprocessing { transform, limits, .. } = self.preprocessing;
        let mut writer = Writer { scales: &self.scales, transform, lines: Vec::new(), names: 0 };
        writer.lines.push("# y is the target".into());
        for (index, name) in self.inputs.iter().enumerate() {
            writer.lines.push(format!("# x{} is the input {name:?}", index + 1));
        }
        if self.needs_times() {
            writer.lines.push(
                "# day and year are the shares that have passed; weekday is 0 on Monday".into(),
            );
        }
        let terms = self.members.iter().flat_map(|(_, member)| member.stages[0].regressors.terms());
        let is_monthly = |source| {
            matches!(source, Source::Calendar(Calendar::DayOfMonth(_) | Calendar::MonthEnd))
        };
        if terms.map(|term| term.source).any(is_monthly) {
            writer
                .lines
                .push("# date is the day of the month, and days those that the month has".into());
        }
        if self.members.iter().any(|(_, member)| member.stages[0].domain.is_some()) {
            writer
                .lines
                .push("# well outside the fitted values, the curves give way to lines".into());
        }
        if self.members.iter().any(|(_, member)| member.has_poles()) {
            writer.lines.push(format!("# re and im are 0 before t = {}", self.warm_up()));
        }

        let (mut total, mut variables) = (LinearExpr::default(), Vec::new());
        for (weight, member) in &self.members {
            let (stages, mut member_variables) = (member.one_step_stages(), Vec::new());
            for (part, stage) in stages.iter().enumerate() {
                let mut target;
                (target, member_variables) = writer.stage(stage);
                if member.schedule == Schedule::ByTimeOfDay {
                    let (name, parts) = (writer.define("s", &target), stages.len());
                    target = LinearExpr::term(format!(
                        "(floor({parts}*day[t] + 1e-9) == {part})*{name}"
                    ));
                }
                total = total.plus(*weight, &target);
            }
            variables.push(member_variables);
        }
        let Scale { mean, deviation, .. } = self.scales[TARGET];
        let mut prediction = LinearExpr::constant(mean).plus(deviation, &total);
        // Standardising and restoring can cancel the mean up to rounding. Such a remainder is
        // dropped.
        prediction.constant *= f64::from(prediction.constant.abs() > 1e-15 * mean.abs());
        let mut prediction = match transform {
            Transform::Identity => prediction.to_string(),
            Transform::Root => format!("{0}*abs({0})", writer.define("s", &prediction)),
            Transform::Log { knee } => format!("{knee:?}*sinh({prediction})"),
        };
        for (function, limit) in [("max", limits.floor), ("min", limits.cap)] {
            if let Some(limit) = limit {
                prediction = format!("{function}({limit:?}, {prediction})");
            }
        }
        writer.lines.push(format!("prediction[t] = {prediction}\n"));
        (writer.lines.join("\n"), variables)
    }
}

struct Writer<'a> {
    scales: &'a [Scale],
    transform: Transform,
    lines: Vec<String>,
    names: usize,
}

impl Writer<'_> {
    fn define(&mut self, stem: &str, value: &dyn fmt::Display) -> String {
        self.names += 1;
        let name = format!("{stem}{}[t]", self.names);
        self.lines.push(format!("{name} = {value}"));
        name
    }

    /// Writes the lines of one stage. Returns its standardised prediction, and its variables: the
    /// values of its row, and then its mixed modes' arguments.
    fn stage(&mut self, Stage { regressors, filter, .. }: &Stage) -> (LinearExpr, Vec<LinearExpr>) {
        let (parameters, banks) = (filter.parameters(), &filter.layers().banks);
        let (modes, order) = (parameters.dimensions.modes, parameters.dimensions.order);
        let column_of =
            |block, column, columns| parameters[block].iter().skip(column).step_by(columns);

        let mut row: Vec<LinearExpr> =
            regressors.each_column().map(|(source, lag)| self.column(source, lag)).collect();
        if let Some(smoothing) = regressors.smoothing {
            row = self.smoothing(smoothing);
        }
        if let Some(banks) = banks {
            let levels = &parameters[Block::DriveLevels];
            let drive = |(pole, &level)| {
                LinearExpr::constant(level).plus(
                    1.0,
                    &LinearExpr::weighted(column_of(Block::Taps, pole, levels.len()), &row),
                )
            };
            let drives: Vec<LinearExpr> = levels.iter().enumerate().map(drive).collect();
            row.extend(self.bank(&banks.input.poles, &drives));
        }

        let linear = LinearExpr::weighted(&parameters[Block::Slopes], &row);
        let (mut sum, mut arguments) =
            (LinearExpr::constant(parameters[Block::Intercepts][0]).plus(1.0, &linear), Vec::new());
        for (mode, weights) in parameters[Block::Weights].chunks(order.max(1)).enumerate() {
            let seen = match parameters.dimensions.is_mixed {
                true => LinearExpr::weighted(column_of(Block::Mixing, mode, modes), &row),
                false => row[mode].clone(),
            };
            let centred = seen.plus(-1.0, &LinearExpr::constant(parameters[Block::Centres][mode]));
            let (argument, curve) =
                self.mode(&centred.times((-parameters[Block::LogWidths][mode]).exp()), weights);
            sum = sum.plus(1.0, &curve);
            arguments.extend(parameters.dimensions.is_mixed.then_some(argument));
        }

        if let Some(banks) = banks {
            let drive = LinearExpr::term(self.define("s", &sum));
            let states =
                self.bank(&banks.output.poles, &vec![drive.clone(); parameters.dimensions.poles]);
            let level = LinearExpr::constant(parameters[Block::OutputLevels][0]);
            sum = drive
                .plus(1.0, &LinearExpr::weighted(&parameters[Block::Residues], &states))
                .plus(1.0, &level);
        }
        if let Source::Change { span, scale } = regressors.output {
            sum = self.column(Source::LEVEL, span).plus(scale, &sum);
        }
        (sum, [row, arguments].concat())
    }

    fn column(&self, source: Source, lag: usize) -> LinearExpr {
        let wave = |function, cycle, harmonic: u8| {
            let phase = if cycle == Cycle::Day { "day" } else { "year" };
            LinearExpr::term(format!("{function}({}*pi*{phase}[t])", 2 * harmonic))
        };
        match source {
            Source::Signal(signal) => {
                let Scale { mean, deviation, .. } = self.scales[signal];
                let stem = if signal == TARGET { "y".into() } else { format!("x{signal}") };
                let name = if lag == 0 { format!("{stem}[t]") } else { format!("{stem}[t-{lag}]") };
                let name = if signal == TARGET { self.transformed(name) } else { name };
                LinearExpr { constant: -mean, terms: vec![(1.0, name)] }.times(deviation.recip())
            }
            Source::Change { span, scale } => {
                let earlier = self.column(Source::LEVEL, lag + span);
                self.column(Source::LEVEL, lag).plus(-1.0, &earlier).times(scale.recip())
            }
            Source::Calendar(Calendar::Sine(cycle, harmonic)) => wave("sin", cycle, harmonic),
            Source::Calendar(Calendar::Cosine(cycle, harmonic)) => wave("cos", cycle, harmonic),
            Source::Calendar(Calendar::Weekday(day)) => {
                LinearExpr::term(format!("(weekday[t] == {day})"))
            }
            Source::Calendar(Calendar::DayOfMonth(day)) => {
                LinearExpr::term(format!("(date[t] == {day})"))
            }
            Source::Calendar(Calendar::MonthEnd) => LinearExpr::term("(date[t] == days[t])".into()),
        }
    }

    fn transformed(&self, target: String) -> String {
        match self.transform {
            Transform::Identity => target,
            Transform::Root => format!("sqrt({target})"),
            Transform::Log { knee } => format!("asinh({target}/{knee:?})"),
        }
    }

    /// Defines a smoothing's states, and returns its columns. Each state's line for `t` takes in
    /// `y[t]`, but the columns read only earlier ones.
    fn smoothing(&mut self, smoothing: Smoothing) -> Vec<LinearExpr> {
        let Smoothing { level_gain, trend_gain, trend_weight, drift_weight, .. } = smoothing;
        let Smoothing { period, season_gain, season_weight, .. } = smoothing;
        let [now, before] = ["y[t]", "y[t-1]"].map(|target| self.transformed(target.into()));
        let (start, mean_of_figures) = (smoothing.warm_up(), format!("total[t-1]/{period}"));
        let mut lines =
            vec!["# the lines down to error[t] run from t = 1, and are 0 before it".into()];
        lines.push(format!("change[t] = {now} - {before}"));
        let (mut adjusted, mut level_rows) = ("change[t]", "t".to_string());
        if period > 1 {
            let (figure, gain) =
                (format!("figure[t-{period}]"), format!("1/(floor((t - 1)/{period}) + 1)"));
            lines.extend([
                format!(
                    "season[t] = (t >= {start})*{season_weight:?}*({figure} - {mean_of_figures})"
                ),
                format!(
                    "figure[t] = {figure} + max({season_gain:?}, {gain})*(change[t] - {figure})"
                ),
                format!("total[t] = total[t-1] + figure[t] - {figure}"),
            ]);
            (adjusted, level_rows) =
                ("change[t] - season[t]", format!("(t - {period}*(t >= {start}))"));
        }
        lines.extend([
            format!("trend[t] = {trend_weight:?}*recent[t-1] + {drift_weight:?}*overall[t-1]"),
            format!(
                "recent[t] = recent[t-1] + max({trend_gain:?}, 1/t)*({adjusted} - recent[t-1])"
            ),
            format!("overall[t] = overall[t-1] + ({adjusted} - overall[t-1])/t"),
            format!("level[t] = (max({level_gain:?}, 1/{level_rows}) - 1)*error[t-1]"),
            format!("error[t] = {adjusted} - trend[t] - level[t]"),
        ]);
        self.lines.extend(lines);
        let column = |name: &str| {
            LinearExpr::term(format!("{name}[t]")).times(self.scales[TARGET].deviation.recip())
        };
        vec![
            if period > 1 { column("season") } else { LinearExpr::default() },
            column("trend"),
            column("level"),
        ]
    }

    /// Defines a mode's argument and its value, and returns both.
    fn mode(&mut self, argument: &LinearExpr, weights: &[f64]) -> (LinearExpr, LinearExpr) {
        let (u, mut root_factorial) = (self.define("u", argument), 1.0);
        let mut polynomial = LinearExpr::constant(weights[0]);
        for (k, weight) in weights.iter().enumerate().skip(1) {
            root_factorial *= (k as f64).sqrt();
            let power = if k == 1 { u.clone() } else { format!("{u}**{k}") };
            polynomial.terms.push((weight / root_factorial, power));
        }
        let value = format!("f{}[t]", self.names);
        self.lines.push(format!("{value} = exp(-0.5*{u}**2)*({polynomial})"));
        (LinearExpr::term(u), LinearExpr::term(value))
    }

    /// Defines each pole's state, and returns the real parts and then the imaginary ones.
    fn bank(&mut self, poles: &StablePoles, drives: &[LinearExpr]) -> Vec<LinearExpr> {
        let (mut real, mut imaginary) = (Vec::new(), Vec::new());
        let [reals, imaginaries, gains] = poles.rectangular().map(host_values);
        for (pole, drive) in drives.iter().enumerate() {
            let (pole_re, pole_im, gain) = (reals[pole], imaginaries[pole], gains[pole]);
            self.names += 1;
            let parts = |lag: &str| {
                ["re", "im"].map(|stem| LinearExpr::term(format!("{stem}{}[t{lag}]", self.names)))
            };
            let ([re, im], earlier) = (parts(""), parts("-1"));
            let driven = LinearExpr::weighted(&[pole_re, -pole_im], &earlier).plus(gain, drive);
            self.lines.push(format!("{re} = {driven}"));
            self.lines
                .push(format!("{im} = {}", LinearExpr::weighted(&[pole_im, pole_re], &earlier)));
            real.push(re);
            imaginary.push(im);
        }
        [real, imaginary].concat()
    }
}
