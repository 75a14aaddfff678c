// What kernels sum over features. The tiles use these on vectors and the engine on scalars, so
// they have internal linkage: no build can be given another's copy.
#pragma once

#include "routines.hpp"

namespace lt {

enum class Metric {
    product,
    overlap,
    minus_squared_difference,
    minus_absolute_difference,
    minus_chi_squared
};

struct MetricTraits {
    bool distance;    // never positive, and zero between a row and itself
    bool centred;     // the same wherever the origin is
    bool squared;     // scales with the square of the data, not in proportion to it
    double cost = 1;  // of a term, roughly, in multiply-adds
};

namespace {

template <class V>
LT_INLINE V magnitude(V x) {
    using Bits = decltype(x < x);
    if constexpr (sizeof(V) == sizeof(double))
        return __builtin_fabs(x);
    else
        return (V)((Bits)x & ~(Bits)(-V{}));
}

// `add` adds one feature's term, which must be zero where x and y both are. For sparse rows,
// `shared` is scale · (term(x, y) − term(x, 0) − term(0, y)).
struct Product {
    static constexpr MetricTraits traits{/*distance=*/false, /*centred=*/false, /*squared=*/true};
    template <class V>
    LT_INLINE V add(V total, V x, V y) {
        return total + x * y;
    }
    LT_INLINE double shared(double scale, double x, double y) { return scale * (x * y); }
};

// x·y / (‖x‖² + ‖y‖² − x·y). It is summed as a product, and then goes through `of`.
struct Overlap : Product {
    // The divisor is at least half of `norms`, so nothing cancels.
    template <class V>
    LT_INLINE V of(V product, V norms) {
        const V share = product / (norms - product);
        return norms == 0 ? V{} + 1 : share;
    }
};

struct MinusSquaredDifference {
    static constexpr MetricTraits traits{/*distance=*/true, /*centred=*/true, /*squared=*/true};
    template <class V>
    LT_INLINE V add(V total, V x, V y) {
        return total - (x - y) * (x - y);
    }
    LT_INLINE double shared(double scale, double x, double y) { return 2 * scale * (x * y); }
};

struct MinusAbsoluteDifference {
    static constexpr MetricTraits traits{/*distance=*/true, /*centred=*/true, /*squared=*/false};
    template <class V>
    LT_INLINE V add(V total, V x, V y) {
        return total - magnitude(x - y);
    }
    LT_INLINE double shared(double scale, double x, double y) {
        return scale * (magnitude(x) + magnitude(y) - magnitude(x - y));
    }
};

// −(x − y)² / (x + y), for x, y ≥ 0.
struct MinusChiSquared {
    static constexpr MetricTraits traits{/*distance=*/true, /*centred=*/false, /*squared=*/false,
                                         /*cost=*/8};
    // No square and no full sum is formed, since either could leave the range. The ratio is at
    // most 2, and capping it there also removes the NaN of 0 / 0.
    template <class V>
    LT_INLINE V add(V total, V x, V y) {
        const V gap = magnitude(x - y), ratio = gap / (x / 2 + y / 2), cap = V{} + 2;
        return total - gap * ((ratio < cap ? ratio : cap) / 2);
    }
    LT_INLINE double shared(double scale, double x, double y) { return scale * add(x + y, x, y); }
};

// Calls use(one of the above), so that the choice is made outside the loops.
#pragma GCC diagnostic error "-Wswitch"
template <class Use>
LT_INLINE auto with_metric(Metric metric, Use use) {
    switch (metric) {
        case Metric::product:
            return use(Product{});
        case Metric::overlap:
            return use(Overlap{});
        case Metric::minus_squared_difference:
            return use(MinusSquaredDifference{});
        case Metric::minus_absolute_difference:
            return use(MinusAbsoluteDifference{});
        case Metric::minus_chi_squared:
            return use(MinusChiSquared{});
    }
    __builtin_unreachable();
}

}  // namespace
}  // namespace lt
