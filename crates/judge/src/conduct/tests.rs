//! Records that a real operator would make only by luck.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use rstest::rstest;
use serde_json::Value;

use super::rules::{hot_loop, reports_failure};
use super::*;
use kubetrial_model::traffic::{EventGist, IdleTime, Line, Rejection, WrittenObject};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

fn at(millis: u64) -> Instant {
    *START + Duration::from_millis(millis)
}

fn footprint(namespace: &str) -> Footprint {
    let input = Input { uid: format!("uid{namespace}"), namespace: namespace.into(), name: "db".into() };
    Footprint { namespaces: [namespace.to_owned()].into(), inputs: vec![input] }
}

/// `MILLIS METHOD NAMESPACE/RESOURCE/NAME CODE [MARK]`, with `;` between them. Each takes 1 ms; the code 0 is open.
fn record(script: &str) -> Vec<Arc<Exchange>> {
    let exchange = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let (millis, code): (u64, u16) = (words[0].parse().unwrap(), words[3].parse().unwrap());
        let root = if words[2].contains("leases") { "apis/coordination.k8s.io/v1" } else { "api/v1" };
        let mut it =
            Exchange::of(&words[1].parse().unwrap(), &format!("/{root}/namespaces/{}", words[2]).parse().unwrap());
        (it.began, it.ended, it.code) = (at(millis), (code > 0).then(|| at(millis + 1)), (code > 0).then_some(code));
        it.refusal =
            (code >= 400).then(|| Rejection { message: "no".into(), by_rbac: code == 403, ..Rejection::default() });
        it.stored = it.verb.is_write() && it.succeeded();
        let mut object = WrittenObject { uid: format!("uid-of-{}", it.name), ..WrittenObject::default() };
        match words.get(4).and_then(|mark| mark.split_once('=')) {
            Some(("owner", uid)) => object.owner_uids.push(uid.into()),
            Some(("set", condition)) => object.conditions.push(condition.into()),
            Some(("changed", field)) => it.changed.push(field.into()),
            Some((type_ @ ("Warning" | "Normal"), uid)) => {
                object.event = Some(EventGist { involved_uid: uid.into(), type_: type_.into(), reason: String::new() });
            }
            label => object.labels.extend(label.map(|(key, value)| (key.into(), value.into()))),
        }
        it.object = it.verb.is_write().then_some(object);
        Arc::new(it)
    };
    script.split_terminator(';').map(exchange).collect()
}

/// For the case in `a`, beside one in `b`.
fn requests(script: &str) -> Requests {
    footprint("a").sort(&record(script), &[footprint("b")])
}

#[rstest]
#[case("0 POST a/pods/x 201", (1, 0, 0), "x")]
#[case("0 PATCH a/pods/x 200; 0 POST a/pods/y 409; 0 POST b/pods/z 201", (2, 0, 1), "")]
#[case("0 GET ops/pods/x 404; 1 POST ops/pods/x 201 owner=uida; 2 POST ops/pods/y 201 owner=uid-of-x", (3, 0, 0), "x y")]
#[case("0 POST ops/pods/x-uida 201; 0 POST ops/pods/y 201 for=a/db; 0 POST ops/pods/b.db 201", (2, 0, 1), "x-uida y")]
#[case("0 POST ops/pods/db 201; 0 POST ops/pods/a-dbs 201; 0 GET ops/pods?labelSelector=of%3Duida 200", (1, 2, 0), "")]
fn a_request_goes_to_its_case(#[case] script: &str, #[case] counts: (usize, usize, usize), #[case] made: &str) {
    let Requests { own, unclaimed, others } = requests(script);
    assert_eq!((own.len(), unclaimed.len(), others.len()), counts);
    assert_eq!(footprint("a").made(&record(script)).into_iter().map(|it| it.name).collect::<Vec<_>>().join(" "), made);
}

#[rstest]
#[case::told_and_silent("", Rest::Reached)]
#[case::a_read_counts("900 GET a/pods/x 200", Rest::Due(at(1201)))]
#[case::an_open_request("0 GET a/pods/x 0", Rest::Busy)]
#[case::watches_and_leases("0 GET a/pods?watch=1 0; 900 PUT ops/leases/x 200", Rest::Reached)]
#[case::for_no_case("200 GET a/pods/x 200; 900 GET ops/pods/x 200", Rest::Due(at(1201)))]
#[case::still_in_the_queue("50 GET a/pods/x 200; 300 GET b/pods/x 0", Rest::Busy)]
#[case::queued_again_by_its_own_write("200 PUT a/pods/x 200; 400 GET b/pods/x 0", Rest::Busy)]
#[case::queued_again_in_mid_reconcile("200 PUT a/pods/x 200; 210 GET a/pods/y 200; 400 GET b/pods/x 0", Rest::Busy)]
#[case::back_from_the_queue(
    "200 PUT a/pods/x 200; 300 GET b/pods/x 200; 400 GET a/pods/x 200; 500 GET b/pods/x 0",
    Rest::Reached
)]
#[case::the_queue_has_run_empty("200 PUT a/pods/x 200; 400 GET b/pods/x 200; 900 GET b/pods/x 0", Rest::Reached)]
#[case::done_beside_a_busy_case("200 GET a/pods/x 200; 300 GET b/pods/x 0", Rest::Reached)]
fn rest_comes_after_a_pause(#[case] script: &str, #[case] expected: Rest) {
    assert_eq!(rest_of(script, &[(0, 1000)]), expected);
}

#[rstest]
#[case::not_yet_back("200 GET a/pods/x 200; 300 GET b/pods/x 0", Rest::Busy)]
#[case::back("200 GET a/pods/x 200; 300 GET b/pods/x 200; 450 GET a/pods/x 200; 500 GET b/pods/x 0", Rest::Reached)]
fn a_change_to_a_child_puts_the_case_into_the_queue(#[case] script: &str, #[case] expected: Rest) {
    let mut idle = IdleTime::default();
    idle.add(at(0)..at(1000));
    let (told, notified) = (Some(at(100)), Some(at(400)));
    assert_eq!(rest(&requests(script), told, notified, at(400), Duration::from_millis(300), &idle, at(1000)), expected);
}

/// The program is told at 100, and asked about at 1000.
fn rest_of(script: &str, idle_spans: &[(u64, u64)]) -> Rest {
    let mut idle = IdleTime::default();
    idle_spans.iter().for_each(|(from, to)| idle.add(at(*from)..at(*to)));
    rest(&requests(script), Some(at(100)), None, at(0), Duration::from_millis(300), &idle, at(1000))
}

#[rstest]
#[case::never_seen_idle("", &[], Rest::Due(at(1300)))]
#[case::starved_after_a_request("200 GET a/pods/x 200", &[(0, 301), (900, 1000)], Rest::Due(at(1100)))]
#[case::idle_in_pieces("200 GET a/pods/x 200", &[(300, 400), (500, 600), (900, 1000)], Rest::Reached)]
#[case::starved_with_a_full_queue("200 GET b/pods/x 200; 600 GET b/pods/x 0", &[(0, 250), (600, 1000)], Rest::Busy)]
#[case::at_work_on_no_case("200 GET b/pods/x 200; 400 GET c/pods/x 200; 600 GET b/pods/x 0", &[(0, 1000)], Rest::Busy)]
fn a_silence_is_a_pause_only_while_idle(#[case] script: &str, #[case] idle: &[(u64, u64)], #[case] expected: Rest) {
    assert_eq!(rest_of(script, idle), expected);
}

#[test]
fn a_missing_right_is_given_as_a_rule() {
    assert!(forbidden(&requests("0 POST b/pods/x 403; 0 POST a/pods/x 422").own, &[]).is_none());
    let refused = requests("0 PUT a/pods/x/status 403; 1 PATCH a/pods/x/status 403");
    assert_eq!(
        shown(forbidden(&refused.own, &record("0 GET ops/secrets?watch=1 403"))),
        "forbidden: `op` may not watch secrets\nno\n\nAdd to its role:\n  \
         - {apiGroups: [\"\"], resources: [pods/status], verbs: [update, patch]}\n  \
         - {apiGroups: [\"\"], resources: [secrets], verbs: [list, watch]}"
    );
}

fn shown(breach: Option<Breach>) -> String {
    let failure = Failure::expectation(Problem::Breach { program: "op".into(), breach: breach.unwrap() });
    format!("{}\n{}", kubetrial_report::summary(&failure), kubetrial_report::detail(&failure))
}

#[rstest]
#[case("0 POST a/pods/x 422; 1 POST a/pods/y 201; 2 PUT a/pods/x/status 200", true)]
#[case("0 POST a/pods/x 201; 1 PUT a/pods/x 422; 2 PUT a/pods/x 409", true)]
#[case("0 PUT a/pods/x 404; 1 PUT a/pods/x 404; 2 PUT a/pods/x 404", true)]
#[case("0 PUT a/pods/x 422; 1 DELETE a/pods/x 200; 2 POST a/pods/x 201", false)]
#[case("0 POST a/pods/x- 422; 1 POST a/pods/x-1 201", false)]
#[case(
    "0 POST a/pods/x 409; 1 DELETE a/pods/y 404; 2 GET a/pods/z 404; 3 PUT a/pods/w 404; 4 POST b/pods/x 422",
    false
)]
fn a_refusal_counts_until_it_is_mended(#[case] script: &str, #[case] is_breach: bool) {
    assert_eq!(silent_failure(&requests(script).own).is_some(), is_breach);
}

#[rstest]
#[case("5 POST a/events/e 201 Warning=uida", "{}", true)]
#[case("5 POST a/events/e 201 Normal=uida; 5 POST a/events/e 201 Warning=x", "{}", false)]
#[case("", "{conditions: [{type: Ready, status: 'False', reason: BadPort}]}", true)]
#[case("", "{conditions: [{type: Ready, status: 'False', reason: BadPort, observedGeneration: 1}]}", false)]
#[case("", "{conditions: [{type: Ready, status: 'False', reason: Provisioning}]}", false)]
#[case("", "{conditions: [{type: Degraded, status: 'True'}]}", true)]
#[case("", "{conditions: [{type: Error, status: 'False', reason: NoError}, {type: Paused, status: 'False'}]}", false)]
#[case("", "{phase: Failed}", true)]
#[case("", "{phase: Running, lastError: '', failed: 0}", false)]
fn an_input_says_that_it_failed(#[case] script: &str, #[case] status: &str, #[case] says_so: bool) {
    let input: Value = serde_saphyr::from_str(&format!("{{metadata: {{generation: 2}}, status: {status}}}")).unwrap();
    assert_eq!(reports_failure(&["uida".into()], &requests(script).own, &[&input]), says_so);
}

#[test]
fn a_loop_is_named_and_a_back_off_is_not() {
    let script =
        |times: [u64; 6], write: &str| times.map(|at| format!("{at} GET a/pods/x 200; {at} {write};")).concat();
    let breach = hot_loop(&requests(&script([0, 9, 20, 30, 41, 50], "PUT a/pods/x 200 changed=spec.at")).own);
    assert_eq!(
        shown(breach),
        "hot-loop: `op` never comes to rest, and keeps sending: update pods/x\nIt came 6 times. These keep changing: spec.at"
    );
    assert!(hot_loop(&requests(&script([0, 10, 30, 70, 150, 310], "PUT a/pods/x 422")).own).is_none());
}

#[test]
fn a_timeline_folds_repeats_and_stays_short() {
    let script =
        "10 POST a/pods/x 201; 20 GET a/pods/y 404; 30 PUT a/pods/x 422; 50 PUT a/pods/x 422; 60 PUT b/pods/z 200";
    let lines = [(40, "12:01 ERROR a/db: no"), (55, "12:02 ERROR a/db: no"), (57, "INFO a/db")];
    let log = lines.map(|(millis, text)| Arc::new(Line { number: 0, at: at(millis), text: text.into() }));
    let moments = timeline(&requests(script).own, &log, vec![(at(70), "Warning Full".into())], at(0));
    assert_eq!(
        moments.iter().map(|it| format!("{} {} x{}", it.seconds, it.text, it.times)).collect::<Vec<_>>(),
        [
            "0.01 create pods/x: 201 x1",
            "0.03 update pods/x: 422 no x2",
            "0.04 log: 12:01 ERROR a/db: no x2",
            "0.07 Warning Full x1",
        ]
    );
    let many: String = (0..99).map(|number| format!("{number} POST a/pods/p{number} 201;")).collect();
    let moments = timeline(&requests(&many).own, &[], Vec::new(), at(0));
    assert_eq!((moments.len(), &*moments[10].text, &*moments[29].text), (30, "… 70 more", "create pods/p98: 201"));
}

#[test]
fn a_long_timeline_keeps_every_change_of_conditions_and_every_refusal() {
    let writes =
        |from: u64, code| (from..from + 40).map(|n| format!("{n} POST a/pods/p{n} {code};")).collect::<String>();
    let status = |at, value| format!("{at} PUT a/pods/db/status 200 set=Ready={value};");
    let script = [
        writes(0, 201),
        status(50, "True"),
        "60 PUT a/pods/x 422;".into(),
        status(70, "False"),
        status(80, "False"),
        status(90, "True"),
        writes(100, 201),
        writes(200, 409),
        "300 GET a/pods?watch=1 422".into(),
    ];
    let mut own = requests(&script.concat()).own;
    let probe = Arc::make_mut(own.last_mut().unwrap());
    probe.refusal = Some(Rejection { message: "sendInitialEvents is forbidden".into(), ..Rejection::default() });
    let moments = timeline(&own, &[], Vec::new(), at(0));
    assert_eq!(moments.len(), 30);
    assert_eq!(
        moments
            .iter()
            .map(|it| &it.text)
            .filter(|it| !it.ends_with("201") && !it.ends_with("more"))
            .collect::<Vec<_>>(),
        [
            "update pods/db/status: 200, set Ready=True",
            "update pods/x: 422 no",
            "update pods/db/status: 200, set Ready=False",
            "update pods/db/status: 200, set Ready=True",
        ]
    );
}
