#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>

#include "cpu/primitives/memory.h"
#include "cpu/runtime/parallel.h"

namespace infini::ops::inline triops_abi::cpu {

// One thread's view of a team: the threads that cooperate on one task, such as a row. All members
// run the same code, which also works for a team of one. A team has its own barrier, as OpenMP's
// would make every team wait for the others.
class Team {
 public:
  // A member's shared state: how many barriers it has reached, and its value for `Gather`.
  struct alignas(kCacheLine) Seat {
    std::atomic<std::int64_t> waits{0};
    const void* shown = nullptr;
  };

  Team() = default;
  Team(Seat* seats, int size, int member) : seats_(seats), size_(size), member_(member) {}

  int size() const { return size_; }
  int member() const { return member_; }
  bool IsLeader() const { return member_ == 0; }

  // This member's part of `count` items.
  Span Share(std::int64_t count) const {
    return size_ == 1 ? Span{0, count} : Span{0, count}.Part(member_, size_);
  }

  // A barrier: returns when all members have called it.
  void Wait() const;

  // An all-gather: every member calls `visit(member, its_value)` for all members in order.
  template <class T, class Visit>
  void Gather(const T& mine, const Visit& visit) const {
    if (size_ == 1) return visit(0, mine);
    seats_[member_].shown = &mine;
    Wait();
    for (int m = 0; m < size_; ++m) visit(m, *static_cast<const T*>(seats_[m].shown));
    Wait();
  }

  template <class T, class Combine>
  T Reduce(const T& mine, const Combine& combine) const {
    T all = mine;
    Gather(mine, [&](int member, const T& its) { all = member == 0 ? its : combine(all, its); });
    return all;
  }

  // A broadcast: returns the leader's value to every member.
  template <class T>
  T Broadcast(const T& mine) const {
    return Reduce(mine, [](const T& first, const T&) { return first; });
  }

 private:
  Seat* seats_ = nullptr;
  int size_ = 1;
  int member_ = 0;
};

// A thread's position: its team, that team's `index`, and its number among all threads.
struct ThreadPosition {
  Team team;
  int index = 0;
  int thread = 0;
};

// Splits up to `threads` threads into up to `teams` teams. Those claim ranges of `tasks`
// dynamically, so that a slow core holds up no other. `body` must not throw. Wrap it in `std::cref`
// to avoid an allocation.
void RunTeams(Span tasks, int teams, int threads,
              const std::function<void(const ThreadPosition&, Span)>& body);

// Calls `body(thread, some_tasks)` on up to `threads` threads, which claim ranges dynamically.
template <class Body>
void ShareOut(std::int64_t tasks, int threads, const Body& body) {
  const auto run = [&](const ThreadPosition& post, Span part) { body(post.thread, part); };
  const auto count = static_cast<int>(std::min<std::int64_t>(threads, tasks));
  if (count > 0) RunTeams({0, tasks}, count, count, std::cref(run));
}

}  // namespace infini::ops::inline triops_abi::cpu
