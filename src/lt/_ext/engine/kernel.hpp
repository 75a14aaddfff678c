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
    Kernel(const std::string& name, const std::vector<double>& parameters,
           std::vector<double> feature_weights = {});

    const KernelEntry& entry() const { return instruction_set().kernels[index]; }

    Response response() const { return entry().formula.response; }

    // What multiplies this feature's term of the metric.
    double scale_of(Index feature) const {
        return weights.empty() ? scale : scale * weights[feature];
    }

    // What each feature is multiplied by, so that a distance needs no scaling afterwards.
    std::vector<double> feature_scales(Index depth) const;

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
        double value = distance                    ? 0
                       : metric == Metric::overlap ? 1
                                                   : shift + scale * x.squared_norm(row);
        transform(&value, 1);
        return value;
    }

    Index index = 0;
    Metric metric;
    std::vector<double> weights;  // of the features in a squared distance; empty if all are 1
};

// Expanding ‖x − y‖² into norms and a product loses about scale · ‖x‖² rounding errors, and
// chi-squared likewise. Past this size of a row's own term, differences are taken directly.
template <class T>
constexpr double largest_expanded_norm = std::is_same_v<T, float> ? 64 : 1024;

// The Gram matrix of a built-in kernel, on whichever layout suits the data.
GramPtr kernel_gram(const Kernel&, const RowMatrix& left, const RowMatrix& right);

// The layouts.
GramPtr panel_gram(const Kernel&, const RowMatrix& left, const RowMatrix& right);
GramPtr inverted_gram(const Kernel&, const RowMatrix& left, const RowMatrix& right);
GramPtr pairwise_gram(const Kernel&, const RowMatrix& left, const RowMatrix& right);

}  // namespace lt
