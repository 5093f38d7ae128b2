//! Watches a custom resource and its children, and calls a reconciler.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use futures::future::BoxFuture;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::controller::Action;
use kube::runtime::{self, watcher};
use kube::{Client, ResourceExt};

use super::log;
use super::owner::{Error, Owner};
use crate::{Rules, RulesFlag};

/// Only a failed pass waits. All else is driven by watches.
const RETRY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flag: RulesFlag,
    /// The cluster to control. It is required, so that ~/.kube/config is never used by accident.
    #[arg(long, env = "KUBECONFIG")]
    kubeconfig: PathBuf,
}

pub struct Kind {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
}

impl Kind {
    pub fn resource(&self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.group, self.version, self.kind))
    }

    pub fn api(&self, client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource()),
            None => Api::all_with(client.clone(), &self.resource()),
        }
    }
}

pub struct Controller {
    pub name: &'static str,
    pub owner: Kind,
    pub child: Kind,
    /// Where the children of a cluster-scoped owner go.
    pub child_namespace: Option<&'static str>,
    pub reconcile: for<'a> fn(&'a Owner, Rules) -> BoxFuture<'a, Result<(), Error>>,
}

pub fn run(args: &Args, controller: &'static Controller) -> Result<()> {
    let rules = args.flag.rules;
    super::block_on(async {
        let client = connect(args).await.with_context(|| format!("cannot use {}", args.kubeconfig.display()))?;
        let Controller { owner, child, .. } = controller;
        let children = child.api(&client, controller.child_namespace);
        log(format_args!("watching each {}", owner.kind));
        runtime::Controller::new_with(owner.api(&client, None), watcher::Config::default(), owner.resource())
            .watches_with(children, child.resource(), watcher::Config::default(), move |child| {
                let reference = child.owner_references().iter().find(|reference| reference.kind == owner.kind)?;
                let mut key = runtime::reflector::ObjectRef::new_with(&reference.name, owner.resource());
                key.namespace = child.namespace().filter(|_| controller.child_namespace.is_none());
                Some(key)
            })
            .run(
                move |cached, client| reconcile(controller, cached, client, rules),
                |object, error, _| {
                    log(format_args!("{}: {error}; will retry", object.name_any()));
                    Action::requeue(RETRY)
                },
                Arc::new(client),
            )
            .for_each(async |outcome| {
                if let Err(runtime::controller::Error::QueueError(error)) = outcome {
                    log(format_args!("watch failed: {error}"));
                }
            })
            .await;
        Ok(())
    })
}

async fn connect(args: &Args) -> Result<Client> {
    let file = Kubeconfig::read_from(&args.kubeconfig)?;
    let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    // A test cluster is on this machine, whatever HTTPS_PROXY says.
    config.proxy_url = None;
    Ok(config.try_into()?)
}

async fn reconcile(
    controller: &'static Controller,
    cached: Arc<DynamicObject>,
    client: Arc<Client>,
    rules: Rules,
) -> Result<Action, Error> {
    // The cache can still hold an owner whose child's deletion woke us, so the API server is asked.
    if let Some(owner) = Owner::fetch(controller, &client, &cached).await? {
        match (controller.reconcile)(&owner, rules).await {
            Ok(()) | Err(Error::OwnerGone) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Action::await_change())
}
