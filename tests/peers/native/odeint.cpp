// Boost.odeint, on arrays up to 1000 components. Build with NDEBUG, which turns off uBLAS's checks.
#include "sweep.hpp"

#include <boost/numeric/odeint.hpp>

namespace ode = boost::numeric::odeint;
using Vector = boost::numeric::ublas::vector<double>;
using Matrix = boost::numeric::ublas::matrix<double>;

template <class P> auto field(const Task& task) {
  return [system = P{task.parameters}](const auto& u, auto& d, double t) { system.rhs(t, &u[0], &d[0]); };
}

template <class P, class Stepper, class System>
size_t solve(const Task& task, System system, typename Stepper::state_type u, double* end) {
  std::copy(task.u0.begin(), task.u0.end(), u.begin());
  auto controlled = ode::make_controlled<Stepper>(task.atol, task.rtol);
  const double h0 = P::stiff ? 1e-4 : 1e-2 * (task.t1 - task.t0);  // odeint does not choose a first step
  size_t steps = ode::integrate_adaptive(std::ref(controlled), system, u, task.t0, task.t1, h0);
  std::copy(u.begin(), u.end(), end);
  return steps;
}

template <class P, class Stepper> size_t explicit_solve(const Task& task, double* end) {
  typename Stepper::state_type u;
  if constexpr (P::n > 1000) u.resize(P::n);
  return solve<P, Stepper>(task, field<P>(task), std::move(u), end);
}

template <class P> size_t rosenbrock(const Task& task, double* end) {
  auto jacobian = [system = P{task.parameters}](const Vector& u, Matrix& j, double, Vector& dfdt) {
    j.clear(), dfdt.clear(), system.jac(&u[0], j);
  };
  return solve<P, ode::rosenbrock4<double>>(task, std::make_pair(field<P>(task), jacobian), Vector(P::n), end);
}

int main(int argc, char** argv) {
  for_each_problem([&](auto problem) {
    using P = decltype(problem);
    using State = std::conditional_t<(P::n > 1000), Numbers, std::array<double, P::n>>;
    if (!wanted(P::name, argc, argv)) return;
    if constexpr (P::stiff) sweep("odeint", "rosenbrock4", P::name, rosenbrock<P>);
    // Explicit methods need millions of steps on these.
    if constexpr (!std::is_same_v<P, Oregonator> && !std::is_same_v<P, RobertsonEnsemble> && !std::is_same_v<P, Pollution>) {
      sweep("odeint", "dopri5", P::name, explicit_solve<P, ode::runge_kutta_dopri5<State>>);
      sweep("odeint", "cash_karp", P::name, explicit_solve<P, ode::runge_kutta_cash_karp54<State>>);
      sweep("odeint", "fehlberg78", P::name, explicit_solve<P, ode::runge_kutta_fehlberg78<State>>);
    }
  });
}
