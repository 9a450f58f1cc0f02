//! Reverse-mode differentiation of single f64 numbers, so that a plain loop gives its own gradients.

use std::{
    cell::RefCell,
    ops::{Add, Mul, Sub},
};

use super::array::{Array, Expected, Shape, indices};

/// A record of a computation. For each number it holds up to two parents, each as the parent's
/// index and the number's derivative with respect to that parent.
#[derive(Default)]
pub struct Graph(RefCell<Vec<[(usize, f64); 2]>>);

#[derive(Clone, Copy)]
pub struct Number<'a> {
    graph: &'a Graph,
    index: usize,
    pub value: f64,
}

/// The elements of an array, as leaves of the graph. Indexing broadcasts on axes of size 1.
pub struct Leaves<'a> {
    graph: &'a Graph,
    array: &'a Array,
    /// The index of each element's node in the graph.
    places: Array,
}

const NO_PARENT: (usize, f64) = (0, 0.0);

impl Graph {
    fn push(&self, value: f64, parents: [(usize, f64); 2]) -> Number<'_> {
        let mut nodes = self.0.borrow_mut();
        nodes.push(parents);
        Number { graph: self, index: nodes.len() - 1, value }
    }

    pub fn constant(&self, value: f64) -> Number<'_> {
        self.push(value, [NO_PARENT; 2])
    }

    pub fn leaves<'a>(&'a self, array: &'a Array) -> Leaves<'a> {
        let values = array.values.iter().map(|&value| self.constant(value).index as f64).collect();
        Leaves { graph: self, array, places: Array { shape: array.shape, values } }
    }

    pub fn sum<'a>(&'a self, terms: Vec<Number<'a>>) -> Number<'a> {
        terms.into_iter().fold(self.constant(0.0), Add::add)
    }

    /// Returns the gradient of `loss` with respect to each array of leaves. The magnitude of each
    /// derivative is the sum of the absolute values of its terms.
    pub fn gradients(&self, loss: Number, leaves: &[Leaves]) -> Vec<Expected> {
        let nodes = self.0.borrow();
        let mut sums = vec![(0.0, 0.0); nodes.len()];
        sums[loss.index].0 = 1.0;
        for (index, parents) in nodes.iter().enumerate().rev() {
            for &(parent, slope) in parents.iter().filter(|&&parent| parent != NO_PARENT) {
                let term: f64 = sums[index].0 * slope;
                sums[parent] = (sums[parent].0 + term, sums[parent].1 + term.abs());
            }
        }
        let gradient = |leaves: &Leaves| {
            let mut gradient = Expected::zeros(leaves.shape());
            for index in indices(leaves.shape()) {
                let (value, magnitude) = sums[leaves.at(index).index];
                gradient.add(index, value, magnitude);
            }
            gradient
        };
        leaves.iter().map(gradient).collect()
    }
}

impl<'a> Leaves<'a> {
    pub fn shape(&self) -> Shape {
        self.array.shape
    }

    pub fn at(&self, index: Shape) -> Number<'a> {
        Number { graph: self.graph, index: self.places[index] as usize, value: self.array[index] }
    }
}

impl Number<'_> {
    pub fn exp(self) -> Self {
        self.graph.push(self.value.exp(), [(self.index, self.value.exp()), NO_PARENT])
    }
}

impl Add for Number<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.graph.push(self.value + other.value, [(self.index, 1.0), (other.index, 1.0)])
    }
}

impl Sub for Number<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.graph.push(self.value - other.value, [(self.index, 1.0), (other.index, -1.0)])
    }
}

impl Mul for Number<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.graph
            .push(self.value * other.value, [(self.index, other.value), (other.index, self.value)])
    }
}
