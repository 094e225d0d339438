//! The keys in the environment, for the saving of folders.

use loopscope_trace::Redactor;

#[derive(Clone, Default)]
pub struct Secrets(Redactor);

impl Secrets {
    pub fn from_env() -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self(Redactor::new(variables))
    }

    pub fn are_in(&self, bytes: &[u8]) -> bool {
        self.0.holds_known(bytes)
    }
}
