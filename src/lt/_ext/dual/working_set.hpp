// Solves the dual problem over one working set, with every other variable held still.
#pragma once

#include "active_rows.hpp"
#include "newton.hpp"
#include "tune.hpp"

namespace lt {

template <class T>
class WorkingSet {
public:
    WorkingSet(State& state, Context& context) : state_(state), problem_(state.problem), context_(context) {}

    // Descends until the set's violation is at most `target`, and writes the coefficients back.
    Moves solve(std::vector<Index> variables, const ActiveRows<T>& active, const Extremes& extremes,
                double target, Index step_limit, bool end_exactly) {
        variables_ = std::move(variables);
        size_ = length(variables_);
        stride_ = round_up(size_, routines<T>().panel_width / 4);
        // Rows a multiple of 4 KB apart would share a cache set.
        if (stride_ * sizeof(T) % 1024 == 0) stride_ += routines<T>().panel_width / 4;
        fill_block(active);
        load(extremes);
        descend(target, step_limit);
        if (end_exactly && state_.steps < step_limit) {
            // Past this size the factorisation would cost more than the whole fit.
            if (const auto free = free_variables(); length(free) <= 256) newton_step(free);
        }
        return unload();
    }

private:
    static constexpr bool single = std::is_same_v<T, float>;
    static constexpr T unbounded = std::numeric_limits<T>::infinity();

    T* block_row(Index i) const { return block_.data() + i * stride_; }

    // Only the corner between uncached rows is computed; the rest is copied from the cache.
    void fill_block(const ActiveRows<T>& active) {
        std::sort(variables_.begin(), variables_.end());
        const auto uncached = [&](Index v) { return !active.cached(problem_.row_of(v)); };
        const Index fresh = std::stable_partition(variables_.begin(), variables_.end(), uncached) - variables_.begin();
        std::vector<Index> rows(size_);
        for (Index i = 0; i < size_; ++i) rows[i] = problem_.row_of(variables_[i]);

        if (size_ * stride_ > block_capacity_) block_.reserve(block_capacity_ = 2 * size_ * stride_);
        const std::vector<Index> corner = gram_rows(problem_, Span<Index>(rows).part(0, fresh));
        problem_.gram->template pack<T>(context_, corner)->store(context_, corner, block_.data(), stride_);
        state_.kernel_values += fresh * fresh;
        if (fresh < size_) copy_cached(active, rows, fresh);

        diagonal_.assign(stride_, 0);
        for (Index i = 0; i < size_; ++i) {
            diagonal_[i] = block_row(i)[i] = static_cast<T>(state_.diagonal[rows[i]] + problem_.shift_of(variables_[i]));
            std::fill(block_row(i) + size_, block_row(i) + stride_, 0);
        }
    }

    void copy_cached(const ActiveRows<T>& active, const std::vector<Index>& rows, Index fresh) {
        constexpr Index band = 16;
        std::vector<Index> positions(size_);
        for (Index i = 0; i < size_; ++i) positions[i] = active.position(rows[i]);
        context_.parallel_for(ceil_div(size_ - fresh, band), [&](Index piece) {
            const Index first = fresh + piece * band, last = std::min(first + band, size_);
            for (Index i = first; i < last; ++i) {
                const T* cached = active.cached(rows[i]);
                for (Index j = 0; j < size_; ++j) block_row(i)[j] = cached[positions[j]];
            }
            for (Index j = 0; j < fresh; ++j) {
                for (Index i = first; i < last; ++i) block_row(j)[i] = block_row(i)[j];
            }
        });
    }

    // Gradients are taken from the offset, so that those of free variables are small in T.
    void load(const Extremes& extremes) {
        gradient_.assign(stride_, 0);
        rise_masks_.assign(2 * stride_, -unbounded);
        fall_masks_.assign(2 * stride_, unbounded);
        for (auto* array : {&coef_, &lower_, &upper_}) array->resize(size_);
        for (Index i = 0; i < size_; ++i) {
            const Index v = variables_[i];
            gradient_[i] = static_cast<T>(state_.gradient(v) - extremes.offsets[problem_.group[v]]);
            lower_[i] = problem_.lower[v];
            upper_[i] = problem_.upper[v];
            set(i, state_.coef[v]);
        }
    }

    // Each group has masks of its own, in which the other's variables cannot move.
    void set(Index i, double value) {
        const Index at = problem_.group[variables_[i]] * stride_ + i;
        coef_[i] = value;
        rise_masks_[at] = value < upper_[i] ? 0 : -unbounded;
        fall_masks_[at] = value > lower_[i] ? 0 : unbounded;
    }

    Moves unload() {
        Moves moves;
        for (Index i = 0; i < size_; ++i) {
            moves.add(problem_.row_of(variables_[i]), coef_[i] - state_.coef[variables_[i]]);
            state_.set(variables_[i], coef_[i]);
        }
        return moves;
    }

    void descend(double target, Index step_limit) {
        const auto take_steps = problem_.groups ? routines<T>().pair_steps : routines<T>().single_steps;
        const Index burst = problem_.groups == 2 ? 32 : std::clamp<Index>(size_, 64, 1024);
        for (Index taken_here = 0; !state_.out_of_time();) {
            Index taken = 0;
            const double relaxation = taken_here > size_ * TUNE("RELAXAT", 0.5) ? TUNE("RELAX", 1.0) : 1;
            for (int group = 0; group < std::max(problem_.groups, 1); ++group) {
                const Subproblem<T> view{stride_, block_.data(), diagonal_.data(), gradient_.data(),
                                         &rise_masks_[group * stride_], &fall_masks_[group * stride_],
                                         coef_.data(), lower_.data(), upper_.data(), relaxation};
                taken += take_steps(view, target, std::min(burst, step_limit - state_.steps - taken));
            }
            state_.count_steps(taken);
            taken_here += taken;
            context_.checkpoint();
            if (taken == 0 || state_.steps >= step_limit || (problem_.groups < 2 && taken < burst)) return;

            // Newton steps get as much time as coordinate steps have had, so they never cost much.
            newton_credit_ += TUNE("CREDIT", 1) * taken * (100 + 0.2 * sizeof(T) * size_);
            const auto free = free_variables();
            if (length(free) <= 2048 && newton_credit_ > 2 * NewtonStep::cost(length(free))) {
                newton_credit_ -= newton_step(free);
            }
            if (noise() > target) return;
        }
    }

    double noise() const {
        double squares = 0;
        for (Index i = 0; i < size_; ++i) squares += coef_[i] * std::abs(diagonal_[i]) * coef_[i];
        return state_.noise_from(squares);
    }

    std::vector<Index> free_variables() const {
        std::vector<Index> free;
        for (Index i = 0; i < size_; ++i) {
            if (lower_[i] < coef_[i] && coef_[i] < upper_[i]) free.push_back(i);
        }
        return free;
    }

    double newton_step(const std::vector<Index>& free) {
        const Index count = length(free);
        if (count == 0) return 0;
        NewtonStep newton(count);
        for (Index k = 0; k < count; ++k) {
            const Index i = free[k];
            newton.gradient[k] = gradient_[i];
            newton.coef[k] = coef_[i];
            newton.lower[k] = lower_[i];
            newton.upper[k] = upper_[i];
            newton.group[k] = problem_.group[variables_[i]];
        }
        const auto fill_hessian = [&] {
            for (Index k = 0; k < count; ++k) {
                for (Index l = k; l < count; ++l) newton.hessian_row(k)[l] = block_row(free[k])[free[l]];
            }
        };
        const double cycles = newton.take(context_, fill_hessian, single ? 0x1p-23 : 0x1p-52, problem_.groups);

        std::vector<double> gradient(gradient_.begin(), gradient_.end());
        for (Index k = 0; k < count; ++k) {
            const double fall = coef_[free[k]] - newton.coef[k];
            routines<T>().combine_rows(block_row(free[k]), stride_, 1, stride_, &fall, gradient.data());
            set(free[k], newton.coef[k]);
        }
        std::copy(gradient.begin(), gradient.end(), gradient_.begin());
        state_.count_steps(1);
        return cycles + 0.5 * count * size_;
    }

    State& state_;
    const Problem& problem_;
    Context& context_;

    std::vector<Index> variables_;
    Index size_ = 0, stride_ = 0, block_capacity_ = 0;
    Buffer<T> block_;
    std::vector<T> diagonal_, gradient_, rise_masks_, fall_masks_;
    std::vector<double> coef_, lower_, upper_;
    double newton_credit_ = 0;
};

}  // namespace lt
