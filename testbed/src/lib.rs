//! The file-sharing case study of seffer.

pub mod fileshare;
