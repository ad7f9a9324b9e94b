"""Uses an installed wheel. The script `wheel` runs this."""

import hashlib
from pathlib import Path

from proofmill import AsyncClient, Claim, Client, local

assert Client("127.0.0.1:1") and AsyncClient("127.0.0.1:1")
proof = local.prove("sha256", b"abc")
assert local.verify(Claim(proof.file, "sha256", [hashlib.sha256(b"abc").hexdigest()]))
assert not local.verify(Claim(proof.file, "sha256", [hashlib.sha256(b"abd").hexdigest()]))
Path("abc.proof").write_bytes(proof.file)
