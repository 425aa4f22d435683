//! An axis whose ticks are chosen and spelled here, since units and categories mean nothing to plotters.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::coord::types::RangedCoordf64;

/// Values that span more than this factor get a logarithmic axis.
const WIDEST_LINEAR: f64 = 30.0;

#[derive(Clone)]
pub struct Axis {
    range: Range<f64>,
    ticks: Vec<(f64, String)>,
    pub is_logarithmic: bool,
}

/// Whether a value can be drawn. One from a damaged file might not be.
pub fn is_drawable(value: f64) -> bool {
    value == 0.0 || (1e-9..1e18).contains(&value)
}

impl Axis {
    /// The names, at 0, 1, 2 and so on.
    pub fn categories(names: &[String]) -> Self {
        let ticks = (0..).map(f64::from).zip(names.iter().cloned()).collect();
        Self { range: -0.3..names.len() as f64 - 0.7, ticks, is_logarithmic: false }
    }

    pub fn from_zero(most: f64, spell: impl Fn(f64) -> String) -> Self {
        let range = 0.0..if most > 0.0 { 1.05 * most } else { 1.0 };
        let ticks = RangedCoordf64::from(range.clone()).key_points(8_usize);
        let spell = |tick: f64| (tick, if tick == 0.0 { "0".to_owned() } else { spell(tick) });
        Self { range, ticks: ticks.into_iter().map(spell).collect(), is_logarithmic: false }
    }

    /// Logarithmic if a linear axis would flatten the smaller values.
    pub fn fitting(values: &[f64], spell: impl Fn(f64) -> String) -> Self {
        let least = values.iter().copied().fold(f64::MAX, f64::min);
        let most = values.iter().copied().fold(0.0, f64::max);
        if least == 0.0 || most < WIDEST_LINEAR * least {
            return Self::from_zero(most, spell);
        }
        let range = least / 1.3..most * 1.3;
        let digits: &[f64] = if most < 1000.0 * least { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let ticks = (-9..18).flat_map(|power| digits.iter().map(move |digit| digit * 10_f64.powi(power)));
        let ticks = ticks.filter(|tick| range.contains(tick)).map(|tick| (tick, spell(tick))).collect();
        Self { range, ticks, is_logarithmic: true }
    }

    pub fn label(&self, value: f64) -> String {
        self.ticks.iter().find(|(tick, _)| *tick == value).map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        let scale = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        RangedCoordf64::from(scale(self.range.start)..scale(self.range.end)).map(&scale(*value), pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let is_wanted = !hint.weight().allow_light_points();
        self.ticks.iter().filter(|_| is_wanted).map(|&(tick, _)| tick).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}
