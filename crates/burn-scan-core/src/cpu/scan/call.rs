//! What a scan is asked to do, and the checks that make it safe to run.

use crate::{
    Dtype, Program, Traits, View,
    kernel::Role,
    shape::{Dims, broadcasts_to, is_countable, resized},
};

/// A scan or a reduction along one axis.
///
/// Its operands are the inputs and then the initial state. Its results are the outputs and then the
/// last state. If there are fewer inputs than an element has numbers, the remaining numbers are
/// zero. Numbers of the initial state that have no operand come from [`Program::start`].
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The operator or the recurrence.
    pub program: &'a Program,
    /// The shape that all operands broadcast to.
    pub shape: &'a [usize],
    /// The axis to scan along.
    pub axis: usize,
    /// Whether it runs from the last element to the first.
    pub reverse: bool,
    /// Whether each output comes from the state before its step, and not the state after it.
    pub exclusive: bool,
    /// How many of the operands are inputs.
    pub inputs: usize,
    /// Whether each element has its position along the axis as an extra number, after the inputs.
    pub positions: bool,
    /// Whether only the last state's output is returned, and not one for each step.
    pub reduces: bool,
    /// The dtype of each output, or nothing if only the state is wanted.
    pub outputs: &'a [Dtype],
    /// The dtype of the last state, if it is returned.
    pub state: Option<Dtype>,
    /// Whether the operator's partial derivatives are constant, so that its gradient needs no
    /// operands.
    pub additive: bool,
    /// Whether each output depends on its own element alone, so that any order of steps will do.
    pub elementwise: bool,
    /// Whether to save checkpoints, because a backward pass will follow.
    pub keeps_checkpoints: bool,
}

impl<'a> Call<'a> {
    /// A scan with no options, and an input for each number of an element.
    #[inline]
    pub fn plain(
        program: &'a Program,
        shape: &'a [usize],
        axis: usize,
        outputs: &'a [Dtype],
    ) -> Self {
        Self {
            program,
            shape,
            axis,
            reverse: false,
            exclusive: false,
            inputs: program.traits().elements,
            positions: false,
            reduces: false,
            outputs,
            state: None,
            additive: false,
            elementwise: false,
            keeps_checkpoints: false,
        }
    }

    pub(super) fn length(&self) -> usize {
        self.shape[self.axis]
    }

    pub(super) fn state_shape(&self) -> Dims<usize> {
        resized(self.shape, self.axis, 1)
    }

    pub(super) fn has_output_for_each_step(&self) -> bool {
        !self.reduces && !self.outputs.is_empty()
    }

    /// Whether the program supports this call's options. A recurrence has an output only at each
    /// step and must run in order, so it cannot be exclusive, reducing or elementwise.
    pub(super) fn suits_a_program_with(&self, traits: &Traits) -> bool {
        traits.regroups || !(self.exclusive || self.reduces || self.elementwise)
    }

    /// The role of an operand, and which of that role's numbers it is.
    #[inline]
    pub(super) fn role_of(&self, operand: usize) -> (Role, usize) {
        match operand.checked_sub(self.inputs) {
            None => (Role::Input, operand),
            Some(number) => (Role::Before, number),
        }
    }

    #[track_caller]
    pub(super) fn check(&self, traits: &Traits, operands: &[View], resets: Option<&View>) {
        assert!(
            self.axis < self.shape.len()
                && is_countable(self.shape)
                && (1..=traits.elements - usize::from(self.positions)).contains(&self.inputs)
                && [0, traits.outputs].contains(&self.outputs.len())
                && !(self.elementwise && (self.reduces || self.state.is_some()))
                && self.suits_a_program_with(traits),
            "this is no valid scan: {self:?}",
        );
        for (index, operand) in operands.iter().enumerate() {
            self.check_operand(traits, index, operand.shape());
            let dtype = operand.dtype();
            assert!(dtype.is_float() == traits.float, "the program does not take {dtype:?}");
        }
        if let Some(mask) = resets {
            self.check_operand(traits, 0, mask.shape());
        }
    }

    #[track_caller]
    pub(super) fn check_operand(&self, traits: &Traits, index: usize, shape: &[usize]) {
        assert!(index < self.inputs + traits.states, "there are too many operands for {self:?}");
        assert!(
            broadcasts_to(shape, self.shape) && (index < self.inputs || shape[self.axis] == 1),
            "operand {index} has shape {shape:?}, which does not fit a scan of {:?} along axis {}",
            self.shape,
            self.axis,
        );
    }
}
