//! A set of values that hands out their numbers.

use std::collections::HashMap;
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Index;
use std::sync::Arc;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Id<T>(u32, PhantomData<T>);

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

pub struct Interned<T> {
    values: Vec<Arc<T>>,
    ids: HashMap<Arc<T>, u32>,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Interned {
            values: Vec::new(),
            ids: HashMap::new(),
        }
    }
}

impl<T: Clone + Eq + Hash> Interned<T> {
    pub fn intern(&mut self, value: &T) -> Id<T> {
        let number = self.ids.get(value).copied().unwrap_or_else(|| {
            let value = Arc::new(value.clone());
            self.values.push(value.clone());
            self.ids.insert(value, self.values.len() as u32 - 1);
            self.values.len() as u32 - 1
        });
        Id(number, PhantomData)
    }
}

impl<T> Index<Id<T>> for Interned<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &self.values[id.0 as usize]
    }
}
