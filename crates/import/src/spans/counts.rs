//! What becomes of each span, for a run's record counts.

use super::span::Form;
use super::{Mapper, Span};
use crate::counts::{RecordCounts, Use};

impl Mapper {
    pub fn count(&mut self, span: &Span, counts: &mut RecordCounts) {
        let (used, kind) = match span.form {
            Form::Log => (Use::Read, "log record"),
            Form::Checkpoint => (Use::Read, "checkpoint"),
            Form::Whole | Form::Partial => self.use_of(span),
        };
        counts.add(used, kind, 1);
    }
}
