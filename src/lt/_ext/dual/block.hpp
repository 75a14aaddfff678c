// Supplies the kernel values among a working set: all at once, or as the steps come to need them.
#pragma once

#include "active_rows.hpp"
#include "subset.hpp"

namespace lt {

template <class T>
class Block {
public:
    Block(State& state, Context& context, Scratch& memory, Subset<T>& subset)
        : state_(state),
          problem_(state.problem),
          context_(context),
          memory_(memory),
          subset_(subset) {}

    // Only the corner between uncached rows is computed, so those must come first.
    void fill(const std::vector<Index>& variables, const ActiveRows<T>& active) {
        begin(variables);
        Index fresh = 0;
        while (fresh < subset_.size && !active.cached(rows_[fresh])) ++fresh;
        const std::vector<Index> corner = gram_rows(problem_, Span<Index>(rows_).part(0, fresh));
        problem_.gram->template pack<T>(context_, corner)
            ->store(context_, corner, unused_, subset_.stride);
        if (fresh < subset_.size) copy_cached(active, fresh);
        for (Index i = 0; i < subset_.size; ++i) publish(i);
    }

    // Computes the rows of the free variables, and leaves the others to `supply`.
    void fill_lazily(const std::vector<Index>& variables) {
        begin(variables);
        columns_ = problem_.gram->template pack<T>(context_, gram_rows(problem_, rows_));
        const std::vector<Index> free = subset_.free_variables();
        waiting_.assign(subset_.stride, 0);
        for (Index i : free) waiting_[i] = -subset_.unbounded;
        compute(free);
    }

    // Computes the row of a variable and, to fill a register tile, those likely to be needed next.
    void supply(Index needed) {
        const Index at = subset_.group[needed] * subset_.stride;
        std::vector<Index> batch{needed};
        waiting_[needed] = -subset_.unbounded;
        for (Index k = 1; k < tile_rows; ++k) {
            const T* mask = k % 2 ? &subset_.rise_masks[at] : &subset_.fall_masks[at];
            const Index i = routines<T>().most_urgent(subset_.gradient.data(), mask, k % 2 ? 1 : -1,
                                                      waiting_.data(), subset_.stride);
            if (i < 0) continue;
            batch.push_back(i);
            waiting_[i] = -subset_.unbounded;
        }
        compute(batch);
    }

private:
    void begin(const std::vector<Index>& variables) {
        rows_.resize(subset_.size);
        for (Index i = 0; i < subset_.size; ++i) rows_[i] = problem_.row_of(variables[i]);
        unused_ = memory_.reserve<T>(subset_.size * subset_.stride);
    }

    void compute(const std::vector<Index>& batch) {
        std::vector<Index> rows;
        for (Index i : batch) rows.push_back(problem_.rows[rows_[i]]);
        columns_->store(context_, rows, unused_, subset_.stride);
        for (Index i : batch) publish(i);
    }

    // Hands the next row of memory, whose values are written, to a variable.
    void publish(Index i) {
        unused_[i] = subset_.diagonal[i];
        std::fill(unused_ + subset_.size, unused_ + subset_.stride, 0);
        subset_.rows[i] = unused_;
        unused_ += subset_.stride;
    }

    void copy_cached(const ActiveRows<T>& active, Index fresh) {
        constexpr Index band = 16;
        const Index size = subset_.size, stride = subset_.stride;
        T* block = unused_;
        std::vector<Index> positions(size);
        for (Index i = 0; i < size; ++i) positions[i] = active.position(rows_[i]);
        context_.parallel_for(ceil_div(size - fresh, band), [&](Index piece) {
            const Index first = fresh + piece * band, last = std::min(first + band, size);
            for (Index i = first; i < last; ++i) {
                const T* cached = active.cached(rows_[i]);
                // The reads below jump about, so the processor would not fetch ahead by itself.
                if (16 * size > length(active.rows())) {
                    for (Index k = 0; k < length(active.rows()); k += 64 / sizeof(T))
                        __builtin_prefetch(cached + k);
                }
                for (Index j = 0; j < size; ++j) block[i * stride + j] = cached[positions[j]];
            }
            for (Index j = 0; j < fresh; ++j) {
                for (Index i = first; i < last; ++i) block[j * stride + i] = block[i * stride + j];
            }
        });
    }

    State& state_;
    const Problem& problem_;
    Context& context_;
    Scratch& memory_;
    Subset<T>& subset_;

    std::vector<Index> rows_;   // of the problem, by variable
    ColumnsPtr<T> columns_;     // when filling lazily
    AlignedVector<T> waiting_;  // 0 for a row that is still to be computed, else −∞
    T* unused_ = nullptr;
};

}  // namespace lt
