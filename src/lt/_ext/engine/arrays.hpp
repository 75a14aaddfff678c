// A view of an array, and uninitialised aligned storage.
#pragma once

#include <algorithm>
#include <memory>
#include <new>
#include <numeric>
#include <vector>

#include "../simd/routines.hpp"
#include "../system/system.hpp"

namespace lt {

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
inline Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

template <class T>
Index length(const std::vector<T>& items) {
    return static_cast<Index>(items.size());
}

inline std::vector<Index> index_range(Index first, Index last) {
    std::vector<Index> indices(last - first);
    std::iota(indices.begin(), indices.end(), first);
    return indices;
}

template <class T>
struct Span {
    const T* data = nullptr;
    Index size = 0;

    Span() = default;
    Span(const T* first, Index count) : data(first), size(count) {}
    Span(const std::vector<T>& items) : data(items.data()), size(length(items)) {}

    const T& operator[](Index i) const { return data[i]; }
    const T* begin() const { return data; }
    const T* end() const { return data + size; }
    // At most `count` items from `first` on.
    Span part(Index first, Index count) const {
        return {data + first, std::min(count, size - first)};
    }
};

template <class T>
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(Index count) { reserve(count); }

    // Growing discards the contents.
    T* reserve(Index count) {
        if (count > capacity_) {
            memory_.reset();
            capacity_ = 0;
            memory_.reset(static_cast<T*>(system::allocate(count * sizeof(T))));
            if (!memory_) throw std::bad_alloc();
            capacity_ = count;
        }
        return data();
    }
    T* data() const { return memory_.get(); }

private:
    struct Free {
        void operator()(T* memory) const { system::release(memory); }
    };

    std::unique_ptr<T, Free> memory_;
    Index capacity_ = 0;
};

// Storage that is used again and again, for any type. Growing discards the contents.
class Scratch {
public:
    template <class T>
    T* reserve(Index count) {
        const Index bytes = count * sizeof(T);
        // Pages that are never touched cost nothing, and fresh ones cost much.
        if (bytes > capacity_) bytes_.reserve(capacity_ = 2 * bytes);
        return reinterpret_cast<T*>(bytes_.data());
    }

private:
    Buffer<char> bytes_;
    Index capacity_ = 0;
};

// A vector load that straddles two cache lines costs double.
template <class T>
struct LineAllocator : std::allocator<T> {
    template <class Other>
    struct rebind {
        using other = LineAllocator<Other>;
    };
    static constexpr std::align_val_t line{64};
    T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), line)); }
    void deallocate(T* memory, size_t) { operator delete(memory, line); }
};

template <class T>
using AlignedVector = std::vector<T, LineAllocator<T>>;

}  // namespace lt
