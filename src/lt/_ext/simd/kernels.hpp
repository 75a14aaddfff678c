// The native kernels. Each is one entry of the table below, and nothing else lists them.
#pragma once

#include <type_traits>

#include "formulas.hpp"
#include "tiles.hpp"

namespace lt::LT_BUILD {

// A formula makes, from its kernel's `shape`, the function that the tiles apply to each vector.
struct Identity {
    template <class T>
    LT_INLINE auto function(double) {
        return [](Vec<T> t) { return t; };
    }
};

struct Power {
    template <class T>
    LT_INLINE auto function(double shape) {
        return [degree = static_cast<int>(shape)](Vec<T> t) { return power<T>(t, degree); };
    }
};

struct Tanh {
    template <class T>
    LT_INLINE auto function(double) {
        return [](Vec<T> t) { return tanh<T>(t); };
    }
};

struct Exp2 {
    template <class T>
    LT_INLINE auto function(double) {
        return [](Vec<T> t) { return decay<T>(t); };
    }
};

template <class F>
constexpr Formula formula = {{store_strip<F, float>, apply_strip<F, float>},
                             {store_strip<F, double>, apply_strip<F, double>},
                             transform<F, double>,
                             std::is_same_v<F, Exp2>};

// Rounding in the exponent is relative error in the value.
static double exp2_rounding(double staging, double summing) { return 4 + 2 * staging + summing; }
constexpr auto may_be_negative = nullptr;

static Constants from_gamma(const double* p) { return {p[0] * 1.4426950408889634}; }

constexpr KernelEntry kernels[] = {
    {"linear", Metric::product, formula<Identity>, may_be_negative, 0,
     [](const double*) { return Constants{}; }},
    {"polynomial", Metric::product, formula<Power>, may_be_negative, 3,
     [](const double* p) {
         const bool whole = 0 <= p[0] && p[0] < 0x1p31 && p[0] == static_cast<int>(p[0]);
         return Constants{p[1], p[2], p[0],
                          whole ? nullptr : "degree must be an integer in [0, 2³¹)"};
     }},
    {"sigmoid", Metric::product, formula<Tanh>, may_be_negative, 2,
     [](const double* p) { return Constants{p[0], p[1]}; }},
    {"gaussian", Metric::minus_squared_difference, formula<Exp2>, exp2_rounding, 1, from_gamma},
    {"laplacian", Metric::minus_absolute_difference, formula<Exp2>, exp2_rounding, 1, from_gamma},
    {"chi2", Metric::minus_chi_squared, formula<Exp2>, exp2_rounding, 1, from_gamma},
    {"additive_chi2", Metric::minus_chi_squared, formula<Identity>, may_be_negative, 0,
     [](const double*) { return Constants{}; }},
};

}  // namespace lt::LT_BUILD
