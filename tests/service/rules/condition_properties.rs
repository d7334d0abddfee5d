//! Seeded property tests of types and arithmetic in conditions.

use llmgov::policy::cel_value::Number;
use num_bigint::BigInt;

use crate::{
    rules::conditions::{evaluate, with_condition},
    support::{worlds::*, *},
};

/// Gives tests of the argument `X`, and values of the type that they expect.
fn tests_of_one_type(dice: &mut Dice) -> (&'static [&'static str], Vec<Value>) {
    match dice.below(4) {
        0 => (
            &["X", "X == true", "X != false", "X in [true]", "(X ? 1 : 2) == 1", "X > false"],
            vec![json!(true), json!(false)],
        ),
        1 => (
            &[
                "X == 7",
                "7 != X",
                "X in [7, 8]",
                "X in {7: 1}",
                "X > 7",
                "-X <= -7",
                "X + 1 == 8",
                "X * 2 > 14",
                "X % 2 == 1",
                "[X].sum() > 7",
                "[X] == [7]",
            ],
            vec![json!(7), json!(7.5), json!(0)],
        ),
        2 => (
            &[
                "X == '7'",
                "X != 'prod'",
                "X in ['prod', '7']",
                "X in {'prod': 1}",
                "X < 'prod'",
                "X + '!' == 'prod!'",
                "X.startsWith('p')",
                "X.contains('7')",
                "X.matches('^p')",
                "X.lowerAscii() == 'true'",
                "'7' in X.split(',')",
                "inDomain(X, 'x.io')",
                "size(links(X)) > 0",
            ],
            vec![json!("prod"), json!("7"), json!("true"), json!("a@x.io")],
        ),
        _ => (
            &["X == ['prod']", "X != []", "X[0] == 'prod'", "X + ['a'] == ['a']", "X.join() == 'prod'"],
            vec![json!(["prod"]), json!([])],
        ),
    }
}

/// Lists the ways in which a model might write `value` as another JSON type.
fn retyped(value: &Value) -> Vec<Value> {
    let as_text = value.as_str().map_or(value.to_string(), str::to_owned);
    let parsed = serde_json::from_str(&as_text).unwrap_or_default();
    let all = [json!(as_text), parsed, json!([value]), json!({"0": value}), json!(1), json!(true), Value::Null];
    all.into_iter().filter(|other| std::mem::discriminant(other) != std::mem::discriminant(value)).collect()
}

#[test]
fn another_type_never_turns_a_restriction_off_or_a_waiver_on() {
    let mut became_unknown = 0;
    for seed in 0..400 {
        let mut dice = Dice::new(seed);
        let (mut arguments, mut tests) = (json!({}), Vec::new());
        for name in ["a", "b", "c"] {
            let (choices, values) = tests_of_one_type(&mut dice);
            arguments[name] = dice.pick(&values);
            let (negation, test) = (dice.pick(&["", "!"]), dice.pick(choices));
            tests.push(match dice.pick(&["", "", "all", "exists", "exists_one"]) {
                "" => format!("{negation}({})", test.replace('X', &format!("args.{name}"))),
                quantifier => format!("{negation}[args.{name}].{quantifier}(X, {test})"),
            });
        }
        let operators = [(); 2].map(|()| dice.pick(&["&&", "||", "==", "!="]));
        let when = format!("(({}) {} ({})) {} ({})", tests[0], operators[0], tests[1], operators[1], tests[2]);
        let policy = policy("", &with_condition(&when));
        let before = evaluate(&policy, json!({"arguments": arguments}));
        let name = dice.pick(&["a", "b", "c"]);
        for other in retyped(&arguments[name]) {
            let after = evaluate(&policy, json!({"arguments": with(arguments.clone(), json!({name: other}))}));
            // A restriction applies unless it is false, and a waiver only if it is true, so unknown is safe for both.
            assert!(
                after == before || after.is_string(),
                "seed {seed}: {when} is {before} for {arguments}, but {after} for {other}"
            );
            became_unknown += usize::from(after != before);
        }
    }
    assert!(became_unknown > 500, "the types must make a difference");
}

/// An exact decimal, as a whole number of units of 10⁻⁶⁰.
fn units(text: &str) -> BigInt {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    format!("{whole}{fraction:0<60}").parse().unwrap()
}

fn decimal(units: &BigInt) -> String {
    let digits = format!("{:0>61}", units.magnitude().to_string());
    let (whole, fraction) = digits.split_at(digits.len() - 60);
    let text = format!("{}{whole}.{}", if *units < BigInt::ZERO { "-" } else { "" }, fraction.trim_end_matches('0'));
    text.trim_end_matches('.').to_owned()
}

fn fits_28_digits(text: &str) -> bool {
    text.trim_start_matches(['-', '0']).replace('.', "").len() <= 28
}

fn random_decimal(dice: &mut Dice) -> String {
    let longest = dice.pick(&[3, 8, 14, 28]);
    let digits = String::from_iter((0..=dice.below(longest)).map(|_| dice.pick(&['0', '1', '2', '4', '5', '7', '9'])));
    let places = dice.below(longest + 1) as u32;
    decimal(&(digits.parse::<BigInt>().unwrap() * BigInt::from(10).pow(60 - places) * dice.pick(&[1, 1, -1])))
}

#[test]
fn arithmetic_agrees_with_exact_decimals() {
    let (one, mut unknown) = (units("1"), 0);
    let policies = ["+", "-", "*", "%", "/"]
        .map(|it| (it, policy("", &with_condition(&format!("string(args.a {it} args.b) == args.result")))));
    for seed in 0..3_000 {
        let mut dice = Dice::new(seed);
        let [a, b] = [(); 2].map(|()| random_decimal(&mut dice));
        let (x, y) = (units(&a), units(&b));
        for (operator, policy) in policies.iter().filter(|(operator, _)| y != BigInt::ZERO || "+-*".contains(operator))
        {
            let exact = decimal(&match *operator {
                "+" => &x + &y,
                "-" => &x - &y,
                "*" => &x * &y / &one,
                "%" => &x % &y,
                _ => &x * &one / &y,
            });
            let arguments = format!(r#"{{"a": {a}, "b": {b}, "result": "{exact}"}}"#);
            let answer = evaluate(policy, json!({"arguments": arguments}));
            let is_rounded_quotient = *operator == "/" && answer == false;
            assert!(
                answer == true || (!fits_28_digits(&exact) && (answer.is_string() || is_rounded_quotient)),
                "{a} {operator} {b} = {exact}: {answer}"
            );
            unknown += usize::from(answer.is_string());
            if is_rounded_quotient {
                let quotient = Number::parse(&a).unwrap().divided_by(Number::parse(&b).unwrap()).unwrap().to_string();
                let whole_digits = exact.trim_start_matches(['-', '0']).find('.').unwrap_or(29) as u32;
                let last_place = BigInt::from(10).pow(60 - 28 + whole_digits);
                let error = (units(&quotient) - units(&exact)).magnitude() * 2_u8;
                assert!(error <= *last_place.magnitude(), "{a} / {b} = {exact}, not {quotient}");
            }
        }
    }
    assert!((100..3_000).contains(&unknown), "{unknown} results must try the limit of 28 digits");
}
