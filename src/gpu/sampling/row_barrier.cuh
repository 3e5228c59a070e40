#pragma once

// Where rows are few, several blocks share the passes over each. After a pass they meet at a
// barrier in global memory. The last to arrive leads: it alone takes the serial step, and then
// releases the others with a message that describes the next pass.
//
// Nothing guarantees that the blocks are resident together, so any of them may leave instead of
// waiting. Then all do, and the last to arrive finishes the row by itself, with the same result.

#include <cstdint>

#include "gpu/sampling/kernels.h"
#include "gpu/sampling/tuning.h"
#include "vendor_kernel.cuh"

namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling {

// A block's part of a row: the groups whose number modulo `parts` is `part`.
struct Share {
  // The blocks of a row are neighbours, so that a GPU without room for all rows runs whole ones.
  struct Place {
    __device__ Place(unsigned block, const math::Divider<std::uint32_t>& parts)
        : row(parts.Divide(block).quotient),
          // Some rows need only part 0. Rotating it spreads those over the multiprocessors.
          part(parts.Divide(block + row).remainder) {}

    std::uint32_t row;
    unsigned part;
  };

  unsigned part = 0;
  math::Divider<std::uint32_t> parts;
};

// All threads of the block call every method.
class RowBarrier {
 public:
  enum class Role { kLead, kFollow, kLeave };

  // `word` starts at 0.
  __device__ RowBarrier(const Share& share, RowExchange* const& exchange,
                        unsigned RowExchange::* word)
      : share_(share), exchange_(exchange), word_(word), is_shared_(share.parts.divisor() > 1) {}

  __device__ bool IsShared() const { return is_shared_; }
  __device__ Share share() const { return is_shared_ ? Share{share_} : Share{}; }

  // A leader then sees what all have stored, and a follower has the leader's `message`. `groups` is
  // how many the block has just read. No later pass reads more, so after few it does not wait.
  template <class Message>
  __device__ __forceinline__ Role Arrive(unsigned groups, Message& message) {
    if (!is_shared_) return Role::kLead;
    __shared__ Role role;
    __shared__ bool is_whole;
    __shared__ Message received;
    __syncthreads();
    if (threadIdx.x == 0) {
      const unsigned parts = share_.parts.divisor();
      const unsigned arrival = groups * parts > kMaxUnsharedGroups ? 1 : 1 + kLeaver;
      __threadfence();
      const unsigned state = atomicAdd(Word(), arrival) + arrival;
      role = Arrivals(state) == parts ? Role::kLead : Wait(state);
      is_whole = Leavers(state) == 0;
      __threadfence();
      if (role == Role::kFollow) received = *MessageAs<Message>();
    }
    __syncthreads();
    if (role == Role::kFollow) message = received;
    is_shared_ = is_whole;
    return role;
  }

  // The leader calls either this or `Dismiss`.
  template <class Message>
  __device__ __forceinline__ void Release(const Message& message) const {
    if (!is_shared_) return;
    __syncthreads();
    if (threadIdx.x != 0) return;
    *MessageAs<Message>() = message;
    __threadfence();
    atomicAdd(Word(), kPhase - share_.parts.divisor());
  }

  // Lets the other blocks exit. A block that has found the result may also call it instead of
  // arriving.
  __device__ __forceinline__ void Dismiss() {
    if (is_shared_ && threadIdx.x == 0) atomicAdd(Word(), +kLeaver);
    is_shared_ = false;
  }

 private:
  // The word counts the arrivals and the leavers, and its top bit flips at each release.
  static constexpr unsigned kLeaver = 1U << 16;
  static constexpr unsigned kPhase = 1U << 31;
  static constexpr unsigned Arrivals(unsigned state) { return state % kLeaver; }
  static constexpr unsigned Leavers(unsigned state) { return state % kPhase / kLeaver; }

  __device__ unsigned* Word() const { return &(exchange_->*word_); }

  template <class Message>
  __device__ Message* MessageAs() const {
    static_assert(sizeof(Message) <= sizeof(RowExchange::message));
    return reinterpret_cast<Message*>(exchange_->message);
  }

  // Once all have arrived, the leader counts on this block, which then may no longer give up.
  __device__ __forceinline__ Role Wait(unsigned arrived) const {
    unsigned state = arrived;
#pragma unroll 1
    for (int polls = kMaxPolls; (state ^ arrived) < kPhase; state = LoadRelaxed(Word())) {
      if (Leavers(state) > 0) return Role::kLeave;
      if (Arrivals(state) < share_.parts.divisor() && --polls < 0)
        atomicCAS(Word(), state, state + kLeaver);
    }
    return Role::kFollow;
  }

  // These two refer to shared memory.
  const Share& share_;
  RowExchange* const& exchange_;
  unsigned RowExchange::* word_;
  bool is_shared_;
};

}  // namespace infini::ops::inline triops_abi::TRIOPS_VENDOR::sampling
