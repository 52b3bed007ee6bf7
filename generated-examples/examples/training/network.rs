//! The paper's perceptron, trained through a step of any explicit method.

use candle_core::{Device, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use kutta::{Method, Stepper};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

pub type Result<T> = std::result::Result<T, kutta::FieldError>;
pub type State = [f64; 2];

const HIDDEN: usize = 200;

/// Pairs of states, the second sampled `h` after the first.
pub struct Data {
    pub before: Vec<State>,
    pub after: Vec<State>,
    pub h: f64,
}

/// How to train: Adam on mini-batches, with a rate that falls to zero along a half cosine.
pub struct Schedule {
    pub steps: usize,
    pub batch: usize,
    pub rate: f64,
}

/// Two inputs, 200 tanh units and two outputs.
pub struct Network {
    parameters: [Var; 4],
    /// The distance over which a fresh unit bends. Inputs are divided by it.
    scale: f64,
}

impl Network {
    pub fn new(scale: f64, rng: &mut Xoshiro256PlusPlus) -> Result<Self> {
        // candle cannot seed its own generator on the CPU.
        let mut uniform = |rows: usize, columns: usize, bound: f32| {
            let values = (0..rows * columns).map(|_| bound * rng.random_range(-1.0..1.0)).collect();
            Var::from_vec(values, (rows, columns), &Device::Cpu)
        };
        let parameters = [
            uniform(2, HIDDEN, 1.0)?,
            uniform(1, HIDDEN, 1.0)?,
            uniform(HIDDEN, 2, 0.1)?,
            uniform(1, 2, 0.1)?,
        ];
        Ok(Self { parameters, scale })
    }

    /// The field, for a batch of states by rows.
    pub fn forward(&self, u: &Tensor) -> candle_core::Result<Tensor> {
        let [first, first_bias, second, second_bias] = &self.parameters;
        let hidden = (u / self.scale)?.matmul(first)?.broadcast_add(first_bias)?.tanh()?;
        hidden.matmul(second)?.broadcast_add(second_bias)? * (self.scale / (HIDDEN as f64).sqrt())
    }

    /// One step of `method`. Autograd follows it like any other tensor arithmetic.
    pub fn step<M: Method>(&self, method: M, u: &Tensor, h: f64) -> Result<Tensor> {
        let field = |_t: f64, u: &Tensor, du: &mut Tensor| self.forward(u).map(|slope| *du = slope);
        let mut u = u.clone();
        Stepper::new(method, &u).step(&field, 0.0, h, &mut u)?;
        Ok(u)
    }

    /// Minimises the mean squared error of one step, and returns the root mean square distance that remains.
    pub fn train<M: Method>(
        &self,
        method: M,
        data: &Data,
        schedule: &Schedule,
        mut tick: impl FnMut(),
    ) -> Result<f64> {
        let (before, after) = (tensor(&data.before)?, tensor(&data.after)?);
        let settings = ParamsAdamW { beta2: 0.99, weight_decay: 0.0, ..ParamsAdamW::default() };
        let mut adam = AdamW::new(self.parameters.to_vec(), settings)?;
        let loss = |start: usize, length: usize| -> Result<Tensor> {
            let predicted = self.step(method, &before.narrow(0, start, length)?, data.h)?;
            Ok((predicted - after.narrow(0, start, length)?)?.sqr()?.mean_all()?)
        };
        for step in 0..schedule.steps {
            let progress = step as f64 / schedule.steps as f64;
            let warm_up = (20.0 * progress).min(1.0);
            adam.set_learning_rate(
                schedule.rate * warm_up * 0.5 * (1.0 + (std::f64::consts::PI * progress).cos()),
            );
            // The pairs were drawn independently, so consecutive ones make a random batch.
            let start = step % (data.before.len() / schedule.batch) * schedule.batch;
            adam.backward_step(&loss(start, schedule.batch)?)?;
            tick();
        }
        Ok(f64::from(2.0 * loss(0, data.before.len())?.to_scalar::<f32>()?).sqrt())
    }

    /// The field at each state.
    pub fn slopes(&self, at: &[State]) -> Result<Vec<State>> {
        states(&self.forward(&tensor(at)?)?)
    }
}

pub fn tensor(states: &[State]) -> candle_core::Result<Tensor> {
    Tensor::from_vec(
        states.as_flattened().iter().map(|&x| x as f32).collect(),
        (states.len(), 2),
        &Device::Cpu,
    )
}

pub fn states(tensor: &Tensor) -> Result<Vec<State>> {
    Ok(tensor.to_vec2::<f32>()?.iter().map(|row| [row[0].into(), row[1].into()]).collect())
}
