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
        const Kernel& kernel = gram_.kernel;
        const Index depth = gram_.left.depth, size = this->size;
        const auto measure = instruction_set().measure;
        context.parallel_ranges(rows.size, size * (10 + depth / 2.0), [&](Index first, Index last) {
            Buffer<double> values((last - first) * size);
            double* value = values.data();
            for (Index i = first; i < last; ++i) {
                for (Index column : which_) {
                    const double total = measure(kernel.metric, gram_.left.values + rows[i] * depth,
                                                 gram_.right.values + column * depth, depth);
                    *value++ = kernel.shift + kernel.scale * total;
                }
            }
            routines<double>().transform(kernel.formula, values.data(), (last - first) * size);
            value = values.data();
            for (Index i = first; i < last; ++i) {
                for (Index c = 0; c < size; ++c) out[i * stride + c] = static_cast<T>(*value++);
            }
        });
    }

private:
    const PairwiseGram& gram_;
    const std::vector<Index> which_;
};

}  // namespace

GramPtr pairwise_gram(const Kernel& kernel, const RowMatrix& left, const RowMatrix& right) {
    return std::make_shared<PairwiseGram>(kernel, left, right);
}

}  // namespace lt
