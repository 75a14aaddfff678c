// Products of a dense matrix with a few vectors.
#pragma once

#include "context.hpp"
#include "row_matrix.hpp"

namespace lt {

// out = vectors · matrixᵀ, with `targets` rows.
inline void dot_rows(Context& context, const RowMatrix& matrix, const double* vectors,
                     Index targets, double* out) {
    context.parallel_ranges(
        matrix.rows, 0.5 * targets * matrix.depth, [&](Index first, Index last) {
            for (Index r = first; r < last; ++r) {
                for (Index t = 0; t < targets; ++t)
                    out[t * matrix.rows + r] = matrix.dot_row(r, vectors + t * matrix.depth);
            }
        });
}

// out = weights · matrix, with `targets` rows.
inline void combine_rows(Context& context, const RowMatrix& matrix, const double* weights,
                         Index targets, double* out) {
    constexpr Index width = 2048;
    std::fill_n(out, targets * matrix.depth, 0.0);
    context.parallel_for(ceil_div(matrix.depth, width), [&](Index piece) {
        const Index first = piece * width, count = std::min(width, matrix.depth - first);
        for (Index r = 0; r < matrix.rows; ++r) {
            for (Index t = 0; t < targets; ++t) {
                add_scaled(weights[t * matrix.rows + r], matrix.values + r * matrix.depth + first,
                           out + t * matrix.depth + first, count);
            }
        }
    });
}

}  // namespace lt
