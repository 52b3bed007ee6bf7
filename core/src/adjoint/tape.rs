//! A number that records how it was computed.
//!
//! Its arithmetic is `inline(always)`, so that tests for constants fold away in a model's code.

use crate::number::{Elementary, Scalar, Tangent};
use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::atomic::{AtomicU32, Ordering};

const CONSTANT: u32 = 0;
/// The tape of a number that was computed where its inputs' tape was not recording: on another thread.
const LOST: u32 = u32::MAX;

/// A value whose change is `slope` times that of a node. Only an operation on two variables needs a new one.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    value: f64,
    slope: f64,
    node: u32,
    tape: u32,
}

/// The two nodes that a node depends on, and its derivatives by them.
#[derive(Clone, Copy)]
pub struct Node {
    pub inputs: [u32; 2],
    pub slopes: [f64; 2],
}

/// The operations of one evaluation. They are numbered after its inputs.
#[derive(Clone)]
pub struct Tape {
    id: u32,
    inputs: usize,
    pub nodes: Vec<Node>,
}

thread_local! {
    static RECORDING: RefCell<Tape> = const { RefCell::new(Tape { id: CONSTANT, inputs: 0, nodes: Vec::new() }) };
}

impl Tape {
    /// A tape whose clones, and no others, accept its inputs.
    pub fn new(inputs: usize) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self { id: 1 + COUNT.fetch_add(1, Ordering::Relaxed) % (LOST - 1), inputs, nodes: Vec::new() }
    }

    #[inline]
    pub fn input(&self, index: usize, value: f64) -> Variable {
        Variable { value, slope: 1.0, node: index as u32, tape: self.id }
    }

    /// Replaces the operations with those of `evaluate`. Returns false if there are too many to number.
    #[inline]
    pub fn record(&mut self, evaluate: impl FnOnce()) -> bool {
        self.nodes.clear();
        RECORDING.with_borrow_mut(|tape| std::mem::swap(tape, self));
        evaluate();
        RECORDING.with_borrow_mut(|tape| std::mem::swap(tape, self));
        u32::try_from(self.inputs + self.nodes.len()).is_ok()
    }

    /// Whether all operations behind `result` are here.
    #[inline]
    pub fn holds(&self, result: Variable) -> bool {
        result.tape == self.id || result.tape == CONSTANT
    }
}

impl Variable {
    /// The node that this depends on, and the derivative by it.
    #[inline(always)]
    pub fn source(self) -> Option<(usize, f64)> {
        (self.tape != CONSTANT).then_some((self.node as usize, self.slope))
    }

    #[inline(always)]
    fn unary(self, value: f64, derivative: f64) -> Self {
        Self { value, slope: self.slope * derivative, ..self }
    }

    #[inline(always)]
    fn binary(self, other: Self, value: f64, by_self: f64, by_other: f64) -> Self {
        if other.tape == CONSTANT {
            return self.unary(value, by_self);
        }
        if self.tape == CONSTANT {
            return other.unary(value, by_other);
        }
        let node =
            Node { inputs: [self.node, other.node], slopes: [self.slope * by_self, other.slope * by_other] };
        let (node, id) = RECORDING.with_borrow_mut(|tape| {
            let index = tape.inputs + tape.nodes.len();
            if tape.id == self.tape {
                tape.nodes.push(node);
            }
            (index as u32, tape.id)
        });
        Self { value, slope: 1.0, node, tape: if id == self.tape && id == other.tape { id } else { LOST } }
    }

    /// An operation that is infinitely steep in `self` gets a node of its own, since `pull` lets a zero on either
    /// side of it win, and a slope would turn that into NaN.
    #[cold]
    fn steep(self, other: Self, value: f64, [by_self, by_other]: [f64; 2]) -> Self {
        let (other, by_other) = if other.tape == CONSTANT { (self, 0.0) } else { (other, by_other) };
        self.binary(other, value, if self.slope == 0.0 { 0.0 } else { by_self }, by_other)
    }
}

impl Scalar for Variable {
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self { value, slope: 0.0, node: 0, tape: CONSTANT }
    }
    #[inline(always)]
    fn value(self) -> f64 {
        self.value
    }
    #[inline(always)]
    fn apply(self, function: Elementary) -> Self {
        let y = self.value.apply(function);
        let derivative = function.derivative(self.value, || y);
        if !derivative.is_finite() {
            return self.steep(self, y, [derivative, 0.0]);
        }
        self.unary(y, derivative)
    }
    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        let base = Tangent { value: self.value, slopes: [1.0, 0.0] };
        let y = base.power(Tangent { value: exponent.value, slopes: [0.0, 1.0] });
        if !y.slopes[0].is_finite() {
            return self.steep(exponent, y.value, y.slopes);
        }
        self.binary(exponent, y.value, y.slopes[0], y.slopes[1])
    }
}

macro_rules! operators {
    ($($op:ident $name:ident |$x:ident, $y:ident| $by_x:expr, $by_y:expr;)*) => {$(
        impl $op for Variable {
            type Output = Self;
            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                let ($x, $y) = (self.value, other.value);
                self.binary(other, $x.$name($y), $by_x, $by_y)
            }
        }
    )*};
}

operators! {
    Add add |x, y| 1.0, 1.0;
    Sub sub |x, y| 1.0, -1.0;
    Mul mul |x, y| y, x;
    Div div |x, y| 1.0 / y, -(x / y) * (1.0 / y);
}

impl Neg for Variable {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.unary(-self.value, -1.0)
    }
}
