//! Four numbers in the layout that long sums over them want.
//!
//! Four duals lie value by slopes in memory. As a pack they are a vector of values and a vector for each slope,
//! which fills the lanes whatever the number of slopes.

use super::simd::Simd;
use super::vector::{self, VECTOR, Vector};
use super::{Dual, Num, Real, Tangent};

pub trait Pack<T>: Copy {
    /// Rearranges in place. The vectors are spent.
    fn from_vectors(vectors: &mut [Vector<T>]) -> &mut [Self];
    /// Those that it has spent.
    fn spent(vectors: &[Vector<T>]) -> &[Self];
    /// `from_vectors`, in `room` unless nothing needs to move.
    fn copied<'v>(vectors: &'v [Vector<T>], room: &'v mut Vec<Vector<T>>) -> &'v [Self];
    fn to_vector(self, simd: impl Simd) -> Vector<T>;
    fn splat(x: T) -> Self;
    fn mul(self, simd: impl Simd, other: Self) -> Self;
    /// `sum + self other`.
    fn product_plus(self, simd: impl Simd, other: Self, sum: Self) -> Self;
    /// `sum - self other`.
    fn less_product(self, simd: impl Simd, other: Self, sum: Self) -> Self;
    /// The sum of all lanes, in each.
    fn total(self, simd: impl Simd) -> Self;
}

impl<T: Real> Pack<T> for Vector<T> {
    #[inline(always)]
    fn from_vectors(vectors: &mut [Self]) -> &mut [Self] {
        vectors
    }
    #[inline(always)]
    fn spent(vectors: &[Self]) -> &[Self] {
        vectors
    }
    #[inline(always)]
    fn copied<'v>(vectors: &'v [Self], _room: &'v mut Vec<Self>) -> &'v [Self] {
        vectors
    }
    #[inline(always)]
    fn to_vector(self, simd: impl Simd) -> Self {
        vector::whole(simd, self)
    }
    #[inline(always)]
    fn splat(x: T) -> Self {
        [x; VECTOR]
    }
    #[inline(always)]
    fn mul(self, simd: impl Simd, other: Self) -> Self {
        vector::mul(simd, self, other)
    }
    #[inline(always)]
    fn product_plus(self, simd: impl Simd, other: Self, sum: Self) -> Self {
        vector::product_plus(simd, self, other, sum)
    }
    #[inline(always)]
    fn less_product(self, simd: impl Simd, other: Self, sum: Self) -> Self {
        vector::less_product(simd, self, other, sum)
    }
    #[inline(always)]
    fn total(self, simd: impl Simd) -> Self {
        vector::total(simd, self)
    }
}

/// Defines `sum + self other` or `sum - self other`, by the product rule.
macro_rules! products {
    ($($name:ident),*) => {$(
        #[inline(always)]
        fn $name(self, simd: impl Simd,  other: Self, mut sum: Self) -> Self {
            sum.value = self.value.$name(simd, other.value, sum.value);
            for i in 0..N {
                let partial = self.slopes[i].$name(simd, other.value, sum.slopes[i]);
                sum.slopes[i] = self.value.$name(simd, other.slopes[i], partial);
            }
            sum
        }
    )*};
}

impl<const N: usize> Pack<Dual<N>> for Tangent<Vector<f64>, N> {
    #[inline(always)]
    fn from_vectors(vectors: &mut [Vector<Dual<N>>]) -> &mut [Self] {
        let vectors: &mut [Vector<Tangent<f64, N>>] = bytemuck::cast_slice_mut(vectors);
        for vector in &mut *vectors {
            let duals = *vector;
            let pack: &mut Self = bytemuck::cast_mut(vector);
            for lane in 0..VECTOR {
                pack.value[lane] = duals[lane].value;
                for i in 0..N {
                    pack.slopes[i][lane] = duals[lane].slopes[i];
                }
            }
        }
        bytemuck::cast_slice_mut(vectors)
    }
    #[inline(always)]
    fn spent(vectors: &[Vector<Dual<N>>]) -> &[Self] {
        bytemuck::cast_slice(vectors)
    }
    #[inline(always)]
    fn copied<'v>(vectors: &'v [Vector<Dual<N>>], room: &'v mut Vec<Vector<Dual<N>>>) -> &'v [Self] {
        vectors.clone_into(room);
        Self::from_vectors(room)
    }
    #[inline(always)]
    fn to_vector(self, simd: impl Simd) -> Vector<Dual<N>> {
        let mut duals = [Dual::from(0.0); VECTOR];
        for lane in 0..VECTOR {
            duals[lane].0.value = vector::whole(simd, self.value)[lane];
            for i in 0..N {
                duals[lane].0.slopes[i] = vector::whole(simd, self.slopes[i])[lane];
            }
        }
        duals
    }
    #[inline(always)]
    fn splat(Num(x): Dual<N>) -> Self {
        let mut pack = Self { value: [x.value; VECTOR], slopes: [[0.0; VECTOR]; N] };
        for i in 0..N {
            pack.slopes[i] = [x.slopes[i]; VECTOR];
        }
        pack
    }
    #[inline(always)]
    fn mul(mut self, simd: impl Simd, other: Self) -> Self {
        for i in 0..N {
            self.slopes[i] =
                self.value.product_plus(simd, other.slopes[i], self.slopes[i].mul(simd, other.value));
        }
        self.value = self.value.mul(simd, other.value);
        self
    }
    products!(product_plus, less_product);
    #[inline(always)]
    fn total(mut self, simd: impl Simd) -> Self {
        self.value = self.value.total(simd);
        for i in 0..N {
            self.slopes[i] = self.slopes[i].total(simd);
        }
        self
    }
}
