//! Finds e-mail addresses, and the credentials that can be recognised by their format.
//!
//! Each rule scans the text separately. In a single alternation, a branch that reads far and fails, beside one that
//! matches at once, would make the search quadratic.

use std::{ops::Range, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use regex::Regex;

use super::{extents::shift, patterns::compile, secret_names::STEM, words::is_plain_word};

const VENDOR_KEYS: &[&str] = &[
    r"sk-(?:proj|svcacct|admin|ant|or|lf)-[\w-]{16,}", // OpenAI, Anthropic, OpenRouter, Langfuse
    r"(?:sk|pk-lf|rk)-[\w-]{20,}",                     // OpenAI and those that copy it, LiteLLM
    r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}|1//0[\w-]{30,}|AQ\.Ab[\w-]{30,}", // Google
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}|ABSK[A-Za-z0-9+/=]{40,}|bedrock-api-key-[A-Za-z0-9+/=]{20,}", // AWS
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",  // GitHub
    r"gl(?:pat|dt|rt|rtr|cbt|ptt|ft|ffct|imt|agent|oas|soat|wt)-[\w.-]{16,}|GR1348941[\w-]{20,}", // GitLab
    r"(?:xox[a-z]|xapp|xoxe\.xox[a-z])-[A-Za-z0-9-]{10,}|hooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{20,}",
    r"discord(?:app)?\.com/api/webhooks/[\w/-]{20,}", // Discord
    r"(?:bot)?[0-9]{8,10}:AA[\w-]{30,}",              // Telegram
    r"[srp]k_(?:live|test|prod)_[A-Za-z0-9]{10,}|whsec_[A-Za-z0-9+/=]{20,}", // Stripe
    r"(?:hf|api_org)_[A-Za-z0-9]{30,}",               // Hugging Face
    r"npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|rubygems_[a-f0-9]{40,}|dckr_(?:pat|oat)_[\w-]{20,}", // registries
    r"(?:gsk_|r8_|xai-|pplx-|fw_|csk-|tvly-(?:dev-|prod-)?)[A-Za-z0-9]{20,}", // Groq, Replicate, xAI and others
    r"(?:nvapi-|pcsk_|lsv2_(?:pt|sk)_|tgp_v1_)[\w-]{30,}", // NVIDIA, Pinecone, LangSmith, Together
    r"SG\.[\w-]{16,32}\.[\w-]{30,}|SK[0-9a-f]{32}|key-[0-9a-f]{32}", // SendGrid, Twilio, Mailgun
    r"do[opr]_v1_[a-f0-9]{40,}|dapi[a-f0-9]{32}|hv[sbr]\.[\w-]{24,}|sbp_[a-f0-9]{40}|sb_secret_[\w-]{20,}", // clouds
    r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}|ATATT3[\w=-]{30,}|(?:lin_api|ntn|secret)_[A-Za-z0-9]{40,}", // SaaS
    r"(?:glsa_|glc_|sntry[su]_)[\w+/=]{30,}|AGE-SECRET-KEY-1[A-Z0-9]{50,}|llmgov_[a-f0-9]{40,}",
];

/// Picks the range to mask within a match, or returns `None` to leave the match alone.
type Secret = fn(&str) -> Option<Range<usize>>;

pub static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let vendor_keys = format!(r"(?-u)(?:\b|_|\\[nrt]|%[0-9A-F]{{2}})(?:{})", VENDOR_KEYS.join("|"));
    vec![
        // A block that was cut off is masked to the end.
        Rule::new(r"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z0-9 ]{0,50}-----|\z)", whole),
        Rule::new(r#"://[^\s:/"<>]*:[^\s/"<>]+@"#, url_password),
        Rule::new(r#"://[^\s:/"<>@\[]*:[^\s/"<>@]*/[^\s"<>@]*@"#, url_password_with_slash),
        Rule::new(r#"\s(?:-u ?|--user[ =])["']?(?-u:[\w.@-]+):[^\s"'`$/][^\s"'`]*"#, user_option),
        Rule::new(r"(?-u)eyJ[\w-]{8,}\.[\w-]{2,}\.[\w.-]*", whole),
        // These match two keys of Azure and one of Discord. They have no fixed prefix, so they would slow `VENDOR_KEYS`
        // down.
        Rule::new(r"(?-u)[\w~.-]{3}[0-9]Q~[\w~.-]{30,}", whole),
        Rule::new(r"(?-u)[A-Za-z0-9]+JQQJ9[A-Za-z0-9]{20,}", whole).only_with("JQQJ9"),
        Rule::new(r"(?-u)\b[MNO][A-Za-z0-9]{23,25}\.[\w-]{6}\.[\w-]{27,}", whole),
        Rule::new(&vendor_keys, vendor_key),
        Rule::new(
            r#"(?i-u)authorization\\?["']?[ \t]{0,8}[:=][ \t]{0,8}\\?["']?(?:[a-z]{3,9} +)?[\w.~+/=:!|*-](?:[!-~--["'`\\<>,;&]]*[\w~+/=!|*-])?"#,
            authorization,
        ),
        Rule::new(r"(?i-u)\b(?:bearer|basic)[ \t]+[\w.~+/=-]+(?:[|!#$%*:@]+[\w.~+/=-]+)*", scheme_value),
        Rule::new(
            r#"[?&;](?i-u:key|sig|signature|code|auth|jwt|pass|session|sessionid|x-(?:amz|goog)-(?:signature|credential))=[^\s&#"'<>]+"#,
            query_value,
        ),
        Rule::new(
            r"[\p{L}\p{M}\p{N}_%+-][\p{L}\p{M}\p{N}._%+'-]*(?:@|%40)(?:[\p{L}\p{M}\p{N}-]+\.)+\p{L}[\p{L}\p{M}\p{N}-]*[\p{L}\p{M}\p{N}](?::|\(\))?",
            address,
        ).only_with("@|%40"),
    ]
});

pub struct Rule {
    pattern: Regex,
    secret: Secret,
    clue: Option<Regex>,
}

impl Rule {
    fn new(pattern: &str, secret: Secret) -> Self {
        Self { pattern: compile(pattern), secret, clue: None }
    }

    /// Runs the rule only on text that contains `clue`, a part of every match that is far quicker to search for.
    fn only_with(self, clue: &str) -> Self {
        Self { clue: Some(compile(clue)), ..self }
    }

    pub fn secrets(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let matches = self.clue.as_ref().is_none_or(|clue| clue.is_match(text)).then(|| self.pattern.find_iter(text));
        matches.into_iter().flatten().filter_map(|found| Some(shift((self.secret)(found.as_str())?, found.start())))
    }
}

fn whole(found: &str) -> Option<Range<usize>> {
    Some(0..found.len())
}

fn url_password(found: &str) -> Option<Range<usize>> {
    Some(found[1..].find(':')? + 2..found.len() - 1)
}

/// Spares a port and a path, as in `localhost:4873/@scope`.
fn url_password_with_slash(found: &str) -> Option<Range<usize>> {
    let password = url_password(found)?;
    let port = found[password.clone()].split(['/', '?']).next()?;
    port.parse::<u16>().is_err().then_some(password)
}

/// Masks the password in `curl -u name:password`, but spares `docker run -u 1000:1000`.
fn user_option(found: &str) -> Option<Range<usize>> {
    let (user, _) = found.split_once(':')?;
    let is_uid = user.rsplit([' ', '=']).next()?.parse::<u16>().is_ok();
    (!is_uid).then_some(user.len() + 1..found.len())
}

/// Spares statements, as in `for(i=0;key=a[i];i++)`.
fn query_value(found: &str) -> Option<Range<usize>> {
    let is_code = found.starts_with(';') && found.contains(['[', '(']);
    (!is_code).then_some(found.find('=')? + 1..found.len())
}

/// Spares Git remotes, images such as `logo@2x.png`, and products such as `W@x.transpose()`.
fn address(found: &str) -> Option<Range<usize>> {
    let is_image = found.rsplit_once('.').is_some_and(|(name, ending)| {
        (name.ends_with("@2x") || name.ends_with("@3x")) && ["png", "jpg", "jpeg", "gif", "webp"].contains(&ending)
    });
    let is_remote = found.starts_with("git@") && found.ends_with(':');
    (!is_image && !is_remote && !found.ends_with("()")).then(|| 0..found.trim_end_matches(':').len())
}

/// Spares hyphenated prose and names that only start like a key, such as `sk-learn-based-pipelines`.
fn vendor_key(found: &str) -> Option<Range<usize>> {
    let is_words =
        found.split(['-', '_']).all(|word| word.len() < 15 && word.bytes().all(|byte| byte.is_ascii_lowercase()));
    let lead = match found.as_bytes()[0] {
        b'_' => 1,
        b'\\' => 2,
        b'%' => 3,
        _ => 0,
    };
    (!is_words).then_some(lead..found.len())
}

/// Masks the value of an `Authorization` header. After a scheme anything is a credential; without one, a plain word is
/// prose or code.
fn authorization(found: &str) -> Option<Range<usize>> {
    let value = found.split_once([':', '='])?.1.trim_start_matches([' ', '\t', '\\', '"', '\'']);
    let (scheme, credential) = value.rsplit_once(' ').unwrap_or(("", value));
    let is_scheme =
        ["bearer", "basic", "token", "bot", "apikey"].iter().any(|known| scheme.trim().eq_ignore_ascii_case(known));
    (is_scheme || !is_plain_word(credential)).then(|| found.len() - credential.len()..found.len())
}

/// "Basic" and "bearer" are English words too, so what follows must look like a credential.
fn scheme_value(found: &str) -> Option<Range<usize>> {
    let (scheme, value) = found.rsplit_once([' ', '\t'])?;
    let is_credential = if scheme.trim().eq_ignore_ascii_case("basic") {
        let decoded = STANDARD_NO_PAD
            .decode(value.trim_end_matches(['=', '.']))
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok());
        let is_long_code = value.len() >= 16 && value.contains(|c: char| c.is_ascii_digit() || c == '=');
        is_long_code || (!is_plain_word(value) && decoded.is_some_and(|pair| pair.contains(':')))
    } else {
        !is_prose_after_bearer(scheme, value.trim_end_matches('.'))
    };
    is_credential.then(|| found.len() - value.len()..found.len())
}

/// A token can be a plain word too. After a capitalised `Bearer`, only a short or a common word counts as prose.
fn is_prose_after_bearer(scheme: &str, word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    let is_usual =
        ["token", "jwt", "auth", "authentication", "authorization", "scheme", "header", "value", "credential"]
            .contains(&lower.trim_end_matches('s'));
    let max_length = if scheme.starts_with('b') { "responsibilities".len() } else { "bonds".len() };
    let is_word = word.len() <= max_length && word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    is_usual || (is_word && !STEM.is_match(word))
}
