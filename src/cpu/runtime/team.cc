#include "cpu/runtime/team.h"

#include <array>

#include "cpu/runtime/stack.h"

namespace infini::ops::inline triops_abi::cpu {

void Team::Wait() const {
  constexpr int kSpins = 1 << 16;  // Some tens of microseconds.
  if (size_ == 1) return;
  const std::int64_t waits = seats_[member_].waits.load(std::memory_order_relaxed) + 1;
  seats_[member_].waits.store(waits, std::memory_order_release);
  for (int m = 0; m < size_; ++m)
    SpinUntil(kSpins, [&] { return seats_[m].waits.load(std::memory_order_acquire) >= waits; });
}

namespace {

void RunSeveralThreads(Span tasks, int teams, int threads,
                       const std::function<void(const ThreadPosition&, Span)>& body) {
  constexpr std::int64_t kPartsPerTeam = 8;
  const std::int64_t parts = std::min(tasks.size(), teams * kPartsPerTeam);
  std::atomic<std::int64_t> taken{0};
  std::array<Team::Seat, kMaxThreads> seats;
  const auto serve = [&](int thread, int available) {
    const Span all{0, std::min(threads, available)};
    const int count = std::min(teams, static_cast<int>(all.end));
    for (int index = 0; index < count; ++index) {
      const Span members = all.Part(index, count);
      if (thread < members.begin || thread >= members.end) continue;
      const Team team(seats.data() + members.begin, static_cast<int>(members.size()),
                      thread - static_cast<int>(members.begin));
      for (std::int64_t part = index; part < parts;) {
        body({team, index, thread}, tasks.Part(part, parts));
        part = parts <= count ? parts : team.Broadcast(team.IsLeader() ? count + taken++ : 0);
      }
    }
  };
  RunOnAllThreads(std::cref(serve));
}

}  // namespace

void RunTeams(Span tasks, int teams, int threads,
              const std::function<void(const ThreadPosition&, Span)>& body) {
  const auto run = [&] {
    if (threads == 1 || ThreadCount() == 1) return body({}, tasks);
    RunSeveralThreads(tasks, teams, threads, body);
  };
  RunWithStack(kLoopStackBytes, std::cref(run));
}

}  // namespace infini::ops::inline triops_abi::cpu
