fn main() {
    // The migrations are compiled in by a macro, which cargo cannot see into.
    println!("cargo:rerun-if-changed=migrations");
}
