// A small thread pool of our own, because GCC's OpenMP hangs in a forked child.
#include "context.hpp"

#include <condition_variable>

namespace lt {

using namespace std::chrono_literals;

class Pool {
public:
    struct Loop {
        Context& context;
        const std::function<void(Index)>& body;
        const Index count;
        const int depth;
        std::atomic<Index> next{0};
        std::atomic<int> helpers{0};
    };

    // Never destroyed: its threads sleep until the process ends. A forked child has none of
    // them, and perhaps a locked mutex, so it starts a new pool.
    static Pool& instance() {
        static Pool* pool = [] {
            system::call_in_forked_children([] { pool = new Pool; });
            return new Pool;
        }();
        return *pool;
    }

    void run(Context& context, Index count, const std::function<void(Index)>& body) {
        Loop loop{context, body, count, depth + 1};
        open(loop);
        drain(loop);
        {
            std::lock_guard lock(mutex_);
            loops_.erase(std::find(loops_.begin(), loops_.end(), &loop));
        }
        wait_for_helpers(loop);
    }

    std::atomic<int> live_calls{0};

private:
    static inline thread_local int depth = 0;

    void open(Loop& loop) {
        {
            std::lock_guard lock(mutex_);
            for (; workers_ < loop.context.threads() - 1; ++workers_) {
                std::thread([this] { work(); }).detach();
            }
            loops_.push_back(&loop);
            ++openings_;
        }
        wake_.notify_all();
    }

    static void drain(Loop& loop) {
        const int outer_depth = depth;
        depth = loop.depth;
        try {
            for (Index i = loop.next++; i < loop.count; i = loop.next++) {
                loop.context.checkpoint();
                loop.body(i);
            }
        } catch (...) {
            loop.context.record_failure();
            loop.next = loop.count;
        }
        depth = outer_depth;
    }

    // Joins one open loop. A thread that is `waiting` on its own loop joins only those inside it.
    bool help(const Loop* waiting) {
        std::unique_lock lock(mutex_);
        const auto found = std::find_if(loops_.begin(), loops_.end(), [&](const Loop* loop) {
            if (loop->next >= loop->count) return false;
            if (waiting) return &loop->context == &waiting->context && loop->depth > waiting->depth;
            return loop->context.workers_ < loop->context.threads() - 1;
        });
        if (found == loops_.end()) return false;
        Loop& loop = **found;
        ++loop.helpers;
        if (!waiting) ++loop.context.workers_;
        lock.unlock();
        drain(loop);
        if (!waiting) --loop.context.workers_;
        --loop.helpers;  // the loop may be gone after this
        return true;
    }

    void wait_for_helpers(Loop& loop) {
        auto idle_since = Clock::now();
        for (unsigned seen = openings_ - 1; loop.helpers > 0;) {
            if (const unsigned now = openings_; now != seen) {
                seen = now;
                while (help(&loop)) idle_since = Clock::now();
            }
            loop.context.poll_if_due();
            // On a busy core, yielding costs a whole time slice, and most waits are far shorter.
            const auto waited = Clock::now() - idle_since;
            if (waited < 300us) continue;
            if (waited < 2ms) {
                std::this_thread::yield();
            } else {
                system::nap();
            }
        }
    }

    void work() {
        for (;;) {
            const unsigned seen = openings_;
            if (help(nullptr)) continue;
            // Waking from sleep is slow, so bridge a solver's serial stretches awake.
            const auto idle_since = Clock::now();
            while (openings_ == seen && Clock::now() - idle_since < (live_calls ? 2000us : 50us)) {
                std::this_thread::yield();
            }
            std::unique_lock lock(mutex_);
            wake_.wait(lock, [&] { return openings_ != seen; });
        }
    }

    std::mutex mutex_;
    std::condition_variable wake_;
    std::vector<Loop*> loops_;
    std::atomic<unsigned> openings_{0};
    int workers_ = 0;
};

Context::Context(int threads, std::function<void()> poll)
    : most_threads_(std::max(threads, 1)), poll_(std::move(poll)) {
    ++Pool::instance().live_calls;
}

Context::~Context() { --Pool::instance().live_calls; }

void Context::poll_if_due() noexcept {
    if (!poll_ || failed_ || std::this_thread::get_id() != caller_) return;
    if (Clock::now() - last_poll_ < 40ms) return;
    try {
        poll_();
    } catch (...) {
        record_failure();
    }
    last_poll_ = Clock::now();
}

void Context::record_failure() noexcept {
    std::lock_guard lock(failure_mutex_);
    if (!failure_) failure_ = std::current_exception();
    failed_ = true;
}

void Context::checkpoint() {
    poll_if_due();
    if (failed_) std::rethrow_exception(failure_);
}

void Context::parallel_for(Index count, const std::function<void(Index)>& body) {
    if (threads_ > 1 && count > 1) {
        Pool::instance().run(*this, count, body);
        return checkpoint();
    }
    for (Index i = 0; i < count; ++i) {
        checkpoint();
        body(i);
    }
}

Index Context::piece_size(Index count, double item_cost) const {
    constexpr double least_cycles = 4e4, most_cycles = 1e7;
    // Where two cores share no cache, handing over a shorter loop costs more than it saves.
    constexpr double least_loop_cycles = 1.5e5;
    if (count * item_cost < least_loop_cycles) return count;
    const double even_share = count * item_cost / (16.0 * threads_);
    const double cycles =
        threads_ > 1 ? std::clamp(even_share, least_cycles, most_cycles) : most_cycles;
    return static_cast<Index>(cycles / std::max(item_cost, 1.0)) + 1;
}

}  // namespace lt
