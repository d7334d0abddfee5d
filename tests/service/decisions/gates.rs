//! The gates of a decision, tested without a server on listed cases and random policies.

use llmgov::{
    base::vocabulary::Operation,
    policy::{
        Policy,
        gates::{Facts, Trail, TrailEntry},
        routing::Demand,
    },
};
use rand::seq::SliceRandom;

use crate::support::{worlds::*, *};

const WORLDS: u64 = 25;

#[test]
fn each_case_gets_its_answer() {
    let files = [include_str!("../../cases/gates.json"), include_str!("../../cases/rules.json")];
    for case in files.into_iter().flat_map(|file| serde_json::from_str::<Vec<Value>>(file).unwrap()) {
        let mut document = catalogue();
        for (kind, records) in case["records"].as_object().into_iter().flatten() {
            let (new, old) = (records.as_array().unwrap(), document[kind].as_array().cloned().unwrap_or_default());
            let kept = old.into_iter().filter(|record| !new.iter().any(|other| other["id"] == record["id"]));
            document[kind] = kept.chain(new.clone()).collect();
        }
        let entry =
            |entry: &Value| TrailEntry { allowed: entry[0].as_u64().unwrap(), any_not_blocked: entry[1] == true };
        let trail = case["trail"].as_object().map(|tools| Trail {
            run_has_ended: case["runHasEnded"] == true,
            tools: tools.iter().map(|(tool, counts)| (name(tool), entry(counts))).collect(),
        });
        let policy = policy(case["settings"].as_str().unwrap_or_default(), &document);
        let answer = ask_knowing(&policy, &case["ask"], &Facts { trail, ..Facts::default() });
        assert!(has(&answer, &case["expect"]), "{}: {answer:#}", case["rule"]);
    }
}

#[test]
fn a_higher_skill_floor_or_enforcing_never_lets_the_tool_gate_permit_more() {
    let mut tightened = 0;
    for seed in 0..WORLDS {
        let mut dice = Dice::new(seed);
        let (document, floor) = (dice.catalogue(), dice.below(3) as usize);
        let under = |floor, mode| {
            policy(&format!("skills.minTrustLevel = {floor}\ntools.dataClassEnforcement = {mode}"), &document)
        };
        let loose = under(TRUST_LEVELS[floor], "observe");
        for strict in [under(TRUST_LEVELS[floor + 1], "observe"), under(TRUST_LEVELS[floor], "enforce")] {
            for question in questions().iter().step_by(3) {
                let [was, is] =
                    [&loose, &strict].map(|policy| ask(policy, question)["gates"]["tool"]["outcome"] == "refused");
                assert!(is || !was, "seed {seed}: {question}");
                tightened += usize::from(is && !was);
            }
        }
    }
    assert!(tightened > 50, "the worlds must exercise the rule");
}

#[test]
fn adding_a_fallback_never_raises_a_ceiling() {
    let ceiling = |document: &Value| {
        let catalogue = policy("", document).catalogue;
        catalogue.reach(catalogue.configuration(&name("c0")).unwrap()).zone.ceiling()
    };
    let lowered = (0..WORLDS * 4).filter(|&seed| {
        let mut dice = Dice::new(seed);
        let mut document = dice.catalogue();
        let before = ceiling(&document);
        document["configurations"][0]["fallbacks"].as_array_mut().unwrap().push(dice.pick(&CONFIGURATIONS).into());
        assert!(ceiling(&document) <= before, "seed {seed}");
        ceiling(&document) < before
    });
    assert!(lowered.count() > 5, "the worlds must exercise the rule");
}

fn explanation(policy: &Policy, configuration: &str, demand: Demand) -> Value {
    json!(policy.explain(policy.catalogue.configuration(&name(configuration)).unwrap(), demand, None))
}

#[test]
fn the_order_of_records_changes_no_answer() {
    for seed in 0..WORLDS {
        let mut dice = Dice::new(seed);
        let (settings, document) = (dice.settings(), dice.catalogue());
        let mut shuffled = document.clone();
        shuffled
            .as_object_mut()
            .unwrap()
            .values_mut()
            .for_each(|records| records.as_array_mut().unwrap().shuffle(&mut dice.0));
        let [a, b] = [document, shuffled].map(|document| policy(&settings, &document));
        questions()
            .iter()
            .step_by(7)
            .for_each(|question| assert_eq!(ask(&a, question), ask(&b, question), "seed {seed}"));
        for id in CONFIGURATIONS {
            assert_eq!(explanation(&a, id, Demand::default()), explanation(&b, id, Demand::default()), "seed {seed}");
        }
    }
}

#[test]
fn the_selected_model_heads_the_explanation_and_was_never_refused() {
    for seed in 0..WORLDS * 4 {
        let mut dice = Dice::new(seed);
        let policy = policy(&dice.settings(), &dice.catalogue());
        for (id, operation) in
            itertools::iproduct!(CONFIGURATIONS, [Operation::Chat, Operation::Tools, Operation::Other])
        {
            let explained = explanation(&policy, id, operation.into());
            if explained["selection"] == "criteria" {
                let selected =
                    policy.select_model(policy.catalogue.configuration(&name(id)).unwrap(), operation.into());
                let selected = json!(selected.ok().map(|model| &model.id));
                assert_eq!(
                    (&selected, &selected),
                    (&explained["model"], &explained["eligible"][0]["model"]),
                    "seed {seed}"
                );
                assert!(!column(&explained["refused"], "model").as_array().unwrap().contains(&selected), "seed {seed}");
            }
        }
    }
}
