//! A set of values that hands out their numbers, so that many segments can share one value.

use std::collections::HashMap;
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Index;
use std::sync::Arc;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Id<T>(u32, PhantomData<T>);

// Deriving these would demand that `T` can be copied too.
impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

pub struct Interned<T> {
    values: Vec<Arc<T>>,
    numbers: HashMap<Arc<T>, u32>,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Interned {
            values: Vec::new(),
            numbers: HashMap::new(),
        }
    }
}

impl<T: Clone + Eq + Hash> Interned<T> {
    pub fn intern(&mut self, value: &T) -> Id<T> {
        if let Some(&number) = self.numbers.get(value) {
            return Id(number, PhantomData);
        }
        let number = self.values.len() as u32;
        let value = Arc::new(value.clone());
        self.values.push(value.clone());
        self.numbers.insert(value, number);
        Id(number, PhantomData)
    }

    /// Each value keeps its number, even if it becomes equal to another.
    pub fn change_all(&mut self, change: impl Fn(&mut T)) {
        self.numbers.clear();
        for (number, value) in (0..).zip(&mut self.values) {
            change(Arc::make_mut(value));
            self.numbers.insert(value.clone(), number);
        }
    }

    pub fn contains(&self, value: &T) -> bool {
        self.numbers.contains_key(value)
    }

    /// The value, for a task that must hold it without the script.
    pub fn shared(&self, id: Id<T>) -> Arc<T> {
        self.values[id.0 as usize].clone()
    }
}

impl<T> Index<Id<T>> for Interned<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &self.values[id.0 as usize]
    }
}
