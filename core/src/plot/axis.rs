//! Ranges, scales and ticks.

use super::text;

/// What the user asked of an axis.
#[derive(Clone, Debug, Default)]
pub(super) struct Axis {
    pub label: String,
    pub logarithmic: bool,
    pub range: Option<(f64, f64)>,
}

/// An axis with its ends settled. They are logarithms if the axis is logarithmic.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    logarithmic: bool,
    low: f64,
    high: f64,
}

/// Larger values are treated as infinite, so that differences of values cannot overflow.
const LARGEST: f64 = 1e300;

impl Axis {
    /// The scale that shows `values`, with `margin` of their span to spare at each end.
    pub fn fit(&self, values: impl Iterator<Item = f64>, margin: f64) -> Scale {
        let scale = Scale { logarithmic: self.logarithmic, low: 0.0, high: 1.0 };
        let asked = self.range.and_then(|(from, to)| scale.transform(from).zip(scale.transform(to)));
        let (low, high, margin) = match asked {
            Some((from, to)) => (from.min(to), from.max(to), 0.0),
            None => values
                .filter_map(|value| scale.transform(value))
                .fold((LARGEST, -LARGEST, margin), |(low, high, margin), x| {
                    (low.min(x), high.max(x), margin)
                }),
        };
        let size = low.abs().max(high.abs());
        let spare = if low > high {
            return scale;
        } else if high - low > 1e-12 * size + 1.0 / LARGEST {
            margin * (high - low)
        } else if self.logarithmic || size < 1e3 / LARGEST {
            1.0
        } else {
            0.1 * size
        };
        Scale { low: low - spare, high: high + spare, ..scale }
    }
}

impl Scale {
    fn transform(&self, value: f64) -> Option<f64> {
        Some(if self.logarithmic { value.log10() } else { value }).filter(|x| x.abs() < LARGEST)
    }

    pub fn span(&self) -> f64 {
        self.high - self.low
    }

    /// The same centre with another span.
    pub fn with_span(self, span: f64) -> Self {
        let centre = 0.5 * (self.low + self.high);
        Self { low: centre - 0.5 * span, high: centre + 0.5 * span, ..self }
    }

    /// Where `value` lies, from 0 at the low end to 1 at the high end.
    pub fn fraction(&self, value: f64) -> Option<f64> {
        // Renderers lose shapes with huge coordinates.
        self.transform(value).map(|x| ((x - self.low) / self.span()).clamp(-1e3, 1e3))
    }

    /// At most about `count` ticks, as fractions with their labels.
    pub fn ticks(&self, count: f64) -> Vec<(f64, String)> {
        let ticks = if !self.logarithmic {
            round_values(self.low, self.high, count)
        } else if self.span() < 0.8 {
            round_values(10f64.powf(self.low), 10f64.powf(self.high), count - 1.0)
        } else {
            self.decades(count)
        };
        let placed = ticks.into_iter().filter_map(|(value, label)| Some((self.fraction(value)?, label)));
        placed.filter(|(fraction, _)| (-1e-9..=1.0 + 1e-9).contains(fraction)).collect()
    }

    fn decades(&self, count: f64) -> Vec<(f64, String)> {
        let stride = (self.span() / count).ceil() as i32;
        let few = self.span() < 2.2;
        let multiples: &[f64] = if few { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers = (self.low.floor() as i32..=self.high.ceil() as i32).filter(|power| power % stride == 0);
        let tick = |power: i32, multiple: f64| {
            let value = multiple * 10f64.powi(power);
            let plain = few || (self.low > -4.0 && self.high < 5.0);
            (value, if plain { text::rounded(value) } else { format!("1e{power}").replace('-', "−") })
        };
        powers.flat_map(|power| multiples.iter().map(move |&multiple| tick(power, multiple))).collect()
    }
}

/// Multiples of 1, 2 or 5 times a power of ten that cover `low..=high`.
fn round_values(low: f64, high: f64, count: f64) -> Vec<(f64, String)> {
    let least = (high - low) / count;
    let power = least.log10().floor();
    let unit = 10f64.powf(power);
    let step = unit * [1.0, 2.0, 5.0].into_iter().find(|multiple| multiple * unit >= least).unwrap_or(10.0);
    let first = (low / step).floor();
    let values = (0..count as u32 + 3).map(|index| (first + f64::from(index)) * step);
    values.map(|value| (value, text::number(value, power as i32))).collect()
}

/// Of the values that are finite and not zero, or 1 if there is none.
pub(super) fn percentile(values: impl Iterator<Item = f64>, percent: usize) -> f64 {
    let mut sorted: Vec<f64> = values.filter(|value| value.is_normal()).collect();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() * percent / 100).or(sorted.last()).copied().unwrap_or(1.0)
}
