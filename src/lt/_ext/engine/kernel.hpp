// The built-in kernels, each as a metric summed over scaled features and a formula of that sum.
#pragma once

#include <cmath>
#include <string>

#include "gram.hpp"
#include "row_matrix.hpp"

namespace lt {

// An entry of simd/kernels.hpp, with its parameters.
struct Kernel : Constants, MetricTraits {
    // Throws std::invalid_argument if there is no such kernel.
    Kernel(const std::string& name, const std::vector<double>& parameters);

    const KernelEntry& entry() const { return instruction_set().kernels[index]; }

    template <class T>
    const StripRoutines<T>& strips() const {
        if constexpr (std::is_same_v<T, float>)
            return entry().formula.single;
        else
            return entry().formula.twice;
    }

    void transform(double* values, Index count) const {
        entry().formula.transform(shape, values, count);
    }

    double diagonal(const RowMatrix& x, Index row) const {
        double value = distance ? 0 : shift + scale * x.squared_norm(row);
        transform(&value, 1);
        return value;
    }

    Index index = 0;
    Metric metric;
};

// Expanding ‖x − y‖² into norms and a product loses about scale · ‖x‖² rounding errors. Past
// this size of that term, differences are taken directly.
template <class T>
constexpr double largest_expanded_norm = std::is_same_v<T, float> ? 64 : 1024;

// The Gram matrix of a built-in kernel, on whichever layout suits the data.
GramPtr kernel_gram(const Kernel&, const RowMatrix& left, const RowMatrix& right);

// The layouts.
GramPtr panel_gram(const Kernel&, const RowMatrix& left, const RowMatrix& right);
GramPtr inverted_gram(const Kernel&, const RowMatrix& left, const RowMatrix& right);
GramPtr pairwise_gram(const Kernel&, const RowMatrix& left, const RowMatrix& right);

}  // namespace lt
