// The variables of one working set, laid out for the vector routines.
#pragma once

#include "state.hpp"

namespace lt {

template <class T>
struct Subset {
    static constexpr T unbounded = std::numeric_limits<T>::infinity();

    void resize(Index count) {
        const Index lanes = routines<T>().panel_width / 4;
        size = count;
        stride = round_up(size, lanes);
        // Rows a multiple of 4 KB apart would share a cache set.
        if (stride * sizeof(T) % 1024 == 0) stride += lanes;
        diagonal.assign(stride, 0);
        gradient.assign(stride, 0);
        rise_masks.assign(2 * stride, -unbounded);
        fall_masks.assign(2 * stride, unbounded);
        for (auto* array : {&coef, &lower, &upper}) array->resize(size);
        group.resize(size);
        rows.assign(size, nullptr);
    }

    bool is_free(Index i) const { return lower[i] < coef[i] && coef[i] < upper[i]; }

    std::vector<Index> free_variables() const {
        std::vector<Index> free(size);
        Index count = 0;
        for (Index i = 0; i < size; ++i) {
            free[count] = i;
            count += is_free(i);
        }
        free.resize(count);
        return free;
    }

    // Each group has masks of its own, in which the other's variables cannot move.
    void set(Index i, double value) {
        const Index at = group[i] * stride + i;
        coef[i] = value;
        rise_masks[at] = value < upper[i] ? 0 : -unbounded;
        fall_masks[at] = value > lower[i] ? 0 : unbounded;
    }

    // A variable that belongs on a bound may end a rounding error away, and would pin the offset.
    void snap_to_bounds() {
        double largest = 0;
        for (double c : coef) largest = std::max(largest, std::abs(c));
        for (Index i = 0; i < size; ++i) {
            const double nearest = coef[i] - lower[i] < upper[i] - coef[i] ? lower[i] : upper[i];
            const double scale = std::min(largest, 1e3 * (upper[i] - lower[i]));
            if (std::abs(coef[i] - nearest) < 1e-13 * scale) set(i, nearest);
        }
    }

    // Adds to a float64 copy of the gradient what follows from a fall in one coefficient.
    void spread_fall(Index i, double fall, std::vector<double>& to) const {
        routines<T>().combine_rows(rows[i], stride, 1, stride, &fall, to.data());
    }

    Subproblem<T> view(int which_group, double relaxation) {
        const Index at = which_group * stride;
        return {stride,          rows.data(),     diagonal.data(), gradient.data(),
                &rise_masks[at], &fall_masks[at], coef.data(),     lower.data(),
                upper.data(),    least_diagonal,  relaxation};
    }

    Index size = 0, stride = 0;
    T least_diagonal = 0;
    std::vector<const T*> rows;  // of kernel values; null until needed, as a free variable's is
    AlignedVector<T> diagonal, gradient, rise_masks, fall_masks;
    std::vector<double> coef, lower, upper;
    std::vector<uint8_t> group;
};

// An earlier point of a working set.
template <class T>
struct Mark {
    void remember(const Subset<T>& subset) {
        coef = subset.coef;
        gradient = subset.gradient;
    }

    // Twice the fall in the objective since then.
    double gain(const Subset<T>& subset) const {
        double total = 0;
        for (Index i = 0; i < subset.size; ++i) {
            total += (subset.coef[i] - coef[i]) * (subset.gradient[i] + gradient[i]);
        }
        return total;
    }

    std::vector<double> coef;
    AlignedVector<T> gradient;
};

}  // namespace lt
