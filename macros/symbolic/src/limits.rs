//! The largest declaration that is read. Each limit is checked before the work that it bounds.

/// Stages, those of dense output included.
pub const STAGES: usize = 64;
/// Stages of a method whose A is not lower triangular.
pub const FULLY_IMPLICIT_STAGES: usize = 20;
/// The degree of dense output.
pub const DENSE_DEGREE: usize = 20;
/// Digits of one number.
pub const DIGITS: usize = 1000;
/// The size of a decimal exponent.
pub const EXPONENT: u32 = 300;
/// The size of an integer power.
pub const POWER: i32 = 100;
/// The size of a coefficient. Beyond it a step in `f64` loses half of its digits.
pub const COEFFICIENT: f64 = 1e9;
/// Parentheses and roots inside each other.
pub const NESTING: usize = 32;
/// Numbers, names and operators in all entries together.
pub const OPERATIONS: usize = 100_000;
/// Tokens in one attribute. A line of documentation has three.
pub const ATTRIBUTE_TOKENS: usize = 256;
/// Bytes of a file.
pub const FILE_BYTES: usize = 8 << 20;
/// The highest order that is verified for any family.
pub const ORDER: usize = 14;
