//! A value that many tasks read, and that is replaced now and then.

use std::sync::{Arc, Mutex};

/// Its clones share the value.
#[derive(Default)]
pub struct Shared<T>(Arc<Mutex<Arc<T>>>);

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Shared(Arc::new(Mutex::new(Arc::new(value))))
    }

    /// The value as it is now.
    pub fn get(&self) -> Arc<T> {
        self.0.lock().expect("no holder panics").clone()
    }

    /// Returns the value before.
    pub fn set(&self, value: T) -> Arc<T> {
        std::mem::replace(&mut self.0.lock().expect("no holder panics"), Arc::new(value))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Shared(self.0.clone())
    }
}
