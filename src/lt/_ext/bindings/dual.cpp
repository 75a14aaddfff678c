// Hands dual problems to the solver, once their shapes and bounds are checked.
#include <cmath>

#include "../dual/problem.hpp"
#include "common.hpp"

namespace lt {
namespace {

template <class T>
std::vector<T> field(const py::handle& source, const char* name) {
    const py::object value = source.attr(name);
    if (value.is_none()) return {};
    const auto array = value.cast<Array<T>>();
    return {array.data(), array.data() + array.size()};
}

Problem read_problem(const py::handle& source) {
    Problem problem;
    problem.gram = source.attr("gram").attr("native").cast<GramPtr>();
    require(problem.gram && problem.gram->rows == problem.gram->columns,
            "the Gram matrix must be square");
    problem.rows = checked_indices(source.attr("rows").cast<std::optional<Array<Index>>>(),
                                   problem.gram->rows);
    problem.linear = field<double>(source, "linear");
    problem.lower = field<double>(source, "lower");
    problem.upper = field<double>(source, "upper");
    problem.start = field<double>(source, "start");
    problem.shift = field<double>(source, "shift");
    problem.group = field<uint8_t>(source, "group");
    problem.groups = source.attr("sums").cast<int>();

    const Index size = problem.size();
    if (problem.start.empty()) problem.start.resize(size);
    if (problem.group.empty()) problem.group.resize(size);
    require(size > 0 && (size == problem.row_count() || size == 2 * problem.row_count()),
            "a dual problem needs one or two variables a row");
    require(length(problem.lower) == size && length(problem.upper) == size &&
                length(problem.start) == size && length(problem.group) == size &&
                (problem.shift.empty() || length(problem.shift) == size),
            "the arrays of a dual problem must have the same length");
    require(0 <= problem.groups && problem.groups <= 2, "a dual problem holds at most two sums");
    for (Index v = 0; v < size; ++v) {
        require(problem.group[v] < std::max(problem.groups, 1),
                "a variable's group is out of range");
        require(std::isfinite(problem.linear[v]) && std::isfinite(problem.start[v]) &&
                    std::isfinite(problem.shift_of(v)) && problem.shift_of(v) >= 0,
                "the terms of a dual problem must be finite");
        require(problem.lower[v] <= problem.start[v] && problem.start[v] <= problem.upper[v],
                "the starting point must lie within the bounds");
    }
    return problem;
}

py::list solve(const py::sequence& sources, double tol, Index max_steps, double seconds,
               double budget_bytes, bool shrinking, bool exact, bool exact_objective, int threads,
               const py::object& report) {
    require(tol > 0 && budget_bytes > 0 && !std::isnan(seconds),
            "tol and the memory budget must be positive");
    Options options{tol,       max_steps, Clock::time_point::max(), budget_bytes,
                    shrinking, exact,     exact_objective};
    if (seconds < 1e9) {
        options.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(
                                              std::chrono::duration<double>(seconds));
    }
    std::vector<Problem> problems;
    for (const py::handle source : sources) {
        problems.push_back(read_problem(source));
        threads = threads_for(*problems.back().gram, threads);
    }

    // A Gram matrix holds Python objects, so it must not be freed without the GIL.
    std::vector<GramPtr> held;
    for (const Problem& problem : problems) held.push_back(problem.gram);

    Progress progress;
    const auto solutions = without_gil(
        threads,
        [&](Context& context) {
            return solve_dual(context, std::move(problems), options, progress);
        },
        [&] {
            if (!report.is_none())
                call_python(report,
                            py::make_tuple(progress.steps.load(), progress.violation.load()));
        });

    constexpr const char* statuses[] = {"converged", "max_iter",  "max_time", "stalled",
                                        "imprecise", "unbounded", "overflow"};
    py::list results;
    for (const Solution& s : solutions) {
        results.append(py::make_tuple(to_array<double>(s.coef), to_array<double>(s.values),
                                      py::make_tuple(s.offsets[0], s.offsets[1]), s.objective,
                                      s.gap, s.violation, s.steps,
                                      statuses[static_cast<int>(s.status)]));
    }
    return results;
}

}  // namespace

void bind_dual(py::module_& module) { module.def("solve_dual", solve); }

}  // namespace lt
