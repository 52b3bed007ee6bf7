//! Labels and the numbers on them.

use svg::node::element::Text;

pub(super) const SMALL: f64 = 12.0;
pub(super) const MEDIUM: f64 = 13.0;

/// Text whose baseline has its `anchor` (start, middle or end) at `(x, y)`.
pub(super) fn label(content: &str, (x, y): (f64, f64), size: f64, anchor: &str) -> Text {
    // XML has no way to write these characters, not even escaped.
    let content = content.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    Text::new(content)
        .set("x", format!("{x:.1}"))
        .set("y", format!("{y:.1}"))
        .set("font-size", format!("{size:.1}"))
        .set("text-anchor", anchor)
}

/// A centred title, made smaller if that is needed to fit into `room`.
pub(super) fn heading(content: &str, at: (f64, f64), size: f64, room: f64) -> Text {
    let size = size.min(room / (1.12 * width(content, 1.0))).max(8.0);
    label(content, at, size, "middle").set("font-weight", "600")
}

/// A generous guess, since the viewer chooses the font.
pub(super) fn width(content: &str, size: f64) -> f64 {
    0.6 * size * content.chars().count() as f64
}

/// `value` rounded to a multiple of 10^`resolution`, in the shortest form.
pub(super) fn number(value: f64, resolution: i32) -> String {
    let magnitude = value.abs().log10().floor();
    let text = if value == 0.0 {
        "0".to_owned()
    } else if (-3.0..5.0).contains(&magnitude) {
        trim(&format!("{value:.*}", (-resolution).max(0) as usize)).to_owned()
    } else {
        let digits = (magnitude - f64::from(resolution)).clamp(0.0, 16.0) as usize;
        let text = format!("{value:.digits$e}");
        text.split_once('e').map_or(text.clone(), |(mantissa, power)| format!("{}e{power}", trim(mantissa)))
    };
    text.replace('-', "−")
}

/// `value` to three significant digits.
pub(super) fn rounded(value: f64) -> String {
    number(value, (value.abs().log10().floor() as i32).saturating_sub(2))
}

fn trim(decimal: &str) -> &str {
    if decimal.contains('.') { decimal.trim_end_matches('0').trim_end_matches('.') } else { decimal }
}
