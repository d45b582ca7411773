//! Learns behaviour models from traces, and formulas from tables by genetic programming.
