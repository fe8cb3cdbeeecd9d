//! The facts about its surroundings that the model has been told.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::protocol::Mode;

/// The folder, date and permission mode of a run. The log stores it, so that a change is noticed after a resume too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub folder: String,
    pub date: Date,
    pub mode: Mode,
}
