#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/dispatch/workspace.h"
#include "core/tensor/layout.h"
#include "cpu/runtime/team.h"
#include "cpu/sort/algorithms.h"
#include "cpu/sort/key_kernels.h"
#include "ops/sort/sort_problem.h"

namespace infini::ops::inline triops_abi::cpu {

// Where the results of one row go. Steps are in elements.
struct RowOutput {
  void* values;  // Null if not wanted, as are `indices`.
  void* indices;
  std::int64_t value_step = 1;
  std::int64_t index_step = 1;
  DataType index_type = DataType::kInt64;

  // Writes the element at `index` of `row`, and that index, as the row's only result.
  void Write(const RowView& row, std::int64_t index) const;
};

// The base of the methods that take one row at a time. While there is a row for each thread, each
// thread works alone; the remaining rows are shared by teams. Rows that are interleaved in memory,
// as columns are, are transposed in panels of up to a cache line's width, so each line moves once.
//
// A plan has scratch memory for as many threads as there are processors, within the query's budget,
// and a call uses those that OpenMP has then. The number of threads never affects a result.
class RowMethod : public SortMethod {
 public:
  void Run(const core::Context& context, const base::SortProblem::Data& data) const final;

 protected:
  struct Needs {
    std::int64_t grain;             // The fewest elements that are worth a thread.
    std::int64_t team_bytes = 0;    // Scratch memory for each team,
    std::int64_t member_bytes = 0;  // and for each thread.
  };
  struct Scratch {
    void* team;
    void* member;
  };

  RowMethod(const base::SortProblem& problem, const RowQuery& query, core::Workspace& workspace,
            const Needs& needs);

  // Answers the query for one row. All members of the team call it.
  virtual void ProcessRow(const Team& team, const RowView& row, const RowOutput& output,
                          const Scratch& scratch) const = 0;

  const RowQuery query_;

 private:
  void PlanPanels(std::int64_t width, std::int64_t grain);
  void RunPanel(const Team& team, std::int64_t panel, const base::SortProblem::Data& data,
                char* stage, const Scratch& scratch) const;

  base::SortProblem problem_;
  core::Layout outer_;
  std::int64_t team_bytes_, member_bytes_;
  std::int64_t threads_ = 1, teams_ = 1, team_size_ = 1;  // Upper bounds for a call.
  // Whether a team only transposes its panel together, and its members then take separate rows.
  bool splits_panel_ = false;
  std::int64_t width_ = 1, panels_ = 1;  // The rows in a panel, and the number of panels.
  core::Offsets sizes_{};                // Each operand's element size.
  core::Offsets pitches_{};  // Elements between its staged rows, or 0 if it is not staged.
  std::int64_t stage_bytes_ = 0;
  core::Workspace::Part<char> team_scratch_, member_scratch_;
};

// Makes `Generic<Key>`, for the narrowest `Key` that holds both a key and an index.
template <template <class> class Generic>
std::shared_ptr<SortMethod> PlanForKeyWidth(const base::SortProblem& problem, const RowQuery& query,
                                            core::Workspace& workspace) {
  if (ElementSize(problem.dtype) <= 4 && core::Fits32Bits(problem.rows.length))
    return std::make_shared<Generic<std::uint32_t>>(problem, query, workspace);
  return std::make_shared<Generic<std::uint64_t>>(problem, query, workspace);
}

}  // namespace infini::ops::inline triops_abi::cpu
