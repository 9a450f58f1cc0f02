//! What an instruction does: either one node of a tape, or a product fused with the sum that uses
//! it.
//!
//! Most of an instruction's time goes into loads and stores, so a fused instruction takes little
//! longer than a simple one.

use crate::operator::tape::{Binary, Node, Symbol};

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Node(Node),
    /// `term + product`.
    Add(Symbol, FusedProduct),
    /// `term - product`.
    Subtract(Symbol, FusedProduct),
}

/// A product inside a fused instruction. It is rounded before it is added, so fusing does not
/// change the result.
#[derive(Clone, Copy)]
pub(super) struct FusedProduct {
    pub factors: [Symbol; 2],
    /// Whether zero times inf or NaN must give zero in this product.
    pub has_strong_zeros: bool,
}

impl FusedProduct {
    pub fn of(node: Node) -> Option<Self> {
        let Node::Binary(kind @ (Binary::Mul | Binary::StrongZeroProduct), p, q) = node else {
            return None;
        };
        Some(Self { factors: [p, q], has_strong_zeros: kind == Binary::StrongZeroProduct })
    }
}

impl Operation {
    /// The operation for `node`, fused with a product if possible. `absorb` returns the product
    /// that computes an operand, provided that nothing else needs that operand.
    pub fn fused(node: Node, absorb: impl Fn(Symbol) -> Option<FusedProduct>) -> Self {
        let fused = match node {
            Node::Binary(Binary::Add, p, q) => {
                let onto = |term, other| Some(Self::Add(term, absorb(other)?));
                onto(p, q).or_else(|| onto(q, p))
            }
            Node::Binary(Binary::Sub, p, q) => absorb(q).map(|product| Self::Subtract(p, product)),
            _ => None,
        };
        fused.unwrap_or(Self::Node(node))
    }

    pub fn for_each_operand(self, mut visit: impl FnMut(Symbol)) {
        match self {
            Self::Node(node) => node.for_each_operand(visit),
            Self::Add(term, product) | Self::Subtract(term, product) => {
                visit(term);
                product.factors.into_iter().for_each(visit);
            }
        }
    }
}

/// How many times each operation's value is used, counting `results` and the operations that they
/// depend on.
pub(super) fn uses(operations: &[Operation], results: impl Iterator<Item = Symbol>) -> Vec<usize> {
    let mut uses = vec![0; operations.len()];
    results.for_each(|result| uses[result.0] += 1);
    for (index, operation) in operations.iter().enumerate().rev() {
        if uses[index] > 0 {
            operation.for_each_operand(|operand| uses[operand.0] += 1);
        }
    }
    uses
}
