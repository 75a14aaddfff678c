// One call into the native core: its share of the thread pool, and its line back to the caller.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "arrays.hpp"

namespace lt {

using Clock = std::chrono::steady_clock;

class Context {
public:
    // `poll` runs now and then on the constructing thread, and cancels the call by throwing.
    explicit Context(int threads, std::function<void()> poll = {});
    ~Context();

    // Call every few milliseconds of work. Throws once any thread of the call has failed.
    void checkpoint();

    // Runs body(0) … body(count − 1), in any order and on any thread. Loops may nest: threads
    // with nothing left in an outer loop join the inner ones.
    void parallel_for(Index count, const std::function<void(Index)>& body);

    // Runs body(first, last) over [0, count), in pieces that are worth a thread. `item_cost` is
    // in processor cycles, roughly. Results must not depend on where the pieces end.
    template <class Body>
    void parallel_ranges(Index count, double item_cost, Body body) {
        const Index piece = piece_size(count, item_cost);
        if (piece >= count) return body(Index{0}, count);
        parallel_for(ceil_div(count, piece),
                     [&](Index i) { body(i * piece, std::min(count, (i + 1) * piece)); });
    }

    int threads() const { return threads_; }
    // Between loops only. Without threads, everything runs on the calling one.
    void allow_threads(bool allowed) { threads_ = allowed ? most_threads_ : 1; }

private:
    friend class Pool;

    Index piece_size(Index count, double item_cost) const;
    void poll_if_due() noexcept;
    void record_failure() noexcept;

    const int most_threads_;
    int threads_ = most_threads_;
    const std::function<void()> poll_;
    const std::thread::id caller_ = std::this_thread::get_id();
    Clock::time_point last_poll_ = Clock::now();
    std::atomic<int> workers_{0};
    std::atomic<bool> failed_{false};
    std::mutex failure_mutex_;
    std::exception_ptr failure_;
};

}  // namespace lt
