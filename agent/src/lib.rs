//! The recording gRPC taps of seffer.
