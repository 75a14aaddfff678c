#include "dispatch.hpp"

#include <stdexcept>

#include "../system/system.hpp"

namespace lt {

// clang-format off
namespace baseline { extern const InstructionSet instruction_set; }
namespace avx2 { extern const InstructionSet instruction_set; }
namespace avx512 { extern const InstructionSet instruction_set; }
namespace neon { extern const InstructionSet instruction_set; }
// clang-format on

const std::vector<const InstructionSet*>& runnable_instruction_sets() {
    static const auto sets = [] {
#if defined(__aarch64__)
        std::vector<const InstructionSet*> found{&neon::instruction_set};
#else
        std::vector<const InstructionSet*> found{&baseline::instruction_set};
#endif
#if defined(__x86_64__)
        if (system::runs_avx2_and_fma()) {
            found.push_back(&avx2::instruction_set);
            if (system::runs_avx512_f_dq_vl()) found.push_back(&avx512::instruction_set);
        }
#endif
        return found;
    }();
    return sets;
}

static const InstructionSet* chosen = runnable_instruction_sets().back();

const InstructionSet& instruction_set() { return *chosen; }

void use_instruction_set(const std::string& name) {
    std::string names;
    for (const InstructionSet* set : runnable_instruction_sets()) {
        if (name == set->name) {
            chosen = set;
            return;
        }
        names += (names.empty() ? "" : ", ") + std::string(set->name);
    }
    throw std::invalid_argument("LT_SIMD='" + name + "' cannot run here; choose from " + names +
                                ".");
}

}  // namespace lt
