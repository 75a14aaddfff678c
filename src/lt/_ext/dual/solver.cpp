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
    return state.problem.gram->traits.single_pays && !state.options.exact &&
           moderate(state.largest_diagonal) && moderate(state.options.tol) &&
           state.largest_linear < 1e12 && moderate(state.largest_bound) &&
           state.largest_bound * state.largest_diagonal < 1e4;
}

Solution solve_one(Context& context, Workspace& workspace, const Problem& problem,
                   const Options& options, Progress& progress) {
    State state(problem, options, progress);
    if (!(state.largest_diagonal < 1e300)) return summarise(state, context, Status::overflow);
    const RowMatrix* linear_rows = problem.gram->linear_rows();
    if (linear_rows && problem.groups < 2 && !options.exact)
        descend_linear(state, context, *linear_rows);

    std::optional<Status> status;
    if (single_is_safe(state)) status = Rounds<float>(state, context, workspace).run();
    if (!status || status == Status::stalled || status == Status::overflow) {
        status = Rounds<double>(state, context, workspace).run();
    }
    // An answer whose rounding errors exceed the targets themselves is no answer.
    const bool gave_up = status == Status::stalled || status == Status::imprecise;
    if (gave_up && state.largest_linear > 0 && state.noise() > 10 * state.largest_linear)
        status = Status::overflow;
    return summarise(state, context, *status);
}

// Small problems that overlap, as pairs of classes do, read one stored matrix.
void share_kernel_values(Context& context, std::vector<Problem>& problems,
                         std::vector<double>& stored) {
    const GramPtr gram = problems.at(0).gram;
    const Index size = gram->rows;
    const auto same = [&](const Problem& problem) { return problem.gram == gram; };
    const bool cheap = gram->traits.entry_cost < 4 && size > 8 * length(problems);
    if (problems.size() < 2 || cheap || gram->traits.low_rank ||
        !std::all_of(problems.begin(), problems.end(), same))
        return;
    const std::vector<Index> all = index_range(0, size);
    stored.resize(size * size);
    gram->pack<double>(context, all)->store(context, all, stored.data(), size);
    for (Index r : all) stored[r * size + r] = gram->diagonal(r);
    const GramPtr shared = stored_gram(stored.data(), size, size, size, 1);
    for (Problem& problem : problems) problem.gram = shared;
}

}  // namespace

std::vector<Solution> solve_dual(Context& context, std::vector<Problem> problems,
                                 const Options& options, Progress& progress) {
    std::vector<double> stored;
    if (options.exact) share_kernel_values(context, problems, stored);
    // The largest go first, so that none is left to run alone at the end.
    std::vector<Index> order = index_range(0, length(problems));
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return problems[a].size() > problems[b].size(); });
    std::vector<Solution> solutions(problems.size());
    std::atomic<Index> next{0};
    context.parallel_for(std::min<Index>(length(problems), context.threads()), [&](Index) {
        Workspace workspace;
        for (Index i = next++; i < length(problems); i = next++) {
            solutions[order[i]] =
                solve_one(context, workspace, problems[order[i]], options, progress);
        }
    });
    return solutions;
}

}  // namespace lt
