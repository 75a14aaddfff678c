// The built-in kernels, each as a metric summed over scaled features and a formula of that sum.
#pragma once

#include <cmath>
#include <functional>

#include "gram.hpp"
#include "row_matrix.hpp"

namespace lt {

// K(x, y) = formula(shift + scale · Σ metric(x_k, y_k)).
struct Kernel {
    Metric metric;
    Formula formula;
    double scale;
    double shift;

    static constexpr double log2_e = 1.4426950408889634;

    static Kernel linear() { return {Metric::product, {Formula::identity, 0}, 1, 0}; }
    static Kernel polynomial(int degree, double gamma, double coef0) {
        return {Metric::product, {Formula::power, degree}, gamma, coef0};
    }
    static Kernel sigmoid(double gamma, double coef0) {
        return {Metric::product, {Formula::tanh, 0}, gamma, coef0};
    }
    static Kernel gaussian(double gamma) {
        return {Metric::minus_squared_difference, {Formula::exp2, 0}, gamma * log2_e, 0};
    }
    static Kernel laplacian(double gamma) {
        return {Metric::minus_absolute_difference, {Formula::exp2, 0}, gamma * log2_e, 0};
    }

    bool radial() const { return metric != Metric::product; }

    double diagonal(const RowMatrix& x, Index row) const {
        if (radial()) return 1;
        double value = shift + scale * x.squared_norm(row);
        routines<double>().transform(formula, &value, 1);
        return value;
    }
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
