// Keeps the function values Kc up to date on the rows that still matter. Other rows sleep, and
// catch up in one product when they are woken.
#pragma once

#include "state.hpp"
#include "thresholds.hpp"

namespace lt {

template <class T>
class ActiveRows {
public:
    ActiveRows(State& state, Context& context, Scratch& memory, double cache_bytes)
        : state_(state),
          context_(context),
          gram_(*state.problem.gram),
          memory_(memory),
          cache_bytes_(cache_bytes) {
        activate(index_range(0, state.problem.row_count()));
    }

    const std::vector<Index>& rows() const { return rows_; }
    bool some_asleep() const { return !sleepers_.empty(); }
    bool caches() const {
        return gram_.traits.entry_cost >= tuned::cached_entry && !gram_.traits.low_rank;
    }
    // A cached row costs nothing to use again, so while there is room nothing is gained by sleep.
    bool cache_has_room() const { return length(cached_rows_) < cache_capacity_; }

    // The kernel between a row and the active rows, if it is cached; index it by `position`.
    const T* cached(Index row) const {
        return cache_capacity_ && slots_[row] >= 0 ? cache_ + slots_[row] * length(rows_) : nullptr;
    }
    Index position(Index row) const { return positions_[row]; }

    void update(const Moves& moves) {
        if (moves.rows.empty()) return;
        if (!columns_) columns_ = gram_.pack<T>(context_, gram_rows(state_.problem, rows_));
        if (cache_has_room()) fill_cache(moves);
        add(moves, rows_, *columns_, true);
    }

    void update_precisely(const Moves& moves) {
        add(moves, rows_, *gram_.pack<double>(context_, gram_rows(state_.problem, rows_)), false);
    }

    // Puts to sleep every active row that is not in `staying`.
    void keep_only(std::vector<Index> staying) {
        Sleepers group;
        std::set_difference(rows_.begin(), rows_.end(), staying.begin(), staying.end(),
                            std::back_inserter(group.rows));
        for (Index r : staying) group.awake_coef.push_back(state_.row_coef(r));
        group.awake = staying;
        sleepers_.push_back(std::move(group));
        std::vector<Index> still_cached = narrow_cache(staying);
        activate(std::move(staying), std::move(still_cached));
    }

    void wake_all() {
        columns_.reset();
        for (const Sleepers& group : sleepers_) {
            Moves since;
            for (Index i = 0; i < length(group.awake); ++i) {
                since.add(group.awake[i], state_.row_coef(group.awake[i]) - group.awake_coef[i]);
            }
            if (since.rows.empty()) continue;
            add(since, group.rows, *gram_.pack<T>(context_, gram_rows(state_.problem, group.rows)),
                false);
        }
        sleepers_.clear();
        activate(index_range(0, state_.problem.row_count()));
    }

private:
    // Rows that fell asleep together, with the coefficients that could still move at the time.
    struct Sleepers {
        std::vector<Index> rows, awake;
        std::vector<double> awake_coef;
    };

    // Packs the cache, in place, to the rows and columns that stay. Returns the rows in it.
    std::vector<Index> narrow_cache(const std::vector<Index>& staying) {
        std::vector<Index> kept, columns;
        if (cached_rows_.empty()) return kept;
        for (Index r : staying) columns.push_back(positions_[r]);
        T* to = cache_;
        for (Index r : cached_rows_) {
            if (!std::binary_search(staying.begin(), staying.end(), r)) continue;
            const T* from = cached(r);
            for (Index column : columns) *to++ = from[column];
            kept.push_back(r);
        }
        return kept;
    }

    void activate(std::vector<Index> rows, std::vector<Index> cached_rows = {}) {
        rows_ = std::move(rows);
        cached_rows_ = std::move(cached_rows);
        columns_.reset();
        if (!caches()) return;
        const double fitting = cache_bytes_ / (sizeof(T) * length(rows_));
        cache_capacity_ = static_cast<Index>(std::min<double>(fitting, length(rows_) + 1));
        slots_.assign(state_.problem.row_count(), -1);
        for (Index slot = 0; slot < length(cached_rows_); ++slot) slots_[cached_rows_[slot]] = slot;
        positions_.resize(state_.problem.row_count());
        for (Index i = 0; i < length(rows_); ++i) positions_[rows_[i]] = i;
    }

    void fill_cache(const Moves& moves) {
        // Room for any later shape too, since growing would discard the contents.
        const double count = state_.problem.row_count();
        cache_ = memory_.reserve<T>(std::min(cache_bytes_ / sizeof(T), count * (count + 1)));
        T* next = cache_ + length(cached_rows_) * length(rows_);
        std::vector<Index> fresh;
        for (Index r : moves.rows) {
            if (slots_[r] >= 0 || !cache_has_room()) continue;
            slots_[r] = length(cached_rows_);
            cached_rows_.push_back(r);
            fresh.push_back(state_.problem.rows[r]);
        }
        columns_->store(context_, fresh, next, length(rows_));
    }

    // In float32, rises and falls are summed apart: that gives Σ |weight| · K, which bounds the
    // rounding error, at no cost.
    template <class Precision>
    void add(const Moves& moves, const std::vector<Index>& targets,
             const Columns<Precision>& columns, bool use_cache) {
        const int signs =
            std::is_same_v<Precision, float> && !gram_.traits.exact_products() ? 2 : 1;
        const Index count = length(targets);
        sums_.assign(2 * count, 0.0);
        Moves computed(length(moves.rows)), looked_up[2];
        std::vector<Index> splits{0};
        for (int sign = 0; sign < signs; ++sign) {
            for (Index i = 0; i < length(moves.rows); ++i) {
                const Index r = moves.rows[i];
                if (signs == 2 && (moves.changes[i] < 0) != sign) continue;
                (use_cache && cached(r) ? looked_up[sign] : computed).add(r, moves.changes[i]);
            }
            splits.push_back(length(computed.rows));
        }
        columns.apply_segments(context_, gram_rows(state_.problem, computed.rows), splits,
                               {computed.changes.data(), sums_.data(), 1, 0, count});
        for (int sign = 0; sign < signs; ++sign) {
            if (!looked_up[sign].rows.empty())
                add_cached(looked_up[sign], sums_.data() + sign * count);
        }
        for (Index i = 0; i < count; ++i) {
            state_.values[targets[i]] += sums_[i] + sums_[count + i];
            if (signs == 2)
                state_.mass[targets[i]] += std::abs(sums_[i]) + std::abs(sums_[count + i]);
        }
    }

    void add_cached(const Moves& moves, double* out) const {
        constexpr Index width = 2048;
        const Index count = length(rows_);
        context_.parallel_for(ceil_div(count, width), [&](Index piece) {
            const Index first = piece * width;
            for (Index i = 0; i < length(moves.rows); ++i) {
                routines<T>().combine_rows(cached(moves.rows[i]) + first, 0, 1,
                                           std::min(width, count - first), &moves.changes[i],
                                           out + first);
            }
        });
    }

    State& state_;
    Context& context_;
    const Gram& gram_;
    std::vector<Index> rows_;  // ascending
    ColumnsPtr<T> columns_;    // packed when first needed
    std::vector<Sleepers> sleepers_;
    std::vector<double> sums_;

    Scratch& memory_;
    const double cache_bytes_;
    T* cache_ = nullptr;
    Index cache_capacity_ = 0;
    std::vector<Index> cached_rows_;        // by slot
    std::vector<Index> slots_, positions_;  // by row
};

}  // namespace lt
