// The native kernels. Each is one entry of the table below, and nothing else lists them.
#pragma once

#include "formulas.hpp"
#include "tiles.hpp"

namespace lt::LT_BUILD {

// A formula makes, from its kernel's `shape`, the function that the tiles apply to each vector.
struct Identity {
    static constexpr Response response = Response::rough;  // its error should be relative
    template <class T>
    LT_INLINE auto function(double) {
        return [](Vec<T> t) { return t; };
    }
};

struct Power {
    static constexpr Response response = Response::rough;
    template <class T>
    LT_INLINE auto function(double shape) {
        return [degree = static_cast<int>(shape)](Vec<T> t) { return power<T>(t, degree); };
    }
};

struct Tanh {
    static constexpr Response response = Response::smooth;
    template <class T>
    LT_INLINE auto function(double) {
        return [](Vec<T> t) { return tanh<T>(t); };
    }
};

struct Exp2 {
    static constexpr Response response = Response::exponential;
    template <class T>
    LT_INLINE auto function(double) {
        return [](Vec<T> t) { return decay<T>(t); };
    }
};

// Matérn's function for ν = order + ½, of t = −r².
template <int order>
struct Matern {
    static constexpr Response response = order ? Response::smooth : Response::rough;
    template <class T>
    LT_INLINE auto function(double) {
        return [](Vec<T> t) {
            constexpr T stretch = (2 * order + 1) * log2_e * log2_e, ln2 = 1 / log2_e;
            // √(2ν) · r / ln 2. The kernel is 0 at the upper limit, where NaN goes too.
            const Vec<T> s = root<T>(max(min(t * -stretch, splat<T>(1e7)), splat<T>(1e-36)));
            const Vec<T> falling = decay<T>(-s);
            if constexpr (order == 0) return falling;
            const Vec<T> slope = order == 1 ? splat(ln2) : ln2 + s * (ln2 * ln2 / 3);
            return min(falling * (1 + s * slope), splat<T>(1));
        };
    }
};

// (1 − t / 2α)^−α.
struct RationalQuadratic {
    static constexpr Response response = Response::smooth;
    template <class T>
    LT_INLINE auto function(double alpha) {
        return [inner = static_cast<T>(-0.5 / alpha), outer = static_cast<T>(-alpha)](Vec<T> t) {
            return decay<T>(outer * log2_of_one_plus<T>(max(Vec<T>{}, t * inner)));
        };
    }
};

template <class F>
constexpr Formula formula = {{store_strip<F, float>, apply_strip<F, float>},
                             {store_strip<F, double>, apply_strip<F, double>},
                             transform<F, double>,
                             F::response};

// Rounding in the exponent is relative error in the value.
static double exp2_rounding(double staging, double summing) { return 4 + 2 * staging + summing; }
// For a function of r = √−t, whose logarithm has a slope below √5 in r and 1.5 in t. The constant
// covers a root or a logarithm, whose own rounding is magnified where the value is small.
static double radial_rounding(double staging, double summing) {
    return 24 + 4 * staging + 3 * summing;
}
// exp(−r) has the slope 1 / 2r in t, but r is at least ‖x‖ / √32 wherever t was expanded.
static double rough_rounding(double staging, double summing) {
    return 24 + 2 * staging + 6 * summing;
}
// An error in x·y counts once above the line, and at most once below it.
static double overlap_rounding(double staging, double summing) {
    return 6 + 2 * (staging + summing);
}
constexpr auto may_be_negative = nullptr;

static Constants from_gamma(const double* p) { return {p[0] * log2_e}; }
static Constants from_scale(const double* p) { return {p[0]}; }
static Constants no_constants(const double*) { return {}; }

constexpr KernelEntry kernels[] = {
    {"linear", Metric::product, formula<Identity>, may_be_negative, 0, no_constants},
    {"tanimoto", Metric::overlap, formula<Identity>, overlap_rounding, 0, no_constants},
    {"polynomial", Metric::product, formula<Power>, may_be_negative, 3,
     [](const double* p) {
         const bool whole = 0 <= p[0] && p[0] < 0x1p31 && p[0] == static_cast<int>(p[0]);
         return Constants{p[1], p[2], p[0],
                          whole ? nullptr : "degree must be an integer in [0, 2³¹)"};
     }},
    {"sigmoid", Metric::product, formula<Tanh>, may_be_negative, 2,
     [](const double* p) { return Constants{p[0], p[1]}; }},
    {"gaussian", Metric::minus_squared_difference, formula<Exp2>, exp2_rounding, 1, from_gamma},
    {"matern_0.5", Metric::minus_squared_difference, formula<Matern<0>>, rough_rounding, 1,
     from_scale},
    {"matern_1.5", Metric::minus_squared_difference, formula<Matern<1>>, radial_rounding, 1,
     from_scale},
    {"matern_2.5", Metric::minus_squared_difference, formula<Matern<2>>, radial_rounding, 1,
     from_scale},
    {"rational_quadratic", Metric::minus_squared_difference, formula<RationalQuadratic>,
     radial_rounding, 2, [](const double* p) { return Constants{p[0], 0, p[1]}; }},
    {"laplacian", Metric::minus_absolute_difference, formula<Exp2>, exp2_rounding, 1, from_gamma},
    {"chi2", Metric::minus_chi_squared, formula<Exp2>, exp2_rounding, 1, from_gamma},
    {"additive_chi2", Metric::minus_chi_squared, formula<Identity>, may_be_negative, 0,
     no_constants},
};

}  // namespace lt::LT_BUILD
