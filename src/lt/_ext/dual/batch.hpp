// Solves the dual problem over a batch: a set of variables so large that its kernel block would
// cost more to fill than it saves. The batch is a problem of its own, taken in small rounds, so the
// other rows see only the net change of each coefficient, in one product.
#pragma once

#include "selection.hpp"
#include "thresholds.hpp"
#include "working_set.hpp"

namespace lt {

template <class T>
class Batch {
public:
    Batch(State& whole, const std::vector<Index>& variables)
        : whole_(whole),
          variables_(variables),
          state_(own_problem(), whole.options, whole.progress) {
        for (Index i = 0; i < length(variables); ++i)
            state_.values[i] = whole.values[whole.problem.row_of(variables[i])];
        state_.steps = whole.steps;
    }

    // Descends until the batch's violation is at most `target`, and writes the coefficients back.
    Moves solve(Context& context, Scratch& block, Index largest_set, double target,
                Index step_limit) {
        Scratch no_cache;
        ActiveRows<T> active(state_, context, no_cache, 0);
        Selection selection(state_, largest_set);
        WorkingSet<T> working_set(state_, context, block);
        for (Index made = 0; made < tuned::batch_moves * length(variables_);) {
            const Extremes extremes = state_.extremes(active.rows());
            if (!(target < extremes.violation && extremes.violation < infinite)) break;
            selection.renew_in_batch(active.rows(), extremes, made);
            working_set.load(selection.variables(), extremes, active);
            const double aim =
                std::max(tuned::inner_aim * target, tuned::partial_reduction * extremes.violation);
            const Moves moves = working_set.solve(aim, step_limit, false);
            if (moves.rows.empty()) break;
            active.update(moves);
            made += length(moves.rows);
        }
        return unload();
    }

private:
    // Each variable gets a row of its own, even if two share a row of the Gram matrix.
    const Problem& own_problem() {
        const Problem& whole = whole_.problem;
        for (Index v : variables_) {
            rows_.push_back(whole.rows[whole.row_of(v)]);
            linear_.push_back(whole.linear[v]);
            lower_.push_back(whole.lower[v]);
            upper_.push_back(whole.upper[v]);
            start_.push_back(whole_.coef[v]);
            shift_.push_back(whole.shift_of(v));
            group_.push_back(whole.group_of(v));
        }
        problem_ = {whole.gram, rows_,  linear_, lower_,      upper_,
                    start_,     shift_, group_,  whole.groups};
        return problem_;
    }

    Moves unload() {
        Moves moves(length(variables_));
        for (Index i = 0; i < length(variables_); ++i) {
            moves.add(whole_.problem.row_of(variables_[i]), state_.coef[i] - start_[i]);
            whole_.set(variables_[i], state_.coef[i]);
        }
        whole_.steps = state_.steps;
        return moves;
    }

    State& whole_;
    const std::vector<Index>& variables_;
    std::vector<Index> rows_;
    std::vector<double> linear_, lower_, upper_, start_, shift_;
    std::vector<uint8_t> group_;
    Problem problem_;
    State state_;  // made last, from the members above
};

}  // namespace lt
