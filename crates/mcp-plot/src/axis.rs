/// Maps values to positions, with round numbers as ticks.
pub(crate) struct Axis {
    low: f64,
    high: f64,
    pixels: [f64; 2],
    /// If it is logarithmic: where it starts, and the distance from there within which it is nearly linear.
    log: Option<[f64; 2]>,
}

impl Axis {
    /// Covers `values`, with a little room at both ends.
    pub fn new(values: impl Iterator<Item = f64>, pixels: [f64; 2]) -> Self {
        let (low, high) = values
            .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
        let is_flat = high - low <= 1e-12 * high.abs().max(1e-200);
        let room = if is_flat { 0.1 * high.abs().max(1.0) } else { 0.04 * (high - low) };
        Self { low: low - room, high: high + room, pixels, log: None }
    }

    /// The same with distances from the lowest value on a log scale, which is nearly linear within `knee`.
    pub fn logarithmic(
        values: impl Iterator<Item = f64> + Clone,
        knee: f64,
        pixels: [f64; 2],
    ) -> Self {
        let start = values.clone().fold(f64::MAX, f64::min);
        Self {
            log: Some([start, knee]),
            ..Self::new(values.map(|value| ((value - start) / knee).ln_1p()), pixels)
        }
    }

    pub fn place(&self, value: f64) -> f64 {
        let value = self.log.map_or(value, |[start, knee]| ((value - start) / knee).ln_1p());
        self.pixels[0]
            + (value - self.low) / (self.high - self.low) * (self.pixels[1] - self.pixels[0])
    }

    /// The largest of 1, 2 and 5 times a power of ten that is at most `length`.
    pub fn round_step(length: f64) -> f64 {
        let power = 10f64.powf(length.log10().floor());
        power * [5.0, 2.0].into_iter().find(|factor| factor * power <= length).unwrap_or(1.0)
    }

    /// Two to seven positions, with their labels.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        if let Some([start, knee]) = self.log {
            return self.log_ticks(start, knee);
        }
        let step = Self::round_step((self.high - self.low) / 2.5);
        let values = (0..7).map(|count| ((self.low / step).ceil() + f64::from(count)) * step + 0.0);
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let is_plain = decimals <= 5 && self.high.abs().max(self.low.abs()) < 1e7;
        // Enough digits to tell one tick from the next.
        let digits = |value: f64| {
            (value.abs().log10().floor() - step.log10().floor()).clamp(0.0, 15.0) as usize
        };
        let label = |value: f64| {
            if is_plain {
                format!("{value:.decimals$}")
            } else {
                format!("{value:.*e}", digits(value))
            }
        };
        values
            .filter(|&value| value <= self.high)
            .map(|value| (self.place(value), label(value)))
            .collect()
    }

    /// Round values at about even distances.
    fn log_ticks(&self, start: f64, knee: f64) -> Vec<(f64, String)> {
        let mut ticks: Vec<(f64, String)> = Vec::new();
        for fifth in 0..5 {
            let distance = knee * (self.high * f64::from(fifth) / 4.2).exp_m1();
            let step = Self::round_step(distance.max(knee));
            let value = if fifth == 0 {
                (start / step).ceil()
            } else {
                ((start + distance) / step).floor()
            } * step
                + 0.0;
            let label = format!("{value:.*}", (-step.log10().floor()).clamp(0.0, 12.0) as usize);
            let place = self.place(value);
            if value >= start && ticks.last().is_none_or(|last| place > last.0 + 20.0) {
                ticks.push((place, if value == 0.0 { "0".into() } else { label }));
            }
        }
        ticks
    }
}

/// Whether a value can be drawn: differences of such values do not overflow.
pub(crate) fn is_drawable(value: f64) -> bool {
    value.abs() < 1e200
}
