//! What the session hands the relay for a call that goes to a model.

use std::collections::BTreeSet;
use std::sync::Arc;

use loopscope_models::{Progress, Wait};
use loopscope_trace::{Context, Event, SharedJson};
use loopscope_wire::{Adaptation, Dialect, Encoded, PendingItems};

use crate::recorder::keys::Keys;
use crate::{Host, Partial};

/// A call that is on its way to a model.
pub(in crate::recorder) struct Ticket {
    pub(super) call: Event,
    pub api: &'static Dialect,
    /// The provider that the program addressed.
    pub(super) provider: String,
    /// The id of a reply that we write.
    pub reply_id: String,
    /// The messages as the program sent them, and whether the first stood outside their list.
    pub(super) sent: (Context, bool),
    /// The tools as the program offered them.
    pub(super) offered: Option<SharedJson>,
    pub(super) items: Option<PendingItems>,
    pub(super) in_older_conversation: bool,
    /// The keys of the program's request, if the event shows another one.
    pub(super) keys: Option<Keys>,
    /// How many calls had begun with this one, and whether another was in flight then.
    pub(super) began: (usize, bool),
    pub screen: Screen,
    /// How the program's own provider made us change the request, and the errors that showed it.
    pub adaptations: BTreeSet<Adaptation>,
    pub refusals: Vec<String>,
    /// Set if the call failed in a way that the program is likely to wait out.
    pub wait: Option<Wait>,
}

impl Ticket {
    /// The name under which the call is stored.
    pub fn model(&self) -> &str {
        self.call.model_call().and_then(|call| call.model.as_deref()).unwrap_or_default()
    }
}

/// Shows what a fork's call waits for. A recorded program shows that itself, so it has no host here.
pub(in crate::recorder) struct Screen {
    pub(super) host: Option<Arc<dyn Host>>,
    pub(super) call: Partial,
}

impl Screen {
    pub fn show(&self, progress: Progress<'_>) {
        if let (Some(host), Progress::Waiting(wait)) = (&self.host, progress) {
            host.show(wait.map(|wait| Partial { wait: Some(wait), ..self.call.clone() }));
        }
    }
}

/// A request for the program's own provider.
pub(in crate::recorder) struct Forward {
    pub request: Encoded,
    /// Unless this is set, the program's own bytes are sent.
    pub is_changed: bool,
    pub is_fork: bool,
    /// Whether it asks another of that provider's models than the program did.
    pub is_retargeted: bool,
    /// Whether it asks for a stream's usage, which the program did not.
    pub adds_usage: bool,
    pub(super) repairs: Repairs,
}

/// What a provider may refuse through our doing, and not the program's.
#[derive(Clone, Copy)]
pub(super) enum Repairs {
    Nothing,
    /// An earlier request differed from the program's, and reasoning is bound to what came before it.
    Reasoning,
    Anything,
}

impl Forward {
    /// Mends what `error` objects to, if we may have caused it. Returns whether anything changed.
    pub fn repair(&mut self, error: &str) -> bool {
        let is_mended = match self.repairs {
            Repairs::Nothing => false,
            Repairs::Reasoning => self.request.repair_reasoning(error),
            Repairs::Anything => self.request.repair(error),
        };
        self.is_changed |= is_mended;
        is_mended
    }
}
