//! Keeps cases that could meet from running at once. They get their locks first come, first served.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kubetrial_model::lock;
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

use crate::isolation::{Isolation, NodeUse};

#[derive(Default)]
pub struct Locks {
    cluster: Arc<RwLock<()>>,
    nodes: Arc<RwLock<()>>,
    names: Mutex<HashMap<String, Arc<RwLock<()>>>>,
}

/// The locks are held until this is dropped.
#[derive(Default)]
pub struct Locked {
    shared: Vec<OwnedRwLockReadGuard<()>>,
    exclusive: Vec<OwnedRwLockWriteGuard<()>>,
}

impl Locked {
    async fn add(&mut self, resource: Arc<RwLock<()>>, is_exclusive: bool) {
        if is_exclusive {
            self.exclusive.push(resource.write_owned().await);
        } else {
            self.shared.push(resource.read_owned().await);
        }
    }
}

impl Locks {
    /// Every case asks in the same order, so none waits for one that waits for it.
    pub async fn take(&self, isolation: &Isolation) -> Locked {
        let mut locked = Locked::default();
        locked.add(self.cluster.clone(), isolation.is_alone).await;
        for name in &isolation.names {
            let resource = lock(&self.names).entry(name.clone()).or_default().clone();
            locked.add(resource, true).await;
        }
        if isolation.nodes != NodeUse::Blind {
            locked.add(self.nodes.clone(), isolation.nodes == NodeUse::Own).await;
        }
        locked
    }
}
