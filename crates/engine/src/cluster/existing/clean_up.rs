//! Removes a case's objects from an existing cluster. Its garbage collector and its controllers do the rest in their
//! own time, as they would for any user.

use kubetrial_cluster::control_plane::existing::Guest;
use kubetrial_kube::barrier::Write;
use kubetrial_model::{Failure, kind};
use serde_json::Value;

use crate::cleaner::Cleaner;

impl Cleaner<'_, '_> {
    /// Returns whether all is gone that another case could see.
    pub(crate) async fn remove_as(&mut self, guest: &Guest) -> Result<bool, Failure> {
        let (created, own) = (&mut self.writer.created, &self.case.plan.namespace);
        // The gateway has kept other people's from being changed, and the case's namespaces are about to go.
        created.originals.retain(|(key, it)| guest.has_made(it) && !created.own_namespaces.contains(&key.namespace));
        let mut made = std::mem::take(&mut created.made);
        made.retain(|(key, _)| key.kind != kind::NAMESPACE);
        let named = std::mem::take(&mut created.own_namespaces).into_iter().filter(|name| name != own);
        made.extend(named.filter_map(|name| guest.namespace(&name)));
        created.own_namespaces.insert(own.clone());
        made.iter().for_each(|(key, _)| self.writer.pending.note(key, &Value::Null, Write::Deleted));
        let is_gone = guest.remove(made).await?;
        guest.dismiss(own).await?;
        if !is_gone {
            // A barrier would wait for what stays.
            self.writer.pending = Default::default();
        }
        Ok(is_gone)
    }
}
