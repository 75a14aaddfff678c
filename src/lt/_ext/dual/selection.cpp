#include "selection.hpp"
#include "tune.hpp"

namespace lt {

// In [0, 1), and scattered: equal gradients are taken from all over the data, not from its start.
static double tie_breaker(Index variable) {
    return static_cast<uint32_t>(static_cast<uint64_t>(variable) * 2654435769u) * 0x1p-32;
}

Selection::Selection(const State& state, Index largest_size)
    : state_(state), largest_size_(largest_size), chosen_(state.problem.size()),
      candidates_(state.problem.size() + 1) {
    // Start small, since many problems have few support vectors.
    least_fresh_ = TUNE("FRESH", 128);
    // A warm start has free variables from the outset.
    for (Index v = 0; v < state.problem.size(); ++v) {
        if (state.is_free(v)) add(v);
    }
}

void Selection::add(Index variable) {
    variables_.push_back(variable);
    chosen_[variable] = true;
}

void Selection::keep_free_variables() {
    std::vector<Index> free;
    for (Index v : variables_) {
        chosen_[v] = false;
        if (state_.is_free(v)) free.push_back(v);
    }
    variables_.clear();
    const Index dropped = std::max<Index>(length(free) - largest_size_ * 3 / 4, 0);
    for (Index i = dropped; i < length(free); ++i) add(free[i]);
}

bool Selection::renew(const std::vector<Index>& active_rows, const Extremes& extremes) {
    const Problem& problem = state_.problem;
    keep_free_variables();
    const Index kept = length(variables_);
    // A round passes over every active row, which pays only if many variables then move.
    Index support = 0;
    for (double c : state_.coef) support += c != 0;
    const Index by_support = std::min<Index>(support * TUNE("GROW", 0.25), TUNE("MAXFRESH", 1024));
    const Index fresh = std::min(std::max<Index>({least_fresh_, by_support, Index(kept * TUNE("KEEP", 0.5))}), largest_size_ - kept);

    const Index active = length(active_rows) * (problem.size() / problem.row_count());
    if (active <= std::min<Index>(kept + fresh * TUNE("ALL", 1.5), largest_size_)) {
        for (Index r : active_rows) {
            state_.for_each_variable(r, [&](Index v, double, int) {
                if (!chosen_[v]) add(v);
            });
        }
        return true;
    }
    const int groups = std::max(problem.groups, 1);
    for (int group = 0; group < groups; ++group) {
        for (int direction : {1, -1}) add_worst(active_rows, extremes, group, direction, fresh / (2 * groups));
    }
    return false;
}

// Adds the `count` variables that most want to move in a direction, or come closest to it.
bool Selection::add_worst(const std::vector<Index>& active_rows, const Extremes& extremes, int group,
                          int direction, Index count) {
    const double jitter = 1e-9 * extremes.violation;
    const auto urgency = [&](Index v, double gradient) {
        const double mask = direction > 0 ? state_.rise_mask(v) : state_.fall_mask(v);
        return direction * (gradient + mask) + jitter * tie_breaker(v);
    };
    const auto more_urgent = [](const Candidate& a, const Candidate& b) { return a.urgency > b.urgency; };

    // Whenever the list grows long, halve it, and raise the bar for getting on it.
    Candidate* list = candidates_.data();
    Index size = 0;
    double bar = direction * extremes.offsets[group] - extremes.violation * TUNE("BAR", 0.5) - jitter;
    for (Index r : active_rows) {
        state_.for_each_variable(r, [&](Index v, double gradient, int its_group) {
            list[size] = {urgency(v, gradient), v};
            size += (list[size].urgency > bar) & (its_group == group) & !chosen_[v];
        });
        if (size >= 3 * count) {
            std::nth_element(list, list + count, list + size, more_urgent);
            bar = list[count].urgency;
            size = count;
        }
    }
    if (size > count) std::nth_element(list, list + count, list + size, more_urgent);
    for (Index i = 0; i < std::min(size, count); ++i) add(list[i].variable);
    return size <= count;
}

}  // namespace lt
