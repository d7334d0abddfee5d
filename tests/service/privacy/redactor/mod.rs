//! Tests the masking of secrets. They are assembled at run time, so that no scanner mistakes this file for a leak.

mod personal;
mod unassigned;

use llmgov::{
    base::vocabulary::PrivacyLevel,
    policy::privacy::{Content, Levels, mask},
};

use crate::support::*;

fn noise(length: usize) -> String {
    "aZ3kQ9xW7pL2mN8vB4cD6fG1hJ5rT0yU".chars().cycle().take(length).collect()
}

fn redacted_text(json: &str) -> String {
    let content: Content = serde_json::from_str(json).unwrap();
    Levels { global: PrivacyLevel::Redacted, ..Levels::LOOSEST }
        .filter()
        .apply(Some(content))
        .json()
        .unwrap()
        .to_owned()
}

fn redacted(content: Value) -> Value {
    serde_json::from_str(&redacted_text(&content.to_string())).unwrap()
}

#[test]
fn vendor_keys_and_addresses_are_masked_whole() {
    let prefixes = [
        ("sk-", 48),
        ("sk-proj-", 120),
        ("sk-ant-api03-", 95),
        ("sk-or-v1-", 64),
        ("AIza", 35),
        ("ya29.", 80),
        ("GOCSPX-", 28),
        ("ABSK", 110),
        ("abc8Q~", 34),
        ("ghp_", 36),
        ("ghs_", 36),
        ("github_pat_", 82),
        ("glpat-", 20),
        ("glrt-", 20),
        ("xoxb-12345-", 24),
        ("xapp-1-", 40),
        ("sk_live_", 24),
        ("rk_test_", 24),
        ("whsec_", 32),
        ("hf_", 34),
        ("npm_", 36),
        ("pypi-AgEI", 60),
        ("gsk_", 52),
        ("xai-", 80),
        ("r8_", 37),
        ("pplx-", 48),
        ("123456789:AA", 33),
    ];
    let others = [
        format!("AKIA{}", noise(16).to_uppercase()),
        format!("{}JQQJ99{}", noise(52), noise(26)),
        format!("eyJ{}.eyJ{}.{}", noise(17), noise(40), noise(43)),
        format!("-----BEGIN RSA {0}-----\n{1}\n{1}\n-----END RSA {0}-----", "PRIVATE KEY", noise(64)),
        "first.o'last+tag@mail.example.co.uk".to_owned(),
        "jürgen.müßig@bücher.example".to_owned(),
        "почта@пример.рф".to_owned(),
    ];
    for secret in prefixes.map(|(prefix, length)| format!("{prefix}{}", noise(length))).into_iter().chain(others) {
        assert_eq!(mask(&format!("see ({secret}) now")), "see (***) now", "{secret}");
        assert_eq!(mask(&format!("键 {secret}")), "键 ***");
    }
}

#[test]
fn a_value_is_masked_by_what_stands_before_it() {
    for template in [
        "Authorization: Bearer §",
        "curl -H 'authorization: Token §' x",
        "bearer §",
        "Authorization: Basic §",
        "postgres://app:§@db.internal/prod",
        "redis://:§@cache:6379",
        "https://x.test/?page=2&sig=§&lang=en",
        "/cb?access_token=§&state=1",
        "password=§",
        "DB_PASSWORD = §",
        "export OPENAI_API_KEY=\"§\"",
        "client_secret: §\nother: 1",
        "x-api-key: §",
        "apiKey: '§',",
        "AccountKey=§;EndpointSuffix=core",
        "aws_secret_access_key = §",
        "login --password § now",
        "the reply was {\"token\": \"§\"} again",
        r#"log: {\"password\":\"§\",\"n\":1}"#,
        "config['secret'] = '§'",
        "const apiKey: string = \"§\";",
        "password: str = \"§\"",
        "password: Optional[str] = '§'",
        "let token: &str = \"§\";",
        "api_key=SecretStr(\"§\")",
        "password=\"\"\"§\"\"\"",
        "**Password**: §",
        "**Password:** §",
        "`password`: §",
        "API key: §",
        "password:\u{a0}§",
        "password:\n  §\nuser: a",
        "Your password:\r\n§\r\nBye",
        "x {\"password\":\n \"§\"}",
        "db:\n  password: |\n    §\n  user: a",
        "curl -H 'Cookie: §' x",
        "pass=§",
        "secrets: §",
        "SECRET_KEY_BASE=§",
        "PASSWORD_PROD=§",
        "password1=§",
        "OPENAI_KEY=§",
        "x {\"name\":\"DB_PASSWORD\",\"value\":\"§\"}",
        "- name: DB_PASSWORD\n  value: §",
        "x [[\"X-Api-Key\",\"§\"]]",
        "define('DB_PASSWORD','§');",
        "<password>§</password>",
        "curl -u admin:§ https://x.test",
        "CREATE USER a WITH PASSWORD '§';",
        "input(\"Password: \"); token = \"§\"",
        "http://proxy:80/?to=postgres://u:§@db",
    ] {
        assert_eq!(mask(&template.replace('§', &noise(22))), template.replace('§', "***"));
    }
    assert_eq!(mask(r#"password: "two \" words" end"#), r#"password: "***" end"#);
    assert_eq!(mask("password=hunter&more, then"), "password=***, then");
    assert_eq!(mask("url postgres://u:p@ss@host/db"), "url postgres://u:***@host/db");
    assert_eq!(mask(&format!("-----BEGIN {}-----\n{}", "PRIVATE KEY", noise(64))), "***");
}

#[test]
fn no_part_of_an_unusual_value_is_left() {
    for (template, value) in [
        ("password=§", "hunter(2024)"),
        ("password=§", "abc[1]xyz"),
        ("password=§", ":x9Yz!"),
        ("password=§", "my_password"),
        ("password: §\nuser: a", "correct horse battery staple"),
        ("my password: §\nThanks", "correct horse battery staple"),
        ("password: >-\n  §\nuser: a", "one¤\n\n  two¤"),
        ("see \"passwords\": § there", "[\"¤\", \"¤\"]"),
        ("Cookie: §\nHost: a", "sessionid=¤; other=¤"),
        ("Set-Cookie: §", "sid=¤"),
        ("APP_KEY=§", "base64:¤"),
        ("Authorization: Bearer §", "12|¤"),
        ("(Authorization: Bearer §)", "ab!¤"),
        ("Bearer §", "12|¤"),
        ("Bearer §", "secret-token"),
        ("Bearer §", "mysecrettoken"),
        ("postgres://u:§@db/x", "ab/¤"),
        ("/find?to=§&page=2", "a%40example.com"),
        ("developer_token=§", "1234567890"),
        ("password=§", "bytes:¤"),
        ("an odd \" and \"token\":\"§\"", ")¤"),
        ("avatars/§", "a@example.com.png"),
        ("§: hello", "a@example.com"),
    ] {
        let text = template.replace('§', &value.replace('¤', &noise(16)));
        let masked = template.replace('§', "***");
        assert_eq!(mask(&text), masked);
        assert_eq!(mask(&masked), masked, "masking again changes nothing");
    }
}

#[test]
fn prose_and_code_come_through_unchanged() {
    for text in [
        "The bearer of this letter has a basic understanding of Bearer tokens and Basic authentication.",
        "The secret: keep it simple. Reset your password before the token expires. Authorization: required.",
        "max_tokens=256, \"total_tokens\": 9, token_count = 3, tokenizer: bpe",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, id 123e4567-e89b-12d3-a456-426614174000",
        "let token = lexer.next(); if token == Token::End { return; }",
        "struct Login { password: String, secret: Option<String>, token: &str }",
        "client = OpenAI(api_key=os.environ[\"KEY\"], token=token); self.secret = None",
        "npm i left-pad@1.3.0 @types/node; @decorator; risk-assessment-for-the-next-quarter; sk-learn-based-pipelines-are-fine",
        "http://localhost:8080/a?page=2&keyword=x and password: ${DB_PASSWORD}",
        "print(\"Password: \") ; x = 1\nmore",
        "input(\"Enter password: \")\nprint(\"done\")",
        "token = next_token; password = user.password; pad_token = tokenizer.eos_token",
        "token: u32, token = tokens[0], password = getpass()",
        "if not token:\n    return\nclass Token:\n    \"\"\"A word.\"\"\"",
        "PASSWORD=\nPASSWORD_MIN_LENGTH=8\nPWD=/home/me",
        "fetch(url, {credentials: \"include\"}); for(i=0;key=a[i];i++)",
        "git@github.com:a/b.git logo@2x.png W@x.transpose() http://localhost:4873/@scope/a",
        "docker run -u 1000:1000 app; login <token> now",
        "Forgot password: click here",
        "Bearer JWT tokens and bearer responsibilities",
        "The secret: consistency matters",
        "use --token to authenticate",
    ] {
        assert_eq!(mask(text), text);
    }
}

#[test]
fn objects_are_masked_by_key_in_depth_and_inside_strings() {
    let inner = json!({"args": json!({"credentials": {"user": "u"}, "n": 1}).to_string()}).to_string();
    let content =
        json!({"apiKey": 1234, "a@b.example": [{"Password": ["x"], "max_tokens": 5, "token": null}], "nested": inner});
    let inner = json!({"args": json!({"credentials": "***", "n": 1}).to_string()}).to_string();
    assert_eq!(
        redacted(content),
        json!({"apiKey": "***", "***": [{"Password": "***", "max_tokens": 5, "token": null}], "nested": inner})
    );
    assert_eq!(
        redacted_text(r#"[1e999, 12345678901234567890123, "\ud800 a\u0040b.example"]"#),
        "[1e999, 12345678901234567890123, \"\u{fffd}\u{fffd}\u{fffd} ***\"]"
    );
}

#[test]
fn a_secret_is_found_by_any_of_its_usual_names() {
    for key in
        ["password_confirmation", "newPassword2", "SecretString", "secretValue", "dbPass", "private_key_pem", "cookies"]
    {
        assert_eq!(redacted(json!({key: noise(16)})), json!({key: "***"}));
        assert_eq!(mask(&format!("{key}={}", noise(16))), format!("{key}=***"));
    }
    let pairs = |value: &str| json!([{"name": "DB_PASSWORD", "value": value}, [["Accept", "*/*"], ["X-Api-Key", value]], {"Authorization": value}]);
    assert_eq!(redacted(pairs(&noise(16))), pairs("***"));
}

#[test]
fn measures_and_lists_of_names_stay() {
    let content = json!({
        "input_cost_per_token": 1e-6, "time_to_first_token": 1200, "pass": 12, "required": ["password", "email"],
    });
    assert_eq!(redacted(content.clone()), content);
    assert_eq!(redacted(json!({"pass": 123_456, "token": 123_456})), json!({"pass": "***", "token": "***"}));
}

#[test]
fn keys_that_become_equal_are_numbered() {
    let masked = json!({"***": {"***": 0}, "*** (2)": 1, "*** (3)": 2, "*** (4)": 3});
    assert_eq!(redacted(json!({"a@x.test": {"b@x.test": 0}, "*** (2)": 1, "c@x.test": 2, "***": 3})), masked);
    assert_eq!(redacted(masked.clone()), masked);
}

#[test]
fn a_cut_never_leaves_half_a_secret() {
    for lead in 1_960..2_001 {
        let stored = redacted(json!(format!("{} ghp_{} {}", "é".repeat(lead), noise(36), "x".repeat(100))));
        let stored = stored.as_str().unwrap();
        assert!(!stored.contains('g') && stored.ends_with("…[cut]") && stored.chars().count() == 2_006, "{stored}");
        assert_eq!(redacted(json!(stored)), stored, "filtering again changes nothing");
    }
}

/// At this size a quadratic search would not end; the benchmark measures the rate.
#[test]
fn hostile_text_is_masked_to_its_end() {
    for unit in [
        "a",
        "a@",
        "a@a.",
        "token=a(",
        "token=a&",
        "\"token\":[",
        "password:\\\\\\\"",
        "://a:",
        "eyJaaaaaaaa",
        "sk-",
        "Bearer ",
        "-----BEGIN ",
        "key",
        "<token>",
        "token:\n",
        "PWD=/a ",
        "://a:1/",
        "a%40",
        "1 ",
        "+49 1234 ",
        "AB12 ",
        "(1",
        "mysql -p ",
        "password is ",
        "password=a b ",
        "value:a",
        "key=",
        "\"password: \")",
    ] {
        let text = format!("{}\"\n] end@mail.example", unit.repeat(200_000 / unit.len()));
        assert!(!mask(&text).contains("end@"), "{unit}");
    }
}

/// `§` in the template stands for the value.
#[track_caller]
fn assert_masked(template: &str, value: &str) {
    let masked = template.replace('§', "***");
    assert_eq!(mask(&template.replace('§', value)), masked, "{value}");
    assert_eq!(mask(&masked), masked, "masking again changes nothing");
}
