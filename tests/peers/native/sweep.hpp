// The twin of benchmark/src/{data,sweep}.rs. A contestant runs in tests/peers and takes names of problems.
#pragma once
#define BOOST_BIND_GLOBAL_PLACEHOLDERS
#include <algorithm>
#include <boost/property_tree/json_parser.hpp>
#include <cstdio>
#include <ctime>
#include <functional>
#include <string>
#include <vector>

#include "problems.hpp"

using Tree = boost::property_tree::ptree;
using Numbers = std::vector<double>;

struct Task {
  const Numbers& u0;
  Parameters parameters;
  double t0, t1, rtol, atol;
};

// One whole solve, which writes the end value and returns the accepted steps, or throws.
using Solve = std::function<size_t(const Task&, double* end)>;

inline bool wanted(const std::string& problem, int argc, char** argv) {
  return argc == 1 || std::count(argv + 1, argv + argc, problem);
}

inline Numbers numbers(const Tree& parent, const char* key, int repeat) {
  Numbers values;
  if (auto array = parent.get_child_optional(key))
    while (repeat--)
      for (auto& item : *array) values.push_back(item.second.get_value<double>());
  return values;
}

inline Tree read_data(const std::string& problem) {
  for (auto file : {"../reference/problems.json", "further.json", "unseen.json"}) {
    Tree all;
    boost::property_tree::read_json(file, all);
    if (all.count(problem)) return all.get_child(problem);
  }
  throw std::runtime_error("there are no data for " + problem);
}

inline double cpu_seconds() {
  timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

// The least time of one call, from batches of about 100 us repeated for 15 ms.
inline double least_seconds(const std::function<void()>& call) {
  auto time = [&](int calls) {
    double start = cpu_seconds();
    for (int i = 0; i < calls; i++) call();
    return (cpu_seconds() - start) / calls;
  };
  double start = cpu_seconds(), best = std::min(time(1), time(1));
  while (cpu_seconds() - start < 0.015) best = std::min(best, time(std::ceil(100e-6 / std::max(best, 1e-7))));
  return best;
}

inline void sweep(const char* library, const char* method, const char* problem, const Solve& solve) {
  const Tree data = read_data(problem);
  const int repeat = data.get("repeat", 1);
  const Numbers u0 = numbers(data, "u0", repeat);
  std::vector<Task> tasks;
  std::vector<Numbers> references;
  auto add = [&](const Tree& one) {
    tasks.push_back({u0, {}, data.get<double>("t0"), data.get<double>("t1"), 0, 0});
    Numbers params = numbers(one, "params", 1);
    std::copy(params.begin(), params.end(), tasks.back().parameters.p.begin());
    references.push_back(numbers(one, "end", repeat));
  };
  if (auto sample = data.get_child_optional("sample"))
    for (auto& member : *sample) add(member.second);
  else
    add(data);

  Numbers end = u0;
  for (int digits = 2; digits <= 12; digits++) try {
      double rtol = std::pow(10.0, -digits), squares = 0;
      size_t steps = 0;
      for (size_t k = 0; k < tasks.size(); k++) {
        tasks[k].rtol = rtol, tasks[k].atol = 1e-3 * rtol;
        steps += solve(tasks[k], end.data());
        double miss = 0, size = 0;
        for (size_t i = 0; i < end.size(); i++)
          miss += std::pow(end[i] - references[k][i], 2), size += std::pow(references[k][i], 2);
        squares += miss / size;
      }
      double error = std::sqrt(squares / tasks.size());
      if (!std::isfinite(error)) throw std::runtime_error("the end value is not finite");
      double seconds = data.get("count", 1.0) / tasks.size() * least_seconds([&] {
        for (auto& task : tasks) solve(task, end.data());
      });
      std::printf(R"({"library":"%s","method":"%s","problem":"%s","rtol":1e-%d,"error":%.6e,)"
                  R"("seconds":%.6e,"steps":%zu})" "\n", library, method, problem, digits, error, seconds, steps);
      if (error < 1e-10 || seconds > 1) return;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "failed: %s %s %s 1e-%d: %s\n", library, method, problem, digits, error.what());
    }
}
