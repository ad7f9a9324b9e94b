//! `sqlx::migrate!` does not see a file that is added later.

fn main() {
    println!("cargo::rerun-if-changed=postgres");
    println!("cargo::rerun-if-changed=sqlite");
}
