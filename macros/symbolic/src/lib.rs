//! Grammar and exact analysis of Butcher tableaus.
