//! The built-in functions, from libraries.

use aes::Aes128Enc;
use aes::cipher::BlockCipherEncrypt;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::interpreter::Value::{self, Bool, Bytes, Number};

pub(super) fn hash(name: &str, message: &[u8]) -> Vec<u8> {
    match name {
        "blake3" => blake3::hash(message).as_bytes().into(),
        "keccak256" => sha3::Keccak256::digest(message).to_vec(),
        "sha1" => sha1::Sha1::digest(message).to_vec(),
        "sha256" => Sha256::digest(message).to_vec(),
        "sha3_256" => sha3::Sha3_256::digest(message).to_vec(),
        _ => panic!("{name} is no function"),
    }
}

fn big_endian<'a>(bytes: impl Iterator<Item = &'a u8>) -> u128 {
    bytes.fold(0, |number, &byte| number << 8 | u128::from(byte))
}

fn encrypt(key: &Value, block: u128) -> [u8; 16] {
    let mut block = block.to_be_bytes().into();
    Aes128Enc::new_from_slice(key.bytes()).unwrap().encrypt_block(&mut block);
    block.into()
}

pub(super) fn built_in(name: &str, arguments: &[Value]) -> Value {
    let width = arguments.iter().find_map(Value::width).unwrap_or(32);
    let wrapped = |number: u128| Number(number % (1 << width), Some(width));
    match (name, arguments) {
        ("aes128", [key, block]) => Bytes(encrypt(key, big_endian(block.bytes().iter())).into()),
        ("aes128_ctr", [key, counter, data]) => {
            let first = big_endian(counter.bytes().iter());
            let stream = (0..).flat_map(|index| encrypt(key, first.wrapping_add(index)));
            Bytes(data.bytes().iter().zip(stream).map(|(byte, pad)| byte ^ pad).collect())
        }
        ("be" | "le", [Value::Array(items)]) => Bytes(
            items
                .iter()
                .flat_map(|item| built_in(name, std::slice::from_ref(item)).bytes().to_vec())
                .collect(),
        ),
        ("be", [number]) => Bytes(number.number().to_be_bytes()[16 - width / 8..].into()),
        ("le", [number]) => Bytes(number.number().to_le_bytes()[..width / 8].into()),
        ("from_be", [Bytes(bytes)]) => Number(big_endian(bytes.iter()), Some(8 * bytes.len())),
        ("from_le", [Bytes(bytes)]) => {
            Number(big_endian(bytes.iter().rev()), Some(8 * bytes.len()))
        }
        ("contains", [Bytes(text), Bytes(part)]) => {
            Bool(part.is_empty() || text.windows(part.len()).any(|it| it == part))
        }
        ("hmac_sha256", [key, message]) => {
            let mac = Hmac::<Sha256>::new_from_slice(key.bytes()).unwrap();
            Bytes(mac.chain_update(message.bytes()).finalize().into_bytes().to_vec())
        }
        ("len", [list]) => Number(list.items().len() as u128, Some(32)),
        ("rotate_right", [Number(number, _), Number(by, _)]) => {
            wrapped(number >> by | number << (width as u128 - by))
        }
        ("wrapping_add", [a, b]) => wrapped(a.number() + b.number()),
        _ => Bytes(hash(name, arguments[0].bytes())),
    }
}
