// The dual solver. Each round picks a working set, solves on its kernel block, and spreads the
// change to the active rows with one fused K·v. Rows that sit firmly at a bound sleep. Rounds run
// in float32 where that is safe, and are then verified, and if need be continued, in float64.
#include <optional>
#include <cstdio>

#include "linear.hpp"
#include "selection.hpp"
#include "verification.hpp"
#include "working_set.hpp"

namespace lt {
namespace {

template <class T>
class Rounds {
public:
    Rounds(State& state, Context& context)
        : state_(state), options_(state.options), context_(context),
          active_(state, context, options_.budget_bytes * 2 / 3),
          selection_(state, largest_working_set()), working_set_(state, context) {
        Moves start;
        for (Index r = 0; r < state.problem.row_count(); ++r) start.add(r, state.row_coef(r));
        std::fill(state.values.begin(), state.values.end(), 0.0);
        std::fill(state.mass.begin(), state.mass.end(), 0.0);
        active_.update(start);
    }

    // Returns nothing if float32 is not precise enough to go on.
    std::optional<Status> run() {
        for (;;) {
            context_.checkpoint();
            const Extremes extremes = state_.extremes(active_.rows());
            const double noise = single ? 0 : state_.noise();
            if (!(extremes.violation < infinite && noise < infinite)) return Status::overflow;
            state_.progress.violation = extremes.violation;
            const double goal = std::max(current_goal(extremes.violation), noise);
            const std::optional<Status> stop = reason_to_stop();

            if (TUNE("TRACE", 0)) fprintf(stderr, "%s active %ld ws %ld viol %.2e steps %ld kv %.1fM t %.1f\n", single ? "f32" : "f64", length(active_.rows()), length(selection_.variables()), extremes.violation, state_.steps, state_.kernel_values / 1e6, std::chrono::duration<double>(Clock::now() - began_).count() * 1e3);
            if (extremes.violation > goal && !stop && !(active_.some_asleep() && extremes.violation < wake_below_)) {
                if (options_.shrinking) shrink(extremes);
                round(extremes, goal);
            } else if (active_.some_asleep()) {
                active_.wake_all();
                wake_below_ = 0;
            } else if (!verified_ && extremes.violation <= std::max(options_.tol, goal)) {
                if (!check_rounding()) return std::nullopt;
            } else if (noise > options_.tol) {
                return stop.value_or(state_.largest_bound == infinite && state_.problem.shift.empty() ? Status::unbounded : Status::imprecise);
            } else {
                return extremes.violation <= options_.tol ? Status::converged : stop;
            }
        }
    }

private:
    static constexpr bool single = std::is_same_v<T, float>;

    Index largest_working_set() const {
        return static_cast<Index>(std::clamp(std::sqrt(options_.budget_bytes / 2 / sizeof(T)), 64.0, TUNE("QMAX", 4096)));
    }

    double current_goal(double violation) {
        const double tol = options_.tol;
        // Float32 aims a little further, so that its errors seldom fail the verification.
        if (single) return verified_ ? tol : 0.9 * tol;
        if (!options_.exact) return tol;
        // Once within tol, an exact solve has a limited allowance for the rest of the way.
        if (violation <= tol && !polish_limit_) polish_limit_ = state_.steps + 20'000 + 100 * state_.problem.size();
        if (polish_limit_ && (state_.steps >= *polish_limit_ || polish_rounds_ > 40)) return tol;
        return std::min(tol, std::max(1e-6 * tol, 1e-12));
    }

    std::optional<Status> reason_to_stop() const {
        if (state_.steps >= state_.step_limit()) return options_.max_steps >= 0 ? Status::max_iter : Status::stalled;
        if (state_.out_of_time()) return Status::max_time;
        if (idle_rounds_ > 2) return Status::stalled;
        return std::nullopt;
    }

    void round(const Extremes& extremes, double goal) {
        const bool whole = selection_.renew(active_.rows(), extremes);
        const double target = std::max(0.9 * goal, extremes.violation * (whole ? (single ? 1e-3 : 1e-5) : TUNE("INNER", 0.1)));
        const bool polishing = polish_limit_ && goal < options_.tol;
        const Index step_limit = std::min(state_.step_limit(), polishing ? *polish_limit_ : state_.step_limit());
        const Moves moves = working_set_.solve(selection_.variables(), active_, extremes, target, step_limit,
                                               options_.exact && target <= goal);
        active_.update(moves);
        for (double change : moves.changes) travel_ += change * change;
        polish_rounds_ += polishing;
        idle_rounds_ = moves.rows.empty() ? idle_rounds_ + 1 : 0;
        verified_ = false;
    }

    void shrink(const Extremes& extremes) {
        if (active_.cache_has_room() || length(active_.rows()) < 128) return;
        const double margin = TUNE("SHRINK", 0.5) * extremes.violation;
        std::vector<Index> staying(active_.rows().size());
        Index count = 0;
        for (Index r : active_.rows()) {
            bool near = false;
            state_.for_each_variable(r, [&](Index v, double gradient, int group) {
                gradient -= extremes.offsets[group];
                near |= (gradient + state_.rise_mask(v) >= -margin) | (gradient + state_.fall_mask(v) <= margin);
            });
            staying[count] = r;
            count += near;
        }
        staying.resize(count);
        if (count < TUNE("REPACK", 0.85) * length(active_.rows())) active_.keep_only(std::move(staying));
    }

    // Returns whether this precision is good enough to carry on in.
    bool check_rounding() {
        verified_ = true;
        if constexpr (single) {
            const double error = verify(state_, context_);
            if (TUNE("TRACE", 0)) fprintf(stderr, "error %.2e\n", error);
            return error < 0.1 * std::max(state_.largest_linear, 1.0) && ++verifications_ < 6;
        }
        // Even float64 updates drift, if the coefficients have travelled far enough.
        if (state_.noise_from(travel_ * state_.largest_diagonal) > 0.01 * options_.tol) {
            recompute(state_, context_, active_.rows());
            travel_ = 0;
            // Fresh values differ by the noise again, so this must not go on for ever.
            if (++verifications_ > 8) idle_rounds_ = 3;
        }
        return true;
    }

    State& state_;
    const Options& options_;
    Context& context_;
    ActiveRows<T> active_;
    Selection selection_;
    WorkingSet<T> working_set_;

    Clock::time_point began_ = Clock::now();
    double wake_below_ = TUNE("WAKE", 10) * options_.tol;
    bool verified_ = false;
    int verifications_ = 0, idle_rounds_ = 0, polish_rounds_ = 0;
    std::optional<Index> polish_limit_;
    double travel_ = 0;  // Σ change² since the values were last computed afresh
};

// Float32 needs every quantity well inside its range, and C · K small enough that its rounding
// does not drown the gradient.
bool single_is_safe(const State& state) {
    const auto moderate = [](double x) { return 1e-12 < x && x < 1e12; };
    return state.problem.gram->traits.single_pays && !state.options.exact && moderate(state.largest_diagonal) &&
           moderate(state.options.tol) && state.largest_linear < 1e12 && moderate(state.largest_bound) &&
           state.largest_bound * state.largest_diagonal < 1e4;
}

Solution solve_one(Context& context, const Problem& problem, const Options& options, Progress& progress) {
    State state(problem, options, progress);
    if (!(state.largest_diagonal < 1e300)) return summarise(state, Status::overflow);
    const RowMatrix* linear_rows = problem.gram->linear_rows();
    if (linear_rows && problem.groups < 2 && !options.exact) descend_linear(state, context, *linear_rows);

    std::optional<Status> status;
    if (single_is_safe(state)) status = Rounds<float>(state, context).run();
    if (!status || status == Status::stalled || status == Status::overflow) {
        status = Rounds<double>(state, context).run();
    }
    return summarise(state, *status);
}

}  // namespace

std::vector<Solution> solve_dual(Context& context, const std::vector<Problem>& problems, const Options& options,
                                 Progress& progress) {
    // The largest go first, so that none is left to run alone at the end.
    std::vector<Index> order = index_range(0, length(problems));
    std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return problems[a].size() > problems[b].size(); });
    std::vector<Solution> solutions(problems.size());
    context.parallel_for(length(problems), [&](Index i) {
        solutions[order[i]] = solve_one(context, problems[order[i]], options, progress);
    });
    return solutions;
}

}  // namespace lt
