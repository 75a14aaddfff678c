// Gram matrices that are not computed from rows: stored ones, those that a function supplies,
// and sums and products of others.
#pragma once

#include <functional>

#include "gram.hpp"

namespace lt {

// Element (row, column) is values[row · row_step + column · column_step].
GramPtr stored_gram(const double* values, Index rows, Index columns, Index row_step,
                    Index column_step);

// Writes the block of those rows and columns to `out`, row after row.
using BlockFunction = std::function<void(Span<Index> rows, Span<Index> columns, double* out)>;
// `diagonal` may be empty if no solver will ask for it. The function is called by one thread.
GramPtr supplied_gram(BlockFunction, Index rows, Index columns, std::vector<double> diagonal);

GramPtr sum_gram(std::vector<GramPtr> terms, std::vector<double> weights);
GramPtr product_gram(std::vector<GramPtr> factors);

}  // namespace lt
