#include "linear.hpp"

#include <random>
#include "tune.hpp"

namespace lt {
namespace {

// The problem's rows, without their zeros if those are most of them.
class CompactRows {
public:
    CompactRows(const RowMatrix& x, const std::vector<Index>& rows) : matrix(x), index(rows) {
        if (x.sparse()) return;
        starts_.push_back(0);
        for (Index row : rows) {
            x.for_each_nonzero(row, [&](Index k, double value) {
                features_.push_back(k);
                values_.push_back(value);
            });
            starts_.push_back(length(values_));
            if (4 * length(values_) > (length(starts_) + 64) * x.depth) return;
        }
        matrix = {length(rows), x.depth, values_.data(), starts_.data(), features_.data()};
        index = index_range(0, length(rows));
    }

    RowMatrix matrix;
    std::vector<Index> index;

private:
    std::vector<double> values_;
    std::vector<Index> starts_, features_;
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
    const double mean_diagonal = std::accumulate(state.diagonal.begin(), state.diagonal.end(), 0.0) / problem.row_count();
    const double penalty = problem.groups ? 0.1 * mean_diagonal : 0;
    double offset = 0, excess = 0;

    std::minstd_rand random(1);
    std::vector<Index> active = index_range(0, problem.size());
    double sleep_beyond = infinite;
    const Index step_limit = state.steps + (state.step_limit() - state.steps) / 2;
    for (Index visits = 0; visits < TUNE("VISITS", 40) * problem.size() && !state.out_of_time();) {
        for (Index i = length(active) - 1; i > 0; --i) std::swap(active[i], active[random() % (i + 1)]);
        double violation = 0;
        Index staying = 0, steps = 0;
        for (Index v : active) {
            if (++visits % 1024 == 0) context.checkpoint();
            const Index r = problem.row_of(v);
            const double gradient = state.pull[v] - x.dot_row(rows.index[r], w.data()) - offset - penalty * excess;
            const double urgency = std::max(gradient + state.rise_mask(v), -(gradient + state.fall_mask(v)));
            if (urgency < -sleep_beyond) continue;
            active[staying++] = v;
            const double curvature = state.diagonal[r] + problem.shift_of(v) + penalty;
            if (urgency <= 0 || curvature <= 0 || state.steps + steps >= step_limit) continue;
            violation = std::max(violation, urgency);
            const double before = state.coef[v];
            state.set(v, std::clamp(before + gradient / curvature, problem.lower[v], problem.upper[v]));
            x.add_row(rows.index[r], state.coef[v] - before, w.data());
            excess += state.coef[v] - before;
            ++steps;
        }
        active.resize(staying);
        offset += penalty * excess;
        state.count_steps(steps);
        state.progress.violation = violation;
        if (violation <= state.options.tol) break;
        if (state.options.shrinking) sleep_beyond = TUNE("LSLEEP", 0.5) * violation;
    }
    if (problem.groups) restore_sum(state, excess);
}

}  // namespace lt
