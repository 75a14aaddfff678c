#include "selection.hpp"

#include <utility>

#include "thresholds.hpp"

namespace lt {

Selection::Selection(const State& state, Index largest_size)
    : state_(state),
      largest_size_(largest_size),
      earlier_steps_(state.steps),
      chosen_(state.problem.size()),
      candidates_(state.problem.size() + 1) {
    add_free_variables();  // of a warm start
}

void Selection::add(Index variable) {
    variables_.push_back(variable);
    chosen_[variable] = true;
}

// Free variables are kept together because they disturb each other. Where many take only a step
// each, as under a nearly diagonal kernel, they hardly do, and small sets do the same work for
// less.
void Selection::judge_last_round(Index support, double violation) {
    if (round_ == 1) first_violation_ = violation;
    const Index taken = state_.steps - std::exchange(earlier_steps_, state_.steps);
    if (taken == 0) return;
    const Index size = length(variables_);
    if (!easy_ || violation < halved_to_ / 2) {
        halved_to_ = violation;
        halved_at_ = state_.steps;
    }
    const bool slow = taken > tuned::hard_steps * size ||
                      state_.steps - halved_at_ > tuned::easy_halving * support;
    coupled_ |= violation > tuned::easy_growth * first_violation_ || (easy_ && slow);
    if (!easy_ && !coupled_) {
        const auto is_free = [&](Index v) { return state_.is_free(v); };
        const Index free = std::count_if(variables_.begin(), variables_.end(), is_free);
        easy_ = taken < tuned::easy_steps * size && free > tuned::most_fresh &&
                free > tuned::easy_free * support;
    } else if (easy_ && coupled_) {
        easy_ = false;
        add_free_variables();
    }
}

void Selection::add_free_variables() {
    for (Index v = 0; v < state_.problem.size(); ++v) {
        if (state_.is_free(v) && !chosen_[v]) add(v);
    }
}

void Selection::keep_free_variables(Index most) {
    std::vector<Index> free;
    for (Index v : variables_) {
        chosen_[v] = false;
        if (!easy_ && state_.is_free(v)) free.push_back(v);
    }
    variables_.clear();
    const Index dropped = std::max<Index>(length(free) - most, 0);
    for (Index i = dropped; i < length(free); ++i) add(free[i]);
}

void Selection::take_all(const std::vector<Index>& active_rows) {
    for (Index r : active_rows) {
        state_.for_each_variable(r, [&](Index v, double, int) {
            if (!chosen_[v]) add(v);
        });
    }
}

Selection::Scope Selection::renew(const std::vector<Index>& active_rows, const Extremes& extremes) {
    const Problem& problem = state_.problem;
    ++round_;
    Index support = 0, all_free = 0;
    for (double c : state_.coef) support += c != 0;
    for (Index v = 0; v < problem.size(); ++v) all_free += state_.is_free(v);
    judge_last_round(support, extremes.violation);
    // Costly kernel values are better off in the cache, which a batch does without.
    const bool overflowing = !easy_ && all_free > tuned::overflowing * largest_size_ &&
                             problem.gram->traits.entry_cost < tuned::cached_entry;
    if (overflowing || length(active_rows) > tuned::vast) {
        const Index most =
            std::max(tuned::batch_fresh, length(active_rows) / tuned::rows_per_batch_fresh);
        keep_free_variables(tuned::batch_kept * most);
        add_violators(active_rows, extremes, tuned::batch_clear_violation,
                      std::min(tuned::first_batch + support, most));
        return Scope::batch;
    }

    const bool crowded = all_free > tuned::most_kept * largest_size_;
    keep_free_variables(crowded ? tuned::crowded_kept * largest_size_ : all_free);
    const Index kept = length(variables_);
    const Index most = easy_ ? tuned::easy_fresh : tuned::most_fresh;
    const Index by_support = std::min<Index>(tuned::fresh_by_support * support, most);
    const Index fresh =
        std::min(std::max<Index>({tuned::least_fresh, by_support, kept / 2}), largest_size_ - kept);

    const Index active = length(active_rows) * (problem.size() / problem.row_count());
    if (active <= std::min<Index>(kept + fresh * 3 / 2, largest_size_)) {
        take_all(active_rows);
        return Scope::whole;
    }
    add_violators(active_rows, extremes, tuned::clear_violation, fresh);
    return Scope::part;
}

void Selection::renew_in_batch(const std::vector<Index>& rows, const Extremes& extremes,
                               Index moves) {
    ++round_;
    keep_free_variables(std::min(tuned::inner_kept + tuned::inner_kept_per_move * moves,
                                 tuned::crowded_kept * largest_size_));
    add_violators(rows, extremes, tuned::inner_clear_violation,
                  std::min(tuned::inner_fresh, largest_size_ - length(variables_)));
}

void Selection::add_violators(const std::vector<Index>& active_rows, const Extremes& extremes,
                              double clear_share, Index count) {
    const int groups = std::max(state_.problem.groups, 1);
    for (int group = 0; group < groups; ++group) {
        for (int direction : {1, -1})
            add_one_kind(active_rows, extremes, clear_share, group, direction,
                         count / (2 * groups));
    }
}

// Adds `count` variables that want to move in a direction, or come closest to it. The very worst
// violators tend to be alike, and one step would settle them all, so all that are in clear
// violation stand an equal chance. The worst is always taken, which guarantees progress.
void Selection::add_one_kind(const std::vector<Index>& active_rows, const Extremes& extremes,
                             double clear_share, int group, int direction, Index count) {
    const double jitter = 1e-9 * extremes.violation, clear = clear_share * extremes.violation;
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
