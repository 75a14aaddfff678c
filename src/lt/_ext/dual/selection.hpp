// Chooses each round's working set: the free variables of the last one, and some violators.
#pragma once

#include "state.hpp"

namespace lt {

class Selection {
public:
    Selection(const State& state, Index largest_size);

    // Returns whether the set holds every active variable.
    bool renew(const std::vector<Index>& active_rows, const Extremes&);

    void take_all(const std::vector<Index>& active_rows);

    const std::vector<Index>& variables() const { return variables_; }  // oldest first

private:
    struct Candidate {
        double urgency;
        Index variable;
    };

    void judge_last_round(Index support, double violation);
    void add_free_variables();
    void keep_free_variables(Index all_free);
    void add(Index variable);
    void add_violators(const std::vector<Index>& active_rows, const Extremes&, int group,
                       int direction, Index count);

    const State& state_;
    const Index largest_size_;
    Index round_ = 0, earlier_steps_;
    bool easy_ = false;     // whether free variables are left to compete with the others
    bool coupled_ = false;  // whether they have been seen to disturb each other
    double first_violation_ = 0;
    double halved_to_ = 0;  // the violation when it last halved, and the steps by then
    Index halved_at_ = 0;
    std::vector<Index> variables_;
    std::vector<uint8_t> chosen_;
    Buffer<Candidate> candidates_;
};

}  // namespace lt
