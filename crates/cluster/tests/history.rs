//! `for` promises every change, however brief, and whatever other cases read meanwhile.

use kubetrial_cluster::control_plane::{ClusterSpec, ControlPlane};
use kubetrial_kube::{Api, History, Request, SYSTEM_NAMESPACE, WatchCache};
use kubetrial_model::{Json, kind};
use serde_json::json;

#[tokio::test(flavor = "multi_thread")]
async fn a_state_that_a_consistent_read_skips_is_in_the_history() {
    let spec = ClusterSpec { version: std::env::var("KUBETRIAL_KUBERNETES").ok(), ..ClusterSpec::default() };
    spec.prepare().unwrap();
    let plane = ControlPlane::start(&spec, axum::Router::new()).await.unwrap();
    let api = Api::new(plane.config()).unwrap();
    api.send_ok(Request::create(&kind::NAMESPACE, &json!({"metadata": {"name": SYSTEM_NAMESPACE}}))).await.unwrap();
    let lamp = |state| json!({"metadata": {"name": "lamp", "namespace": SYSTEM_NAMESPACE}, "data": {"state": state}});
    api.upsert(&kind::CONFIG_MAP, &lamp("on")).await.unwrap();

    // With no watch of its own, this cache lags as far as a starved one can.
    let cache = WatchCache::new(api.clone());
    let lamps = vec![(kind::CONFIG_MAP.clone(), SYSTEM_NAMESPACE.to_owned())];
    let mut history = History::begin(&api, &cache, lamps).await.unwrap();
    for state in ["off", "on"] {
        api.upsert(&kind::CONFIG_MAP, &lamp(state)).await.unwrap();
    }
    cache.refresh(&kind::CONFIG_MAP, SYSTEM_NAMESPACE).await.unwrap();

    let (mut end, mut states) = (history.checkpoint().await.unwrap(), Vec::new());
    while let Some((change, _)) = history.next_before(&mut end).await.unwrap() {
        let changed = change.entry.filter(|_| change.key.kind == kind::CONFIG_MAP);
        states.extend(changed.map(|entry| entry.object["data"]["state"].text().to_owned()));
    }
    plane.stop().await;
    assert_eq!(states, ["off", "on"]);
}
