//! kine gives an empty list a revision that it looks up after the query. This server always loses that race.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kubetrial_kube::{Api, WatchCache};
use kubetrial_model::kind;
use serde_json::json;

#[tokio::test]
async fn an_object_that_an_empty_lists_revision_covers_is_not_lost() {
    let is_written = Arc::new(AtomicBool::new(false));
    let list = move || async move {
        let lamp = json!({"metadata": {"name": "lamp", "namespace": "hall", "uid": "1", "resourceVersion": "7"}});
        let items = Vec::from_iter(is_written.swap(true, Ordering::SeqCst).then_some(lamp));
        axum::Json(json!({"metadata": {"resourceVersion": "7"}, "items": items}))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
    tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(list)).await });

    let cache = WatchCache::new(Api::new(config).unwrap());
    for _ in 0..2 {
        cache.refresh(&kind::CONFIG_MAP, "hall").await.unwrap();
    }
    assert!(cache.get(&kind::CONFIG_MAP.key("hall", "lamp")).is_some());
}
