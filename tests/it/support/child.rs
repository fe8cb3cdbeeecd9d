//! This module makes sure that a program which a test has started ends with the test.

use std::process;

use rustix::process::{Pid, Signal, kill_process};

/// This is a child process that is killed when it is dropped.
pub struct Child(pub process::Child);

impl Child {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<process::ExitStatus> {
        self.0.try_wait().unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.status().is_some()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
