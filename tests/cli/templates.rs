//! `-o jsonpath=` and `-o custom-columns=`, with kubectl as the reference.

use serde_json::json;

use lab::namespace::Namespace;
use lab::objects::{UUID, With, bare_lease, lease, owned_by};

/// Each is tried on a list and on one Lease. None reads `status`, which kubectl does not have.
const FORMATS: &[&str] = &[
    "jsonpath={.kind} {.apiVersion} {.metadata.name}",
    "jsonpath={.spec}|{.spec.renewTime}|{.spec.leaseDurationSeconds}|{.missing.field}",
    "jsonpath={.metadata.annotations}|{.metadata.annotations.note}|{.metadata.finalizers}",
    r"jsonpath={.metadata.labels.app\.kubernetes\.io/name}|{.metadata.labels['app\.kubernetes\.io/name']}",
    "jsonpath={.metadata.labels['app.kubernetes.io/name']}|{['metadata']['name']}",
    "jsonpath={.metadata.ownerReferences[?(@.controller==true)].name}",
    "jsonpath={..holderIdentity}|",
    "jsonpath={.items[*].metadata.name}|{.items[*].spec.holderIdentity}|{.items[*].spec}",
    "jsonpath={.items[0].metadata.name}|{.items[-1].metadata.name}|{.items[0,2].metadata.name}",
    "jsonpath={.items[1:].metadata.name}|{.items[:-1].metadata.name}|{.items[::2].metadata.name}",
    "jsonpath={.items[*]['metadata.name', 'spec.leaseTransitions']}",
    r#"jsonpath={.items[?(@.spec.holderIdentity=="one")].metadata.name}"#,
    "jsonpath={.items[?(@.spec.holderIdentity != 'one')].metadata.name}",
    "jsonpath={.items[?(@.spec.leaseDurationSeconds>15)].metadata.name}",
    "jsonpath={.items[?(@.metadata.labels.tier)].metadata.name}",
    r#"jsonpath={range .items[*]}{.metadata.name}{"\t"}{.spec.holderIdentity}{'\n'}{end}"#,
    "jsonpath={range .items[*]}{.metadata.name}:{range .metadata.finalizers[*]}[{@}]{end};{end} done",
    "custom-columns=NAME:.metadata.name,HOLDER:spec.holderIdentity,TERM:{.spec.leaseDurationSeconds}",
    r"custom-columns=APP:.metadata.labels.app\.kubernetes\.io/name,LABELS:.metadata.labels,S:.spec",
    "custom-columns=A:.metadata.finalizers,B:.metadata.finalizers[*],C:.metadata.ownerReferences",
    r#"custom-columns=OWNER:.metadata.ownerReferences[?(@.kind=="Pod")].name,N:.metadata.annotations.note"#,
    "custom-columns=:.metadata.name",
];

fn quoted(format: &str) -> String {
    shlex::try_quote(format).unwrap().into_owned()
}

#[test]
fn templates_print_the_same_bytes_as_kubectl() {
    let ns = Namespace::fresh();
    ns.create(
        lease("a", "one", 15, 0)
            .with(owned_by("v1", "Pod", "web", UUID))
            .with(json!({"metadata": {
                "labels": {"app.kubernetes.io/name": "web", "tier": "front"},
                "annotations": {"note": "<b> & \"ü\""},
                "finalizers": ["example.com/a", "example.com/b"],
            }})),
    );
    ns.create(lease("b", "", 2_000_000_000, 0));
    ns.create(bare_lease("c", json!({})));
    let headless =
        "-o custom-columns=A_LONG_HEADER:.metadata.name,KIND:.kind --no-headers".to_owned();
    for flags in FORMATS
        .iter()
        .map(|format| format!("-o {}", quoted(format)))
        .chain([headless])
    {
        for name in ["", "a"] {
            let reference = ns
                .lab
                .kubectl(&format!("get lease -n {} {name} {flags}", ns.name))
                .exits(0);
            let ours = ns.run(&format!("list {name} {flags}")).exits(0);
            assert_eq!(ours.stdout, reference.stdout, "list {name} {flags}");
        }
    }
}

#[test]
fn an_unsupported_form_is_a_usage_error_that_says_why() {
    let ns = Namespace::fresh();
    for (format, reason) in [
        ("jsonpath={.metadata.name", "expected `}` at the end"),
        ("jsonpath={items}", "expected a path such as .metadata.name"),
        (
            "jsonpath={range .items[*]}{.kind}",
            "a {range} has no {end}",
        ),
        (
            "jsonpath={.items[?(@.kind=~/L/)]}",
            "expected one of == != < <= > >=",
        ),
        (
            "jsonpath={.items[?(@.kind && @.spec)]}",
            "&& and || are not supported",
        ),
        ("custom-columns=NAME", "expected HEADER:PATH"),
        (
            "custom-columns=NAME:.metadata[",
            "in the column `NAME:.metadata[`",
        ),
    ] {
        let output = ns
            .run(&format!("list -o {}", quoted(format)))
            .exits(2)
            .says(reason);
        assert_eq!(output.stdout, "", "{format}");
    }
}
