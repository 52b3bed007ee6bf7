//! The catalog of methods.
