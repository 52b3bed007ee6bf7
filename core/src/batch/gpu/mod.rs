//! Runs a kernel on an NVIDIA GPU.
//!
//! Each thread of the host takes a share of the members, with a stream and pinned memory of its own. So the copies of one share
//! overlap the work on others, and the card holds only the shares that are under way.

mod source;

use super::kernel::Leg;
use super::rows::Column;
use crate::number::Scalar;
use crate::problem::Error;
use bytemuck::Pod;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DriverError, LaunchConfig, PinnedHostSlice,
    PushKernelArg,
};
use cudarc::nvrtc::Ptx;
pub use source::Source;
use source::THREADS;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A share has at most so many members, and about so many numbers.
const SHARE: (usize, usize) = (1 << 16, 1 << 22);
/// The compiled kernels that are kept.
const KEPT: usize = 32;
/// The least `rtol` that `f32` can keep.
const LEAST_SINGLE_RTOL: f64 = 1e-6;

/// The members that a thread takes at a time, if each has so many numbers.
pub fn share(numbers: usize) -> usize {
    (SHARE.1 / numbers).clamp(1, SHARE.0)
}

/// An NVIDIA GPU, for [`Batch::on`](super::Batch::on). Keep it between batches, since it holds their compiled kernels and pinned
/// memory. Clones share those.
#[derive(Clone)]
pub struct Gpu {
    card: Arc<Card>,
    is_single: bool,
}

struct Card {
    context: Arc<CudaContext>,
    name: String,
    /// The latest is last.
    kernels: Mutex<Vec<(Source, CudaFunction)>>,
    idle: Mutex<Vec<Station>>,
}

struct Station {
    stream: Arc<CudaStream>,
    /// For what goes in, and for what comes out.
    buffers: [Option<Buffer>; 2],
}

/// As many bytes on each side.
struct Buffer {
    host: PinnedHostSlice<u8>,
    card: CudaSlice<u8>,
}

fn unavailable(cause: impl fmt::Display) -> Error {
    Error::unsupported(format!("no GPU can be used: {cause}"))
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gpu {
    /// The first GPU, computing in `f64`.
    ///
    /// # Errors
    /// If there is no GPU, no driver, or no NVRTC library.
    pub fn new() -> Result<Self, Error> {
        Self::numbered(0)
    }

    /// The GPU that CUDA gives this number.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn numbered(number: usize) -> Result<Self, Error> {
        // SAFETY: they only load the libraries. Any other call would panic without them.
        let (has_driver, has_compiler) =
            unsafe { (cudarc::driver::sys::is_culib_present(), cudarc::nvrtc::sys::is_culib_present()) };
        if !has_driver {
            return Err(unavailable("NVIDIA's driver, libcuda, was not found"));
        }
        let count = CudaContext::device_count().map_err(unavailable)?;
        if number >= count as usize {
            return Err(unavailable(format!("GPU {number} was asked for, but there are {count}")));
        }
        if !has_compiler {
            return Err(unavailable(
                "NVIDIA's compiler, libnvrtc, was not found; it comes with CUDA 12 or later",
            ));
        }
        let context = CudaContext::new(number).map_err(unavailable)?;
        // SAFETY: each buffer is used on one stream only, which is idle whenever the buffer is freed.
        unsafe { context.disable_event_tracking() };
        let name = context.name().map_err(unavailable)?;
        Ok(Self {
            card: Arc::new(Card { context, name, kernels: Mutex::default(), idle: Mutex::default() }),
            is_single: false,
        })
    }

    /// The same GPU, computing in `f32`, which most cards do far faster. `rtol` must be at least 1e-6, and arrays stay in `f64`.
    #[must_use]
    pub fn in_f32(&self) -> Self {
        Self { card: self.card.clone(), is_single: true }
    }

    /// Such as `NVIDIA H100`.
    pub fn name(&self) -> &str {
        &self.card.name
    }

    pub(super) fn is_single(&self) -> bool {
        self.is_single
    }

    pub(super) fn check(&self, rtol: f64) -> Result<(), Error> {
        if self.is_single && rtol < LEAST_SINGLE_RTOL {
            return Err(Error::invalid(format!(
                "rtol is {rtol:e}, but must be at least {LEAST_SINGLE_RTOL:e} in f32"
            )));
        }
        Ok(())
    }

    pub(super) fn run(&self, source: &Source, leg: Leg) -> Result<(), Error> {
        let failed = |cause: DriverError| Error::unsupported(format!("the GPU failed: {cause}"));
        let (function, idle) = (self.card.function(source)?, locked(&self.card.idle).pop());
        let new = || self.card.context.new_stream().map(|stream| Station { stream, buffers: [None, None] });
        let mut station = idle.map_or_else(new, Ok).map_err(failed)?;
        if source.is_single {
            station.run::<f32>(&function, leg)
        } else {
            station.run::<f64>(&function, leg)
        }
        .map_err(failed)?;
        locked(&self.card.idle).push(station);
        Ok(())
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("name", &self.name()).field("in_f32", &self.is_single).finish()
    }
}

impl Card {
    fn function(&self, source: &Source) -> Result<CudaFunction, Error> {
        let mut kernels = locked(&self.kernels);
        if let Some((_, function)) = kernels.iter().find(|(known, _)| known == source) {
            return Ok(function.clone());
        }
        let binary =
            source.compile(self.context.compute_capability().map_err(unavailable)?).map_err(unavailable)?;
        let function = self
            .context
            .load_module(Ptx::from_binary(binary))
            .and_then(|module| module.load_function("solve"))
            .map_err(unavailable)?;
        if kernels.len() == KEPT {
            kernels.remove(0);
        }
        kernels.push((source.clone(), function.clone()));
        Ok(function)
    }
}

impl Buffer {
    /// The one in `place`, which is replaced if it has fewer bytes.
    fn of<'b>(
        place: &'b mut Option<Self>,
        stream: &Arc<CudaStream>,
        bytes: usize,
    ) -> Result<&'b mut Self, DriverError> {
        let buffer = match place.take().filter(|buffer| buffer.host.len() >= bytes) {
            Some(buffer) => buffer,
            // SAFETY: no byte is read before it is written. The default, write-combined memory is slow to read.
            None => unsafe {
                Self { host: stream.context().alloc_pinned_with_flags(bytes, 0)?, card: stream.alloc(bytes)? }
            },
        };
        Ok(place.insert(buffer))
    }
}

impl Station {
    fn run<R: Scalar + Pod>(&mut self, function: &CudaFunction, leg: Leg) -> Result<(), DriverError> {
        let (Leg { given, inputs, saves, saved: (saved, stride), ends, .. }, stream) = (leg, &self.stream);
        let (d, length) =
            (inputs.components, |column: &Column| if column.stride == 0 { 1 } else { inputs.count });
        let header = given.len() + saves.len() + inputs.columns.len();
        let numbers =
            [header + inputs.columns.iter().map(length).sum::<usize>(), inputs.count * (saves.len() + 1) * d];
        let ([up, down], [input, output]) = (numbers.map(|count| count * size_of::<R>()), &mut self.buffers);
        let (input, output) = (Buffer::of(input, stream, up)?, Buffer::of(output, stream, down)?);

        let (staged, results) =
            (&mut input.host.as_mut_slice()?[..up], &mut output.host.as_mut_slice()?[..down]);
        let (head, mut rest) = bytemuck::cast_slice_mut::<_, R>(staged).split_at_mut(header);
        let varies = inputs.columns.iter().map(|column| f64::from(column.stride > 0));
        head.iter_mut()
            .zip(given.into_iter().chain(varies).chain(saves.iter().copied()))
            .for_each(|(to, from)| *to = R::constant(from));
        for column in inputs.columns {
            let place = rest.split_off_mut(..length(column)).expect("they were counted");
            let values = column.values[inputs.first * column.stride..].iter().step_by(column.stride.max(1));
            place.iter_mut().zip(values).for_each(|(to, &from)| *to = R::constant(from));
        }
        stream.memcpy_htod(&*staged, &mut input.card)?;
        let sizes = [inputs.count, saves.len()].map(|size| size as u32);
        let mut launch = stream.launch_builder(function);
        launch.arg(&input.card).arg(&mut output.card).arg(&sizes[0]).arg(&sizes[1]);
        let (grid_dim, block_dim) = ((inputs.count.div_ceil(THREADS) as u32, 1, 1), (THREADS as u32, 1, 1));
        // SAFETY: these are the kernel's arguments, and the buffers hold what it reads and writes.
        unsafe { launch.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }) }?;
        stream.memcpy_dtoh(&output.card.slice(..down), results)?;
        stream.synchronize()?;

        for (member, row) in
            bytemuck::cast_slice::<_, R>(results).chunks_exact((saves.len() + 1) * d).enumerate()
        {
            let (states, end) = row.split_at(saves.len() * d);
            for (to, from) in [(&mut saved[member * stride..], states), (&mut ends[member * d..], end)] {
                to.iter_mut().zip(from).for_each(|(to, from)| *to = from.value());
            }
        }
        Ok(())
    }
}
