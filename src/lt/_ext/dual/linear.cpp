#include "linear.hpp"

#include "../engine/compact_rows.hpp"
#include "thresholds.hpp"

namespace lt {
namespace {

// All that a visit reads, side by side, because visits come in random order.
struct Variable {
    double coef, lower, upper, linear, shift, inverse_curvature;
    Index index, row;
};

// Takes `excess` off the sum of the coefficients, from free ones if they have the room.
void restore_sum(State& state, double excess) {
    const Problem& problem = state.problem;
    for (bool only_free : {true, false}) {
        for (Index v = 0; v < problem.size() && excess != 0; ++v) {
            if (only_free && !state.is_free(v)) continue;
            const double wanted = state.coef[v] - excess;
            state.set(v, std::clamp(wanted, problem.lower[v], problem.upper[v]));
            excess = state.coef[v] - wanted;
        }
    }
}

}  // namespace

void descend_linear(State& state, Context& context, const RowMatrix& data) {
    const Problem& problem = state.problem;
    const CompactRows rows(data, problem.rows);
    const RowMatrix& x = rows.matrix;
    std::vector<double> w(x.depth);
    for (Index r = 0; r < problem.row_count(); ++r) {
        if (state.row_coef(r) != 0) x.add_row(rows.index[r], state.row_coef(r), w.data());
    }

    // The sum is held by an augmented Lagrangian, whose multiplier is the offset.
    const double mean_diagonal =
        std::accumulate(state.diagonal.begin(), state.diagonal.end(), 0.0) / problem.row_count();
    const double penalty = problem.groups ? 0.1 * mean_diagonal : 0;
    double offset = 0, excess = 0;

    std::vector<Variable> variables;
    variables.reserve(problem.size());
    for (Index v = 0; v < problem.size(); ++v) {
        const Index r = problem.row_of(v);
        const double curvature = state.diagonal[r] + problem.shift_of(v) + penalty;
        if (!(curvature > 1e-300)) continue;
        variables.push_back({state.coef[v], problem.lower[v], problem.upper[v], problem.linear[v],
                             problem.shift_of(v), 1 / curvature, v, rows.index[r]});
    }

    constexpr double overshoot = 1.4;  // saves a quarter of the passes; any value below 2 descends
    std::vector<Index> active = index_range(0, length(variables));
    const double tol = state.options.tol;
    const double aim = state.options.exact ? tuned::exact_goal(tol) / 2 : tol;
    double sleep_beyond = infinite;
    Index steps_left = (state.step_limit() - state.steps) / 2;
    for (Index visits = 0;
         visits < 200 * problem.size() && steps_left > 0 && !state.out_of_time();) {
        const Index count = length(active);
        for (Index i = count - 1; i > 0; --i)
            std::swap(active[i], active[static_cast<Index>(scatter(visits + i) * (i + 1))]);
        double violation = 0;
        Index staying = 0, steps = 0;
        for (Index i = 0; i < count; ++i) {
            if (++visits % 1024 == 0) context.checkpoint();
            if (i + 8 < count) __builtin_prefetch(&variables[active[i + 8]]);
            if (i + 4 < count) x.prefetch(variables[active[i + 4]].row);
            Variable& v = variables[active[i]];
            const double gradient = v.linear - v.shift * v.coef - x.dot_row(v.row, w.data()) -
                                    offset - penalty * excess;
            const double urgency = (gradient > 0 ? v.coef < v.upper : v.coef > v.lower)
                                       ? std::abs(gradient)
                                       : -std::abs(gradient);
            active[staying] = active[i];
            staying += urgency >= -sleep_beyond;
            if (urgency <= 0 || steps == steps_left) continue;
            violation = std::max(violation, urgency);
            const double before = v.coef;
            v.coef =
                std::clamp(before + overshoot * gradient * v.inverse_curvature, v.lower, v.upper);
            x.add_row(v.row, v.coef - before, w.data());
            excess += v.coef - before;
            ++steps;
        }
        active.resize(staying);
        offset += penalty * excess;
        steps_left -= steps;
        state.count_steps(steps);
        state.report(violation);
        // Working sets finish a small remainder far sooner.
        if (staying < std::min<Index>(768, problem.size() / 8)) break;
        if (state.options.shrinking) sleep_beyond = 0.5 * violation;
        if (violation > aim) continue;
        if (count == length(variables)) break;
        active = index_range(0, length(variables));
    }
    for (const Variable& v : variables) state.set(v.index, v.coef);
    if (problem.groups) restore_sum(state, excess);
}

}  // namespace lt
