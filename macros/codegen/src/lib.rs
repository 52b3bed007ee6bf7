//! Turns an analysed Butcher tableau into Rust.
