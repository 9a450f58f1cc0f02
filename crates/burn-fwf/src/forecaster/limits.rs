//! The values that predictions and intervals keep within.

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    pub floor: Option<f64>,
    pub cap: Option<f64>,
    /// Whether the floor is zero only because the series has never been negative.
    pub is_assumed: bool,
}

impl Limits {
    /// Takes the user's floor and cap. If there is no floor and the series `stays_positive`, a
    /// floor of zero is assumed.
    pub fn new(floor: Option<f64>, cap: Option<f64>, stays_positive: bool) -> Self {
        let is_assumed = stays_positive && floor.is_none() && cap.is_none_or(|cap| cap > 0.0);
        Self { floor: floor.or(is_assumed.then_some(0.0)), cap, is_assumed }
    }

    /// Drops an assumed floor if this measured target is negative.
    #[inline]
    pub fn observe(&mut self, target: f64) {
        if self.is_assumed && target < 0.0 {
            (self.floor, self.is_assumed) = (None, false);
        }
    }

    /// Clamps a value to the limits. NaN stays NaN.
    #[inline]
    pub fn apply(&self, value: f64) -> f64 {
        value.clamp(self.floor.unwrap_or(f64::MIN), self.cap.unwrap_or(f64::MAX))
    }
}
