//! The solvers that Python can name, and the properties of tableaus.

use crate::arrays::{columns, vector};
use kutta::{Calibration, Complex, Ek0, Ek1, Posterior, Solver, Tableau, methods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

pyo3::create_exception!(
    kutta,
    TableauError,
    PyValueError,
    "A mistake in a tableau, with its line and column."
);

pub type Filter = Box<dyn Solver<Vec<f64>, Output = Posterior<Vec<f64>>> + Send + Sync>;

pub enum Kind {
    Auto,
    Stabilised,
    Tableau(&'static Tableau),
    Filter { solver: Filter, jacobian: bool },
}

#[pyclass(frozen, module = "kutta._kutta")]
pub struct Method(pub Kind);

impl Method {
    pub fn tableau(&self) -> PyResult<&'static Tableau> {
        match self.0 {
            Kind::Tableau(tableau) => Ok(tableau),
            _ => Err(PyValueError::new_err("this needs a Runge-Kutta method")),
        }
    }
}

/// The filter of one of these orders. Each is compiled apart.
macro_rules! filter_of_order {
    ($name:literal $filter:ident [$least:literal $($order:literal)*], $wanted:expr, |$new:ident| $adjusted:expr) => {
        match $wanted {
            $least => { let $new = $filter::<$least>::new(); $adjusted }
            $($order => { let $new = $filter::<$order>::new(); $adjusted })*
            other => {
                let most = [$($order),*].last().copied().unwrap_or($least);
                return Err(PyValueError::new_err(format!("the order of {} is from {} to {most}, not {other}", $name, $least)));
            }
        }
    };
}

#[pymethods]
impl Method {
    #[staticmethod]
    fn auto() -> Self {
        Self(Kind::Auto)
    }

    #[staticmethod]
    fn stabilised() -> Self {
        Self(Kind::Stabilised)
    }

    #[staticmethod]
    fn catalog() -> Vec<(&'static str, Self)> {
        let all = methods::ALL.iter().chain(methods::OTHER_FAMILIES);
        all.map(|&tableau| (tableau.name, Self(Kind::Tableau(tableau)))).collect()
    }

    /// It is never freed.
    #[staticmethod]
    fn parse(py: Python, text: &str) -> PyResult<Self> {
        let parsed = py.detach(|| {
            let method = kutta_codegen::from_text(text).map_err(|cause| cause.to_string())?;
            Ok(kutta_codegen::static_tableau!(kutta, &method))
        });
        parsed.map(|tableau| Self(Kind::Tableau(tableau))).map_err(TableauError::new_err::<String>)
    }

    #[staticmethod]
    fn filter(jacobian: bool, order: i64, calibration: &str, smooth: bool, diagonal: bool) -> PyResult<Self> {
        let calibration = match calibration {
            "checked" => Calibration::Checked,
            "dynamic" => Calibration::Dynamic,
            "global" => Calibration::Global,
            other => {
                let message = format!("`calibration` is 'checked', 'dynamic' or 'global', not '{other}'");
                return Err(PyValueError::new_err(message));
            }
        };
        macro_rules! adjusted {
            ($filter:ident) => {{
                let filter = $filter.calibration(calibration).smooth(smooth);
                Box::new(if diagonal { filter.diagonal() } else { filter }) as Filter
            }};
        }
        let solver = if jacobian {
            filter_of_order!("EK1" Ek1 [1 2 3 4 5 6 7 8], order, |filter| adjusted!(filter))
        } else {
            filter_of_order!("EK0" Ek0 [2 3 4 5], order, |filter| adjusted!(filter))
        };
        Ok(Self(Kind::Filter { solver, jacobian }))
    }

    #[getter]
    fn needs_jacobian(&self) -> bool {
        match self.0 {
            Kind::Auto => true,
            Kind::Stabilised => false,
            Kind::Tableau(tableau) => !tableau.explicit,
            Kind::Filter { jacobian, .. } => jacobian,
        }
    }

    fn stability(&self, z: Vec<Complex<f64>>) -> PyResult<Vec<Complex<f64>>> {
        let tableau = self.tableau()?;
        Ok(z.into_iter().map(|z| tableau.stability(z)).collect())
    }

    fn properties<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (tableau, all) = (self.tableau()?, PyDict::new(py));
        macro_rules! copy {
            ($convert:expr; $($field:ident)*) => { $(all.set_item(stringify!($field), $convert(tableau.$field))?;)* };
        }
        copy!(std::convert::identity;
            name summary printed order order_is_lower_bound embedded_order dense_order stage_order explicit fsal
            stiffly_accurate a_stable l_stable algebraically_stable symplectic real_stability_interval
            imaginary_stability_interval ssp_coefficient principal_error_norm rounded order_residual
            stability_formula learnability_order learnability_constant learnability_equation);
        copy!(|row| vector(py, row); b c stability_numerator stability_denominator);
        all.set_item("a", columns(py, tableau.b.len(), tableau.a.iter().copied()).getattr("T")?)?;
        all.set_item("error_weights", vector(py, tableau.estimate.as_ref().map_or(&[], |it| it.weights)))?;
        all.set_item("is_butcher", tableau.family.is_butcher())?;
        all.set_item("family", tableau.family.to_string())?;
        all.set_item("stages", tableau.b.len())?;
        Ok(all)
    }
}
