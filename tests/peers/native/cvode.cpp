// SUNDIALS CVODE on the stiff problems: BDF with the dense linear solver and analytic Jacobians.
#include "sweep.hpp"

#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

template <class P> size_t solve(SUNContext context, const Task& task, double* end) {
  P system{task.parameters};
  auto rhs = [](double t, N_Vector u, N_Vector d, void* system) {
    return static_cast<P*>(system)->rhs(t, NV_DATA_S(u), NV_DATA_S(d)), 0;
  };
  auto jacobian = [](double, N_Vector u, N_Vector, SUNMatrix j, void* system, N_Vector, N_Vector, N_Vector) {
    auto entry = [j](int row, int column) -> double& { return SM_ELEMENT_D(j, row, column); };
    return static_cast<P*>(system)->jac(NV_DATA_S(u), entry), 0;
  };
  std::copy(task.u0.begin(), task.u0.end(), end);
  N_Vector u = N_VMake_Serial(P::n, end, context);
  SUNMatrix matrix = SUNDenseMatrix(P::n, P::n, context);
  SUNLinearSolver linear = SUNLinSol_Dense(u, matrix, context);
  void* solver = CVodeCreate(CV_BDF, context);
  CVodeInit(solver, rhs, task.t0, u);
  CVodeSetUserData(solver, &system);
  CVodeSStolerances(solver, task.rtol, task.atol);
  CVodeSetLinearSolver(solver, linear, matrix);
  CVodeSetJacFn(solver, jacobian);
  CVodeSetMaxNumSteps(solver, 1'000'000);
  double t;
  long steps;
  int status = CVode(solver, task.t1, u, &t, CV_NORMAL);
  CVodeGetNumSteps(solver, &steps);
  CVodeFree(&solver), SUNLinSolFree(linear), SUNMatDestroy(matrix), N_VDestroy(u);
  if (status < 0) throw std::runtime_error("status " + std::to_string(status));
  return steps;
}

int main(int argc, char** argv) {
  SUNContext context;
  SUNContext_Create(0, &context);
  for_each_problem([&](auto problem) {
    using P = decltype(problem);
    if constexpr (P::stiff)
      if (wanted(P::name, argc, argv))
        sweep("cvode", "bdf", P::name, [&](const Task& task, double* end) { return solve<P>(context, task, end); });
  });
  SUNContext_Free(&context);
}
