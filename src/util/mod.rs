//! Small helpers that know nothing of the rest of steerline.

pub mod disk;
pub mod json;
pub mod parallel;
pub mod signals;
pub mod sync;
pub mod text;
