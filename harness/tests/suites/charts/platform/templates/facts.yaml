{{- $site := lookup "v1" "ConfigMap" "default" "site" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: platform}
data:
  zone: {{ dig "data" "zone" "" $site | required "the ConfigMap site must be there first" }}
  hasRemovedApi: {{ .Capabilities.APIVersions.Has "batch/v1beta1" | quote }}
