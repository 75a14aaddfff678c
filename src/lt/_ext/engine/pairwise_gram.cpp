// The layout for a few dense columns, as in predicting one row: nothing is staged or packed.
#include "kernel.hpp"

namespace lt {
namespace {

template <class T>
class PairwiseColumns;

struct PairwiseGram : GramOf<PairwiseGram, PairwiseColumns> {
    PairwiseGram(const Kernel& kernel_, const RowMatrix& left_, const RowMatrix& right_)
        : GramOf(left_.rows, right_.rows), kernel(kernel_), left(left_), right(right_) {}
    double diagonal(Index row) const override { return kernel.diagonal(left, row); }

    const Kernel kernel;
    const RowMatrix left, right;
};

template <class T>
class PairwiseColumns : public Columns<T> {
public:
    PairwiseColumns(const PairwiseGram& gram, Context&, Span<Index> which)
        : Columns<T>(which.size), gram_(gram), which_(which.begin(), which.end()) {}

    void store(Context& context, Span<Index> rows, T* out, Index stride) const override {
        for (Index c = 0; c < this->size; ++c) {
            const Buffer<double> values = column(context, rows, which_[c]);
            for (Index i = 0; i < rows.size; ++i)
                out[i * stride + c] = static_cast<T>(values.data()[i]);
        }
    }

    void apply(Context& context, Span<Index> rows,
               const typename Columns<T>::Products& products) const override {
        for (Index c = 0; c < this->size; ++c) {
            const Buffer<double> values = column(context, rows, which_[c]);
            for (Index t = 0; t < products.targets; ++t) {
                products.out[t * products.out_stride + c] +=
                    dot(products.weights + t * products.weight_stride, values.data(), rows.size);
            }
        }
    }

private:
    Buffer<double> column(Context& context, Span<Index> rows, Index which) const {
        const Kernel& kernel = gram_.kernel;
        const Index depth = gram_.left.depth;
        const double* y = gram_.right.values + which * depth;
        const auto measure = instruction_set().measure;
        Buffer<double> values(rows.size);
        context.parallel_ranges(rows.size, 10 + depth / 2.0, [&](Index first, Index last) {
            for (Index i = first; i < last; ++i) {
                const double total =
                    measure(kernel.metric, gram_.left.values + rows[i] * depth, y, depth);
                values.data()[i] = kernel.shift + kernel.scale * total;
            }
            kernel.transform(values.data() + first, last - first);
        });
        return values;
    }

    const PairwiseGram& gram_;
    const std::vector<Index> which_;
};

}  // namespace

GramPtr pairwise_gram(const Kernel& kernel, const RowMatrix& left, const RowMatrix& right) {
    return std::make_shared<PairwiseGram>(kernel, left, right);
}

}  // namespace lt
