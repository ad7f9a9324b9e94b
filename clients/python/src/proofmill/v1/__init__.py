"""The messages of `proofmill.v1`, generated from its protos."""
