// What solvers see of a kernel: the matrix K(left row, right row), which is never held whole.
#pragma once

#include <limits>

#include "context.hpp"
#include "row_matrix.hpp"

namespace lt {

constexpr double infinite = std::numeric_limits<double>::infinity();

// Some columns of a Gram matrix, prepared once to meet any number of rows.
// Every sum runs in the order of `rows`, so results do not depend on the number of threads.
template <class T>
class Columns {
public:
    explicit Columns(Index count) : size(count) {}
    virtual ~Columns() = default;

    // out[i · stride + c] = K(rows[i], column c).
    virtual void store(Context&, Span<Index> rows, T* out, Index stride) const = 0;

    // out[t · out_stride + c] += Σ_i weights[t · weight_stride + i] · K(rows[i], column c).
    struct Products {
        const double* weights;
        double* out;
        Index targets = 1;
        Index weight_stride = 0;
        Index out_stride = 0;
    };
    virtual void apply(Context& context, Span<Index> rows, const Products& products) const {
        const Index step = std::clamp<Index>((1 << 21) / std::max<Index>(size, 1), 1, 1024);
        Buffer<T> block(std::min(step, rows.size) * size);
        for (Index first = 0; first < rows.size; first += step) {
            context.checkpoint();
            const Span<Index> part = rows.part(first, step);
            store(context, part, block.data(), size);
            for (Index t = 0; t < products.targets; ++t) {
                routines<T>().combine_rows(block.data(), size, part.size, size,
                                           products.weights + t * products.weight_stride + first,
                                           products.out + t * products.out_stride);
            }
        }
    }

    // `apply` on the rows between successive `splits`. Each segment's sums follow the last one's
    // in `out`. One call for all lets a Gram whose products run elsewhere make one trip.
    virtual void apply_segments(Context& context, Span<Index> rows, Span<Index> splits,
                                Products products) const {
        for (Index s = 0; s + 1 < splits.size; ++s) {
            const Index count = splits[s + 1] - splits[s];
            if (count) apply(context, rows.part(splits[s], count), products);
            products.weights += count;
            products.out += products.targets * products.out_stride;
        }
    }

    const Index size;
};

template <class T>
using ColumnsPtr = std::unique_ptr<const Columns<T>>;

class Gram {
public:
    Gram(Index row_count, Index column_count) : rows(row_count), columns(column_count) {}
    virtual ~Gram() = default;

    template <class T>
    ColumnsPtr<T> pack(Context& context, Span<Index> which) const {
        if constexpr (std::is_same_v<T, float>) {
            return pack_single(context, which);
        } else {
            return pack_double(context, which);
        }
    }

    // K(x, x) for a left row.
    virtual double diagonal(Index row) const = 0;

    // For a kernel that is never negative: the relative error of a float32 value in this row.
    // Otherwise infinite, and whatever was computed in float32 must be computed again.
    virtual double single_rounding(Index) const { return infinite; }

    // The rows themselves, if this is the linear kernel.
    virtual const RowMatrix* linear_rows() const { return nullptr; }

    // How many columns to pack at a time, where they need not all be packed at once.
    Index columns_at_once() const {
        return round_up(static_cast<Index>(16e6 / traits.column_bytes) + 1, 256);
    }

    struct Traits {
        double entry_cost = 1;     // processor cycles per float32 value, roughly
        double column_bytes = 8;   // memory per packed float64 column
        bool single_pays = false;  // whether float32 is faster than float64
        bool low_rank = false;     // whether `apply` costs rows + columns, not their product
        bool thread_safe = true;
        bool stored = false;  // whether values are only read

        // Whether `apply` is float64 throughout, even on columns that are packed in float32.
        bool exact_products() const { return low_rank || stored; }
    };

    const Index rows, columns;
    Traits traits;

private:
    virtual ColumnsPtr<float> pack_single(Context&, Span<Index>) const = 0;
    virtual ColumnsPtr<double> pack_double(Context&, Span<Index>) const = 0;
};

using GramPtr = std::shared_ptr<Gram>;

// Implements both precisions of `pack` by constructing Packed<T>(derived Gram, context, columns).
template <class Derived, template <class> class Packed>
class GramOf : public Gram {
    using Gram::Gram;

    ColumnsPtr<float> pack_single(Context& context, Span<Index> which) const override {
        return std::make_unique<Packed<float>>(static_cast<const Derived&>(*this), context, which);
    }
    ColumnsPtr<double> pack_double(Context& context, Span<Index> which) const override {
        return std::make_unique<Packed<double>>(static_cast<const Derived&>(*this), context, which);
    }
};

}  // namespace lt
