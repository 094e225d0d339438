//! Carrying what the user added to a run through an export and back.

use loopscope_analysis::Settings;
use loopscope_report::USER_DATA;
use loopscope_store::Store;
use loopscope_trace::json::Object;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Result;
use crate::provenance::Reviews;
use crate::runs::{Annotations, Batches, INCOMPLETE, LoadedRun, RUN_SETTINGS, is_incomplete};
use crate::sharing::Sharing;

type HasShape = fn(&Value) -> bool;

/// The run values that an export carries, each with a test of its shape. No other may come from a
/// file: `execution`, for example, would make an imported run look like one that we executed.
const CARRIED: [(&str, HasShape); 4] = [
    (Batches::NAME, reads_as::<Batches>),
    (Annotations::NAME, reads_as::<Annotations>),
    (RUN_SETTINGS, reads_as::<Settings>),
    (Reviews::NAME, reads_as::<Reviews>),
];

fn reads_as<T: DeserializeOwned>(value: &Value) -> bool {
    T::deserialize(value).is_ok()
}

fn unless_default<T: Default + PartialEq + Serialize>(value: &T) -> Option<Value> {
    serde_json::to_value(Some(value).filter(|value| **value != T::default())?).ok()
}

impl Sharing {
    pub(super) async fn user_data(&self, run: &LoadedRun) -> Result<Object> {
        let mut store = self.store.read().await?;
        let mut data = Object::new();
        for (name, _) in CARRIED {
            let value = match name {
                // These include the source's settings, which are not exported separately.
                RUN_SETTINGS => unless_default(&run.settings),
                Batches::NAME => unless_default(&Batches::given(run.batches.names(run.header()))),
                _ => store.run_value(run.info(), name).await?,
            };
            data.extend(value.map(|value| (name.to_owned(), value)));
        }
        data.extend(is_incomplete(run.info()).then(|| (INCOMPLETE.into(), true.into())));
        Ok(data)
    }
}

/// Gives runs the user data that their files brought, where they have none of their own.
pub(crate) async fn adopt_user_data(database: &Store, ids: &[String]) -> Result<()> {
    let mut carriers = Vec::new();
    let mut store = database.read().await?;
    for id in store.runs_with_field(ids, USER_DATA).await? {
        carriers.extend(store.run(&id).await?);
    }
    drop(store);
    for run in carriers {
        let mut store = database.write().await?;
        for (name, has_shape) in CARRIED {
            let brought = run.header.extra[USER_DATA].get(name).filter(|it| has_shape(it));
            if store.run_value::<Value>(&run, name).await?.is_none() {
                store.set_run_value(&run, name, brought).await?;
            }
        }
        store.commit().await?;
    }
    Ok(())
}
