//! `--reuse`, `--keep` and `down`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::site::{FAILS, PASSES, Site, turn};

const SUITE: &str = "install: [{file: crd.yaml}]";
const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer, maximum: 5}}}}
";
const TOO_LARGE: &str = "
input: {apiVersion: example.com/v1, kind: Pool, metadata: {name: p}, size: 6}
expect: {denied: less than or equal}
";

#[test]
fn a_warm_cluster_is_used_until_its_install_changes() {
    let _turn = turn();
    let site = Site::new(&[("s/kubetrial.yaml", SUITE), ("s/crd.yaml", CRD), ("s/large.scenario.yaml", TOO_LARGE)]);
    // `run` reads to the end of the output, so it also shows that the supervisor holds no pipe.
    site.run(&["run", "--reuse"]).exits(0);
    let first = site.ids_of("kube-apiserver");
    assert_eq!(first.len(), 1);
    for entry in std::fs::read_dir(site.temp()).unwrap() {
        assert_eq!(entry.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }

    site.write("s/new.scenario.yaml", PASSES);
    site.run(&["run", "--reuse", "--timeout", "20s"]).exits(0).shows("2 passed");
    assert_eq!(site.ids_of("kube-apiserver"), first);

    site.write("s/crd.yaml", CRD.replace("maximum: 5", "maximum: 6"));
    assert_eq!(site.run(&["run", "--reuse"]).exits(1).verdicts()["s::large"], "FAILED");
    let second = site.ids_of("kube-apiserver");
    assert!(second.len() == 1 && second != first, "the new cluster replaces the old: {first:?} {second:?}");

    site.write("t/kubetrial.yaml", "description: Another install.");
    site.write("t/other.scenario.yaml", PASSES);
    site.run(&["run", "t", "--reuse", "--max-clusters", "1"]).exits(0);
    let third = site.ids_of("kube-apiserver");
    assert!(third.len() == 1 && third != second, "a warm cluster counts against the limit: {second:?} {third:?}");

    site.run(&["run", "t", "--reuse", "--max-clusters", "1", "--idle", "1s"]).exits(0);
    site.is_soon_clean();
    site.run(&["down"]).exits(0).shows("no cluster is running");
}

#[test]
fn keep_leaves_only_the_cluster_of_a_failed_case_until_down() {
    let _turn = turn();
    let site = Site::new(&[("s/kubetrial.yaml", "{}"), ("s/a.scenario.yaml", FAILS), ("s/b.scenario.yaml", PASSES)]);
    let ran = site.run(&["run", "--keep", "--test-threads", "1"]);
    ran.exits(1).shows("1 passed; 1 failed");
    let hint = ran.failure("s::a").lines().find(|line| line.trim().starts_with("kubectl ")).unwrap();
    let ["kubectl", "--kubeconfig", kubeconfig, "-n", namespace, ..] = hint.split_whitespace().collect::<Vec<_>>()[..]
    else {
        panic!("{hint}");
    };
    assert!(hint.ends_with(" get configmap,all,events"), "{hint}");
    assert_eq!(site.ids_of("kube-apiserver").len(), 1);
    assert!(config_maps(Path::new(kubeconfig), namespace).contains(&"fine".to_owned()));

    site.run(&["down"]).exits(0).shows("stopped 1 cluster");
    assert_eq!(site.leftovers(), [""; 0]);
}

fn config_maps(kubeconfig: &Path, namespace: &str) -> Vec<String> {
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::config::{KubeConfigOptions, Kubeconfig};

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let file = Kubeconfig::read_from(kubeconfig).unwrap();
        let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
        config.proxy_url = None;
        let api = kube::Api::<ConfigMap>::namespaced(config.try_into().unwrap(), namespace);
        api.list(&Default::default()).await.unwrap().into_iter().filter_map(|map| map.metadata.name).collect()
    })
}
