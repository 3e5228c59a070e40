#include "cpu/sort/team.h"

#include <omp.h>

#include <array>
#include <thread>

#include "cpu/parallel.h"

namespace infini::ops::cpu {

int PlannedThreads() {
  static const int processors = omp_get_num_procs();
  return std::min(std::max(omp_get_max_threads(), processors), kMaxThreads);
}

void Team::Wait() const {
  // Some tens of microseconds. After those, the missing member may be waiting for this very core.
  constexpr int kSpins = 1 << 16;
  if (size_ == 1) return;
  const std::int64_t waits = seats_[member_].waits.load(std::memory_order_relaxed) + 1;
  seats_[member_].waits.store(waits, std::memory_order_release);
  int spins = 0;
  for (int m = 0; m < size_; ++m) {
    while (seats_[m].waits.load(std::memory_order_acquire) < waits) {
      if (spins < kSpins) {
        ++spins;
      } else {
        std::this_thread::yield();
      }
    }
  }
}

void RunTeams(Span tasks, int teams, int threads,
              const std::function<void(const Post&, Span)>& body) {
  constexpr std::int64_t kPartsPerTeam = 8;
  if (threads == 1 || ThreadCount() == 1) return body({}, tasks);
  const std::int64_t parts = std::min(tasks.size(), teams * kPartsPerTeam);
  std::atomic<std::int64_t> taken{0};
  std::array<Team::Seat, kMaxThreads> seats;
  // Always the whole of OpenMP's team, as in `RunOnThreads`.
#pragma omp parallel
  {
    const Span all{0, std::min(threads, omp_get_num_threads())};
    const int count = std::min(teams, static_cast<int>(all.end));
    const int thread = omp_get_thread_num();
    for (int index = 0; index < count; ++index) {
      const Span members = all.Part(index, count);
      if (thread < members.begin || thread >= members.end) continue;
      const Team team(seats.data() + members.begin, static_cast<int>(members.size()),
                      thread - static_cast<int>(members.begin));
      for (std::int64_t part = index; part < parts;) {
        body({team, index, thread}, tasks.Part(part, parts));
        part = parts <= count ? parts : team.Leaders(team.IsLeader() ? count + taken++ : 0);
      }
    }
  }
}

}  // namespace infini::ops::cpu
