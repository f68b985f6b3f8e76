//! A slice, or one value, that is either static or owned.

/// A value that few nodes have, kept apart so that the others stay small.
#[derive(Clone, Debug)]
pub enum Boxed<T: 'static> {
    /// Emitted by `chart!`.
    Static(&'static T),
    /// Built while the program runs.
    Owned(Box<T>),
}

impl<T> std::ops::Deref for Boxed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Static(value) => value,
            Self::Owned(value) => value,
        }
    }
}

impl<T> From<T> for Boxed<T> {
    fn from(value: T) -> Self {
        Self::Owned(Box::new(value))
    }
}

/// A slice in a chart's tables.
#[derive(Clone)]
pub enum List<T: 'static> {
    /// Emitted by `chart!`.
    Static(&'static [T]),
    /// Built while the program runs.
    Owned(Vec<T>),
}

impl<T> List<T> {
    /// No items.
    pub const EMPTY: Self = Self::Static(&[]);
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<T> std::ops::Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Static(items) => items,
            Self::Owned(items) => items,
        }
    }
}

impl<'a, T> IntoIterator for &'a List<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self::Owned(items)
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Owned(items.into_iter().collect())
    }
}

impl<T: std::fmt::Debug> std::fmt::Debug for List<T> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(out)
    }
}

impl<T: PartialEq> PartialEq for List<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Eq> Eq for List<T> {}
