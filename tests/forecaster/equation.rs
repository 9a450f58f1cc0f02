//! Tests explanations, by evaluating the equation's text and comparing the curves with known ones.

use std::collections::HashMap;

use burn_fwf::FwfError;

use crate::support::*;

type Columns = HashMap<String, Vec<f64>>;

/// Evaluates an expression at row `t`, consuming its text.
struct Parser<'a> {
    text: &'a str,
    columns: &'a Columns,
    t: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.text.trim_start().strip_prefix(token).map(|rest| self.text = rest).is_some()
    }

    fn take(&mut self, keep: impl Fn(&str, char) -> bool) -> &'a str {
        let text = self.text.trim_start();
        let end = text.char_indices().find(|&(at, next)| !keep(&text[..at], next));
        let taken;
        (taken, self.text) = text.split_at(end.map_or(text.len(), |(at, _)| at));
        taken
    }

    fn sum(&mut self) -> f64 {
        let mut sum = if self.eat("-") { -self.product() } else { self.product() };
        while let Some(sign) =
            [("+", 1.0), ("-", -1.0)].into_iter().find(|(token, _)| self.eat(token))
        {
            sum += sign.1 * self.product();
        }
        match (self.eat("=="), self.eat(">=")) {
            (true, _) => f64::from(sum == self.sum()),
            (_, true) => f64::from(sum >= self.sum()),
            _ => sum,
        }
    }

    fn product(&mut self) -> f64 {
        let mut product = self.power();
        loop {
            match (self.eat("*"), self.eat("/")) {
                (true, _) => product *= self.power(),
                (_, true) => product /= self.power(),
                _ => return product,
            }
        }
    }

    fn power(&mut self) -> f64 {
        let base = self.atom();
        if self.eat("**") { base.powf(self.atom()) } else { base }
    }

    fn atom(&mut self) -> f64 {
        let is_exponent = |word: &str| word.ends_with('e') && word.starts_with(char::is_numeric);
        let word = self.take(|word, next| {
            next.is_alphanumeric() || next == '.' || next == '-' && is_exponent(word)
        });
        if self.eat("(") {
            let inner = self.sum();
            let second = if self.eat(",") { self.sum() } else { f64::NAN };
            assert!(self.eat(")"));
            return match word {
                "" => inner,
                "exp" => inner.exp(),
                "sin" => inner.sin(),
                "cos" => inner.cos(),
                "sqrt" => inner.sqrt(),
                "abs" => inner.abs(),
                "sinh" => inner.sinh(),
                "asinh" => inner.asinh(),
                "max" => inner.max(second),
                "min" => inner.min(second),
                "floor" => inner.floor(),
                _ => panic!("`{word}` is no function"),
            };
        }
        if self.eat("[t") {
            let lag: isize = self.take(|_, next| next != ']').parse().unwrap_or(0);
            assert!(self.eat("]"));
            return self.t.checked_add_signed(lag).map_or(0.0, |row| self.columns[word][row]);
        }
        match word {
            "pi" => std::f64::consts::PI,
            "t" => self.t as f64,
            _ => word.parse().unwrap(),
        }
    }
}

#[test]
fn the_equation_reproduces_the_predictions() -> Result<(), FwfError> {
    for Example { name, table, model } in &*EXAMPLES {
        let mut columns = Columns::from([("y".into(), table.target.clone())]);
        columns.extend(table.input.clone().map(|input| ("x1".into(), input)));
        if let Some(times) = &table.times {
            let days = times.iter().map(|time| f64::from(time.hour()) / 24.0);
            let weekdays =
                times.iter().map(|time| f64::from(time.weekday().to_monday_zero_offset()));
            columns
                .extend([("day".into(), days.collect()), ("weekday".into(), weekdays.collect())]);
        }
        let equation = model.explain().equation;
        let lines: Vec<_> = equation.lines().filter(|line| !line.starts_with('#')).collect();
        let lines: Vec<_> = lines.iter().map(|line| line.split_once("[t] = ").unwrap()).collect();
        columns.extend(lines.iter().map(|(name, _)| (name.to_string(), vec![0.0; ROWS])));

        // A smoothing's lines run from the second row, and the others from the first prediction.
        let place = |wanted| lines.iter().position(|(name, _)| *name == wanted);
        let smoothing =
            place("change").zip(place("error")).map_or(0..0, |(first, last)| first..last + 1);
        for t in 1..ROWS {
            for (name, text) in if t < model.warm_up() { &lines[smoothing.clone()] } else { &lines }
            {
                let mut parser = Parser { text, columns: &columns, t };
                let value = parser.sum();
                assert_eq!(parser.text, "");
                columns.get_mut(*name).unwrap()[t] = value;
            }
        }
        let expected = values(&model.predict(&table.all())?);
        let first = model.warm_up();
        assert_within(&columns["prediction"][first..], &expected[first..], 1e-8, name);
    }
    Ok(())
}

#[test]
fn the_curves_and_shares_are_those_of_the_system() {
    let table = Table::henon(1000);
    let modes = example("additive").model.explain().modes;
    assert_eq!([&modes[0].variable, &modes[1].variable], ["y[t-1]", "y[t-2]"]);
    assert!((modes.iter().map(|mode| mode.share).sum::<f64>() - 1.0).abs() < 1e-12);

    let truths: [fn(f64) -> f64; 2] = [|y| -1.4 * y * y, |y| 0.3 * y];
    let mut variances = Vec::new();
    for (mode, truth) in modes.iter().zip(truths) {
        let offsets: Vec<f64> = mode.curve.iter().map(|&(y, effect)| effect - truth(y)).collect();
        assert_within(&offsets, &vec![offsets[0]; offsets.len()], 1e-3, &mode.variable);
        let mean = |power| table.target.iter().map(|&y| truth(y).powi(power)).sum::<f64>() / 1000.0;
        variances.push(mean(2) - mean(1).powi(2));
    }
    assert!((modes[0].share - variances[0] / (variances[0] + variances[1])).abs() < 0.02);
}
