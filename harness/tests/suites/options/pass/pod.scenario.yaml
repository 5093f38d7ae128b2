nodes:
  - {name: shop, labels: {tenant: shop}}
  - {name: small, labels: {tenant: shop}, capacity: {cpu: 2}}
  - {name: gpu, labels: {tenant: shop}, taints: ["shop.test/gpu:NoSchedule"], capacity: {shop.test/gpu: 1}}
  - {name: other}
namespace: {labels: {pod-security.kubernetes.io/enforce: baseline}}
input: {file: ../../pods/pod.yaml}
cases:
  - name: restricted-by-default
    namespace: null
    expect: {denied: {by: plugin, message: violates PodSecurity}}
  - name: default-selector
    expect: {placement: [{fits: [shop, small]}]}
  - name: namespaces-selector
    namespace: {annotations: {scheduler.alpha.kubernetes.io/node-selector: kubernetes.io/hostname=other}}
    expect: {placement: [{fits: [other]}]}
  - name: toleration-from-a-plugin
    patch: [{op: add, path: /spec/containers/0/resources, value: {limits: {shop.test/gpu: 1}}}]
    expect: {placement: [{fits: [gpu]}]}
  - name: installed-pods-take-up-room
    patch: [{op: add, path: /spec/containers/0/resources, value: {requests: {cpu: 2}}}]
    expect: {placement: [{fits: [shop]}, {pods: DaemonSet/logs, boundTo: [shop, small]}]}
  - name: only-the-install
    input: null
    expect: {placement: [{pods: DaemonSet/logs, fits: [shop, small]}]}
  - name: parameter-from-given
    given: {apiVersion: shop.test/v1, kind: Ban, metadata: {name: solo}, image: solo}
    expect: {denied: that image is banned}
