// `Isin` by a `math::KeySet` that all threads share. One pass over the test elements finds their
// range, and a second inserts them. The elements are then looked up in batches, whose cache misses
// overlap.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "core/runtime/hash_seed.h"
#include "cpu/runtime/parallel.h"
#include "cpu/search/searchers.h"
#include "cpu/search/tuning.h"
#include "math/key_set.h"
#include "math/order.h"
#include "math/types.h"

namespace infini::ops::inline triops_abi::cpu {
namespace {

using search_tuning::kBatch;
using search_tuning::kBytesPerLookup;

template <class Key>
struct Atomics {
  static Key Load(Key* word) { return std::atomic_ref(*word).load(std::memory_order_relaxed); }
  static void Or(Key* word, Key bits) {
    std::atomic_ref(*word).fetch_or(bits, std::memory_order_relaxed);
  }
  static Key CompareAndSwap(Key* word, Key expected, Key value) {
    std::atomic_ref(*word).compare_exchange_strong(expected, value, std::memory_order_relaxed);
    return expected;
  }
};

template <class Word, class Key>
math::KeyInterval<Key> FindBounds(const Word* tests, std::int64_t count,
                                  math::Order<Word, Key> order) {
  math::KeyInterval<Key> all;
  std::mutex mutex;
  ParallelFor(count, sizeof(Key), [&](std::int64_t begin, std::int64_t end) {
    math::KeyInterval<Key> own;
    for (std::int64_t i = begin; i < end; ++i) own.Add({order.Key(tests[i]), order.Key(tests[i])});
    const std::scoped_lock lock(mutex);
    all.Add(own);
  });
  return all;
}

template <bool kIsBitmap, class Word, class Key>
void LookUp(const math::KeySet<Key> set, const math::Order<Word, Key> order, bool is_integer,
            const Word* elements, std::int64_t count, bool invert, std::uint8_t* __restrict out) {
  Key keys[kBatch];
  Key words[kBatch];
  for (; count > 0; count -= kBatch, elements += kBatch, out += kBatch) {
    const std::int64_t size = std::min(count, kBatch);
    if (is_integer) {  // Their keys differ from their bits at most in the sign.
      for (std::int64_t i = 0; i < size; ++i) keys[i] = elements[i] ^ order.Key(0);
    } else {
      for (std::int64_t i = 0; i < size; ++i) keys[i] = order.Key(elements[i]);
    }
    for (std::int64_t i = 0; i < size; ++i) words[i] = set.template FirstWord<kIsBitmap>(keys[i]);
    for (std::int64_t i = 0; i < size; ++i) {
      const bool is_member = set.template Contains<kIsBitmap>(keys[i], words[i]);
      out[i] = (!order.IsNan(keys[i]) && is_member) != invert ? 1 : 0;
    }
    if (size == count) return;
  }
}

}  // namespace

Membership::Membership(const base::MembershipProblem& problem, core::Workspace& workspace)
    : problem_(problem),
      set_bytes_(math::VisitWord(ElementSize(problem.dtype),
                                 [&]<class Word>(Word) {
                                   return math::KeySetBytes<Word>(problem.tests,
                                                                  search_tuning::kMinSetBytes,
                                                                  search_tuning::kRoomySetBytes);
                                 })),
      set_(workspace.Reserve<char>(set_bytes_)) {}

void Membership::Run(const core::Context& context,
                     const base::MembershipProblem::Data& data) const {
  math::VisitWord(ElementSize(problem_.dtype), [&]<class Word>(Word) {
    using Key = math::SetKey<Word>;
    const math::Order<Word, Key> order(problem_.dtype, false);
    const auto* const tests = static_cast<const Word*>(data.tests);
    auto* const words = reinterpret_cast<Key*>(set_.In(context));
    const math::KeySet<Key> set(words, math::KeySet<Key>::SizeBits(set_bytes_),
                                FindBounds(tests, problem_.tests, order), core::HashSeed());
    ParallelFor(
        static_cast<std::int64_t>(set.used()), sizeof(Key),
        [&](std::int64_t begin, std::int64_t end) { std::fill(words + begin, words + end, 0); });
    // Threads that write to one small bitmap would mostly pass its cache lines around.
    const std::int64_t cost = set.is_bitmap() ? 1 : kBytesPerLookup;
    ParallelFor(problem_.tests, cost, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i)
        set.template Insert<Atomics<Key>>(order.Key(tests[i]));
    });
    const auto look_up = set.is_bitmap() ? LookUp<true, Word, Key> : LookUp<false, Word, Key>;
    ParallelFor(problem_.elements, kBytesPerLookup, [&](std::int64_t begin, std::int64_t end) {
      look_up(set, order, IsInteger(problem_.dtype),
              static_cast<const Word*>(data.elements) + begin, end - begin, data.invert,
              data.out + begin);
    });
  });
}

}  // namespace infini::ops::inline triops_abi::cpu
