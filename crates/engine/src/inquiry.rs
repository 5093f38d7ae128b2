//! Answers an inquiry: many writes of custom resources, each a dry run. Only an object that is to be updated is stored.

use futures::future::try_join_all;
use kubetrial_judge::refusal::{self, Circumstances};
use kubetrial_kube::Request;
use kubetrial_model::{Attempt, Failure, FailureKind, Inquiry, Json, Key, ObjectRef, Refusal, Ruling, Rulings};
use serde_json::{Value, json};

use crate::actor::writer::{Purpose, Reply, Sender, Writer};
use crate::cluster::Cluster;
use crate::isolation::Isolation;
use crate::{Engine, unless_dead};

const REQUESTS_AT_ONCE: usize = 8;

/// An object as the server has it, or its refusal.
type Answer = Result<(Key, Value), Refusal>;

impl Engine {
    /// For a cluster with no program, and that serves no case after an upgrade.
    pub async fn inquire(&self, inquiry: &Inquiry) -> Result<Rulings, Failure> {
        let _locked = self.locks.take(&Isolation { is_alone: true, ..Isolation::default() }).await;
        unless_dead(&self.cluster, async {
            let (cluster, namespace) = (&*self.cluster, self.cluster.shared_namespace().await?);
            let mut clerk = Clerk { cluster, writer: Writer::new(cluster, &self.installed.routes, namespace, true) };
            if inquiry.upgrade.is_empty() { clerk.rule(&inquiry.attempts).await } else { clerk.upgrade(inquiry).await }
        })
        .await
    }
}

struct Clerk<'a> {
    cluster: &'a Cluster,
    writer: Writer<'a>,
}

impl Clerk<'_> {
    /// Objects may share a name, so none is stored while another is sent.
    async fn rule(&self, attempts: &[Attempt]) -> Result<Rulings, Failure> {
        let mut rulings = Rulings::default();
        let alike = attempts.chunk_by(|one, next| one.stored.is_none() && next.stored.is_none());
        for batch in alike.flat_map(|alike| alike.chunks(REQUESTS_AT_ONCE)).collect::<Vec<_>>() {
            rulings.attempts.extend(try_join_all(batch.iter().map(|attempt| self.rule_on(attempt))).await?);
        }
        Ok(rulings)
    }

    async fn rule_on(&self, attempt: &Attempt) -> Result<Ruling, Failure> {
        let stored = self.store(attempt).await?;
        let ruling = self.send_dry_run(attempt, stored.as_ref()).await?;
        self.remove(stored).await?;
        Ok(ruling)
    }

    async fn upgrade(&mut self, inquiry: &Inquiry) -> Result<Rulings, Failure> {
        let mut groups = Vec::new();
        for group in inquiry.attempts.chunk_by(|one, next| one.stored == next.stored) {
            groups.push((group, self.store(&group[0]).await?));
        }
        let sender = Sender { api: self.cluster.admin.clone(), strict: true };
        let upgrade = self.writer.try_all(&inquiry.upgrade, Purpose::Input, &sender).await?.refusals;
        self.writer.propagate().await?;
        let mut attempts = Vec::new();
        for (group, stored) in groups {
            for attempt in group {
                attempts.push(self.send_dry_run(attempt, stored.as_ref()).await?);
            }
            self.remove(stored).await?;
        }
        Ok(Rulings { attempts, upgrade })
    }

    async fn store(&self, attempt: &Attempt) -> Result<Option<Answer>, Failure> {
        let Some(object) = &attempt.stored else { return Ok(None) };
        let created = self.send(object, None, attempt, |request| request).await?;
        // A create ignores a status that is a subresource.
        let Some((key, live)) = created.as_ref().ok().filter(|_| object.get("status").is_some()) else {
            return Ok(Some(created));
        };
        match self.send(object, Some(live), attempt, |request| request.subresource("status")).await? {
            Err(refusal) if refusal.code == 404 => Ok(Some(created)),
            Err(refusal) => {
                self.cluster.simulator.remove(key, live.uid()).await.map(|()| Some(Err(refusal))).map_err(Into::into)
            }
            updated => Ok(Some(updated)),
        }
    }

    async fn remove(&self, stored: Option<Answer>) -> Result<(), Failure> {
        if let Some(Ok((key, live))) = stored {
            self.cluster.simulator.remove(&key, live.uid()).await?;
        }
        Ok(())
    }

    /// `stored` is the result of [`Self::store`] for this attempt.
    async fn send_dry_run(&self, attempt: &Attempt, stored: Option<&Answer>) -> Result<Ruling, Failure> {
        let live = match stored {
            Some(Err(refusal)) => return Ok(Ruling::NotStored(refusal.clone().into())),
            Some(Ok((_, live))) => Some(live),
            None => None,
        };
        let subresource = if attempt.is_status { "status" } else { "" };
        let answer =
            self.send(&attempt.sent, live, attempt, |request| request.subresource(subresource).dry_run()).await?;
        Ok(answer.map_or_else(
            |refusal| Ruling::Refused(refusal.into()),
            |(_, mut object)| {
                object["metadata"]["managedFields"].take();
                Ruling::Admitted(object)
            },
        ))
    }

    /// Creates an object, or replaces the `live` one.
    async fn send(
        &self,
        object: &Value,
        live: Option<&Value>,
        attempt: &Attempt,
        adjust: impl FnOnce(Request) -> Request,
    ) -> Result<Answer, Failure> {
        let of = ObjectRef { kind: object.kind().into(), name: object.name().into() };
        let Some(kind) = self.writer.kind_of(object).await? else {
            let message = format!("no matches for kind {:?} in version {:?}", of.kind, object.api_version());
            let status = json!({"reason": "NotFound", "message": message});
            return Ok(Err(refusal::from_status(of, 404, &status, &Circumstances { sent: Some(object), crd: None })));
        };
        let mut object = object.clone();
        object["metadata"]["namespace"] = kind.namespaced.then_some(self.writer.namespace).into();
        object["metadata"]["resourceVersion"] = live.map(|live| live["metadata"]["resourceVersion"].clone()).into();
        let key = kind.key_of(&object);
        let request = if live.is_some() { Request::replace(&key, &object) } else { Request::create(&kind, &object) };
        let answer =
            Sender { api: self.cluster.admin.clone(), strict: attempt.is_strict }.send(adjust(request)).await?;
        let mut reply = Reply::default();
        let admitted = self.writer.hear(&kind, of, Some(&object), answer, &mut reply).await?;
        match reply.refusals.pop() {
            // An overloaded server has not ruled at all.
            Some(refusal) if refusal.unexpected().kind == FailureKind::Cluster => Err(refusal.unexpected()),
            Some(refusal) => Ok(Err(refusal)),
            None => Ok(Ok((key, admitted.unwrap_or_default()))),
        }
    }
}
