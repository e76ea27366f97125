//! Pure functions from data to findings, one module a family of rules.
