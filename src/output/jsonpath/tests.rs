use serde_json::json;

use super::*;
use crate::output::escape::escape;

fn leases() -> Value {
    json!({"kind": "List", "odd": [null, 1.5], "items": [
        {
            "metadata": {
                "name": "a",
                "labels": {"app.kubernetes.io/name": "web", "tier": "x"},
                "annotations": {"lines": "1\n2", "note": "<b> & ü"},
                "finalizers": ["x.io/a", "x.io/b"],
                "ownerReferences": [{"kind": "Pod", "name": "p", "controller": true}],
            },
            "spec": {"holderIdentity": "one", "leaseDurationSeconds": 15},
        },
        {"metadata": {"name": "b"}, "spec": {"holderIdentity": "", "leaseDurationSeconds": 2000000000}},
        {"metadata": {"name": "c"}, "spec": {}},
    ]})
}

fn rendered(template: &str) -> Result<String, String> {
    Template::parse(template)?.render(&leases(), |text| text.into())
}

#[test]
fn templates_print_what_kubectl_prints() {
    for (template, printed) in [
        ("{.kind}|{$.kind}|{ .kind }|.kind", "List|List|List|.kind"),
        ("{.items[*].spec.holderIdentity}|", "one |"),
        ("{.missing}{.missing[3].x}{.kind.x}{.}{.items.[0]}", ""),
        ("{.items[*].spec.leaseDurationSeconds}", "15 2000000000"),
        (
            "{.odd}|{.odd[*]}|{.odd[0][0]}|{.odd[0].a}",
            "[null,1.5]|null 1.5||",
        ),
        (
            "{.items[0].metadata.annotations}",
            r#"{"lines":"1\n2","note":"\u003cb\u003e \u0026 ü"}"#,
        ),
        ("{.items[0].metadata.annotations.note}", "<b> & ü"),
        (
            r"{.items[0].metadata.labels.app\.kubernetes\.io/name}",
            "web",
        ),
        (
            r"{.items[0].metadata.labels['app\.kubernetes\.io/name']}",
            "web",
        ),
        ("{.items[0].metadata.labels['app.kubernetes.io/name']}", ""),
        (
            "{.items[*]['metadata.name', 'spec.holderIdentity']}",
            "a b c one ",
        ),
        (
            "{.items[0,2].metadata.name}|{.items[-1].metadata.name}",
            "a c|c",
        ),
        (
            "{.items[-2:].metadata.name}|{.items[::2].metadata.name}|{.items[0:0]}",
            "b c|a c|",
        ),
        ("{.items.*.metadata.name}", "a b c"),
        ("{.items[*]..name}", "a p b c"),
        ("{.items[0].metadata.finalizers[?(@=='x.io/b')]}", "x.io/b"),
        ("{..ownerReferences[?(@.controller==true)].name}", "p"),
        (r#"a\nb{"\u00e9\x41\101}\""}{'\t'}}"#, "a\\nbéAA}\"\t}"),
        (
            "{range .items[*]}{$.metadata.name}{\"\\n\"}{end}",
            "a\nb\nc\n",
        ),
        ("{range .items}x{end}{range .missing[*]}y{end}", "x"),
        (
            "{ range.items[*] }{.metadata.name}:{range .metadata.finalizers[*]}[{@}]{end};{ end }z",
            "a:[x.io/a][x.io/b];b:;c:;z",
        ),
    ] {
        assert_eq!(rendered(template).as_deref(), Ok(printed), "{template}");
    }
}

#[test]
fn filters_pass_over_items_that_lack_the_field() {
    for (condition, names) in [
        ("@.spec.holderIdentity", "a b"),
        ("@.spec.holderIdentity == 'one'", "a"),
        (r#"@.spec.holderIdentity!="one""#, "b"),
        ("@.spec.leaseDurationSeconds>15", "b"),
        ("@.spec.leaseDurationSeconds>=15", "a b"),
        ("@.spec.leaseDurationSeconds<15", ""),
        ("@.spec.leaseDurationSeconds<=15", "a"),
        ("@.metadata.name>'a'", "b c"),
        ("@.spec.holderIdentity==@.spec.holderIdentity", "a b"),
        ("@.metadata.ownerReferences[0].kind=='Pod'", "a"),
        (r"@.metadata.labels.app\.kubernetes\.io/name=='web'", "a"),
    ] {
        let template = format!("{{.items[?({condition})].metadata.name}}");
        assert_eq!(rendered(&template).as_deref(), Ok(names), "{template}");
    }
}

#[test]
fn a_path_that_does_not_fit_the_data_is_an_error() {
    for (template, error) in [
        ("{.items[3]}", "index 3 is outside a list of 3"),
        ("{range .items[-4]}{end}", "index -4 is outside a list of 3"),
        ("{.items[0:9]}", "the slice [0:9] does not fit a list of 3"),
        ("{.items[2:1]}", "the slice [2:1] does not fit a list of 3"),
        (
            "{.items[0].spec[*]}",
            "an index, [*] or a filter needs a list, and found a map",
        ),
        (
            "{.items[?(@.metadata.name==1)]}",
            "a filter cannot compare a string with a number",
        ),
        (
            "{.items[?(@.spec.*==1)]}",
            "a filter compares one value, and its path found several",
        ),
    ] {
        assert_eq!(rendered(template), Err(error.into()), "{template}");
    }
}

#[test]
fn other_forms_are_refused_with_the_reason() {
    for (template, reason) in [
        ("", "expected a template"),
        ("{.kind", "expected `}` at the end"),
        (
            "{kind}",
            "expected a path such as .metadata.name, or text in quotes at `kind}`",
        ),
        ("{.a,.b}", "expected `}` at `,.b}`"),
        ("{.items.length()}", "expected `}` at `()}`"),
        ("{range .items[*]}", "a {range} has no {end}"),
        ("{end}", "an {end} has no {range}"),
        (r#"{.a["b"]}"#, "in single quotes"),
        ("{.a[::0]}", "step must be 1 or more"),
        ("{.a..}", "`..` needs a field's name"),
        ("{.a[?(@.b=~/c/)]}", "expected one of == != < <= > >="),
        ("{.a[?(@.b==c)]}", "text in quotes"),
        ("{.a[?(@.b>1.5)]}", "expected a whole number at `1.5`"),
        ("{.a[?(@.b==1 && @.c)]}", "&& and || are not supported"),
        ("{.a[?(@.b[?(@.c)])]}", "a filter inside a filter"),
        (r#"{"\q"}"#, r"unsupported escape at `\q"),
        (r#"{"a}"#, "expected a closing \""),
        (&"{range @}".repeat(100_000), "nested ranges"),
    ] {
        let error = Template::parse(template).unwrap_err();
        assert!(error.contains(reason), "{template}: {error}");
    }
}

#[test]
fn only_text_from_the_data_is_escaped() {
    let template = Template::parse("{range .items[0]}{..lines}\t{'\\n'}{end}").unwrap();
    assert_eq!(template.render(&leases(), escape).unwrap(), "1\\n2\t\n");
}

#[test]
fn a_field_path_needs_no_braces_and_no_first_dot() {
    let lease = &leases()["items"][0];
    for path in [
        ".metadata.name",
        "metadata.name",
        "{.metadata.name}",
        "{metadata.name}",
    ] {
        assert_eq!(FieldPath::parse(path).unwrap().find(lease), ["a"], "{path}");
    }
    for path in ["", ".", "{}", "{.a", "{.a}{.b}", ".a b"] {
        assert!(FieldPath::parse(path).is_err(), "{path}");
    }
}

#[test]
fn no_template_panics() {
    let fitting = r".items .metadata .odd .* ..name [*] [0] [-1] [1:] [:-9] [9:2:2] [0,'spec'] [?(@.spec)]
        [?(@..name>'a')] [-9223372036854775808] [:9223372036854775807] }{ }{range@ }{end}{";
    let stray =
        r#"{ } [ ] ( ) [?( ' " \ \U \x ffffffff . , : - @ $ == 7 é true 99999999999999999999"#;
    let [fitting, stray] =
        [fitting, stray].map(|pieces| pieces.split_whitespace().collect::<Vec<_>>());
    let (mut random, root, mut accepted) = (fastrand::Rng::with_seed(1), leases(), 0);
    for _ in 0..20_000 {
        let mut text = String::new();
        for _ in 0..random.usize(..8) {
            let pieces = if random.usize(..4) == 0 {
                &stray
            } else {
                &fitting
            };
            text.push_str(pieces[random.usize(..pieces.len())]);
        }
        let _ = FieldPath::parse(&text).map(|path| path.find(&root));
        if let Ok(template) = Template::parse(&format!("{{{text}}}")) {
            let _ = template.render(&root, escape);
            accepted += 1;
        }
    }
    assert!(accepted > 2_000, "only {accepted} templates were rendered");
}
