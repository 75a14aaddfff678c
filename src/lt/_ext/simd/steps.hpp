// Branch-free coordinate descent on   min ½ cᵀKc − pᵀc,  lower ≤ c ≤ upper,
// for one working set whose kernel block is in memory. The gradient here is p − Kc, so a
// coefficient wants to rise where it is large.
#pragma once

#include "vector.hpp"

namespace lt::LT_BUILD {

// The largest value offered, and where; the last position wins a tie between lanes.
template <class T>
struct Best {
    Vec<T> values = splat(-infinity<T>);
    Vec<T> starts{};  // positions are exact in T: a working set is far below 2²⁴
    Vec<T> start{};

    inline __attribute__((always_inline)) void offer(Vec<T> next) {
        starts = next > values ? start : starts;
        values = max(next, values);
        start += static_cast<T>(lanes<T>);
    }
    T value() const { return largest<T>(values); }
    Index position() const {
        Vec<T> lane{};
        LT_UNROLL for (int i = 0; i < lanes<T>; ++i) lane[i] = static_cast<T>(i);
        return static_cast<Index>(largest<T>(values == value() ? starts + lane : Vec<T>{}));
    }
};

template <class T>
static Index most_urgent(const T* gradient, const T* mask, T sign, const T* penalty, Index stride) {
    Best<T> best;
    for (Index k = 0; k < stride; k += lanes<T>) {
        best.offer(sign * (load(gradient + k) + load(mask + k)) + load(penalty + k));
    }
    return best.value() > -infinity<T> ? best.position() : -1;
}

// Stands in for a curvature that is zero or negative, so that the step runs to a bound.
template <class T>
LT_INLINE T least_curvature(const Subproblem<T>& problem, Index i) {
    const T scale = max(max(problem.diagonal[i], -problem.diagonal[i]), problem.least_diagonal);
    return scale * static_cast<T>(sizeof(T) == 4 ? 1e-7 : 1e-16);
}

// Moves a coefficient and lands exactly on a bound that rounding would just miss.
template <class T>
LT_INLINE void move(const Subproblem<T>& problem, Index i, double step) {
    const double lower = problem.lower[i], upper = problem.upper[i];
    const double slack = 1e-14 * __builtin_fabs(step);
    double coef = problem.coef[i] + step;
    coef = step > 0 && coef >= upper - slack ? upper : coef;
    coef = step < 0 && coef <= lower + slack ? lower : coef;
    problem.coef[i] = coef;
    problem.rise_mask[i] = coef < upper ? 0 : -infinity<T>;
    problem.fall_mask[i] = coef > lower ? 0 : infinity<T>;
}

// SMO with second-order selection (Fan, Chen and Lin, 2005).
template <class T>
static Steps pair_steps(const Subproblem<T>& shared, double target, Index max_steps) {
    const Subproblem<T> problem = shared;  // a local copy cannot alias the stores below
    Best<T> rising;
    for (Index k = 0; k < problem.stride; k += lanes<T>) {
        rising.offer(load(problem.gradient + k) + load(problem.rise_mask + k));
    }
    for (Index steps = 0; steps < max_steps; ++steps) {
        const Index i = rising.position();
        const T top = rising.value();
        if (top == -infinity<T>) return {steps, -1};
        const T* row_i = problem.rows[i];
        if (!row_i) return {steps, i};
        const T diagonal_i = problem.diagonal[i], floor = least_curvature(problem, i);

        Best<T> falling;
        Vec<T> violation{};
        for (Index k = 0; k < problem.stride; k += lanes<T>) {
            const Vec<T> slope = top - (load(problem.gradient + k) + load(problem.fall_mask + k));
            const Vec<T> curvature = diagonal_i + load(problem.diagonal + k) - 2 * load(row_i + k);
            violation = max(slope, violation);
            falling.offer(slope * abs<T>(slope) * rough_reciprocal(max(curvature, splat(floor))));
        }
        if (!(largest<T>(violation) > target && falling.value() > 0)) return {steps, -1};
        const Index j = falling.position();
        const T* row_j = problem.rows[j];
        if (!row_j) return {steps, j};

        const double curvature =
            max<double>(diagonal_i + problem.diagonal[j] - 2 * row_i[j], floor);
        const double room =
            min(problem.upper[i] - problem.coef[i], problem.coef[j] - problem.lower[j]);
        const double step = min(problem.relaxation * (top - problem.gradient[j]) / curvature, room);
        move(problem, i, step);
        move(problem, j, -step);

        rising = Best<T>{};
        for (Index k = 0; k < problem.stride; k += lanes<T>) {
            const Vec<T> change = load(row_i + k) - load(row_j + k);
            const Vec<T> gradient = load(problem.gradient + k) - static_cast<T>(step) * change;
            store(problem.gradient + k, gradient);
            rising.offer(gradient + load(problem.rise_mask + k));
        }
    }
    return {max_steps, -1};
}

// Greedy descent, one coefficient at a time.
template <class T>
static Steps single_steps(const Subproblem<T>& shared, double target, Index max_steps) {
    const Subproblem<T> problem = shared;
    const T* row = problem.diagonal;  // any finite row, since the first step is zero
    double step = 0;
    for (Index steps = 0;; ++steps) {
        Best<T> worst;
        for (Index k = 0; k < problem.stride; k += lanes<T>) {
            const Vec<T> gradient =
                load(problem.gradient + k) - static_cast<T>(step) * load(row + k);
            store(problem.gradient + k, gradient);
            worst.offer(max(gradient + load(problem.rise_mask + k),
                            -(gradient + load(problem.fall_mask + k))));
        }
        if (steps == max_steps || !(worst.value() > target)) return {steps, -1};
        const Index i = worst.position();
        row = problem.rows[i];
        if (!row) return {steps, i};
        step = problem.relaxation * problem.gradient[i] /
               max(problem.diagonal[i], least_curvature(problem, i));
        step =
            min(max(step, problem.lower[i] - problem.coef[i]), problem.upper[i] - problem.coef[i]);
        move(problem, i, step);
    }
}

}  // namespace lt::LT_BUILD
