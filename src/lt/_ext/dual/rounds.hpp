// The dual solver's outer loop, in one precision. Each round picks a working set, solves on its
// kernel block, and spreads the change to the active rows with one fused K·v. Rows that sit firmly
// at a bound sleep. Nothing is called converged until all are awake and checked in float64.
#pragma once

#include <optional>
#include <utility>

#include "batch.hpp"
#include "selection.hpp"
#include "thresholds.hpp"
#include "verification.hpp"
#include "working_set.hpp"

namespace lt {

// Handed from one problem to the next.
struct Workspace {
    Scratch matrix, block, cache;
};

template <class T>
class Rounds {
public:
    Rounds(State& state, Context& context, Workspace& workspace)
        : state_(state),
          options_(state.options),
          context_(context),
          block_memory_(workspace.block),
          active_(state, context, workspace.cache, options_.budget_bytes * tuned::cache_share),
          selection_(state, largest_working_set()),
          working_set_(state, context, workspace.block) {
        const Problem& problem = state.problem;
        if (std::exchange(state.has_start_values, false)) {
            state.values.assign(problem.start_values.begin(), problem.start_values.end());
            state.error.assign(problem.start_errors.begin(), problem.start_errors.end());
            return;
        }
        Moves start;
        for (Index r = 0; r < problem.row_count(); ++r) start.add(r, state.row_coef(r));
        for (auto* array : {&state.values, &state.mass, &state.error})
            std::fill(array->begin(), array->end(), 0.0);
        active_.update(start);
    }

    // Returns nothing if float32 is not precise enough to go on.
    std::optional<Status> run() {
        open_with_everything();
        for (;;) {
            context_.checkpoint();
            const Extremes extremes = state_.extremes(active_.rows());
            const double violation = extremes.violation, noise = single ? 0 : state_.noise();
            if (!(violation < infinite && noise < infinite)) return Status::overflow;
            state_.report(violation);
            const double goal = std::max(current_goal(violation), noise);
            const std::optional<Status> stop = reason_to_stop();
            if (!stop && violation > goal && pause_is_due()) {
                active_.wake_all();
                return Status::paused;
            }

            if (violation > goal && !stop && !(active_.some_asleep() && violation < wake_below_)) {
                if (single && circling(violation)) return std::nullopt;
                if (options_.shrinking) put_to_sleep(extremes);
                rounding_shows(violation) ? refresh() : round(extremes, goal);
            } else if (active_.some_asleep()) {
                active_.wake_all();
            } else if (options_.checked && !verified_ &&
                       violation <= std::max(options_.tol, goal)) {
                if (!check_rounding()) return std::nullopt;
            } else if (noise > options_.tol) {
                const bool hard_margin =
                    state_.largest_bound == infinite && state_.problem.shift.size == 0;
                return stop.value_or(hard_margin ? Status::unbounded : Status::imprecise);
            } else {
                return violation <= options_.tol ? Status::converged : stop;
            }
        }
    }

private:
    static constexpr bool single = std::is_same_v<T, float>;

    Index largest_working_set() const {
        const double share = active_.caches() ? 1 - tuned::cache_share : tuned::block_share;
        double size =
            std::min(std::sqrt(options_.budget_bytes * share / sizeof(T)), tuned::largest_set);
        if (const RowMatrix* rows = state_.problem.gram->linear_rows())
            size = std::min(size, tuned::linear_set + tuned::linear_set_per_feature * rows->depth);
        return static_cast<Index>(std::max(size, tuned::least_set));
    }

    double current_goal(double violation) {
        const double tol = options_.tol;
        if (single) return verified_ ? tol : tuned::single_aim * tol;
        if (!options_.exact) return tol;
        // Once within tol, an exact solve has a limited allowance for the rest of the way.
        if (violation <= tol && !polish_limit_)
            polish_limit_ = state_.steps + tuned::polish_steps +
                            tuned::polish_steps_per_variable * state_.problem.size();
        if (polish_limit_ &&
            (state_.steps >= *polish_limit_ || polish_rounds_ > tuned::polish_rounds))
            return tol;
        return tuned::exact_goal(tol);
    }

    std::optional<Status> reason_to_stop() const {
        if (state_.steps >= state_.step_limit())
            return options_.max_steps >= 0 ? Status::max_iter : Status::stalled;
        if (state_.out_of_time()) return Status::max_time;
        if (idle_rounds_ > tuned::idle_rounds) return Status::stalled;
        return std::nullopt;
    }

    bool pause_is_due() {
        if (options_.pause_steps < 0 || state_.steps < options_.pause_steps) return false;
        state_.options.pause_steps = -1;
        return length(active_.rows()) > options_.pause_rows;
    }

    // A small problem starts as one working set, whose kernel rows are computed when first needed.
    // Few need more, and for those that do, the usual rounds take over.
    void open_with_everything() {
        const Index size = state_.problem.size();
        if (size <= tuned::least_opening ||
            size > std::min(tuned::largest_opening, largest_working_set()) ||
            active_.cache_has_room())
            return;
        const Extremes extremes = state_.extremes(active_.rows());
        if (!(options_.tol < extremes.violation && extremes.violation < infinite)) return;
        selection_.take_all(active_.rows());
        working_set_.load_lazily(selection_.variables(), extremes);
        const double target =
            std::max(tuned::opening_aim * options_.tol, tuned::full_reduction * extremes.violation);
        const Index allowed = state_.steps + tuned::opening_steps * size;
        spread(working_set_.solve(target, std::min(state_.step_limit(), allowed), false));
    }

    void round(const Extremes& extremes, double goal) {
        using Scope = Selection::Scope;
        const Scope scope = selection_.renew(active_.rows(), extremes);
        const std::vector<Index>& variables = selection_.variables();
        const bool finishing =
            options_.exact && scope == Scope::whole && length(variables) <= tuned::largest_finish;
        const double reduction = scope == Scope::batch  ? tuned::batch_reduction
                                 : scope == Scope::part ? tuned::partial_reduction
                                 : finishing            ? tuned::finish_reduction
                                 : single               ? tuned::single_reduction
                                                        : tuned::full_reduction;
        const double next_check = active_.some_asleep() ? std::max(goal, wake_below_) : goal;
        const double target =
            std::max(tuned::round_aim * next_check, reduction * extremes.violation);
        const bool polishing = polish_limit_ && goal < options_.tol;
        const Index step_limit =
            std::min(state_.step_limit(), polishing ? *polish_limit_ : state_.step_limit());
        if (scope == Scope::batch) {
            Batch<T> batch(state_, variables);
            spread(batch.solve(context_, block_memory_, largest_working_set(), target, step_limit));
        } else {
            working_set_.load(variables, extremes, active_);
            const bool end_exactly = finishing || (options_.exact && target <= goal);
            spread(working_set_.solve(target, step_limit, end_exactly));
        }
        polish_rounds_ += polishing;
    }

    void spread(const Moves& moves) {
        // Once rows have float64 values, small float64 updates save computing those again.
        (refreshed_ && few_active()) ? active_.update_precisely(moves) : active_.update(moves);
        for (double change : moves.changes) travel_ += change * change;
        idle_rounds_ = moves.rows.empty() ? idle_rounds_ + 1 : 0;
        verified_ = false;
    }

    void put_to_sleep(const Extremes& extremes) {
        const Index count = length(active_.rows());
        if (count < tuned::least_to_sleep || active_.cache_has_room()) return;
        if (!active_.some_asleep())
            wake_below_ = extremes.violation > tuned::wake_gain * options_.tol
                              ? extremes.violation / tuned::wake_gain
                              : 0;
        std::vector<Index> staying =
            state_.unsettled(active_.rows(), extremes, tuned::sleep_margin * extremes.violation);
        if (length(staying) < tuned::most_staying * count) active_.keep_only(std::move(staying));
    }

    bool few_active() const {
        return length(active_.rows()) <= tuned::few_active * length(selection_.variables());
    }

    // A guess at the error that float32 has left in the values.
    double single_error() const {
        return tuned::single_error * std::sqrt(travel_) * state_.largest_diagonal;
    }

    // Whether it is about to matter, so that going on would solve the wrong problem.
    bool rounding_shows(double violation) const {
        return single && options_.checked && !refreshed_ &&
               !state_.problem.gram->traits.exact_products() && few_active() &&
               single_error() > tuned::single_error_matters * options_.tol &&
               violation < tuned::near_single_error * single_error();
    }

    // Whether rounds have stopped gaining where float32 could be the reason, or take too long.
    bool circling(double violation) {
        if (violation < tuned::least_gain * least_violation_) {
            least_violation_ = violation;
            fruitless_rounds_ = 0;
        }
        fruitless_rounds_ += violation < tuned::near_single_error * single_error();
        return fruitless_rounds_ > tuned::fruitless_rounds ||
               state_.steps > state_.default_step_limit() / tuned::single_step_divisor;
    }

    void refresh() {
        recompute(state_, context_, active_.rows());
        refreshed_ = true;
    }

    // Returns whether this precision is good enough to carry on in.
    bool check_rounding() {
        verified_ = true;
        if (single && !state_.problem.gram->traits.exact_products()) {
            refreshed_ = true;
            return verify(state_, context_) <
                       tuned::hopeless_error * std::max(state_.largest_linear, 1.0) &&
                   ++verifications_ < tuned::single_checks;
        }
        if (state_.problem.start_values.size) verify(state_, context_);
        // Even float64 updates drift, if the coefficients have travelled far enough.
        if (state_.noise_from(travel_ * state_.largest_diagonal) >
            tuned::drift_matters * options_.tol) {
            recompute(state_, context_, active_.rows());
            travel_ = 0;
            if (++verifications_ > tuned::drift_checks) idle_rounds_ = tuned::idle_rounds + 1;
        }
        return true;
    }

    State& state_;
    const Options& options_;
    Context& context_;
    Scratch& block_memory_;
    ActiveRows<T> active_;
    Selection selection_;
    WorkingSet<T> working_set_;

    double wake_below_ = 0, least_violation_ = infinite;
    bool verified_ = false;   // since the last move
    bool refreshed_ = false;  // whether float32 values have ever been replaced
    int verifications_ = 0, idle_rounds_ = 0, polish_rounds_ = 0, fruitless_rounds_ = 0;
    std::optional<Index> polish_limit_;
    double travel_ = 0;  // Σ change² since the values were last computed afresh
};

}  // namespace lt
