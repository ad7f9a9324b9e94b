//! `verify FILE DIGEST`: does the file prove knowledge of a message with this SHA-256 digest?
use proofmill_local::{Circuit, Statement};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().collect();
    let [_, file, digest] = &args[..] else { return Err("usage: verify FILE DIGEST".into()) };
    let statement = Statement::new(&Circuit::built_in("sha256")?).public_values([digest]);
    statement.verify(&std::fs::read(file)?)?;
    println!("valid");
    Ok(())
}
