//! Where pictures go.

use kutta::plot::Figure;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn save(figure: &Figure, name: &str) -> Result {
    let path = format!("pictures/{name}.svg");
    figure.save(&path)?;
    println!("\n   Picture: {path}");
    Ok(())
}
