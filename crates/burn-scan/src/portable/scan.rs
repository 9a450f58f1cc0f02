//! Runs any scan or reduction by the algorithms of the closure scans, with the operator's tapes as
//! the closure.

use burn::{
    backend::{
        Dispatch, TensorMetadata,
        ops::{BoolTensorOps, FloatTensorOps, IntTensorOps},
    },
    tensor::DType,
};
use burn_scan_core::{
    Number,
    operator::{MOST_INPUTS, Regrouping, Tapes, tape::Tape},
};

use super::{recur::recur, replay::replay};
use crate::{
    call::ScanCall,
    closures::sweeps::Sequence,
    dtype::stored_as,
    erased::{Erased, ErasedOps, by_kind, cat},
};

pub(crate) fn scan(operands: Vec<Erased>, resets: Option<Erased>, call: &ScanCall) -> Vec<Erased> {
    let Tapes { step, regrouping: Some(regrouping) } = call.program.tapes() else {
        return recur(operands, resets, call);
    };
    let axes = [call.axis; MOST_INPUTS + 1];
    let (scanner, elements) = Scanner::new(operands, resets, call, step, regrouping);
    let mut elements = Sequence { members: elements, axes: &axes };
    let empty = call.shape.num_elements() == 0;
    let reverse = call.reverse && !empty;
    if reverse {
        elements = elements.flip();
    }

    let combine = &mut |earlier, later| scanner.combine(earlier, later);
    let (output_states, last) = if empty {
        let last = scanner.apply(scanner.identity_of(&elements.members));
        (if call.reduces { last.clone() } else { scanner.apply(elements.members) }, last)
    } else if call.reduces {
        let last = scanner.apply(elements.reduce(combine).members);
        (last.clone(), last)
    } else {
        let resets = elements.members.last().filter(|last| last.dtype().is_bool()).cloned();
        let members = scanner.apply(elements.scan(combine).members);
        let mut states = Sequence { members, axes: &axes };
        let last = states.narrow(call.length() - 1..call.length()).members;
        if call.exclusive {
            states.members = scanner.before_each(&states, resets);
        }
        (if reverse { states.flip() } else { states }.members, last)
    };

    let outputs = replay(&scanner.regrouping.output, &output_states)
        .into_iter()
        .zip(call.outputs.iter().copied());
    let state = call
        .state
        .into_iter()
        .flat_map(|dtype| last.iter().map(move |number| (number.clone(), dtype)));
    outputs.chain(state).map(|(result, dtype)| narrowed(result, dtype).into_result()).collect()
}

/// An operator, with its constants as tensors. If the scan has resets, the last member of an
/// element is its reset flag.
struct Scanner<'a> {
    call: &'a ScanCall,
    step: Tape,
    regrouping: Regrouping,
    identity: Vec<Erased>,
    start: Vec<Erased>,
    initial: Vec<Erased>,
}

impl<'a> Scanner<'a> {
    /// Returns the scanner and the elements, which are cast to the working dtype and expanded to
    /// the call's shape.
    fn new(
        operands: Vec<Erased>,
        resets: Option<Erased>,
        call: &'a ScanCall,
        step: Tape,
        regrouping: Regrouping,
    ) -> (Self, Vec<Erased>) {
        let (traits, values) = (call.program.traits(), &operands[call.inputs - 1]);
        let dtype = values.dtype();
        let working = match dtype {
            _ if traits.float => values.widest_float(),
            // The dtype must also hold every position, and -1.
            _ if call.positions && dtype != DType::U64 => DType::I64,
            _ => dtype,
        };
        let widen = |operand: &Erased| operand.clone().cast(working);
        let mut elements: Vec<Erased> =
            operands[..call.inputs].iter().map(|x| widen(x).expand(&call.shape)).collect();
        let like = elements[0].clone();
        let constants = |values: &[f64]| -> Vec<Erased> {
            values.iter().map(|&value| like.constant(Number::of(value, stored_as(dtype)))).collect()
        };

        elements.extend(call.positions.then(|| like.positions(call.axis)));
        elements.extend(constants(&[0.0; MOST_INPUTS][elements.len()..traits.elements]));
        elements.extend(resets);
        let elements = elements.into_iter().map(|member| member.expand(&call.shape)).collect();

        let start = constants(&call.program.start());
        let given = operands[call.inputs..].iter().map(widen);
        let initial = given.chain(start[operands.len() - call.inputs..].iter().cloned()).collect();
        let identity = constants(&call.program.identity());
        (Self { call, step, regrouping, identity, start, initial }, elements)
    }

    fn combine(&self, mut earlier: Vec<Erased>, mut later: Vec<Erased>) -> Vec<Erased> {
        let flags = take_flag(&mut earlier).zip(take_flag(&mut later));
        let mut arguments =
            unless_reset(flags.as_ref().map(|flags| &flags.1), earlier, &self.identity);
        arguments.extend(later);
        let mut combined = replay(&self.regrouping.combine, &arguments);
        combined.extend(flags.map(|(earlier, later)| Dispatch::bool_or(earlier, later)));
        combined
    }

    /// Applies each combined prefix to the initial state, which gives the state after that prefix.
    fn apply(&self, mut prefixes: Vec<Erased>) -> Vec<Erased> {
        let was_reset = take_flag(&mut prefixes);
        let mut arguments = unless_reset(was_reset.as_ref(), self.initial.clone(), &self.start);
        arguments.extend(prefixes);
        replay(&self.step, &arguments)
    }

    fn before_each(&self, after: &Sequence, resets: Option<Erased>) -> Vec<Erased> {
        let (axis, length) = (self.call.axis, self.call.length());
        let shift = |(after, initial): (&Erased, &Erased)| {
            let initial = initial.clone().expand(&self.call.state_shape());
            cat(vec![initial, after.clone()], axis).narrow(axis, 0..length)
        };
        let shifted = after.members.iter().zip(&self.initial).map(shift).collect();
        unless_reset(resets.as_ref(), shifted, &self.start)
    }

    /// The total of an empty axis, which is the identity. It is computed from the empty tensors, so
    /// that they still get gradients.
    fn identity_of(&self, elements: &[Erased]) -> Vec<Erased> {
        let total = |(member, identity): (&Erased, &Erased)| {
            let zeros = by_kind!(member.dtype(), float_sum_dim | int_sum_dim: (member.clone(), self.call.axis));
            zeros.plus(identity.clone())
        };
        elements.iter().zip(&self.identity).map(total).collect()
    }
}

fn narrowed(result: Erased, dtype: DType) -> Erased {
    if result.dtype() != DType::U64 || dtype == DType::U64 {
        return result.cast(dtype);
    }
    // These are positions that were carried as u64. A position of -1 has wrapped around, and Burn's
    // cast would refuse it.
    let [wrapped, zero] = [-1, 0].map(|value| result.constant(Number::Int(value)));
    let nowhere = Dispatch::int_equal(result.clone(), wrapped, result.bool_dtype());
    let positions = nowhere.clone().select(zero, result).cast(dtype);
    nowhere.select(positions.constant(Number::Int(-1)), positions)
}

fn take_flag(element: &mut Vec<Erased>) -> Option<Erased> {
    element.pop_if(|last| last.dtype().is_bool())
}

fn unless_reset(resets: Option<&Erased>, kept: Vec<Erased>, fresh: &[Erased]) -> Vec<Erased> {
    let Some(resets) = resets else { return kept };
    kept.into_iter()
        .zip(fresh)
        .map(|(kept, fresh)| resets.clone().select(fresh.clone(), kept))
        .collect()
}
