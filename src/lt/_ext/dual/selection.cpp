#include "selection.hpp"

namespace lt {

// Rounds start small, since many problems have few support vectors.
constexpr Index least_fresh = 128, most_fresh = 1024;

Selection::Selection(const State& state, Index largest_size)
    : state_(state),
      largest_size_(largest_size),
      chosen_(state.problem.size()),
      candidates_(state.problem.size() + 1) {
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
    const Index dropped = std::max<Index>(length(free) - largest_size_ * 7 / 8, 0);
    for (Index i = dropped; i < length(free); ++i) add(free[i]);
}

void Selection::take_all(const std::vector<Index>& active_rows) {
    for (Index r : active_rows) {
        state_.for_each_variable(r, [&](Index v, double, int) {
            if (!chosen_[v]) add(v);
        });
    }
}

bool Selection::renew(const std::vector<Index>& active_rows, const Extremes& extremes) {
    const Problem& problem = state_.problem;
    ++round_;
    keep_free_variables();
    const Index kept = length(variables_);
    // A round passes over every active row, which pays only if many variables then move.
    Index support = 0;
    for (double c : state_.coef) support += c != 0;
    const Index by_support = std::min<Index>(support / 4, most_fresh);
    const Index fresh =
        std::min(std::max<Index>({least_fresh, by_support, kept / 2}), largest_size_ - kept);

    const Index active = length(active_rows) * (problem.size() / problem.row_count());
    if (active <= std::min<Index>(kept + fresh * 3 / 2, largest_size_)) {
        take_all(active_rows);
        return true;
    }
    const int groups = std::max(problem.groups, 1);
    for (int group = 0; group < groups; ++group) {
        for (int direction : {1, -1})
            add_violators(active_rows, extremes, group, direction, fresh / (2 * groups));
    }
    return false;
}

// Adds `count` variables that want to move in a direction, or come closest to it. The very worst
// violators tend to be alike, and one step would settle them all, so all that are in clear
// violation stand an equal chance. The worst is always taken, which guarantees progress.
void Selection::add_violators(const std::vector<Index>& active_rows, const Extremes& extremes,
                              int group, int direction, Index count) {
    const double jitter = 1e-9 * extremes.violation, clear = 0.06 * extremes.violation;
    const double worst = direction > 0 ? extremes.rising[group] : extremes.falling[group];
    const Index salt = round_ << 32;
    const auto urgency = [&](Index v, double gradient) {
        gradient += direction > 0 ? state_.rise_mask(v) : state_.fall_mask(v);
        const double excess = direction * (gradient - extremes.offsets[group]);
        return (gradient == worst ? excess : std::min(excess, clear)) + jitter * scatter(v + salt);
    };
    const auto more_urgent = [](const Candidate& a, const Candidate& b) {
        return a.urgency > b.urgency;
    };

    // Whenever the list grows long, halve it, and raise the bar for getting on it.
    Candidate* list = candidates_.data();
    Index size = 0;
    double bar = -0.5 * extremes.violation - jitter;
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
}

}  // namespace lt
