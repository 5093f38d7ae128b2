//! Connects to the cluster of a context that was named. Nothing here falls back on the current one.

use std::collections::BTreeMap;
use std::sync::Mutex;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kubetrial_kube::{Api, Request};
use kubetrial_model::{Json, lock};

use crate::binaries::{Version, block_on, choose_tls_provider};
use crate::control_plane::Error;

pub async fn connect(context: &str) -> Result<Api, Error> {
    let file = Kubeconfig::read().map_err(|error| Error(error.to_string()))?;
    let Some(named) = file.contexts.iter().find(|named| named.name == context) else {
        let names: Vec<&str> = file.contexts.iter().map(|named| named.name.as_str()).collect();
        let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        return Err(Error(format!("the kubeconfig has no such context; it has {names}")));
    };
    let cluster = file.clusters.iter().find(|it| named.context.as_ref().is_some_and(|of| of.cluster == it.name));
    if cluster.and_then(|it| it.cluster.as_ref()?.proxy_url.as_ref()).is_some_and(|url| !url.is_empty()) {
        return Err(Error("its cluster has a `proxy-url`, and kubetrial connects only directly".into()));
    }
    let options = KubeConfigOptions { context: Some(context.to_owned()), ..KubeConfigOptions::default() };
    let config = kube::Config::from_custom_kubeconfig(file, &options).await;
    let config = config.map_err(|error| Error(error.to_string()))?;
    if config.auth_info.impersonate.is_some() {
        return Err(Error("its user has `as`, and kubetrial must impersonate others itself".into()));
    }
    choose_tls_provider();
    Ok(Api::new(config)?)
}

/// Asks the cluster, once in this process. Blocks.
pub fn version(context: &str) -> Result<Version, Error> {
    static ASKED: Mutex<BTreeMap<String, Result<Version, Error>>> = Mutex::new(BTreeMap::new());
    let ask = async {
        let answer = connect(context).await?.send_ok(Request::get("/version")).await?;
        match Version::of_build(answer["gitVersion"].text()) {
            Some(version) if version.minor >= 30 => Ok(version),
            _ => Err(Error(format!("it has Kubernetes {}, and 1.30 or later is needed", answer["gitVersion"]))),
        }
    };
    let ask = || block_on(ask).map_err(|error| super::on(context, &error));
    lock(&ASKED).entry(context.to_owned()).or_insert_with(ask).clone()
}
