//! The options that choose what reports and exports hide.

#[derive(clap::Args)]
pub struct Redacting {
    /// Hide e-mail addresses as well as secrets
    #[arg(long)]
    redact: bool,
    /// Keep keys, passwords and other secrets, which are hidden by default
    #[arg(long, conflicts_with = "redact")]
    no_redact: bool,
}

impl Redacting {
    /// The `redact` of a request.
    pub fn choice(&self) -> Option<bool> {
        (self.redact || self.no_redact).then_some(self.redact)
    }
}
