// Between bursts of coordinate steps, carries on in the direction of the last burst. The gradient
// is linear in the coefficients, so this needs no kernel values except where it meets a bound.
// On ill-conditioned problems it saves half to two thirds of the steps.
#pragma once

#include "subset.hpp"

namespace lt {

template <class T>
class Momentum {
public:
    Momentum(Subset<T>& subset, int groups) : subset_(subset), groups_(groups) {}

    void forget() { last_.coef.clear(); }

    // What to multiply exact steps by. Overshooting pays in a flat valley only.
    double relaxation() const { return 1 + 0.5 * flatness_; }

    void coast() {
        if (last_.coef.empty()) {
            streak_ = 0;
            return remember();
        }
        if (streak_ > 0 && !(last_.gain(subset_) > 0)) return go_back();
        ++streak_;
        flatness_ = std::clamp(1 - 4 * relative_curvature(), 0.0, 1.0);
        if (!(flatness_ > 0)) {
            streak_ = 0;
            return remember();
        }
        const double share = std::min(streak_ / (streak_ + 2.0), 0.9 * flatness_);
        const std::vector<double> earlier = last_.coef;
        std::vector<double> gradient(subset_.stride);
        for (Index i = 0; i < subset_.size; ++i) {
            gradient[i] = subset_.gradient[i] + share * (subset_.gradient[i] - last_.gradient[i]);
        }
        remember();

        double missing[2] = {0, 0};
        for (Index i = 0; i < subset_.size; ++i) {
            if (last_.coef[i] == earlier[i]) continue;
            const double cut =
                move_towards(i, last_.coef[i] + share * (last_.coef[i] - earlier[i]));
            if (cut != 0) subset_.spread_fall(i, cut, gradient);
            missing[subset_.group[i]] += cut;
        }
        for (int group = 0; group < groups_; ++group) {
            if (!restore_sum(group, missing[group], gradient)) return go_back();
        }
        std::copy(gradient.begin(), gradient.end(), subset_.gradient.begin());
    }

private:
    void remember() { last_.remember(subset_); }

    void go_back() {
        subset_.gradient = last_.gradient;
        for (Index i = 0; i < subset_.size; ++i) subset_.set(i, last_.coef[i]);
        streak_ = 0;
    }

    // Along the way from the remembered point, against that of a diagonal kernel matrix.
    double relative_curvature() const {
        double whole = 0, diagonal = std::numeric_limits<double>::min();
        for (Index i = 0; i < subset_.size; ++i) {
            const double change = subset_.coef[i] - last_.coef[i];
            whole += change * (last_.gradient[i] - subset_.gradient[i]);
            diagonal += change * change * std::abs(subset_.diagonal[i]);
        }
        return whole / diagonal;
    }

    // Returns what the bounds cut off.
    double move_towards(Index i, double wanted) {
        subset_.set(i, std::clamp(wanted, subset_.lower[i], subset_.upper[i]));
        return wanted - subset_.coef[i];
    }

    // Gives what is missing from a group's sum to the free variables that most want it.
    bool restore_sum(int group, double missing, std::vector<double>& gradient) {
        while (missing != 0) {
            Index best = -1;
            double top = -infinite;
            for (Index i = 0; i < subset_.size; ++i) {
                const double wish = missing * gradient[i];
                if (!(wish > top && subset_.group[i] == group && subset_.is_free(i))) continue;
                best = i;
                top = wish;
            }
            if (best < 0) return false;
            const double before = subset_.coef[best];
            missing = move_towards(best, before + missing);
            subset_.spread_fall(best, before - subset_.coef[best], gradient);
        }
        return true;
    }

    Subset<T>& subset_;
    const int groups_;
    Mark<T> last_;  // the end of the last burst
    int streak_ = 0;
    double flatness_ = 0;  // in [0, 1]
};

}  // namespace lt
