//! Figures.

use kutta::plot::{self, Figure, Grid, Series};

/// The pixels of each path that is stroked in the first series' colour.
fn blue_paths(svg: &str) -> Vec<Vec<f64>> {
    let paths =
        svg.lines().filter(|line| line.starts_with("<path") && line.contains(r##"stroke="#0072b2""##));
    let numbers = |data: &str| data.split(['M', ' ']).filter_map(|number| number.parse().ok()).collect();
    paths.map(|line| numbers(line.split('"').nth(1).unwrap())).collect()
}

#[test]
fn points_land_where_the_axes_say() {
    let line = Series::line([(0.0, 1.0), (1.0, 10.0), (4.0, 1000.0)]);
    let svg = Figure::new("").log_y().x_range(0.0..=4.0).y_range(1.0..=1000.0).with(line).to_svg();
    assert_eq!(blue_paths(&svg), [[0.0, 300.0, 120.0, 200.0, 480.0, 0.0]]);
}

#[test]
fn the_stability_region_of_euler_is_its_circle() {
    // Euler's region is the unit disc round -1. The axes are 320 pixels high, and span 1.2 times its width.
    let (paths, radius) =
        (blue_paths(&plot::stability_region(crate::tableau("Euler")).to_svg()), 160.0 / 1.2);
    assert!(paths[0].len() > 100);
    assert!(paths[0].chunks(2).all(|at| ((at[0] - 160.0).hypot(at[1] - 160.0) - radius).abs() < 0.3));
}

#[test]
fn text_stays_text() {
    let text = "<script>a & b</script>\u{0}";
    let panel = Figure::new(text).x_label(text).y_label(text).with(Series::line([(0.0, 0.0)]).label(text));
    let svg = Figure::grid(text, 2, [panel]).to_svg();
    assert_eq!(svg.matches("&lt;script&gt;a &amp; b&lt;/script&gt;").count(), 5);
    assert!(!svg.contains("<script") && !svg.contains('\u{0}'));
}

#[test]
fn degenerate_data_give_finite_pictures() {
    let values =
        [f64::NAN, f64::INFINITY, f64::MAX, -1e299, 1e299, -1.0, 0.0, 5e-324, 1.0, 1.0 + 1e-15, 1.0 + 1e-11];
    for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
        let figure = Figure::new("")
            .with(Series::line([]))
            .with(Series::marked_line([(a, a), (b, b)]))
            .with(Series::band([(a, a, b), (b, b, a)]))
            .with(Series::contours(Grid::new(a..=b, a..=b, 0, vec![a]), &[b]))
            .with(Series::contours(Grid::new(a..=b, a..=b, 2, vec![a, b, b, a, a]), &[a, b]));
        let variants = [
            figure.clone().log_x().log_y(),
            figure.clone().equal_axes(),
            figure.clone().x_range(a..=b),
            figure,
        ];
        let svg = Figure::grid("", 0, variants).to_svg();
        assert!(!svg.contains("NaN") && !svg.contains("inf"), "{a:e} and {b:e}");
    }
    assert!(Figure::grid("", 3, []).to_svg().ends_with("</svg>"));
}

#[test]
fn a_failed_save_names_the_file() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml/picture.svg");
    assert!(Figure::new("").save(path).unwrap_err().to_string().contains(path));
}
