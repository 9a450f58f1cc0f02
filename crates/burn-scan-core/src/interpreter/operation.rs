//! What an instruction does: one node of a tape, or a product and the sum that it goes into.
//!
//! An instruction's time goes into loads and stores, so one that does two things takes little longer.

use crate::operator::tape::{Binary, Node, Symbol};

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Node(Node),
    /// `term + product`.
    Add(Symbol, FusedProduct),
    /// `term - product`.
    Subtract(Symbol, FusedProduct),
}

/// It is rounded before it is used, as it would be on its own.
#[derive(Clone, Copy)]
pub(super) struct FusedProduct {
    pub factors: [Symbol; 2],
    /// Whether it is one in which zero beats inf and NaN.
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
    /// `absorb` gives the product behind an operand, if nothing else needs that operand.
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

/// How often each operation is used, by `results` and by the operations that lead to those.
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
