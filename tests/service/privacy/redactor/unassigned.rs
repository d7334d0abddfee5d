//! Secrets that are not assigned to a key, but that a reader would recognise.

use super::*;

#[test]
fn a_secret_that_is_told_or_passed_to_a_program_is_masked() {
    for (template, value) in [
        ("my password is §", "sesame"),
        ("Hi, my new password is §. Can you log in?", "open sesame"),
        ("my password is § and it fails", "correct horse battery staple"),
        ("The password for the wifi is §, thanks", "Tr0ub4dor&3"),
        ("the passphrase was \"§\" before", "wrong again"),
        ("use the password \"§\" there", "sesame"),
        ("my pw is §", "hunter2"),
        ("Your PIN is §.", "4821"),
        ("the API key is §", "¤"),
        ("mysql -u root -p§ shop", "sesame"),
        ("mysqldump -h db \\\n  -p'§' shop", "a b;c"),
        ("run `sshpass -p § ssh a`", "sesame"),
        ("docker login -u a -p §", "¤"),
        ("redis-cli -h cache -a § ping", "¤"),
        ("x {\"value\": \"§\", \"name\": \"password\"}", "open sesame"),
        ("- value: §\n  name: DB_PASSWORD", "¤"),
        ("<add value=\"§\" key=\"ApiKey\"/>", "¤"),
        ("x {\"key\": \"§\"}", "¤"),
        ("password=§", "open sesame"),
        ("user=a password=§ host=db", "open sesame"),
        ("DB_PASSWORD=§\nDB_USER=a", "open sesame"),
        ("PGPASSWORD=§ psql -l", "sesame"),
        ("password=§ is what I typed", "sesame"),
        ("db:\n  secret: §\n  user: a", "open sesame"),
    ] {
        assert_masked(template, &value.replace('¤', &noise(24)));
    }
    let fields =
        |value: &str| json!([{"value": value, "name": "password"}, {"Value": value, "Key": "apiKey"}, {"key": value}]);
    assert_eq!(redacted(fields(&noise(24))), fields("***"));
}

#[test]
fn talk_about_secrets_stays() {
    for text in [
        "My password is wrong. The password is too short, and your password was changed. The password is not set.",
        "The password is case sensitive.",
        "A password is something you know. The password is sent in the clear. The token is valid. The secret is love.",
        "the spin is 1234; the pin is loose",
        "mysql -u root -p shop; mysql -p$PASSWORD; mysql -e x | mkdir -pv a; docker run --name mysql -p3306:3306 a",
        "- name: HOST\n  value: db\n- name: DB_PASSWORD\n  valueFrom: x",
        "key=user_profile_settings_2024 key: 123e4567-e89b-12d3-a456-426614174000",
        "private_key: *mut u8, secret: crate::Secret",
    ] {
        assert_eq!(mask(text), text);
    }
    let content = json!([{"key": "reports/2024-01-31.csv"}, {"value": "db", "name": "host"}, {"key": 7}]);
    assert_eq!(redacted(content.clone()), content);
}
