// Solves the dual problem over one working set, with every other variable held still.
#pragma once

#include "block.hpp"
#include "momentum.hpp"
#include "newton.hpp"
#include "thresholds.hpp"

namespace lt {

template <class T>
class WorkingSet {
public:
    WorkingSet(State& state, Context& context, Scratch& memory)
        : state_(state),
          problem_(state.problem),
          context_(context),
          block_(state, context, memory, subset_),
          momentum_(subset_, problem_.groups) {}

    // Each of these begins a round.
    void load(std::vector<Index> variables, const Extremes& extremes, const ActiveRows<T>& active) {
        std::stable_partition(variables.begin(), variables.end(),
                              [&](Index v) { return !active.cached(problem_.row_of(v)); });
        read(std::move(variables), extremes);
        block_.fill(variables_, active);
    }
    void load_lazily(std::vector<Index> variables, const Extremes& extremes) {
        read(std::move(variables), extremes);
        block_.fill_lazily(variables_);
    }

    // Descends until the set's violation is at most `target`, and writes the coefficients back.
    Moves solve(double target, Index step_limit, bool end_exactly) {
        descend(target, step_limit);
        if (end_exactly && state_.steps < step_limit) {
            if (const auto free = subset_.free_variables(); length(free) <= tuned::largest_finish)
                newton_step(free);
        }
        return unload();
    }

private:
    static constexpr bool single = std::is_same_v<T, float>;

    // Gradients are taken from the offset, so that those of free variables are small in T.
    void read(std::vector<Index> variables, const Extremes& extremes) {
        variables_ = std::move(variables);
        subset_.resize(length(variables_));
        T least = subset_.unbounded;
        for (Index i = 0; i < subset_.size; ++i) {
            const Index v = variables_[i];
            subset_.gradient[i] =
                static_cast<T>(state_.gradient(v) - extremes.offsets[problem_.group_of(v)]);
            subset_.diagonal[i] =
                static_cast<T>(state_.diagonal[problem_.row_of(v)] + problem_.shift_of(v));
            subset_.lower[i] = problem_.lower[v];
            subset_.upper[i] = problem_.upper[v];
            subset_.group[i] = problem_.group_of(v);
            subset_.set(i, state_.coef[v]);
            const T size = std::abs(subset_.diagonal[i]);
            if (size > (single ? 1e-25 : 1e-280)) least = std::min(least, size);
        }
        subset_.least_diagonal = least < subset_.unbounded ? least : 1;
    }

    Moves unload() {
        subset_.snap_to_bounds();
        Moves moves(subset_.size);
        for (Index i = 0; i < subset_.size; ++i) {
            moves.add(problem_.row_of(variables_[i]), subset_.coef[i] - state_.coef[variables_[i]]);
            state_.set(variables_[i], subset_.coef[i]);
        }
        return moves;
    }

    // Returns the steps taken, which is less than `most` only if the target is reached.
    Index step_in_group(int group, double target, Index most) {
        const auto steps = problem_.groups ? routines<T>().pair_steps : routines<T>().single_steps;
        for (Index taken = 0;;) {
            const Steps result =
                steps(subset_.view(group, momentum_.relaxation()), target, most - taken);
            taken += result.taken;
            if (result.missing_row < 0) return taken;
            block_.supply(result.missing_row);
        }
    }

    Index take_steps(double target, Index most) {
        if (problem_.groups < 2) return step_in_group(0, target, most);
        // Each group disturbs the other, so they take short turns.
        Index taken = 0;
        for (Index before = -1; before < taken && taken < most;) {
            before = taken;
            for (int group : {0, 1})
                taken += step_in_group(group, target, std::min<Index>(32, most - taken));
        }
        return taken;
    }

    void descend(double target, Index step_limit) {
        momentum_.forget();
        const Index size = subset_.size, first_step = state_.steps;
        const double step_cycles = 100 + 0.3 * sizeof(T) * size;
        for (Index burst = std::max<Index>(size / 4, 64), count = 0; !state_.out_of_time();) {
            // Only the burst before a Newton step is measured.
            const bool due =
                count && count <= tuned::largest_newton && newton_credit_ > NewtonStep::cost(count);
            if (due) mark_.remember(subset_);
            const Index taken = take_steps(target, std::min(burst, step_limit - state_.steps));
            state_.count_steps(taken);
            context_.checkpoint();
            if (taken < burst || state_.steps >= step_limit) return;

            newton_credit_ += newton_share_ * taken * step_cycles;
            const auto free = subset_.free_variables();
            count = length(free);
            if (due) race_newton(free, mark_.gain(subset_) / (taken * step_cycles));
            momentum_.coast();
            burst = std::max<Index>(count / 5, 64);
            if (noise() > target) return;
            const bool long_round = state_.steps - first_step > tuned::long_round * size;
            if (long_round && size > tuned::largest_finish && count < tuned::mostly_free * size) {
                return;
            }
        }
    }

    // Newton steps get more of the time for as long as they gain faster than coordinate steps.
    void race_newton(const std::vector<Index>& free, double rival_gain_per_cycle) {
        mark_.remember(subset_);
        const double cycles = newton_step(free);
        const bool won = mark_.gain(subset_) > rival_gain_per_cycle * cycles;
        newton_share_ = std::clamp(newton_share_ * (won ? 3 : 1.0 / 3), tuned::least_newton_share,
                                   tuned::most_newton_share);
        newton_credit_ = std::min(newton_credit_ - cycles, 0.0);
        momentum_.forget();
    }

    double noise() const {
        double squares = 0;
        for (Index i = 0; i < subset_.size; ++i) {
            squares += subset_.coef[i] * std::abs(subset_.diagonal[i]) * subset_.coef[i];
        }
        return state_.noise_from(squares);
    }

    // Returns the cycles spent, roughly.
    double newton_step(const std::vector<Index>& free) {
        const Index count = length(free);
        if (count == 0) return 0;
        NewtonStep newton(count);
        for (Index k = 0; k < count; ++k) {
            const Index i = free[k];
            newton.gradient[k] = subset_.gradient[i];
            newton.coef[k] = subset_.coef[i];
            newton.lower[k] = subset_.lower[i];
            newton.upper[k] = subset_.upper[i];
            newton.group[k] = subset_.group[i];
        }
        const auto fill_hessian = [&] {
            for (Index k = 0; k < count; ++k) {
                for (Index l = k; l < count; ++l)
                    newton.hessian_row(k)[l] = subset_.rows[free[k]][free[l]];
            }
        };
        const double cycles =
            newton.take(context_, fill_hessian, single ? 0x1p-23 : 0x1p-52, problem_.groups);

        std::vector<double> gradient(subset_.gradient.begin(), subset_.gradient.end());
        for (Index k = 0; k < count; ++k) {
            subset_.spread_fall(free[k], subset_.coef[free[k]] - newton.coef[k], gradient);
            subset_.set(free[k], newton.coef[k]);
        }
        std::copy(gradient.begin(), gradient.end(), subset_.gradient.begin());
        state_.count_steps(1);
        return cycles + 0.5 * count * subset_.size;
    }

    State& state_;
    const Problem& problem_;
    Context& context_;

    std::vector<Index> variables_;
    Subset<T> subset_;
    Block<T> block_;
    Momentum<T> momentum_;
    Mark<T> mark_;
    double newton_credit_ = 0, newton_share_ = tuned::least_newton_share;
};

}  // namespace lt
