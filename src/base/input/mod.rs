//! Reads JSON into checked types, and names every fault by its JSON pointer. Good input takes one
//! plain pass; only what fails it is read again, to learn where and why.

mod fault;
mod flaw;
mod reader;
mod shapes;
mod trail;

use serde::{Deserialize, de::DeserializeOwned};
use validator::Validate;

pub use fault::{Fault, Position, add_new, broken_rule, violations};
pub use shapes::{Bounded, Fields, MOST_ENTRIES, Object, Scalar, list, object, or_default};

use flaw::Flaw;
use reader::Reader;
use trail::Trail;

/// A larger record is not searched for further faults, as each takes another pass.
const LARGEST_SEARCHED: usize = 64 << 10;
const MOST_FAULTS_OF_A_RECORD: usize = 32;

/// Reads one object, or says what is wrong with it.
pub fn read<T: DeserializeOwned + Validate>(json: &str) -> Result<T, Vec<Fault>> {
    match read_around_faults(json) {
        (Some(value), faults) if faults.is_empty() => Ok(value),
        (_, faults) => Err(faults),
    }
}

/// Reads one object and stops at its first fault.
pub fn read_until_fault<T: DeserializeOwned + Validate>(json: &str) -> Result<T, Fault> {
    let value = deserialize(json)?;
    violations(&value).into_iter().next().map_or(Ok(value), Err)
}

/// Gives the faults together with what is left of the object, so that further checks can run on it.
pub fn read_around_faults<T: DeserializeOwned + Validate>(json: &str) -> (Option<T>, Vec<Fault>) {
    match serde_json::from_str(json) {
        Ok(Object(value)) => {
            let faults = violations(&value);
            (Some(value), faults)
        }
        Err(_) => search(json),
    }
}

pub fn deserialize<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Fault> {
    serde_json::from_str(json).map(|Object(value)| value).map_err(|_| {
        let trail = Trail::default();
        trail.conclude(&follow::<T>(json, &trail).err().unwrap_or(Flaw::Malformed)).0
    })
}

/// Reads the parameters of a query string.
pub fn read_query<T: DeserializeOwned + Validate>(query: &str) -> Result<T, Vec<Fault>> {
    let (pairs, trail) =
        (serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes())), Trail::textual());
    let parameters = T::deserialize(Reader(pairs, &trail)).map_err(|flaw| vec![trail.conclude(&flaw).0])?;
    let faults = violations(&parameters);
    if faults.is_empty() { Ok(parameters) } else { Err(faults) }
}

fn follow<'a, T: Deserialize<'a>>(json: &'a str, trail: &Trail) -> Result<T, Flaw> {
    let mut parser = serde_json::Deserializer::from_str(json);
    let Object(value) = Object::deserialize(Reader(&mut parser, trail))?;
    parser.end().map(|()| value).map_err(|_| Flaw::Malformed)
}

/// Serde stops at the first fault. Passing over the field that holds it brings up the next.
fn search<T: DeserializeOwned + Validate>(json: &str) -> (Option<T>, Vec<Fault>) {
    let (mut trail, mut faults) = (Trail::default(), Vec::new());
    loop {
        // That a skipped field is missing or empty only follows from its own fault.
        let is_news = |fault: &Fault| !trail.skipped.contains(&fault.pointer);
        let (fault, field) = match follow(json, &trail) {
            // The first pass has the last word on what is good.
            Ok(_) if faults.is_empty() => trail.conclude(&Flaw::Malformed),
            Ok(value) => {
                faults.extend(violations(&value).into_iter().filter(is_news));
                return (Some(value), faults);
            }
            Err(flaw) => trail.conclude(&flaw),
        };
        faults.extend(Some(fault).filter(is_news));
        let may_go_on = json.len() <= LARGEST_SEARCHED && trail.skipped.len() < MOST_FAULTS_OF_A_RECORD;
        match field {
            Some(field) if may_go_on && !trail.skipped.contains(&field) => trail.skipped.push(field),
            _ => return (None, faults),
        }
    }
}
