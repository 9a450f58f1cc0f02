//! The block of IR that is being written, and the language that it will be compiled as.

use cubecl::ir::Scope;

// Rust's arithmetic operators cannot take a context, so the current block and its language are kept
// in thread-local variables.
scoped_tls::scoped_thread_local!(pub(super) static SCOPE: Scope);
scoped_tls::scoped_thread_local!(static LANGUAGE: Language);

/// What a kernel is compiled as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    /// CUDA or HIP, which follow IEEE 754 and number a cube's units plane by plane.
    Native,
    /// WGSL, SPIR-V or Metal. These may assume that numbers are finite, may have coarse elementary
    /// functions, and may share units among planes in any order.
    Shader,
}

/// Writes `body` as the whole of a kernel.
pub fn write_kernel(scope: &Scope, language: Language, body: impl FnOnce()) {
    LANGUAGE.set(&language, || within(scope, body));
}

pub fn language() -> Language {
    LANGUAGE.with(|language| *language)
}

/// Writes `body` at the end of `scope`.
pub(super) fn within<R>(scope: &Scope, body: impl FnOnce() -> R) -> R {
    SCOPE.set(scope, body)
}
