# 126 variables and 2 parameters: a trial of exactly 128.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: OptimizationJob
metadata: {name: full}
spec:
  objectives: [{metric: accuracy, direction: Maximize}]
  parameters:
    - {name: dropout, searchSpace: {uniform: {min: "0", max: "0.5"}}}
    - {name: batch, searchSpace: {categorical: {choices: ["32", "64"]}}}
  trainJobTemplate:
    spec:
      runtimeRef: {name: torch}
      trainer:
        env: [
          {name: V001}, {name: V002}, {name: V003}, {name: V004}, {name: V005}, {name: V006}, {name: V007},
          {name: V008}, {name: V009}, {name: V010}, {name: V011}, {name: V012}, {name: V013}, {name: V014},
          {name: V015}, {name: V016}, {name: V017}, {name: V018}, {name: V019}, {name: V020}, {name: V021},
          {name: V022}, {name: V023}, {name: V024}, {name: V025}, {name: V026}, {name: V027}, {name: V028},
          {name: V029}, {name: V030}, {name: V031}, {name: V032}, {name: V033}, {name: V034}, {name: V035},
          {name: V036}, {name: V037}, {name: V038}, {name: V039}, {name: V040}, {name: V041}, {name: V042},
          {name: V043}, {name: V044}, {name: V045}, {name: V046}, {name: V047}, {name: V048}, {name: V049},
          {name: V050}, {name: V051}, {name: V052}, {name: V053}, {name: V054}, {name: V055}, {name: V056},
          {name: V057}, {name: V058}, {name: V059}, {name: V060}, {name: V061}, {name: V062}, {name: V063},
          {name: V064}, {name: V065}, {name: V066}, {name: V067}, {name: V068}, {name: V069}, {name: V070},
          {name: V071}, {name: V072}, {name: V073}, {name: V074}, {name: V075}, {name: V076}, {name: V077},
          {name: V078}, {name: V079}, {name: V080}, {name: V081}, {name: V082}, {name: V083}, {name: V084},
          {name: V085}, {name: V086}, {name: V087}, {name: V088}, {name: V089}, {name: V090}, {name: V091},
          {name: V092}, {name: V093}, {name: V094}, {name: V095}, {name: V096}, {name: V097}, {name: V098},
          {name: V099}, {name: V100}, {name: V101}, {name: V102}, {name: V103}, {name: V104}, {name: V105},
          {name: V106}, {name: V107}, {name: V108}, {name: V109}, {name: V110}, {name: V111}, {name: V112},
          {name: V113}, {name: V114}, {name: V115}, {name: V116}, {name: V117}, {name: V118}, {name: V119},
          {name: V120}, {name: V121}, {name: V122}, {name: V123}, {name: V124}, {name: V125}, {name: V126},
          ]
