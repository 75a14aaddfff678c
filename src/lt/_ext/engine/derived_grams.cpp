#include "derived_grams.hpp"

#include <stdexcept>

namespace lt {
namespace {

template <class T>
class StoredColumns;

struct StoredGram : GramOf<StoredGram, StoredColumns> {
    StoredGram(const double* values_, Index rows_, Index columns_, Index row_step_,
               Index column_step_)
        : GramOf(rows_, columns_), values(values_), row_step(row_step_), column_step(column_step_) {
        traits.stored = true;
    }
    double diagonal(Index row) const override { return values[row * (row_step + column_step)]; }

    const double* const values;
    const Index row_step, column_step;
};

template <class T>
class StoredColumns : public Columns<T> {
public:
    StoredColumns(const StoredGram& gram, Context&, Span<Index> which)
        : Columns<T>(which.size), gram_(gram), offsets_(which.begin(), which.end()) {
        const auto apart = [](Index a, Index b) { return b != a + 1; };
        for (Index& offset : offsets_) offset *= gram.column_step;
        adjacent_ = std::adjacent_find(offsets_.begin(), offsets_.end(), apart) == offsets_.end();
    }

    void store(Context& context, Span<Index> rows, T* out, Index stride) const override {
        context.parallel_ranges(rows.size, 4.0 * this->size, [&](Index first, Index last) {
            for (Index i = first; i < last; ++i) gather(rows[i], 0, this->size, out + i * stride);
        });
    }

    void apply(Context& context, Span<Index> rows,
               const typename Columns<T>::Products& products) const override {
        // Pieces run along whichever way the matrix lies in memory.
        const Index width = gram_.row_step < gram_.column_step ? 16 : widest;
        context.parallel_for(ceil_div(this->size, width), [&](Index piece) {
            const Index first = piece * width, count = std::min(width, this->size - first);
            double gathered[widest];
            for (Index i = 0; i < rows.size; ++i) {
                if (i % 1024 == 1023) context.checkpoint();
                const double* values = adjacent_ ? row(rows[i]) + offsets_[first] : gathered;
                if (!adjacent_) gather(rows[i], first, count, gathered);
                for (Index t = 0; t < products.targets; ++t) {
                    add_scaled(products.weights[t * products.weight_stride + i], values,
                               products.out + t * products.out_stride + first, count);
                }
            }
        });
    }

private:
    static constexpr Index widest = 1024;

    const double* row(Index which) const { return gram_.values + which * gram_.row_step; }

    template <class Out>
    void gather(Index which, Index first, Index count, Out* out) const {
        const double* values = row(which);
        for (Index c = 0; c < count; ++c) out[c] = static_cast<Out>(values[offsets_[first + c]]);
    }

    const StoredGram& gram_;
    std::vector<Index> offsets_;
    bool adjacent_;
};

template <class T>
class SuppliedColumns;

struct SuppliedGram : GramOf<SuppliedGram, SuppliedColumns> {
    SuppliedGram(BlockFunction function_, Index rows_, Index columns_,
                 std::vector<double> diagonal_)
        : GramOf(rows_, columns_),
          function(std::move(function_)),
          known_diagonal(std::move(diagonal_)) {
        traits.entry_cost = 30;
        traits.thread_safe = false;
    }
    double diagonal(Index row) const override { return known_diagonal.at(row); }

    const BlockFunction function;
    const std::vector<double> known_diagonal;
};

template <class T>
class SuppliedColumns : public Columns<T> {
public:
    SuppliedColumns(const SuppliedGram& gram, Context&, Span<Index> which)
        : Columns<T>(which.size), gram_(gram), which_(which.begin(), which.end()) {}

    void store(Context&, Span<Index> rows, T* out, Index stride) const override {
        const Index size = this->size;
        if (rows.size == 0 || size == 0) return;
        Buffer<double> block(rows.size * size);
        gram_.function(rows, which_, block.data());
        for (Index i = 0; i < rows.size; ++i)
            std::copy_n(block.data() + i * size, size, out + i * stride);
    }

private:
    const SuppliedGram& gram_;
    const std::vector<Index> which_;
};

template <class T>
class CombinedColumns;

// A weighted sum of its parts, or their product if it has no weights.
struct CombinedGram : GramOf<CombinedGram, CombinedColumns> {
    CombinedGram(std::vector<GramPtr> parts_, std::vector<double> weights_)
        : GramOf(parts_.at(0)->rows, parts_[0]->columns),
          parts(std::move(parts_)),
          weights(std::move(weights_)) {
        traits = {0, 0, true, !weights.empty(), true};
        for (const GramPtr& part : parts) {
            if (part->rows != rows || part->columns != columns) {
                throw std::invalid_argument("combined kernels must have the same shape");
            }
            traits.entry_cost += part->traits.entry_cost;
            traits.column_bytes += part->traits.column_bytes;
            traits.single_pays &= part->traits.single_pays;
            traits.low_rank &= part->traits.low_rank;
            traits.thread_safe &= part->traits.thread_safe;
        }
    }

    double diagonal(Index row) const override {
        double total = weights.empty() ? 1 : 0;
        for (size_t p = 0; p < parts.size(); ++p) {
            const double value = parts[p]->diagonal(row);
            total = weights.empty() ? total * value : total + weights[p] * value;
        }
        return total;
    }

    double single_rounding(Index row) const override {
        double total = 0;
        for (const GramPtr& part : parts) {
            const double rounding = part->single_rounding(row);
            total = weights.empty() ? total + rounding : std::max(total, rounding);
        }
        return total;
    }

    const std::vector<GramPtr> parts;
    const std::vector<double> weights;
};

template <class T>
class CombinedColumns : public Columns<T> {
public:
    CombinedColumns(const CombinedGram& gram, Context& context, Span<Index> which)
        : Columns<T>(which.size), weights_(gram.weights) {
        for (const GramPtr& part : gram.parts) parts_.push_back(part->pack<T>(context, which));
    }

    void store(Context& context, Span<Index> rows, T* out, Index stride) const override {
        const Index size = this->size;
        const Index step =
            tile_rows * std::clamp<Index>((1 << 15) / std::max<Index>(size, 1), 1, 64);
        context.parallel_for(ceil_div(rows.size, step), [&](Index piece) {
            const Span<Index> some = rows.part(piece * step, step);
            Buffer<T> block(some.size * size);
            for (size_t p = 0; p < parts_.size(); ++p) {
                parts_[p]->store(context, some, block.data(), size);
                for (Index i = 0; i < some.size; ++i) {
                    fold(p, block.data() + i * size, out + (piece * step + i) * stride);
                }
            }
        });
    }

    void apply(Context& context, Span<Index> rows,
               const typename Columns<T>::Products& products) const override {
        if (weights_.empty()) return Columns<T>::apply(context, rows, products);
        std::vector<double> scaled(products.targets * rows.size);
        for (size_t p = 0; p < parts_.size(); ++p) {
            for (Index t = 0; t < products.targets; ++t) {
                for (Index i = 0; i < rows.size; ++i) {
                    scaled[t * rows.size + i] =
                        weights_[p] * products.weights[t * products.weight_stride + i];
                }
            }
            parts_[p]->apply(
                context, rows,
                {scaled.data(), products.out, products.targets, rows.size, products.out_stride});
        }
    }

private:
    void fold(size_t part, const T* values, T* out) const {
        const Index size = this->size;
        const T weight = weights_.empty() ? 1 : static_cast<T>(weights_[part]);
        if (part == 0) {
            for (Index c = 0; c < size; ++c) out[c] = weight * values[c];
        } else if (weights_.empty()) {
            for (Index c = 0; c < size; ++c) out[c] *= values[c];
        } else {
            for (Index c = 0; c < size; ++c) out[c] += weight * values[c];
        }
    }

    const std::vector<double>& weights_;
    std::vector<ColumnsPtr<T>> parts_;
};

}  // namespace

GramPtr stored_gram(const double* values, Index rows, Index columns, Index row_step,
                    Index column_step) {
    return std::make_shared<StoredGram>(values, rows, columns, row_step, column_step);
}

GramPtr supplied_gram(BlockFunction function, Index rows, Index columns,
                      std::vector<double> diagonal) {
    return std::make_shared<SuppliedGram>(std::move(function), rows, columns, std::move(diagonal));
}

GramPtr sum_gram(std::vector<GramPtr> terms, std::vector<double> weights) {
    if (terms.size() != weights.size())
        throw std::invalid_argument("a sum needs one weight a term");
    return std::make_shared<CombinedGram>(std::move(terms), std::move(weights));
}

GramPtr product_gram(std::vector<GramPtr> factors) {
    return std::make_shared<CombinedGram>(std::move(factors), std::vector<double>{});
}

}  // namespace lt
