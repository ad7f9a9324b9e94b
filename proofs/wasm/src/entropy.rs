//! Random bytes from the host, which takes them from `crypto.getRandomValues`.

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// Fills the bytes, or else throws, which ends the module's call.
    fn fill_random(bytes: *mut u8, length: usize);
}

/// The `getrandom` crate calls this when it is built with its `custom` back end.
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(
    bytes: *mut u8,
    length: usize,
) -> Result<(), getrandom::Error> {
    // SAFETY: `getrandom` gives a buffer of this length, and the host writes only within it.
    unsafe { fill_random(bytes, length) };
    Ok(())
}
