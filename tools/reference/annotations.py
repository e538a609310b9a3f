from rayvitals.model.policy import ANNOTATIONS
from reference.markdown import code, page, table

INTRODUCTION = """\
Put them on the RayCluster's own metadata, or on the RayJob or RayService that owns it. Do not put them in a pod
template: they are not read there, and KubeRay may replace the pods when one changes.

```sh
kubectl annotate raycluster train rayvitals.io/scratch-min-free=20Gi
```"""
RULES = """\
- Each is taken from the owner first, then the RayCluster, then the chart's `defaults`. The first one found replaces the
  others.
- Lists split on commas and new lines, but not inside a version range.
- Edits apply to running pods, except for `view`, `inject` turned on, and a first `s3://` or `gs://` URI.
- A bad name or value has no effect, and makes `SpecValid` False with the reason `InvalidAnnotation`.
- As a namespace's label, `rayvitals.io/inject` opts the namespace out or in.

More on [views](sidecar.md#views), [packages](packages.md), [code](code.md), [scratch space](scratch.md),
[data](data.md) and [endpoints](network.md)."""


def render():
    rows = [(code(name), code(each.example), each.meaning) for name, each in ANNOTATIONS.items()]
    listed = table(("`rayvitals.io/` +", "Example", "Meaning"), rows)
    return page("Annotations", "operator/rayvitals/model/policy.py", INTRODUCTION, listed, RULES)
