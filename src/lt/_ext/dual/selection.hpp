// Chooses each round's working set: the free variables of the last one, and some violators.
#pragma once

#include "state.hpp"

namespace lt {

class Selection {
public:
    Selection(const State& state, Index largest_size);

    // A set holds every active variable, or some of them, or so many that it needs a `Batch`.
    enum class Scope { whole, part, batch };
    Scope renew(const std::vector<Index>& active_rows, const Extremes&);

    // For a small round within a batch, whose earlier rounds made so many `moves`.
    void renew_in_batch(const std::vector<Index>& rows, const Extremes&, Index moves);

    void take_all(const std::vector<Index>& active_rows);

    const std::vector<Index>& variables() const { return variables_; }  // oldest first

private:
    struct Candidate {
        double urgency;
        Index variable;
    };

    void judge_last_round(Index support, double violation);
    void add_free_variables();
    void keep_free_variables(Index most);
    void add(Index variable);
    void add_violators(const std::vector<Index>& active_rows, const Extremes&, double clear_share,
                       Index count);
    void add_one_kind(const std::vector<Index>& active_rows, const Extremes&, double clear_share,
                      int group, int direction, Index count);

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
