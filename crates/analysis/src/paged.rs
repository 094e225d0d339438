//! Lists that are saved in pages, and read back only as far as they are looked at.

use std::fmt;
use std::ops::{Index, Range};
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A hash of a page's bytes.
pub type PageId = i64;

/// Where saved pages are kept.
pub trait Pages: Send + Sync {
    fn put(&self, id: PageId, bytes: Vec<u8>);

    fn get(&self, id: PageId) -> Result<Vec<u8>, PageLost>;
}

/// Why a page of events or of figures could not be read, usually because its run was rewritten.
#[derive(Debug)]
pub struct PageLost(pub String);

impl PageLost {
    /// Pages are read in the middle of pure code that cannot fail, so this unwinds to
    /// [`Self::catch`].
    pub fn raise(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }

    /// What `work` has changed may be half done if it ends in an error.
    pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Self> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).map_err(|payload| {
            *payload.downcast().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

#[derive(Clone)]
struct Page<T> {
    /// Set once the page is saved.
    id: Option<PageId>,
    items: OnceLock<Arc<Vec<T>>>,
}

/// A list that only grows, in pages of `N` items. Copies share their pages.
#[derive(Clone)]
pub(crate) struct Paged<T, const N: usize> {
    full: Vec<Page<T>>,
    tail: Arc<Vec<T>>,
    pages: Option<Arc<dyn Pages>>,
}

impl<T, const N: usize> Default for Paged<T, N> {
    fn default() -> Self {
        Self { full: Vec::new(), tail: Arc::default(), pages: None }
    }
}

impl<T: Clone + DeserializeOwned, const N: usize> Paged<T, N> {
    pub fn len(&self) -> usize {
        self.full.len() * N + self.tail.len()
    }

    pub fn push(&mut self, item: T) {
        let tail = Arc::make_mut(&mut self.tail);
        tail.push(item);
        if tail.len() == N {
            self.full.push(Page { id: None, items: std::mem::take(&mut self.tail).into() });
        }
    }

    pub fn get(&self, index: usize) -> Option<&T> {
        match self.full.get(index / N) {
            Some(page) => self.items(page).get(index % N),
            None => self.tail.get(index - self.full.len() * N),
        }
    }

    /// The items at those of these positions that exist.
    pub fn range(
        &self,
        range: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator + Clone {
        (range.start..range.end.min(self.len())).map(|index| &self[index])
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator + Clone {
        self.range(0..usize::MAX)
    }

    fn items<'a>(&self, page: &'a Page<T>) -> &'a [T] {
        page.items.get_or_init(|| Arc::new(self.read(page).unwrap_or_else(|lost| lost.raise())))
    }

    fn read(&self, page: &Page<T>) -> Result<Vec<T>, PageLost> {
        let saved = self.pages.as_ref().zip(page.id);
        let (pages, id) = saved.ok_or_else(|| PageLost("a page was never saved".into()))?;
        rmp_serde::from_slice(&pages.get(id)?).map_err(|error| PageLost(error.to_string()))
    }
}

impl<T: Clone + DeserializeOwned, const N: usize> Index<usize> for Paged<T, N> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        match self.full.get(index / N) {
            Some(page) => &self.items(page)[index % N],
            None => &self.tail[index - self.full.len() * N],
        }
    }
}

impl<T: Clone + DeserializeOwned, const N: usize> FromIterator<T> for Paged<T, N> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::default();
        items.into_iter().for_each(|item| list.push(item));
        list
    }
}

/// What is done to all of a run's lists alike.
pub(crate) trait Column {
    /// Saves the full pages that are not saved yet, and reads from `pages` from now on.
    fn save(&mut self, pages: &Arc<dyn Pages>);

    fn saved(&self) -> Vec<PageId>;

    /// Frees the saved pages, except those with the last `kept` items.
    fn release(&mut self, kept: usize);

    fn load(&self);
}

impl<T: Clone + Serialize + DeserializeOwned, const N: usize> Column for Paged<T, N> {
    fn save(&mut self, pages: &Arc<dyn Pages>) {
        self.pages = Some(pages.clone());
        for page in self.full.iter_mut().filter(|page| page.id.is_none()) {
            let Some(Ok(bytes)) = page.items.get().map(rmp_serde::to_vec) else { continue };
            let id = crate::text::fingerprint::hash(&bytes) as PageId;
            pages.put(id, bytes);
            page.id = Some(id);
        }
    }

    fn saved(&self) -> Vec<PageId> {
        self.full.iter().filter_map(|page| page.id).collect()
    }

    fn release(&mut self, kept: usize) {
        let older = self.full.iter_mut().rev().skip(kept.div_ceil(N));
        older.filter(|page| page.id.is_some()).for_each(|page| page.items = OnceLock::new());
    }

    fn load(&self) {
        self.full.iter().for_each(|page| _ = self.items(page));
    }
}

/// The saved form names the full pages, and holds the rest.
impl<T: Serialize, const N: usize> Serialize for Paged<T, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ids: Option<Vec<_>> = self.full.iter().map(|page| page.id).collect();
        let ids = ids.ok_or_else(|| S::Error::custom("a list's pages must be saved before it"))?;
        (ids, &self.tail).serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>, const N: usize> Deserialize<'de> for Paged<T, N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (ids, tail) = <(Vec<PageId>, Vec<T>)>::deserialize(deserializer)?;
        let full = ids.into_iter().map(|id| Page { id: Some(id), items: OnceLock::new() });
        Ok(Self { full: full.collect(), tail: Arc::new(tail), pages: None })
    }
}

impl<T, const N: usize> fmt::Debug for Paged<T, N> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "[{} items]", self.full.len() * N + self.tail.len())
    }
}

/// Saves a field as JSON text. The saved form tells fields apart by their position, which does
/// not suit a type that leaves some out.
pub mod as_json {
    use serde::de::{DeserializeOwned, Error as _};
    use serde::ser::Error as _;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<T: Serialize, S: Serializer>(value: &T, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&serde_json::to_string(value).map_err(S::Error::custom)?)
    }

    pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(
        saved: D,
    ) -> Result<T, D::Error> {
        serde_json::from_str(<&str>::deserialize(saved)?).map_err(D::Error::custom)
    }
}
