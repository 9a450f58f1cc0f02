//! Tests that misusing an op panics at the caller's line, with a message that names the op, the
//! rule that was broken and the offending values.

use std::{
    cell::RefCell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use burn::tensor::{Bool, DType, Device, Int, Tensor};
use burn_scan::*;

thread_local! {
    static PANIC_FILE: RefCell<String> = RefCell::default();
}

/// Runs `misuse`, and returns the message of its panic and the file that the panic points to.
fn panic_of<R>(misuse: impl FnOnce() -> R) -> (String, String) {
    static RECORD_FILES: Once = Once::new();
    RECORD_FILES.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PANIC_FILE.set(info.location().unwrap().file().into());
            report(info);
        }));
    });
    let payload = panic::catch_unwind(AssertUnwindSafe(misuse)).err().expect("misuse must panic");
    (*payload.downcast().unwrap(), PANIC_FILE.take())
}

#[track_caller]
fn refused<R>(expected: &str, misuse: impl FnOnce() -> R) {
    let (message, file) = panic_of(misuse);
    assert!(message.starts_with(expected), "{message}");
    assert_eq!(file, file!(), "{message}");
}

fn ones<const D: usize>(shape: [usize; D]) -> Tensor<D> {
    Tensor::ones(shape, &Device::flex())
}

#[test]
fn axes() {
    refused("cumsum: axis 5 is out of range for shape [3, 0, 2]; use -3 to 2", || {
        cumsum(ones([3, 0, 2]), 5)
    });
    refused("logcumsumexp: axis -3 is out of range for shape [0, 3]", || {
        logcumsumexp(ones([0, 3]), -3)
    });
    refused("windowed_cumprod_sum: axis 1 is out of range", || {
        windowed_cumprod_sum(ones([2]), ones([2]), 1)
    });
    refused("associative_scan: axis 2 is out of range", || {
        associative_scan(ones([2]), 2, |p, q| p + q)
    });
}

#[test]
fn shapes() {
    let (x, along) = (|| ones([2, 3]), || Scan::along(1));
    refused("linear_recurrence: the shapes [[2, 4], [2, 3]] do not broadcast", || {
        linear_recurrence(ones([2, 4]), x(), 1)
    });
    refused(
        "cumsum: the initial state has shape [2, 3], which does not broadcast to [2, 1]",
        || cumsum(x(), along().initial(x())),
    );
    refused("cummax: the initial state has shape [2], but needs the rank of [2, 3]", || {
        cummax(x(), along().initial(ones([2])))
    });
    refused("complex_recurrence: the initial state takes 2 tensor(s), got 1", || {
        complex_recurrence((x(), x()), (x(), x()), along().initial(ones([2, 1])))
    });
    let mask = Tensor::<2, Bool>::from_data([[true, false]], &Device::flex());
    refused("cumprod: the reset mask has shape [1, 2], which does not broadcast to [2, 3]", || {
        cumprod(x(), along().resets(mask))
    });
}

/// Four axes of 2^16 make 2^64 elements, a count that wraps around to 0 in a `usize`.
#[test]
fn sizes_past_any_memory() {
    const SIZE: usize = 1 << 16;
    let along = |axis| ones::<4>(std::array::from_fn(|own| if own == axis { SIZE } else { 1 }));
    let too_large = |op: &str| format!("{op}: {:?} has more elements than any memory", [SIZE; 4]);
    refused(&too_large("complex_recurrence"), || {
        complex_recurrence((along(0), along(1)), (along(2), along(3)), 0)
    });
    refused(&too_large("windowed_cumprod_sum"), || {
        let x = along(0).expand([SIZE, SIZE, 1, 1]);
        windowed_cumprod_sum(x, along(2), Window::along(0).weights(along(3)))
    });
    let view = || ones([1; 4]).expand([SIZE; 4]);
    refused(&too_large("array_reduce"), || array_reduce(view(), [1], Reduce::Sum));
    refused(&too_large("associative_scan"), || associative_scan(view(), 0, |p, q| p + q));
    refused(&too_large("associative_reduce"), || associative_reduce(view(), [1], |p, q| p + q));
}

#[test]
fn dtypes_and_devices() {
    let (x, counts) = (|| ones([3]), || Tensor::<1, Int>::ones([1], &Device::flex()));
    refused("linear_recurrence: an input is f64, but the values are f32", || {
        linear_recurrence(x().cast(DType::F64), x(), 0)
    });
    refused("cumsum: the initial state is i32, but the values are f32", || {
        cumsum(x(), Scan::along(0).initial(counts()))
    });
    refused("windowed_cumprod_sum: `y` is f16, but the values are f32", || {
        windowed_cumprod_sum(x(), x().cast(DType::F16), 0)
    });
    refused("array_reduce: Mean needs floats, got i32", || {
        array_reduce(counts(), [1], Reduce::Mean)
    });
    refused("linear_recurrence: an input is on", || {
        linear_recurrence(Tensor::ones([3], &Device::ndarray()), x(), 0)
    });
    refused("gradient check: differences need f64, but an output is f32", || {
        check_gradients(x(), |x| x.cast(DType::F32))
    });
}

#[test]
fn windows() {
    let sum = |y, window| windowed_cumprod_sum(ones([2, 3]), ones(y), window);
    refused("windowed_cumprod_sum: `y` has 4 starts on axis 1, but `x` has only 3", || {
        sum([2, 4], Window::along(1))
    });
    refused("windowed_cumprod_sum: the shapes [[2, 3], [5, 3]] do not broadcast", || {
        sum([5, 3], Window::along(1))
    });
    refused("windowed_cumprod_sum: the length is 2, but `weights` has size 3", || {
        sum([2, 3], Window::along(1).length(2).weights(ones([1, 3])))
    });
    refused("windowed_cumprod_sum: the length is 0", || sum([2, 3], Window::along(1).length(0)));
}

#[test]
fn series_and_banks() {
    let modes = Modes { centres: ones([3]), log_widths: ones([3]), mixing: None };
    let series =
        GaussianSeries { curves: Some((modes, ones([1, 3, 4]))), slopes: None, intercepts: None };
    refused("gaussian_series: there are 3 modes but 2 columns", || {
        gaussian_series(ones([5, 2]), series.clone())
    });
    refused("gaussian_series: `slopes` has shape [2, 3], but needs [1, 3]", || {
        gaussian_series(
            ones([5, 3]),
            GaussianSeries { slopes: Some(ones([2, 3])), ..series.clone() },
        )
    });
    let poles = StablePoles { log_rates: ones([2]), angles: ones([2]) };
    let bank = |residues| PoleBank { poles: poles.clone(), residues: ones(residues) };
    refused("pole_bank: `residues` has shape [2, 3], but needs [2, 2]", || {
        pole_bank(ones([5]), bank([2, 3]), 0)
    });
    refused("pole_bank: the initial state has shape [3], which does not broadcast to [2]", || {
        pole_bank(ones([5]), bank([2, 2]), Scan::along(0).initial((ones([3]), ones([3]))))
    });
    refused("InputBank::extend: `taps` has shape [4, 2], but needs [3, 2]", || {
        InputBank { poles: poles.clone(), taps: ones([4, 2]), levels: None }.extend(
            ones([3, 1, 5]),
            None,
            &mut None,
        )
    });
}

#[test]
fn targets() {
    let x = || ones([2, 3, 7]);
    refused(
        "array_reduce: cannot reduce [2, 3, 7] to [1, 3, 8]: shapes align on the right",
        || array_reduce(x(), [1, 3, 8], Reduce::Sum),
    );
    refused("array_reduce: cannot reduce [2, 3, 7] to [1, 2, 3, 7]: the target's rank", || {
        array_reduce(x(), [1, 2, 3, 7], Reduce::Sum)
    });
    refused("array_reduce: axis 1 of [2, 0] is empty", || {
        array_reduce(ones([2, 0]), [2, 1], Reduce::Max)
    });
    refused("array_reduce_with: axis 0 of [0] is empty", || {
        array_reduce_with(ones([0]), [1], |p, q| p + q)
    });
    refused("associative_reduce: axis 0 of [0] is empty", || {
        associative_reduce(ones([0]), [1], |p, q| p + q)
    });
}

#[test]
fn closures() {
    refused("associative_scan: a closure has no identity", || {
        associative_scan(ones([2]), Scan::along(0).exclusive(), |p, q| p + q)
    });
    refused("associative_scan: needs tensors with one size on axis 0, got sizes [2, 3]", || {
        associative_scan((ones([2]), ones([3])), 0, |p, _| p)
    });
    let (message, _) = panic_of(|| associative_scan(ones([4]), 0, |p, q| (p + q).sum()));
    assert!(
        message.contains(file!()) && message.ends_with("turned [(F32, [2])] into [(F32, [1])]"),
        "{message}"
    );
}

#[test]
fn a_recurrence_is_not_exclusive() {
    struct Latest;
    #[operator]
    impl Recurrence<1, 1, 1> for Latest {
        fn start(&self) -> [f64; 1] {
            [0.0]
        }

        fn step<N: Real>(&self, state: [N; 1], input: [N; 1]) -> ([N; 1], [N; 1]) {
            (input, state)
        }
    }
    refused("recur: a recurrence has no output before its step", || {
        recur(Latest, [ones([3])], Scan::along(0).exclusive())
    });
    let two = Scan::along(0).initial([ones([1]), ones([1])]);
    refused("recur: the initial state takes 1 tensor(s), got 2", || {
        recur(Latest, [ones([3])], two)
    });
}

#[test]
fn sequence_models() {
    let attend = |[q, k, v]: [[usize; 4]; 3], update, along: Scan| {
        linear_attention(ones(q), ones(k), ones(v), update, along)
    };
    let (shapes, plain, along) =
        ([[2, 5, 2, 3], [2, 5, 2, 3], [2, 5, 4, 6]], Update::default, || Scan::along(1));
    refused("linear_attention: `v` has 3 heads, which is no multiple of the 2 groups", || {
        attend([shapes[0], shapes[1], [2, 5, 3, 6]], plain(), along())
    });
    refused("linear_attention: `k` has shape [2, 5, 2, 1], but needs [2, 5, 2, 3]", || {
        attend([shapes[0], [2, 5, 2, 1], shapes[2]], plain(), along())
    });
    refused(
        "linear_attention: the log decay has shape [2, 5, 4, 6], but needs [2, 5, 4, 3]",
        || attend(shapes, plain().log_decay(ones(shapes[2])), along()),
    );
    refused(
        "linear_attention: the low-rank `a` has shape [2, 4, 2, 3], but needs [2, 5, 2, 3]",
        || attend(shapes, plain().low_rank(ones([2, 4, 2, 3]), ones(shapes[1])), along()),
    );
    refused("linear_attention: the steps must be on axis 1", || {
        attend(shapes, plain(), Scan::along(2))
    });
    refused("linear_attention: the output includes the current step", || {
        attend(shapes, plain(), along().exclusive())
    });
    refused(
        "linear_attention: the initial state has shape [2, 4, 6, 3], but needs [2, 4, 3, 6]",
        || attend(shapes, plain(), along().initial(ones([2, 4, 6, 3]))),
    );

    let select = |a: Tensor<2>, along: Scan| {
        selective_scan(ones([2, 5, 6]), ones([2, 5, 6]), a, ones([2, 5, 3]), ones([2, 5, 3]), along)
    };
    refused("selective_scan: `a` has shape [3, 6], but needs [6, 3]", || {
        select(ones([3, 6]), along())
    });
    refused("selective_scan: `a` is f64, but the values are f32", || {
        select(ones([6, 3]).cast(DType::F64), along())
    });
    refused("selective_scan: the reset mask has shape [2, 5, 1], but needs [2, 5]", || {
        select(ones([6, 3]), along().resets(ones([2, 5, 1]).equal_elem(0.0)))
    });
}
