//! The colours of series and of contour levels.

/// The colour of a series. The hues are Okabe and Ito's, which colour-blind readers can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Colour {
    /// The first series' default.
    Blue,
    /// The second series' default.
    Red,
    /// The third series' default.
    Green,
    /// The fourth series' default.
    Orange,
    /// The fifth series' default.
    Purple,
    /// The sixth series' default.
    Sky,
    /// Suits a reference solution.
    Black,
    /// Suits guides and backgrounds.
    Grey,
}

impl Colour {
    /// In the order in which series take them.
    pub(super) const ALL: [Self; 8] = {
        use Colour::*;
        [Blue, Red, Green, Orange, Purple, Sky, Black, Grey]
    };

    pub(super) fn css(self) -> &'static str {
        match self {
            Self::Blue => "#0072b2",
            Self::Red => "#d55e00",
            Self::Green => "#009e73",
            Self::Orange => "#e69f00",
            Self::Purple => "#cc79a7",
            Self::Sky => "#56b4e9",
            Self::Black => "#1a1a1a",
            Self::Grey => "#8c8c8c",
        }
    }
}

/// The fill of band `index` of `count`: ColorBrewer's YlGnBu (Brewer and Harrower), light for low values.
pub(super) fn shade(index: usize, count: usize) -> String {
    const STOPS: [[f64; 3]; 8] = [
        [255.0, 255.0, 217.0],
        [237.0, 248.0, 177.0],
        [199.0, 233.0, 180.0],
        [127.0, 205.0, 187.0],
        [65.0, 182.0, 196.0],
        [29.0, 145.0, 192.0],
        [34.0, 94.0, 168.0],
        [37.0, 52.0, 148.0],
    ];
    let position = 7.0 * index as f64 / (count.max(2) - 1) as f64;
    let below = (position as usize).min(6);
    let [red, green, blue] = std::array::from_fn(|channel| {
        let (from, to) = (STOPS[below][channel], STOPS[below + 1][channel]);
        (from + (to - from) * (position - below as f64)).round() as u8
    });
    format!("#{red:02x}{green:02x}{blue:02x}")
}
