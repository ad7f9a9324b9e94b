//! The Solidity functions that turn a statement into the inputs of a contract's `verifyProof`.

use super::boolean::PACKED_BYTES;

/// Returns the functions for a circuit whose public input and output have this many bytes, or with `None` for `mimc`.
pub(super) fn source(public_bytes: Option<[usize; 2]>) -> String {
    let context = include_str!("context.sol.in");
    let Some([input, output]) = public_bytes else { return context.into() };
    let [input_count, output_count] = [input, output].map(|bytes| bytes.div_ceil(PACKED_BYTES));
    let packing = include_str!("packing.sol.in")
        .replace("{input_bytes}", &input.to_string())
        .replace("{output_bytes}", &output.to_string())
        .replace("{output_index}", &input_count.to_string())
        .replace("{context_index}", &(input_count + output_count).to_string())
        .replace("{count}", &(input_count + output_count + 1).to_string());
    [context, &packing].concat()
}
