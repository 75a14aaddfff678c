// Chooses each round's working set: the free variables of the last one, and the worst violators.
#pragma once

#include "state.hpp"

namespace lt {

class Selection {
public:
    Selection(const State& state, Index largest_size);

    // Returns whether the set holds every active variable that is free or in violation.
    bool renew(const std::vector<Index>& active_rows, const Extremes&);

    const std::vector<Index>& variables() const { return variables_; }  // oldest first

private:
    struct Candidate {
        double urgency;
        Index variable;
    };

    void keep_free_variables();
    void add(Index variable);
    bool add_worst(const std::vector<Index>& active_rows, const Extremes&, int group, int direction, Index count);

    const State& state_;
    const Index largest_size_;
    Index least_fresh_;
    std::vector<Index> variables_;
    std::vector<uint8_t> chosen_;
    Buffer<Candidate> candidates_;
};

}  // namespace lt
