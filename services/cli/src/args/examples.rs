//! The examples at the end of each `--help`. A test parses every line.

pub(super) const OVERALL: &str = r#"proofmill prove sha256 --text "my secret" -o secret.proof
proofmill inspect secret.proof
proofmill serve
proofmill prove --help"#;

pub(super) const BY_COMMAND: [(&str, &str); 23] = [
    (
        "prove",
        r#"proofmill prove sha256 --input message.bin --context "order 17" -o order.proof
proofmill prove sha256 --system vole --batch jobs.jsonl -o proofs
proofmill prove circuit.zkey --input input.json --format snarkjs
proofmill prove machine/proving.key --program fibonacci.s --tape 10 -o fibonacci.proof
proofmill prove sha256 --text "my secret" --server http://127.0.0.1:50051 --no-wait"#,
    ),
    (
        "verify",
        r#"proofmill verify order.proof --circuit sha256 --public DIGEST --context "order 17"
proofmill verify proof.json --circuit verification_key.json --public-file public.json
proofmill verify --batch proofs.jsonl"#,
    ),
    ("gpu", "proofmill gpu"),
    ("inspect", "proofmill inspect order.proof"),
    (
        "jobs",
        "proofmill jobs list --state failed --server http://127.0.0.1:50051
proofmill jobs list --circuit merkle --label order=17 --since 2h --limit 20 --data-dir data
proofmill jobs get ID --database-url postgres://db/proofmill
proofmill jobs proof ID -o order.proof --data-dir data",
    ),
    (
        "circuits",
        "proofmill circuits check adult.zk
proofmill circuits inputs keys/verifying.key --public DIGEST --context-hex 0xADDRESS
proofmill circuits add merkle circuit.zkey circuit.wasm --data-dir data
proofmill circuits export merkle -o verification_key.json --data-dir data",
    ),
    (
        "groth16",
        "proofmill groth16 setup circuit.r1cs powers.ptau circuit_0000.zkey
proofmill groth16 fullprove input.json circuit.wasm circuit.zkey proof.json public.json
proofmill groth16 verify verification_key.json public.json proof.json",
    ),
    (
        "zkey",
        r#"proofmill zkey contribute circuit_0000.zkey circuit.zkey --name="First contributor"
proofmill zkey verify circuit.r1cs powers.ptau circuit.zkey
proofmill zkey export solidityverifier circuit.zkey verifier.sol
proofmill zkey export soliditycalldata public.json proof.json"#,
    ),
    (
        "wtns",
        "proofmill wtns calculate circuit.wasm input.json witness.wtns
proofmill wtns check circuit.r1cs witness.wtns",
    ),
    ("r1cs", "proofmill r1cs info circuit.r1cs"),
    (
        "setup",
        "proofmill setup sha256 --param length=32 -o keys
proofmill setup adult.zk --curve bn254 -o keys
proofmill setup tinyram --param word-bits=32 -o machine",
    ),
    ("compare", "proofmill compare --rounds 15,255 --out comparison"),
    (
        "serve",
        "proofmill serve --data-dir data
proofmill serve --workers 0 --database-url postgres://db/proofmill --redis-url redis://cache",
    ),
    ("worker", "proofmill worker --database-url postgres://db/proofmill --redis-url redis://cache"),
    ("migrate", "proofmill migrate --database-url postgres://db/proofmill"),
    ("keys", "proofmill keys create --tenant acme --label billing --expires 90d --data-dir data"),
    (
        "tenants",
        "proofmill tenants set acme --max-queued-jobs 1000 --data-dir data
proofmill tenants usage --since 2030-01-01 --until 2030-01-31 --csv --data-dir data > january.csv",
    ),
    ("status", "proofmill status --watch --database-url postgres://db/proofmill"),
    ("workers", "proofmill workers list --database-url postgres://db/proofmill"),
    ("seal-keys", "proofmill seal-keys --database-url postgres://db/proofmill"),
    ("bench", "proofmill bench sha256 --threads 2"),
    ("load", "proofmill load --jobs 500 --server http://127.0.0.1:50051"),
    (
        "completions",
        "proofmill completions bash > ~/.local/share/bash-completion/completions/proofmill",
    ),
];

pub(super) fn section(lines: &str) -> String {
    lines.lines().fold("Examples:".into(), |text, line| text + "\n  " + line)
}
