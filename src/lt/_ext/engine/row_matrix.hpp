// A view of the user's float64 rows: C-ordered, or CSR with sorted, distinct columns.
#pragma once

#include "../simd/dispatch.hpp"
#include "arrays.hpp"

namespace lt {

struct RowMatrix {
    Index rows = 0;
    Index depth = 0;
    const double* values = nullptr;
    const Index* starts = nullptr;  // null when dense
    const Index* features = nullptr;

    bool sparse() const { return starts != nullptr; }
    Index entries() const { return sparse() ? starts[rows] : rows * depth; }
    // Processor cycles, roughly, for a pass over one row.
    double row_cost() const {
        return sparse() ? 2.0 * starts[rows] / std::max<Index>(rows, 1) : depth / 4.0;
    }

    // `scratch` holds `depth` values, and is used only by sparse rows.
    const double* dense_row(Index row, double* scratch) const {
        if (!sparse()) return values + row * depth;
        std::fill_n(scratch, depth, 0.0);
        add_row(row, 1, scratch);
        return scratch;
    }

    // For a row that is needed soon. The processor follows a long one by itself, once begun.
    void prefetch(Index row) const {
        const Index first = sparse() ? starts[row] : row * depth;
        const Index last = std::min(sparse() ? starts[row + 1] : first + depth, first + 128);
        for (Index k = first; k < last + 7; k += 8) {
            __builtin_prefetch(values + std::min(k, last));
            if (sparse()) __builtin_prefetch(features + std::min(k, last));
        }
    }

    template <class Visit>
    void for_each_nonzero(Index row, Visit visit) const {
        if (sparse()) {
            for (Index k = starts[row]; k < starts[row + 1]; ++k) visit(features[k], values[k]);
        } else {
            const double* x = values + row * depth;
            for (Index k = 0; k < depth; ++k) {
                if (x[k] != 0) visit(k, x[k]);
            }
        }
    }

    double dot_row(Index row, const double* vector) const {
        if (!sparse()) return dot(values + row * depth, vector, depth);
        double sums[4] = {};  // a single sum would wait for each addition
        Index k = starts[row];
        for (; k + 4 <= starts[row + 1]; k += 4) {
            for (int j = 0; j < 4; ++j) sums[j] += values[k + j] * vector[features[k + j]];
        }
        for (; k < starts[row + 1]; ++k) sums[0] += values[k] * vector[features[k]];
        return (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }

    void add_row(Index row, double scale, double* vector) const {
        if (!sparse()) return add_scaled(scale, values + row * depth, vector, depth);
        for_each_nonzero(row, [&](Index k, double x) { vector[k] += scale * x; });
    }

    double squared_norm(Index row) const {
        const double* x = values + (sparse() ? starts[row] : row * depth);
        return dot(x, x, sparse() ? starts[row + 1] - starts[row] : depth);
    }
};

}  // namespace lt
