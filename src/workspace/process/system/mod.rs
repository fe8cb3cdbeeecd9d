//! This module holds all that differs between systems. Both implementations export the same names.

cfg_select! {
    target_os = "linux" => {
        mod linux;
        pub use linux::*;
    }
    _ => {
        mod portable;
        pub use portable::*;
    }
}
