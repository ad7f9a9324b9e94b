from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class Statement(_message.Message):
    __slots__ = ("circuit", "verifier_hash", "system", "params", "public_values", "context", "security_bits", "trusted_setup", "benchmark_only", "notes")
    class ParamsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CIRCUIT_FIELD_NUMBER: _ClassVar[int]
    VERIFIER_HASH_FIELD_NUMBER: _ClassVar[int]
    SYSTEM_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_VALUES_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    SECURITY_BITS_FIELD_NUMBER: _ClassVar[int]
    TRUSTED_SETUP_FIELD_NUMBER: _ClassVar[int]
    BENCHMARK_ONLY_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    circuit: str
    verifier_hash: str
    system: str
    params: _containers.ScalarMap[str, str]
    public_values: _containers.RepeatedScalarFieldContainer[str]
    context: bytes
    security_bits: int
    trusted_setup: bool
    benchmark_only: bool
    notes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, circuit: _Optional[str] = ..., verifier_hash: _Optional[str] = ..., system: _Optional[str] = ..., params: _Optional[_Mapping[str, str]] = ..., public_values: _Optional[_Iterable[str]] = ..., context: _Optional[bytes] = ..., security_bits: _Optional[int] = ..., trusted_setup: _Optional[bool] = ..., benchmark_only: _Optional[bool] = ..., notes: _Optional[_Iterable[str]] = ...) -> None: ...

class SnarkjsProof(_message.Message):
    __slots__ = ("proof_json", "public_json")
    PROOF_JSON_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_JSON_FIELD_NUMBER: _ClassVar[int]
    proof_json: str
    public_json: str
    def __init__(self, proof_json: _Optional[str] = ..., public_json: _Optional[str] = ...) -> None: ...

class Reason(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: str
    message: str
    def __init__(self, code: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...
