//! Montgomery arithmetic without branches, for moduli of four to six limbs whose top bit is clear.
#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

use ark_ff::{BigInt, Field, Fp, MontBackend, MontConfig};

use super::Arithmetic;

/// The constants that the assembly kernels read through the pointer `{m}`.
#[repr(C)]
struct Modulus<const N: usize> {
    limbs: [u64; N],
    /// Added in place of `limbs` to a result that is already in range.
    zero: [u64; N],
    /// `-1 / modulus`, modulo 2^64.
    inverse: u64,
}

/// Emits one carry chain that adds or subtracts the limbs in memory at `$from`.
macro_rules! chain {
    ($first:literal, $then:literal, $from:literal, $low:ident $zero:literal $($t:ident $i:literal)*) => {
        concat!(
            $first, " {", stringify!($low), "}, [", $from, "]\n",
            $($then, " {", stringify!($t), "}, [", $from, " + 8*", $i, "]\n",)*
        )
    };
}

/// Adds the modulus if the last subtraction borrowed.
macro_rules! undo_borrow {
    ($($limbs:tt)*) => {
        concat!("lea rax, [{m} + 8*{n}]\n", "cmovc rax, {m}\n", chain!("add", "adc", "rax", $($limbs)*))
    };
}

/// Brings a number below twice the modulus into range.
macro_rules! reduce {
    ($($limbs:tt)*) => {
        concat!(chain!("sub", "sbb", "{m}", $($limbs)*), undo_borrow!($($limbs)*))
    };
}

/// Computes `t = (t + a * b[row] + k * modulus) / 2^64`, for the `k` that makes the division exact.
/// The low halves of the products carry through the overflow flag, and the high halves through the
/// carry flag. The macro takes each limb together with the limb below it.
macro_rules! row {
    ($row:literal, $top:ident, $(($below:ident $t:ident $i:literal))*) => {
        concat!(
            "mov rdx, [{b} + 8*", $row, "]\n",
            "xor eax, eax\n",
            "mulx {high}, rax, [{a}]\n",
            "adox {t0}, rax\n",
            $(
                "adcx {", stringify!($t), "}, {high}\n",
                "mulx {high}, rax, [{a} + 8*", $i, "]\n",
                "adox {", stringify!($t), "}, rax\n",
            )*
            "mov eax, 0\n",
            "adcx {high}, rax\n",
            "adox {high}, rax\n",

            "mov rdx, [{m} + 16*{n}]\n",
            "imul rdx, {t0}\n",
            // The lowest limb becomes zero, which carries unless the limb was already zero.
            "or rax, -1\n",
            "adcx rax, {t0}\n",
            "mulx {t0}, rax, [{m}]\n",
            $(
                "adcx {", stringify!($below), "}, {", stringify!($t), "}\n",
                "mulx {", stringify!($t), "}, rax, [{m} + 8*", $i, "]\n",
                "adox {", stringify!($below), "}, rax\n",
            )*
            "mov eax, 0\n",
            "adcx {", stringify!($top), "}, rax\n",
            "adox {", stringify!($top), "}, {high}\n",
        )
    };
}

/// Defines `plus`, `minus` and `times` for one number of limbs. Each kernel reads `N` limbs of its
/// operands, so `N` must equal that number.
macro_rules! kernels {
    ($name:ident, [$($t:ident $i:literal)*], $row:ident) => {
        mod $name {
            use super::{Modulus, asm};

            #[inline(always)]
            pub(super) fn plus<const N: usize>(mut t: [u64; N], b: &[u64; N], m: &Modulus<N>) -> [u64; N] {
                assert!(N == [$($i),*].len());
                // SAFETY: it reads only `b` and `m`, whose sizes were just checked.
                unsafe {
                    asm!(
                        chain!("add", "adc", "{b}", $($t $i)*), reduce!($($t $i)*),
                        $($t = inout(reg) t[$i],)* b = in(reg) b, m = in(reg) m, n = const N,
                        out("rax") _, options(pure, readonly, nostack),
                    );
                }
                t
            }

            #[inline(always)]
            pub(super) fn minus<const N: usize>(mut t: [u64; N], b: &[u64; N], m: &Modulus<N>) -> [u64; N] {
                assert!(N == [$($i),*].len());
                // SAFETY: it reads only `b` and `m`, whose sizes were just checked.
                unsafe {
                    asm!(
                        chain!("sub", "sbb", "{b}", $($t $i)*), undo_borrow!($($t $i)*),
                        $($t = inout(reg) t[$i],)* b = in(reg) b, m = in(reg) m, n = const N,
                        out("rax") _, options(pure, readonly, nostack),
                    );
                }
                t
            }

            /// # Safety
            /// The processor must have BMI2 and ADX.
            #[inline(always)]
            pub(super) unsafe fn times<const N: usize>(a: &[u64; N], b: &[u64; N], m: &Modulus<N>) -> [u64; N] {
                assert!(N == [$($i),*].len());
                let mut t = [0; N];
                // SAFETY: it reads only `a`, `b` and `m`, whose sizes were just checked.
                unsafe {
                    asm!(
                        $($row!($i),)* reduce!($($t $i)*),
                        $($t = inout(reg) t[$i],)* a = in(reg) a, b = in(reg) b, m = in(reg) m,
                        high = out(reg) _, n = const N, out("rax") _, out("rdx") _,
                        options(pure, readonly, nostack),
                    );
                }
                t
            }
        }
    };
}

macro_rules! row_of_four {
    ($row:literal) => { row!($row, t3, (t0 t1 1) (t1 t2 2) (t2 t3 3)) };
}

macro_rules! row_of_five {
    ($row:literal) => { row!($row, t4, (t0 t1 1) (t1 t2 2) (t2 t3 3) (t3 t4 4)) };
}

macro_rules! row_of_six {
    ($row:literal) => { row!($row, t5, (t0 t1 1) (t1 t2 2) (t2 t3 3) (t3 t4 4) (t4 t5 5)) };
}

kernels!(four, [t0 0 t1 1 t2 2 t3 3], row_of_four);
kernels!(five, [t0 0 t1 1 t2 2 t3 3 t4 4], row_of_five);
kernels!(six, [t0 0 t1 1 t2 2 t3 3 t4 4 t5 5], row_of_six);

#[inline(always)]
fn modulus<P: MontConfig<N>, const N: usize>() -> &'static Modulus<N> {
    &const {
        assert!(P::MODULUS.0[N - 1] < u64::MAX / 2 - 1, "the kernels drop the top carry");
        Modulus { limbs: P::MODULUS.0, zero: [0; N], inverse: P::INV }
    }
}

#[cold]
#[inline(never)]
fn library_product<F: Field>(a: &F, b: &F) -> F {
    *a * b
}

impl<P: MontConfig<N>, const N: usize> Arithmetic for Fp<MontBackend<P, N>, N> {
    #[inline(always)]
    fn plus(&self, other: &Self) -> Self {
        Self::new_unchecked(BigInt(match N {
            4 => four::plus(self.0.0, &other.0.0, modulus::<P, N>()),
            5 => five::plus(self.0.0, &other.0.0, modulus::<P, N>()),
            6 => six::plus(self.0.0, &other.0.0, modulus::<P, N>()),
            _ => return *self + other,
        }))
    }

    #[inline(always)]
    fn minus(&self, other: &Self) -> Self {
        Self::new_unchecked(BigInt(match N {
            4 => four::minus(self.0.0, &other.0.0, modulus::<P, N>()),
            5 => five::minus(self.0.0, &other.0.0, modulus::<P, N>()),
            6 => six::minus(self.0.0, &other.0.0, modulus::<P, N>()),
            _ => return *self - other,
        }))
    }

    #[inline(always)]
    fn times(&self, other: &Self) -> Self {
        let has_adx = is_x86_feature_detected!("adx") && is_x86_feature_detected!("bmi2");
        Self::new_unchecked(BigInt(match N {
            // SAFETY: the guard checks the processor.
            4 if has_adx => unsafe { four::times(&self.0.0, &other.0.0, modulus::<P, N>()) },
            // SAFETY: the guard checks the processor.
            5 if has_adx => unsafe { five::times(&self.0.0, &other.0.0, modulus::<P, N>()) },
            // SAFETY: the guard checks the processor.
            6 if has_adx => unsafe { six::times(&self.0.0, &other.0.0, modulus::<P, N>()) },
            _ => library_product(self, other).0.0,
        }))
    }
}

#[inline(always)]
pub(super) fn prefetch<T: ?Sized>(value: &T) {
    let (start, last) = (std::ptr::from_ref(value).cast::<i8>(), size_of_val(value) - 1);
    for line in 0..=last.div_ceil(64) {
        let offset = (64 * line).min(last);
        // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(offset)) };
    }
}
