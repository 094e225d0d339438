use loopscope_studio::{ProviderInfo, Result, Studio};

use crate::output::Output;
use crate::show;

/// List the providers that forks can use, or ask one for its models
#[derive(clap::Args)]
pub struct Args {
    /// Such as ollama, openai or anthropic
    provider: Option<String>,
}

impl Args {
    pub async fn run(self, studio: &Studio, output: &Output) -> Result<()> {
        let Some(provider) = self.provider else {
            let providers = studio.keys().list_providers().await?;
            return output.answer(&providers, |all| {
                show::table(&["PROVIDER", "ADDRESS", "KEY"], all.iter().map(row))
            });
        };
        let models = studio.keys().list_models(&provider).await?;
        output.answer(&models, |models| {
            models.iter().map(|name| format!("{provider}/{name}\n")).collect()
        })
    }
}

fn row(provider: &ProviderInfo) -> Vec<String> {
    let key = match (&provider.key_env, provider.has_key, provider.needs_key) {
        (Some(variable), true, _) => format!("from {variable}"),
        (Some(variable), false, true) => format!("missing: set {variable}"),
        _ => "none".into(),
    };
    vec![provider.name.clone(), provider.base_url.clone(), key]
}
