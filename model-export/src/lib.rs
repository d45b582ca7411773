//! Writes behaviour models as Palladio projects.
