//! Every map of the format, with its keys. The loader accepts these keys, and the JSON Schema is made from them.

pub(crate) struct Shape {
    /// As a message names it.
    pub name: &'static str,
    pub keys: &'static [Key],
}

pub(crate) struct Key {
    pub name: &'static str,
    pub takes: Type,
    pub required: bool,
    pub description: &'static str,
}

pub(crate) enum Type {
    Text,
    Flag,
    Count,
    Duration,
    /// `Kind/name`.
    Reference,
    /// One of these, in any letter case.
    Word(&'static [&'static str]),
    /// A substring, or an operator.
    Message,
    /// A value, or an operator.
    Pattern,
    /// One written in place, or a file of them.
    PartialObject,
    /// An entry of `then`.
    Step,
    Source,
    Anything,
    /// A list, or one item.
    List(&'static Type),
    Dictionary(&'static Type),
    Map(&'static Shape),
    Either(&'static [Type]),
    /// An entry of `cases`.
    Case,
    /// An entry of `unfixed`.
    Unfixed,
}

use Type::*;

const fn key(name: &'static str, takes: Type, description: &'static str) -> Key {
    Key { name, takes, required: false, description }
}

const fn required(name: &'static str, takes: Type, description: &'static str) -> Key {
    Key { name, takes, required: true, description }
}

const STRINGS: Type = List(&Text);
const TEXT_MAP: Type = Dictionary(&Text);
const TAINT_TYPE: Type = Either(&[Text, Map(&TAINT)]);
const NODES: Type = Either(&[List(&Map(&NODE)), Map(&NODES_FILE)]);
const PATCH: Type = Either(&[Dictionary(&Anything), List(&Map(&PATCH_OPERATION))]);

pub(crate) const STATES: [&str; 4] = ["Ready", "NotReady", "Unreachable", "Cordoned"];
pub(crate) const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
pub(crate) const PHASES: [&str; 2] = ["Succeeded", "Failed"];
pub(crate) const SUBRESOURCES: [&str; 4] = ["status", "scale", "ephemeralcontainers", "resize"];
pub(crate) const VALIDATORS: [&str; 9] =
    ["schema", "cel", "webhook", "policy", "plugin", "command", "strict", "rbac", "error"];

pub(crate) const SUITE: Shape = Shape {
    name: "a suite",
    keys: &[
        key("name", Text, "The first part of its test names. By default, the name of its folder."),
        key("description", Text, "What the suite is about."),
        key("requires", Map(&REQUIRES), "Its cases are ignored on a cluster that does not meet this."),
        key("cluster", Map(&CLUSTER), "How its control plane is set up."),
        key("vars", TEXT_MAP, "Values for ${{ name }} in this file and in its scenarios. --var overrides them."),
        key(
            "install",
            List(&Either(&[Source, Map(&PROGRAM)])),
            "Sources and programs, in order. All have taken effect before the first case.",
        ),
        key("unfixed", List(&Unfixed), "Changes to this file that bring the bug back, for `kubetrial prove`."),
        key("accept", List(&Map(&ACCEPTANCE)), "Known findings that `kubetrial explore` reports as notes."),
    ],
};

pub(crate) const ACCEPTANCE: Shape = Shape {
    name: "an entry of `accept`",
    keys: &[
        required("rule", Word(&kubetrial_model::Rule::NAMES), "The rule that is broken."),
        key("field", Text, "Only for inputs that change this field, as in spec.groups[*].size."),
        required("reason", Text, "Why it may stay."),
    ],
};

pub(crate) const REQUIRES: Shape = Shape {
    name: "`requires`",
    keys: &[key("kubernetes", Text, "A range of versions, such as \">=1.31\" or \">=1.30, <1.33\".")],
};

pub(crate) const CLUSTER: Shape = Shape {
    name: "`cluster`",
    keys: &[
        key("version", Text, "The Kubernetes version, such as \"1.34\". --kubernetes overrides it."),
        key("admissionPlugins", STRINGS, "Admission plugins to enable besides the default ones."),
        key("featureGates", Dictionary(&Flag), "Feature gates to switch on or off."),
        key("runtimeConfig", Dictionary(&Flag), "API versions to serve or not, as in `resource.k8s.io/v1alpha3`."),
        key("admissionConfig", Text, "The path of the API server's AdmissionConfiguration."),
        key("helm", Either(&[Count, Text]), "The Helm for charts: 3, or by default 4. --helm-version overrides it."),
    ],
};

pub(crate) const PROGRAM: Shape = Shape {
    name: "a program",
    keys: &[
        key("process", Map(&PROCESS), "A program on this machine that runs against the cluster."),
        key("container", Map(&CONTAINER), "An image that runs against the cluster, in Docker."),
    ],
};

const STDIN: Key = key("stdin", Anything, "The standard input of `command`. A map or a list is passed as JSON.");
const ENV: Key = key("env", TEXT_MAP, "Environment variables to add.");
const WEBHOOKS: Key = key(
    "webhooks",
    Either(&[Flag, STRINGS]),
    "It serves the installed webhooks: all of them, or those of the Services listed.",
);
const WEBHOOK_PORT: Key = key("webhookPort", Count, "Its port, if it cannot be told ${{ webhookPort }}.");
const RESTART: Key = key("restart", Flag, "Start it afresh for each case.");
const RUNS: Key = key(
    "runs",
    Either(&[Reference, Map(&WORKLOAD)]),
    "The installed workload that it stands in for: it gets that one's settings and rights.",
);
const REST: Key = key("rest", Duration, "How long it must make no request to be at rest. The default is 300ms.");
const PANICS: Key = key("panics", Text, "A regular expression for the log lines that report a panic.");

const BUILD_KEY: Key = key("build", Map(&BUILD), "A command that builds it, on the host, before its first start.");
const FILES: Key =
    key("files", TEXT_MAP, "With `runs`: what its image would hold. Absolute paths in the pod, and their sources.");

pub(crate) const BUILD: Shape = Shape {
    name: "`build`",
    keys: &[
        required("command", STRINGS, "The program and its arguments. No shell reads them."),
        ENV,
        key("dir", Text, "The directory to run it in. By default, that of this file."),
        key("timeout", Duration, "How long it may take. By default, 1h."),
    ],
};

pub(crate) const WORKLOAD: Shape = Shape {
    name: "`runs`",
    keys: &[
        required("workload", Reference, "Kind/name, such as Deployment/controller."),
        key("container", Text, "Which of its containers, if it has several."),
    ],
};

pub(crate) const PROCESS: Shape = Shape {
    name: "`process`",
    keys: &[
        required("command", STRINGS, "The program and its arguments. No shell reads them."),
        key("args", STRINGS, "More arguments, in place of those of the container that it `runs`."),
        ENV,
        BUILD_KEY,
        RUNS,
        FILES,
        key("workingDir", Text, "With `runs`: its working directory in the pod. By default, that of this file."),
        key("forward", List(&Count), "With `runs`: loopback ports of the host that it can reach from the sandbox."),
        key("sandbox", Flag, "With `runs`: false runs it on the host, and not in namespaces of its own."),
        REST,
        PANICS,
        WEBHOOKS,
        WEBHOOK_PORT,
        RESTART,
    ],
};

pub(crate) const CONTAINER: Shape = Shape {
    name: "`container`",
    keys: &[
        required("image", Text, "The image to run."),
        key("args", STRINGS, "Arguments for its entry point."),
        ENV,
        BUILD_KEY,
        RUNS,
        FILES,
        REST,
        PANICS,
        WEBHOOKS,
        WEBHOOK_PORT,
        RESTART,
    ],
};

pub(crate) const SOURCE: Shape = Shape {
    name: "a source",
    keys: &[
        key("file", STRINGS, "A file, folder or glob of manifests."),
        key("template", STRINGS, "The same as `file`, with ${{ name }} filled in."),
        key("helm", Map(&HELM), "A rendered chart, with its CRDs and hooks."),
        key("kustomize", Text, "The folder of an overlay to build."),
        key("command", STRINGS, "A program that prints manifests, and its arguments. No shell reads them."),
        STDIN,
        ENV,
        key("exclude", List(&Reference), "Objects to leave out, each as Kind/name."),
    ],
};

pub(crate) const HELM: Shape = Shape {
    name: "`helm`",
    keys: &[
        required("chart", Text, "The path of a chart's folder or .tgz."),
        key("values", Dictionary(&Anything), "Values, laid over `valuesFiles`. A null removes the chart's default."),
        key("valuesFiles", STRINGS, "Files of values; later ones win."),
        key("release", Text, "The name of the release. By default, `release`."),
        key("namespace", Text, "The namespace of the release. By default, the case's own."),
    ],
};

pub(crate) const UPGRADE: Shape = Shape {
    name: "`upgrade`",
    keys: &[
        key("values", Dictionary(&Anything), "Values, laid over the release's and over `valuesFiles`."),
        key("valuesFiles", STRINGS, "Files of values, laid over the release's; later ones win."),
        key("chart", Text, "The path of another chart's folder or .tgz. By default, the release's."),
        key("release", Text, "The name of the release, if the case has several."),
    ],
};

const AS: Key = key("as", Either(&[Text, Map(&USER)]), "Whom to impersonate for this step.");
const STRICT: Key = key("strict", Flag, "With false, an unknown field is dropped with a warning, not refused.");
const INTERRUPT: Key =
    key("interrupt", Flag, "Runs the case again for each write of the operator in this step, and kills it there.");
const EXPECT_KEY: Key = key("expect", Map(&EXPECT), "What must follow from this step.");

pub(crate) const SCENARIO: Shape = Shape {
    name: "a scenario",
    keys: &[
        key("description", Text, "What the scenario shows."),
        key("links", STRINGS, "Addresses of the issues and fixes behind it."),
        key("tags", STRINGS, "For --tag and --skip-tag. `kubetrial prove` runs the cases tagged `regression`."),
        key("requires", Map(&REQUIRES), "The case is ignored on a cluster that does not meet this."),
        key("nodes", NODES, "The simulated nodes. The cluster has no others while the case runs."),
        key("namespace", Map(&NAMESPACE), "Labels and annotations for the case's own namespace."),
        key("given", Source, "Objects to create first. The case fails if one is refused."),
        key("input", Source, "The objects on trial."),
        key("patch", PATCH, "An edit to `input`: a map is a JSON merge patch, a list is a JSON patch."),
        key("target", Reference, "Which object `patch` edits, when the input has several."),
        AS,
        STRICT,
        INTERRUPT,
        EXPECT_KEY,
        key("then", List(&Step), "Further steps, each with one action."),
        key("cases", List(&Case), "Variations: each is laid over the scenario, and is a test of its own."),
        key("each", STRINGS, "Globs: one case for each file, with it as `input`. \"!glob\" excludes."),
    ],
};

pub(crate) const CASE_NAME: Key = required("name", Text, "The last part of its test name.");

pub(crate) const NAMESPACE: Shape = Shape {
    name: "`namespace`",
    keys: &[key("labels", TEXT_MAP, "Its labels."), key("annotations", TEXT_MAP, "Its annotations.")],
};

pub(crate) const USER: Shape = Shape {
    name: "`as`",
    keys: &[
        required("user", Text, "The user's name."),
        key("groups", STRINGS, "Its groups."),
        key("uid", Text, "Its UID."),
        key("extra", Dictionary(&STRINGS), "What else an authenticator would say of it."),
    ],
};

pub(crate) const PATCH_OPERATION: Shape = Shape {
    name: "a JSON patch operation",
    keys: &[
        required("op", Word(&["add", "remove", "replace", "move", "copy", "test"]), "The operation."),
        required("path", Text, "A JSON pointer, such as /spec/containers/0/image. In a key, ~1 stands for /."),
        key("value", Anything, "For add, replace and test."),
        key("from", Text, "For move and copy."),
    ],
};

pub(crate) const NODES_FILE: Shape =
    Shape { name: "`nodes`", keys: &[required("file", Text, "A file that holds the list of nodes.")] };

pub(crate) const NODE: Shape = Shape {
    name: "a node",
    keys: &[
        required("name", Text, "Its name."),
        key("count", Count, "Makes name-0, name-1 and so on. The name then stands for all of them."),
        key("labels", TEXT_MAP, "Labels, besides the usual hostname, os and arch."),
        key("taints", List(&TAINT_TYPE), "Each key=value:Effect, key:Effect, or a map."),
        key("capacity", TEXT_MAP, "Laid over 32 CPUs, 128Gi of memory, 1Ti of ephemeral storage and 110 pods."),
        key("state", Word(&STATES), "Gives it the conditions and taints of such a node. By default, Ready."),
    ],
};

pub(crate) const TAINT: Shape = Shape {
    name: "a taint",
    keys: &[
        required("key", Text, "Its key."),
        key("value", Text, "Its value."),
        required("effect", Word(&EFFECTS), "Its effect."),
        key("timeAdded", Text, "Ignored, so that a taint can be pasted from a live node."),
    ],
};

pub(crate) const STEP: Shape = Shape {
    name: "a step",
    keys: &[
        key("input", Source, "Creates these objects."),
        key("apply", Source, "Creates each object, or merges it into the live one."),
        key("update", Map(&UPDATE), "Changes an object."),
        key("upgrade", Map(&UPGRADE), "Upgrades the case's Helm release."),
        key("delete", Reference, "Deletes an object, without waiting for it to go."),
        key("nodes", NODES, "Adds nodes, or changes the named ones."),
        key("pods", Map(&PODS), "Ends running pods, or changes their readiness."),
        key("drain", Text, "Cordons a node, or a group of them, and evicts its pods."),
        key("run", Map(&RUN), "Runs a program against the cluster."),
        key("steps", Text, "A file that holds a list of steps, to take here."),
        AS,
        STRICT,
        INTERRUPT,
        EXPECT_KEY,
    ],
};

const TARGET: Key = key("target", Reference, "The object. By default the input, when that is one object.");

pub(crate) const UPDATE: Shape = Shape {
    name: "`update`",
    keys: &[
        TARGET,
        key("patch", PATCH, "A map is a JSON merge patch, a list is a JSON patch."),
        key("with", Source, "The object that replaces it, instead of `patch`."),
        key("subresource", Word(&SUBRESOURCES), "The subresource to write."),
    ],
};

pub(crate) const PODS: Shape = Shape {
    name: "`pods`",
    keys: &[
        key("target", PODS_OF, "A pod, all that an object owns, or a selector. By default, the input."),
        key("phase", Word(&PHASES), "How the pods end."),
        key("exitCode", Count, "With `phase`: that of their containers. By default 0, or 1 for Failed."),
        key("ready", Flag, "Instead of `phase`: whether their readiness probes pass."),
    ],
};

const PODS_OF: Type = Either(&[Reference, Map(&SELECTOR)]);

pub(crate) const RUN: Shape = Shape {
    name: "`run`",
    keys: &[
        required("command", STRINGS, "The program and its arguments. No shell reads them."),
        STDIN,
        ENV,
        key("dir", Text, "The folder to run it in. By default, that of this file."),
        key("timeout", Duration, "How long it may take. By default 30s, or KUBETRIAL_COMMAND_TIMEOUT."),
    ],
};

pub(crate) const ACCESS: Shape = Shape {
    name: "an access check",
    keys: &[
        key("as", Either(&[Text, Map(&USER)]), "The user. By default, that of the step."),
        required("verb", Text, "Such as get, list or create."),
        required("resource", Text, "As for `kubectl auth can-i`: pods, pods/log, jobs.batch or /healthz."),
        key("name", Text, "One object. By default, all of them."),
        key("namespace", Text, "By default the case's own. With \"*\", all at once."),
    ],
};

pub(crate) const EXPECT: Shape = Shape {
    name: "`expect`",
    keys: &[
        key("admitted", Flag, "Every object is accepted. Every key but `denied` implies it."),
        key(
            "denied",
            Either(&[Message, Map(&DENIED)]),
            "One cause of the refusal. A string is its message; true is any.",
        ),
        key("warnings", List(&Message), "Each is in some warning of the answer. [] means no warning."),
        key("conditions", List(&Map(&CONDITION)), "Status conditions that the object has."),
        key("events", List(&Map(&EVENT)), "Events recorded for the object during this step."),
        key("objects", List(&PartialObject), "Some live object matches each of these."),
        key("absent", List(&PartialObject), "No live object matches any of these."),
        key("placement", List(&Map(&PLACEMENT)), "Where the pods can run, and do."),
        key("can", List(&Map(&ACCESS)), "Requests that a user has the right to make."),
        key("cannot", List(&Map(&ACCESS)), "Requests that a user has no right to make."),
        key("exitCode", Pattern, "That of the program of `run`. By default, 0."),
        key("stdout", List(&Message), "Each is in what the program of `run` printed."),
        key("stderr", List(&Message), "The same, for its standard error."),
        key("handled", Flag, "The operator has dealt with this step, is at rest, and has broken no rule."),
        key("within", Duration, "How long to wait for all of it to hold together. By default 10s, or --timeout."),
        key("for", Duration, "How long it must then keep holding."),
        key("quiet", Duration, "How long the input object must then go unwritten."),
    ],
};

pub(crate) const EXPECTED_FILE: Shape = Shape {
    name: "an expected file",
    keys: &[
        key("file", STRINGS, "A file, folder or glob. Each of its documents is a partial object."),
        key("template", STRINGS, "The same as `file`, with ${{ name }} filled in."),
        key("literally", Flag, "Compares as $literally does: lists in order and by length, and values as stored."),
        key("$count", Pattern, "In `objects`: how many live objects match each document."),
    ],
};

pub(crate) const DENIED: Shape = Shape {
    name: "`denied`",
    keys: &[
        key("message", Message, "Found in \"<field>: <message>\", outside the value that the server echoes."),
        key("field", Pattern, "The field of the cause, such as spec.size."),
        key("code", Pattern, "The HTTP status code."),
        key("reason", Pattern, "The reason of the answer (Invalid) or of the cause (FieldValueInvalid)."),
        key("by", Word(&VALIDATORS), "What refused it. strict, rbac and error match only when named."),
        key(
            "of",
            Either(&[Reference, Word(&["each"])]),
            "The refused object, or each. Required when there are several.",
        ),
    ],
};

const OF: Key = key("of", Reference, "The object. By default, the input.");
const MESSAGE: Key = key("message", Message, "A part of its message.");
const REASON: Key = key("reason", Pattern, "Its reason.");

pub(crate) const CONDITION: Shape = Shape {
    name: "a condition",
    keys: &[
        required("type", Pattern, "Its type, such as Ready."),
        key("status", Pattern, "True, False or Unknown."),
        REASON,
        MESSAGE,
        OF,
    ],
};

pub(crate) const EVENT: Shape =
    Shape { name: "an event", keys: &[REASON, key("type", Pattern, "Normal or Warning."), MESSAGE, OF] };

pub(crate) const PLACEMENT: Shape = Shape {
    name: "a placement check",
    keys: &[
        key("pods", PODS_OF, "A pod, all that an object owns, or a selector. By default, every pod of the scenario."),
        key("except", List(&Reference), "Workloads to leave out."),
        key("fits", STRINGS, "Exactly the nodes that the scheduler's filters accept for each workload."),
        key("boundTo", STRINGS, "Exactly the nodes that hold the pods."),
        key("count", Count, "How many pods there are. By default, as many as their workload wants."),
        key("unschedulable", Either(&[Flag, Count]), "How many found no node: true for all. By default, none."),
        key("because", Message, "A part of the reason why they are unschedulable."),
        key("eviction", List(&Map(&EVICTION)), "When NoExecute taints would evict the pods."),
    ],
};

pub(crate) const SELECTOR: Shape =
    Shape { name: "`pods`", keys: &[required("labels", TEXT_MAP, "The labels that the pods have.")] };

pub(crate) const EVICTION: Shape = Shape {
    name: "an eviction check",
    keys: &[
        required("taint", TAINT_TYPE, "A NoExecute taint."),
        required("after", Either(&[Duration, Word(&["never"])]), "How long the pods stay: 0s, 300s, never."),
    ],
};
