//! The file-sharing case study of seffer.
