//! How a request carries its API key.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Auth {
    /// `Authorization: Bearer KEY`.
    Bearer,
    /// The bare key, in the header of this name.
    Header(&'static str),
}

impl Auth {
    /// The name and value of the header that carries `key`.
    pub fn header(self, key: &str) -> (&'static str, String) {
        match self {
            Self::Bearer => ("authorization", format!("Bearer {key}")),
            Self::Header(name) => (name, key.into()),
        }
    }

    /// The key that a request carries in this way. `header` looks up one of its headers.
    pub fn key(self, header: impl Fn(&str) -> Option<String>) -> Option<String> {
        match self {
            Self::Bearer => Some(header("authorization")?.rsplit(' ').next()?.to_owned()),
            Self::Header(name) => header(name),
        }
    }
}
