// The right-hand sides of benchmark/src/equations.rs. `jac` writes only the non-zero entries.
#pragma once
#include <array>
#include <cmath>

using In = const double* __restrict;
using Out = double* __restrict;

struct Parameters {
  std::array<double, 4> p;
};

// Calls `body(i, left, right)` at each index of a ring, with the values of its two neighbours.
template <class Body> void ring(In u, int first, int end, Body body) {
  body(first, u[end - 1], u[first + 1]);
  for (int i = first + 1; i < end - 1; i++) body(i, u[i - 1], u[i + 1]);
  body(end - 1, u[end - 2], u[first]);
}

struct LotkaVolterra : Parameters {
  static constexpr auto name = "lotka_volterra";
  static constexpr int n = 2, stiff = false;
  void rhs(double, In u, Out d) const {
    d[0] = 0.5 * u[0] - 0.05 * u[0] * u[1];
    d[1] = -0.5 * u[1] + 0.05 * u[0] * u[1];
  }
};
struct FitzhughNagumo : Parameters {
  static constexpr auto name = "fitzhugh_nagumo";
  static constexpr int n = 2, stiff = false;
  void rhs(double, In u, Out d) const {
    d[0] = 3 * (u[0] - u[0] * u[0] * u[0] / 3 + u[1]);
    d[1] = -(u[0] - 0.2 + 0.2 * u[1]) / 3;
  }
};
struct RigidBody : Parameters {
  static constexpr auto name = "rigid_body";
  static constexpr int n = 3, stiff = false;
  void rhs(double, In u, Out d) const {
    d[0] = -2 * u[1] * u[2], d[1] = 1.25 * u[0] * u[2], d[2] = -0.5 * u[0] * u[1];
  }
};
struct Pleiades : Parameters {
  static constexpr auto name = "pleiades";
  static constexpr int n = 28, stiff = false;
  void rhs(double, In u, Out d) const {
    for (int i = 0; i < 14; i++) d[i] = u[14 + i], d[14 + i] = 0;
    for (int i = 0; i < 7; i++)
      for (int j = i + 1; j < 7; j++) {
        double x = u[j] - u[i], y = u[7 + j] - u[7 + i], r2 = x * x + y * y;
        double w = 1 / (r2 * std::sqrt(r2)), wi = (i + 1) * w, wj = (j + 1) * w;
        d[14 + i] += wj * x, d[21 + i] += wj * y, d[14 + j] -= wi * x, d[21 + j] -= wi * y;
      }
  }
};
struct Lorenz96 : Parameters {
  static constexpr auto name = "lorenz96";
  static constexpr int n = 1000, stiff = false;
  void rhs(double, In u, Out d) const {
    d[0] = (u[1] - u[998]) * u[999] - u[0] + 8;
    d[1] = (u[2] - u[999]) * u[0] - u[1] + 8;
    for (int i = 2; i < 999; i++) d[i] = (u[i + 1] - u[i - 2]) * u[i - 1] - u[i] + 8;
    d[999] = (u[0] - u[997]) * u[998] - u[999] + 8;
  }
};
struct VanDerPol : Parameters {
  static constexpr auto name = "van_der_pol";
  static constexpr int n = 2, stiff = true;
  void rhs(double, In u, Out d) const { d[0] = u[1], d[1] = 1000 * ((1 - u[0] * u[0]) * u[1] - u[0]); }
  template <class Matrix> static void jac(In u, Matrix&& j) {
    j(0, 1) = 1, j(1, 0) = -1000 * (2 * u[0] * u[1] + 1), j(1, 1) = 1000 * (1 - u[0] * u[0]);
  }
};
struct Robertson : Parameters {
  static constexpr auto name = "robertson";
  static constexpr int n = 3, stiff = true;
  void rhs(double, In u, Out d) const {
    double a = 0.04 * u[0], b = 1e4 * u[1] * u[2], c = 3e7 * u[1] * u[1];
    d[0] = b - a, d[1] = a - b - c, d[2] = c;
  }
  template <class Matrix> static void jac(In u, Matrix&& j) {
    j(0, 0) = -0.04, j(0, 1) = 1e4 * u[2], j(0, 2) = 1e4 * u[1];
    j(1, 0) = 0.04, j(1, 1) = -1e4 * u[2] - 6e7 * u[1], j(1, 2) = -1e4 * u[1];
    j(2, 1) = 6e7 * u[1];
  }
};
struct Hires : Parameters {
  static constexpr auto name = "hires";
  static constexpr int n = 8, stiff = true;
  void rhs(double, In u, Out d) const {
    double r = 280 * u[5] * u[7];
    d[0] = -1.71 * u[0] + 0.43 * u[1] + 8.32 * u[2] + 0.0007;
    d[1] = 1.71 * u[0] - 8.75 * u[1];
    d[2] = -10.03 * u[2] + 0.43 * u[3] + 0.035 * u[4];
    d[3] = 8.32 * u[1] + 1.71 * u[2] - 1.12 * u[3];
    d[4] = -1.745 * u[4] + 0.43 * u[5] + 0.43 * u[6];
    d[5] = -r + 0.69 * u[3] + 1.71 * u[4] - 0.43 * u[5] + 0.69 * u[6];
    d[6] = r - 1.81 * u[6];
    d[7] = -r + 1.81 * u[6];
  }
  template <class Matrix> static void jac(In u, Matrix&& j) {
    double a = 280 * u[7], b = 280 * u[5];
    j(0, 0) = -1.71, j(0, 1) = 0.43, j(0, 2) = 8.32;
    j(1, 0) = 1.71, j(1, 1) = -8.75;
    j(2, 2) = -10.03, j(2, 3) = 0.43, j(2, 4) = 0.035;
    j(3, 1) = 8.32, j(3, 2) = 1.71, j(3, 3) = -1.12;
    j(4, 4) = -1.745, j(4, 5) = 0.43, j(4, 6) = 0.43;
    j(5, 3) = 0.69, j(5, 4) = 1.71, j(5, 5) = -a - 0.43, j(5, 6) = 0.69, j(5, 7) = -b;
    j(6, 5) = a, j(6, 6) = -1.81, j(6, 7) = b;
    j(7, 5) = -a, j(7, 6) = 1.81, j(7, 7) = -b;
  }
};
struct LotkaVolterraEnsemble : Parameters {
  static constexpr auto name = "lotka_volterra_ensemble";
  static constexpr int n = 2, stiff = false;
  void rhs(double, In u, Out d) const {
    d[0] = p[0] * u[0] - p[1] * u[0] * u[1], d[1] = p[3] * u[0] * u[1] - p[2] * u[1];
  }
};
struct RigidBodyEnsemble : Parameters {
  static constexpr auto name = "rigid_body_ensemble";
  static constexpr int n = 3, stiff = false;
  void rhs(double, In u, Out d) const {
    d[0] = p[0] * u[1] * u[2], d[1] = p[1] * u[0] * u[2], d[2] = p[2] * u[0] * u[1];
  }
};
struct LorenzEnsemble : Parameters {
  static constexpr auto name = "lorenz_ensemble";
  static constexpr int n = 3, stiff = false;
  void rhs(double, In u, Out d) const {
    d[0] = p[0] * (u[1] - u[0]), d[1] = u[0] * (p[1] - u[2]) - u[1], d[2] = u[0] * u[1] - p[2] * u[2];
  }
};
struct RobertsonEnsemble : Parameters {
  static constexpr auto name = "robertson_ensemble";
  static constexpr int n = 3, stiff = true;
  void rhs(double, In u, Out d) const {
    double a = p[0] * u[0], b = p[2] * u[1] * u[2], c = p[1] * u[1] * u[1];
    d[0] = b - a, d[1] = a - b - c, d[2] = c;
  }
  template <class Matrix> void jac(In u, Matrix&& j) const {
    j(0, 0) = -p[0], j(0, 1) = p[2] * u[2], j(0, 2) = p[2] * u[1];
    j(1, 0) = p[0], j(1, 1) = -p[2] * u[2] - 2 * p[1] * u[1], j(1, 2) = -p[2] * u[1];
    j(2, 1) = 2 * p[1] * u[1];
  }
};
struct ForcedGrowth : Parameters {
  static constexpr auto name = "forced_growth";
  static constexpr int n = 1, stiff = false;
  void rhs(double t, In u, Out d) const {
    d[0] = u[0] * std::cos(t);
  }
};
struct Kepler : Parameters {
  static constexpr auto name = "kepler";
  static constexpr int n = 4, stiff = false;
  void rhs(double, In u, Out d) const {
    double r2 = u[0] * u[0] + u[1] * u[1], w = -1 / (r2 * std::sqrt(r2));
    d[0] = u[2], d[1] = u[3], d[2] = w * u[0], d[3] = w * u[1];
  }
};
struct FermiPastaUlam : Parameters {
  static constexpr auto name = "fermi_pasta_ulam";
  static constexpr int n = 256, stiff = false;
  void rhs(double, In u, Out d) const {
    for (int i = 0; i < 128; i++) d[i] = u[128 + i];
    ring(u, 0, 128, [=](int i, double left, double right) {
      double a = right - u[i], b = u[i] - left;
      d[128 + i] = a - b + a * a * a - b * b * b;
    });
  }
};
struct FisherLattice : Parameters {
  static constexpr auto name = "fisher_lattice";
  static constexpr int n = 100000, stiff = false;
  void rhs(double, In u, Out d) const {
    ring(u, 0, n, [=](int i, double left, double right) {
      d[i] = left - 2 * u[i] + right + 4 * u[i] * (1 - u[i]);
    });
  }
};
struct Oregonator : Parameters {
  static constexpr auto name = "oregonator";
  static constexpr int n = 3, stiff = true;
  void rhs(double, In u, Out d) const {
    d[0] = 77.27 * (u[1] + u[0] * (1 - 8.375e-6 * u[0] - u[1]));
    d[1] = (u[2] - (1 + u[0]) * u[1]) / 77.27, d[2] = 0.161 * (u[0] - u[2]);
  }
  template <class Matrix> static void jac(In u, Matrix&& j) {
    j(0, 0) = 77.27 * (1 - 1.675e-5 * u[0] - u[1]), j(0, 1) = 77.27 * (1 - u[0]);
    j(1, 0) = -u[1] / 77.27, j(1, 1) = -(1 + u[0]) / 77.27, j(1, 2) = 1 / 77.27;
    j(2, 0) = 0.161, j(2, 2) = -0.161;
  }
};
struct Brusselator : Parameters {
  static constexpr auto name = "brusselator";
  static constexpr int n = 48, stiff = true;
  void rhs(double, In u, Out d) const {
    ring(u, 0, 24, [=](int i, double left, double right) {
      d[i] = 1 + u[i] * u[i] * u[24 + i] - 4 * u[i] + 10 * (left - 2 * u[i] + right);
    });
    ring(u, 24, 48, [=](int i, double left, double right) {
      d[i] = 3 * u[i - 24] - u[i - 24] * u[i - 24] * u[i] + 1000 * (left - 2 * u[i] + right);
    });
  }
  template <class Matrix> static void jac(In u, Matrix&& j) {
    for (int x = 0, y = 24; x < 24; x++, y++) {
      double product = 2 * u[x] * u[y], square = u[x] * u[x];
      j(x, x) = product - 24, j(x, y) = square, j(y, x) = 3 - product, j(y, y) = -square - 2000;
      for (int k : {(x + 1) % 24, (x + 23) % 24}) j(x, k) = 10, j(y, 24 + k) = 1000;
    }
  }
};

#include "unseen.hpp"

template <class Visit> void for_each_problem(Visit visit) {
  auto each = [&](auto... problems) { (visit(problems), ...); };
  each(LotkaVolterra{}, FitzhughNagumo{}, RigidBody{}, Pleiades{}, Lorenz96{}, VanDerPol{}, Robertson{}, Hires{},
       LotkaVolterraEnsemble{}, RigidBodyEnsemble{}, LorenzEnsemble{}, RobertsonEnsemble{}, ForcedGrowth{}, Kepler{},
       FermiPastaUlam{}, FisherLattice{}, Oregonator{}, Brusselator{}, Arenstorf{}, Kuramoto{},
       HodgkinHuxley{}, Pollution{}, Reactor{}, AllenCahn{});
}
