//! Times one 512 by 512 map of all roots, for `tests/peers/learnability_map.py`.
//!
//! Arguments: a method's name, and a file for the roots as little-endian pairs of f64.

use std::error::Error;
use std::time::Instant;

use kutta::learnability::Integrator;

const SIDE: usize = 512;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, name, path] = &arguments[..] else { return Err("usage: map_speed METHOD FILE".into()) };
    let tableau = kutta::methods::ALL.iter().find(|tableau| tableau.name == name).ok_or("no such method")?;
    let mut seconds = f64::INFINITY;
    for round in 0..7 {
        let start = Instant::now();
        let map = Integrator::new(tableau).map(-3.0..=3.0, -3.0..=3.0, [SIDE; 2])?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
        if round == 0 {
            let roots = (0..SIDE * SIDE).flat_map(|index| map.roots(index % SIDE, index / SIDE));
            std::fs::write(
                path,
                roots.flat_map(|w| [w.re, w.im]).flat_map(f64::to_le_bytes).collect::<Vec<_>>(),
            )?;
        }
    }
    println!("{seconds}");
    Ok(())
}
