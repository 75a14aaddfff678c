// Chooses how each dual problem is solved, and runs them side by side. Rounds are in float32 where
// that is safe, and go on in float64 if that proves too rough.
#include "../engine/derived_grams.hpp"
#include "linear.hpp"
#include "rounds.hpp"

namespace lt {
namespace {

// Float32 needs every quantity well inside its range, and C · K small enough that its rounding
// does not drown the gradient.
bool single_is_safe(const State& state) {
    const auto moderate = [](double x) { return 1e-12 < x && x < 1e12; };
    const Gram::Traits& traits = state.problem.gram->traits;
    // Updates whose rounding has no bound would throw away the bounds on given values.
    const Problem& problem = state.problem;
    if (state.options.checked && state.has_start_values && problem.start_errors[0] < infinite &&
        problem.gram->single_rounding(problem.rows[0]) == infinite)
        return false;
    return (traits.single_pays || traits.exact_products()) && !state.options.exact &&
           moderate(state.largest_diagonal) && moderate(state.options.tol) &&
           state.largest_linear < 1e12 && moderate(state.largest_bound) &&
           state.largest_bound * state.largest_diagonal < 1e4;
}

Status run_rounds(State& state, Context& context, Workspace& workspace) {
    std::optional<Status> status;
    const bool single = single_is_safe(state);
    if (single) status = Rounds<float>(state, context, workspace).run();
    if (single && !state.options.checked) return status.value_or(Status::stalled);
    if (!status || status == Status::stalled || status == Status::overflow) {
        status = Rounds<double>(state, context, workspace).run();
    }
    // An answer whose rounding errors exceed the targets themselves is no answer.
    const bool gave_up = status == Status::stalled || status == Status::imprecise;
    if (gave_up && state.largest_linear > 0 && state.noise() > 10 * state.largest_linear)
        return Status::overflow;
    return *status;
}

// The margin is known only near the end, and a small one calls for further solves.
Status run_until_margin_shows(State& state, Context& context, Workspace& workspace) {
    const double tol = state.options.tol;
    const Index max_steps = state.options.max_steps;
    const Index patience = tuned::margin_steps + tuned::margin_steps_per_row * state.problem.size();
    const std::vector<Index> all = index_range(0, state.problem.row_count());
    for (;;) {
        const Status status = run_rounds(state, context, workspace);
        const bool impatient = status == Status::max_iter && state.options.max_steps != max_steps;
        if (status != Status::converged && !impatient) return status;
        const Extremes found = state.extremes(all);
        if (impatient && found.margin() <= found.violation) return Status::stalled;
        const double rounding = tuned::margin_noise * state.noise();
        if (!impatient && found.violation <= std::max(tol * found.margin(), rounding))
            return Status::converged;
        const double goal = std::min(tol, 0.5) * std::max(found.margin(), found.violation);
        state.options.tol = std::min(std::max(goal, rounding), 0.9 * found.violation);
        // While no margin is in sight there may be none, and the search for it must end.
        const bool limited =
            found.margin() <= found.violation && (max_steps < 0 || patience < max_steps);
        state.options.max_steps = limited ? patience : max_steps;
    }
}

// Whether descent on the weight vector is likely to cost less than the kernel matrix. With no sum
// to hold, it takes far fewer passes.
bool descent_pays(const Problem& problem, const Options& options) {
    const RowMatrix* rows = problem.gram->linear_rows();
    if (!rows || problem.groups == 2) return false;
    // Rows that have features to themselves hardly interact, so even an exact solve is short.
    if (options.exact) return problem.groups == 0 && rows->sparse() && rows->depth > rows->rows;
    return problem.groups == 0 || problem.row_count() * problem.gram->traits.entry_cost >
                                      tuned::descent_passes * rows->row_cost();
}

// Whether a small problem's linear kernel is no smaller as rows than as a matrix.
bool has_long_rows(const Gram& gram, const Options& options) {
    const RowMatrix* rows = gram.linear_rows();
    return options.exact && rows && 2 * rows->entries() >= gram.rows * gram.rows;
}

// Writes the kernel values among some rows to `out`, computing one side of the diagonal only.
GramPtr store_matrix(Context& context, const Gram& gram, Span<Index> rows, double* out) {
    constexpr Index tile = 32;
    const Index size = rows.size, band = gram.linear_rows() ? 128 : 512;
    for (Index first = 0; first < size; first += band) {
        const Index last = std::min(first + band, size);
        gram.pack<double>(context, rows.part(first, band))
            ->store(context, rows.part(0, last), out + first, size);
        context.parallel_for(first / tile, [&](Index t) {
            for (Index i = first; i < last; ++i) {
                for (Index j = t * tile; j < (t + 1) * tile; ++j)
                    out[i * size + j] = out[j * size + i];
            }
        });
    }
    for (Index r = 0; r < size; ++r) out[r * size + r] = gram.diagonal(rows[r]);
    return stored_gram(out, size, size, size, 1);
}

bool matrix_fits(Index rows, const Options& options) {
    return sizeof(double) * rows * rows <= options.budget_bytes;
}

Outcome solve_one(Context& context, Workspace& workspace, Problem problem, const Options& options,
                  Progress& progress) {
    const Index size = problem.row_count();
    const Gram::Traits& traits = problem.gram->traits;
    const bool slow_to_call = !traits.thread_safe && matrix_fits(size, options);
    GramPtr own;
    std::vector<Index> own_rows;
    if (slow_to_call || (size <= tuned::small_problem && !traits.stored && !traits.low_rank)) {
        own = store_matrix(context, *problem.gram, problem.rows,
                           workspace.matrix.reserve<double>(size * size));
        problem.gram = own.get();
        problem.rows = own_rows = index_range(0, size);
    }
    State state(problem, options, progress);
    if (!(state.largest_diagonal < 1e300)) return summarise(state, context, Status::overflow);
    if (descent_pays(problem, options))
        descend_linear(state, context, *problem.gram->linear_rows());
    const auto run = options.per_margin ? run_until_margin_shows : run_rounds;
    return summarise(state, context, run(state, context, workspace));
}

// Whether problems that overlap, as pairs of classes do, should read one stored matrix.
bool sharing_pays(const std::vector<Problem>& problems, const Options& options) {
    const Gram& gram = *problems.at(0).gram;
    double entries = 0;
    for (const Problem& problem : problems) {
        if (problem.gram != &gram) return false;
        entries += 1.0 * problem.row_count() * problem.row_count();
    }
    if (gram.traits.stored || !matrix_fits(gram.rows, options)) return false;
    if (gram.traits.low_rank) return has_long_rows(gram, options);
    if (!gram.traits.thread_safe) return 2 * entries > gram.rows * gram.rows;
    return options.exact && problems.size() > 1 &&
           (gram.traits.entry_cost >= tuned::costly_entry ||
            gram.rows <= tuned::rows_per_sharer * length(problems));
}

}  // namespace

std::vector<Outcome> solve_dual(Context& context, const std::vector<Problem>& problems,
                                const Options& options, Progress& progress) {
    Buffer<double> memory;
    GramPtr shared;
    const bool thread_safe = std::all_of(problems.begin(), problems.end(), [](const Problem& p) {
        return p.gram->traits.thread_safe;
    });
    context.allow_threads(thread_safe);
    if (sharing_pays(problems, options)) {
        const Gram& gram = *problems[0].gram;
        shared = store_matrix(context, gram, index_range(0, gram.rows),
                              memory.reserve(gram.rows * gram.rows));
        context.allow_threads(true);
    }
    // The largest go first, so that none is left to run alone at the end.
    std::vector<Index> order = index_range(0, length(problems));
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return problems[a].size() > problems[b].size(); });
    std::vector<Outcome> outcomes(problems.size());
    std::atomic<Index> next{0};
    context.parallel_for(std::min<Index>(length(problems), context.threads()), [&](Index) {
        Workspace workspace;
        for (Index i = next++; i < length(problems); i = next++) {
            Problem problem = problems[order[i]];
            if (shared) problem.gram = shared.get();
            outcomes[order[i]] = solve_one(context, workspace, problem, options, progress);
        }
    });
    return outcomes;
}

}  // namespace lt
