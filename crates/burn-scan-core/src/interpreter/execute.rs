//! Runs instructions. Each one loops over a whole slab, which spreads the cost of decoding it.

use fearless_simd::Simd;

use super::{
    code::Instruction,
    operation::{FusedProduct, Operation},
    registers::{Frame, Register},
};
use crate::{
    operator::tape::{Binary, Comparison, Node, Unary},
    simd::{Custom, Domain, Isa, Pack, with_target},
};

/// How derivatives are multiplied. With `Strong` zeros, zero times inf or NaN is zero, and a
/// product costs three times as much.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Zeros {
    Plain,
    Strong,
}

impl Zeros {
    #[inline(always)]
    pub fn matter_to(self, product: FusedProduct) -> bool {
        self == Self::Strong && product.has_strong_zeros
    }
}

/// The context in which instructions run.
#[derive(Clone, Copy)]
pub(super) struct Machine<'a> {
    pub isa: Isa,
    /// The register of each node.
    pub registers: &'a [Register],
    pub frame: Frame,
}

impl Machine<'_> {
    /// Runs the instructions, computing at least the first `words` words of each result.
    #[inline(never)]
    pub unsafe fn execute(self, instructions: &[Instruction], words: usize, zeros: Zeros) {
        with_target!(
            Some(self.isa),
            cfg!(unoptimised),
            |simd: Target| simd.vectorize(
                #[inline(always)]
                move || on::<<Custom as Domain>::Vector<Target>>(self, instructions, words, zeros)
            ),
            || on::<f64>(self, instructions, words, zeros)
        );
    }
}

#[inline(always)]
unsafe fn on<P: Pack>(
    Machine { registers, frame, .. }: Machine,
    instructions: &[Instruction],
    words: usize,
    zeros: Zeros,
) {
    let count = words.div_ceil(P::WIDTH);
    for &Instruction { operation, result } in instructions {
        let result = frame.packs::<P>(result);
        macro_rules! each_pack {
            ([$($operand:ident: $type:ty),*] $value:expr) => {{
                $(let $operand = frame.packs::<P>(registers[$operand.0]);)*
                for index in 0..count {
                    $(let $operand: $type = $operand.read(index);)*
                    result.write(index, $value);
                }
            }};
        }
        // Each function gets a loop of its own, so that no loop has a `match` inside it.
        macro_rules! each_function {
            ($chosen:ident: $kind:ident::{$($function:ident),*}, $operands:tt) => {
                match $chosen {
                    $($kind::$function => each_function!($kind::$function, $operands),)*
                }
            };
            ($function:expr, ($($operand:ident),*)) => {
                each_pack!([$($operand: P),*] $function.apply($($operand),*))
            };
        }
        macro_rules! with_product {
            ($term:ident $sign:tt $product:ident) => {{
                let [p, q] = $product.factors;
                match zeros.matter_to($product) {
                    true => each_pack!([$term: P, p: P, q: P] $term $sign p.strong_zero_product(q)),
                    false => each_pack!([$term: P, p: P, q: P] $term $sign p * q),
                }
                continue;
            }};
        }
        let node = match operation {
            Operation::Add(term, product) => with_product!(term + product),
            Operation::Subtract(term, product) => with_product!(term - product),
            Operation::Node(node) => node,
        };
        match node {
            Node::Argument(_) => unreachable!("arguments are loaded"),
            Node::Constant(bits) => each_pack!([] P::splat(bits)),
            Node::Unary(function, p) => {
                each_function!(function: Unary::{Neg, Abs, Exp, ExpM1, Ln, Ln1p, Sqrt, Sin, Cos, Round}, (p));
            }
            Node::Binary(Binary::StrongZeroProduct, p, q) if zeros == Zeros::Plain => {
                each_pack!([p: P, q: P] p * q);
            }
            Node::Binary(function, p, q) => {
                each_function!(function: Binary::{Add, Sub, Mul, Div, StrongZeroProduct, WithGradientOf}, (p, q));
            }
            Node::Compare(function, p, q) => {
                each_function!(function: Comparison::{Less, AtMost, Equal}, (p, q));
            }
            Node::And(p, q) => each_pack!([p: P::Mask, q: P::Mask] p & q),
            Node::Or(p, q) => each_pack!([p: P::Mask, q: P::Mask] p | q),
            Node::Not(p) => each_pack!([p: P::Mask] !p),
            Node::Select(mask, p, q) => {
                each_pack!([mask: P::Mask, p: P, q: P] P::select(mask, p, q))
            }
        }
    }
}
