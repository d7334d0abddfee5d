//! An OpenID provider on loopback, which signs whatever a test asks for.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, LazyLock, Mutex, MutexGuard},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ring::{
    rand::SystemRandom,
    rsa,
    signature::{self as schemes, EcdsaKeyPair, Ed25519KeyPair, KeyPair},
};
use serde_json::{Value, json};

pub const AUDIENCE: &str = "llmgov-tests";
pub const DISCOVERY: &str = "/.well-known/openid-configuration";
pub const JWKS: &str = "/keys";

pub struct Issuer {
    pub url: String,
    /// The published keys. Tokens are signed with the last one.
    keys: Vec<Key>,
    site: Arc<Mutex<Site>>,
}

#[derive(Default)]
struct Site {
    /// The response for each path: the status with any further header lines, and the body.
    pages: std::collections::HashMap<String, (String, String)>,
    down: bool,
    closed: bool,
    fetches: usize,
}

impl Issuer {
    /// Starts a provider with one ES256 key.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mut issuer = Self { url, keys: Vec::new(), site: Arc::default() };
        issuer.serve(DISCOVERY, "200 OK", json!({"issuer": issuer.url, "jwks_uri": format!("{}{JWKS}", issuer.url)}));
        issuer.rotate();
        let site = issuer.site.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !site.lock().unwrap().closed) {
                answer(&stream, &site);
            }
        });
        issuer
    }

    /// Returns the options that make llmgov trust this provider.
    pub fn args(&self) -> [&str; 4] {
        ["--oidc-issuer", &self.url, "--oidc-audience", AUDIENCE]
    }

    /// Returns valid claims for `u-1`, overridden by `changes`. A null removes a claim.
    pub fn claims(&self, changes: Value) -> Value {
        let exp = chrono::Utc::now().timestamp() + 3600;
        let mut claims = json!({"iss": self.url, "aud": AUDIENCE, "sub": "u-1", "exp": exp});
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        claims
    }

    /// Returns a token with the claims of [`Self::claims`], signed with the newest key.
    pub fn token(&self, changes: Value) -> String {
        self.key().sign(&self.claims(changes))
    }

    pub fn key(&self) -> &Key {
        self.keys.last().unwrap()
    }

    /// Publishes a key beside the others, and signs with it from now on.
    pub fn add_key(&mut self, key: Key) {
        self.keys.push(key);
        self.serve(JWKS, "200 OK", json!({"keys": self.keys.iter().map(|key| &key.jwk).collect::<Vec<_>>()}));
    }

    /// Replaces all keys with a new one.
    pub fn rotate(&mut self) {
        self.keys.clear();
        self.add_key(Key::new("ES256"));
    }

    pub fn serve(&self, path: &str, status: &str, body: Value) {
        self.site().pages.insert(path.to_owned(), (status.to_owned(), body.to_string()));
    }

    /// While it is down, it hangs up on every request.
    pub fn set_down(&self, down: bool) {
        self.site().down = down;
    }

    /// Counts llmgov's attempts to fetch the keys, including the failed ones.
    pub fn fetches(&self) -> usize {
        self.site().fetches
    }

    fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        self.site().closed = true;
        // Wakes the thread, so that it ends.
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

fn answer(mut stream: &TcpStream, site: &Mutex<Site>) {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let mut site = site.lock().unwrap();
    site.fetches += usize::from(path == DISCOVERY);
    if !site.down {
        let (status, body) = site.pages.get(path).map_or(("404 Not Found", ""), |(status, body)| (status, body));
        let _ =
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len());
    }
}

type Signer = Box<dyn Fn(&[u8]) -> Vec<u8> + Send + Sync>;

pub struct Key {
    pub jwk: Value,
    signer: Signer,
}

impl Key {
    /// The RSA algorithms need `openssl`, since ring makes no such keys.
    pub fn new(algorithm: &str) -> Self {
        let (mut jwk, signer) = match algorithm {
            "ES256" => ecdsa("P-256", &schemes::ECDSA_P256_SHA256_FIXED_SIGNING),
            "ES384" => ecdsa("P-384", &schemes::ECDSA_P384_SHA384_FIXED_SIGNING),
            "EdDSA" => eddsa(),
            "RS256" => rsa(&schemes::RSA_PKCS1_SHA256),
            "RS384" => rsa(&schemes::RSA_PKCS1_SHA384),
            "RS512" => rsa(&schemes::RSA_PKCS1_SHA512),
            "PS256" => rsa(&schemes::RSA_PSS_SHA256),
            "PS384" => rsa(&schemes::RSA_PSS_SHA384),
            "PS512" => rsa(&schemes::RSA_PSS_SHA512),
            _ => panic!("no keys for {algorithm}"),
        };
        jwk["alg"] = algorithm.into();
        jwk["kid"] = uuid::Uuid::new_v4().to_string().into();
        Self { jwk, signer }
    }

    pub fn sign(&self, claims: &Value) -> String {
        self.sign_with_header(&json!({"typ": "at+jwt", "alg": self.jwk["alg"], "kid": self.jwk["kid"]}), claims)
    }

    pub fn sign_with_header(&self, header: &Value, claims: &Value) -> String {
        jwt(header, claims, &self.signer)
    }
}

pub fn jwt(header: &Value, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let message = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
    format!("{message}.{}", encode(sign(message.as_bytes())))
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

fn ecdsa(curve: &str, scheme: &'static schemes::EcdsaSigningAlgorithm) -> (Value, Signer) {
    let random = SystemRandom::new();
    let document = EcdsaKeyPair::generate_pkcs8(scheme, &random).unwrap();
    let pair = EcdsaKeyPair::from_pkcs8(scheme, document.as_ref(), &random).unwrap();
    let point = &pair.public_key().as_ref()[1..];
    let (x, y) = point.split_at(point.len() / 2);
    let jwk = json!({"kty": "EC", "crv": curve, "x": encode(x), "y": encode(y)});
    (jwk, Box::new(move |message| pair.sign(&random, message).unwrap().as_ref().to_vec()))
}

fn eddsa() -> (Value, Signer) {
    let pair = Ed25519KeyPair::from_seed_unchecked(&rand::random::<[u8; 32]>()).unwrap();
    let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": encode(pair.public_key())});
    (jwk, Box::new(move |message| pair.sign(message).as_ref().to_vec()))
}

fn rsa(padding: &'static dyn schemes::RsaEncoding) -> (Value, Signer) {
    static PAIR: LazyLock<rsa::KeyPair> = LazyLock::new(|| {
        let arguments = ["genpkey", "-algorithm", "RSA", "-pkeyopt", "rsa_keygen_bits:2048", "-outform", "DER"];
        let der = Command::new("openssl").args(arguments).output().expect("openssl is installed").stdout;
        // Whether `openssl` writes PKCS #1 or PKCS #8 depends on its version.
        rsa::KeyPair::from_der(&der).or_else(|_| rsa::KeyPair::from_pkcs8(&der)).unwrap()
    });
    let public = rsa::PublicKeyComponents::<Vec<u8>>::from(PAIR.public());
    let signer = move |message: &[u8]| {
        let mut signature = vec![0; PAIR.public().modulus_len()];
        PAIR.sign(padding, &SystemRandom::new(), message, &mut signature).unwrap();
        signature
    };
    (json!({"kty": "RSA", "n": encode(public.n), "e": encode(public.e)}), Box::new(signer))
}
