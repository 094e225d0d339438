//! One launch of a program, in its own folder or in a copy.

use std::collections::BTreeMap;
use std::io;

use loopscope_trace::Redactor;
use tokio::process::Command;

use super::Program;
use crate::Workdir;

pub(crate) struct Launch<'a> {
    pub command: Vec<String>,
    pub workdir: &'a Workdir,
    pub env: BTreeMap<String, String>,
}

impl<'a> Launch<'a> {
    /// The program gets today's keys in place of those that were hidden when it was stored.
    pub fn new(program: &Program, workdir: &'a Workdir, redactor: &Redactor) -> Self {
        let restored = |text: &String| redactor.restore_known(text);
        Self {
            command: program.command.iter().map(restored).collect(),
            env: program.env.iter().map(|(name, value)| (name.clone(), restored(value))).collect(),
            workdir,
        }
    }

    pub(super) fn to_command(&self) -> io::Result<Command> {
        self.workdir.command(&self.command, &self.env)
    }
}
